"""An event's photoelectrons, photon by photon: slow, plain, and the standard for the fast path."""

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of, tube_values
from nuscint.detector.optics import TimeProfile
from nuscint.simulation.atmospheric.deposits import Deposits, Profile
from nuscint.simulation.atmospheric.light.hits import Hits, group_by_tube
from nuscint.simulation.atmospheric.light.medium import cherenkov_photons_per_m, likely_colours, medium_of
from nuscint.simulation.atmospheric.light.response import response_of
from nuscint.simulation.atmospheric.light.tracer import Arrivals, trace

PHOTONS_AT_ONCE = 2_000_000


def relative_efficiencies(detector: Detector) -> np.ndarray:
    efficiencies = tube_values(detector.pmts, "efficiency")
    return efficiencies / efficiencies.mean()


def time_profile(detector: Detector, profile: Profile) -> TimeProfile:
    return getattr(detector.optics.time_profiles, profile.name.lower())


class TracedLight:
    def __init__(self, detector: Detector) -> None:
        from scipy.spatial import KDTree

        self.detector = detector
        self._medium = medium_of(detector)
        self._tubes = KDTree(layout_of(detector.pmts).directions * detector.pmts.radius_m)
        efficiencies = relative_efficiencies(detector)
        # Only the photons that the best tube could detect are launched.
        self._launched_share = response_of(detector).detectable_share(detector) * efficiencies.max()
        self._acceptance = efficiencies / efficiencies.max()

    def hits(self, deposits: Deposits, rng: np.random.Generator) -> Hits:
        spectrum = cherenkov_photons_per_m(self.detector)
        scintillation = deposits.visible_mev * self.detector.optics.photons_per_mev * self._launched_share
        cherenkov = deposits.cherenkov_m * spectrum.sum() * self._launched_share
        rounds = 1 + int(scintillation.sum() / PHOTONS_AT_ONCE)
        found = []
        for _ in range(rounds):
            arrivals = trace(self._medium, deposits, rng.poisson(scintillation / rounds), rng)
            arrivals.time_ns[:] += self._emission_delays(deposits.profile[arrivals.segment], rng)
            found.append(self._detected(arrivals, rng))
            if cherenkov.any():
                photons = rng.poisson(cherenkov / rounds)
                arrivals = trace(self._medium, deposits, photons, rng, likely_colours(spectrum))
                found.append(self._detected(arrivals, rng))
        tubes, times_ns = (np.concatenate(column) for column in zip(*found, strict=True))
        return group_by_tube(tubes, times_ns, self.detector.pmts.count)

    def _emission_delays(self, profiles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        delays_ns = np.empty(len(profiles))
        for profile in Profile:
            mixture = time_profile(self.detector, profile)
            chosen = profiles == profile
            weights = np.array(mixture.weights) / sum(mixture.weights)
            delays_ns[chosen] = rng.exponential(rng.choice(mixture.decay_ns, chosen.sum(), p=weights))
        return delays_ns

    def _detected(self, arrivals: Arrivals, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        # Cathodes of neighbouring rings can overlap a little. Each then keeps its whole area.
        distances, neighbours = self._tubes.query(
            arrivals.position_m, k=2, distance_upper_bound=self.detector.pmts.cathode_radius_m
        )
        photons, rank = np.nonzero(np.isfinite(distances))
        tubes = neighbours[photons, rank]
        kept = rng.random(len(tubes)) < self._acceptance[tubes]
        return tubes[kept], arrivals.time_ns[photons[kept]]
