"""Uncorrelated radioactive triggers.

Each source's decays are transported once, into a library of visible energies and radii. A sphere
looks the same from all sides, so a trigger is a library entry at a fresh angle, with fresh resolution.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.site import NodeGrid, Source
from nuscint.errors import InputError
from nuscint.simulation.reactor import decays
from nuscint.simulation.reactor.gammas import transport, transport_from_afar
from nuscint.simulation.reactor.response import Flashes, alpha_visible, energy_sigma, reconstruct
from nuscint.simulation.reactor.sampling import by_weight, in_shell, isotropic, unit_vectors
from nuscint.simulation.reactor.variations import NOMINAL, Variation
from nuscint.threads import ordered_map

_DECAYS_PER_SOURCE = 300_000
_LIBRARY_ROWS = 1 << 21
# From farther than this, two gammas of one cascade hardly ever both arrive.
_FAR_M = 1.0


@dataclass(frozen=True)
class _Library:
    energy: np.ndarray
    radius: np.ndarray
    source: np.ndarray
    # Of all entries, some of which fall under the threshold.
    rate_hz: float


class Singles:
    """The radioactivity of a detector. The library is the same for every seed: it is part of the model."""

    def __init__(self, detector: Detector):
        self.detector = detector
        self._library = _build_library(detector.model_dump_json())

    @property
    def decay_rate_hz(self) -> float:
        return self._library.rate_hz

    def decays(self, rng: np.random.Generator, count: int) -> tuple[Flashes, np.ndarray]:
        """True flashes that are near or above threshold, and the index of each one's source."""
        rows = rng.integers(len(self._library.energy), size=count)
        source = self._library.source[rows]
        direction = isotropic(rng, count)
        for index, description in enumerate(self.detector.site.radioactivity.values()):
            if description.nodes is not None:
                members = np.flatnonzero(source == index)
                direction[members] = _near_nodes(rng, len(members), description.nodes, self.detector)
        return Flashes(self._library.energy[rows], self._library.radius[rows, None] * direction), source

    def triggers(
        self, rng: np.random.Generator, decays: int, variation: Variation = NOMINAL
    ) -> tuple[Flashes, np.ndarray]:
        """The reconstructed flashes above threshold among so many decays, and the rate in Hz that each stands for."""
        true, source = self.decays(rng, decays)
        seen = reconstruct(rng, true, variation.applied_to(self.detector))
        rows = np.flatnonzero(seen.energy > self.detector.response.threshold_mev)
        sources = self.detector.site.radioactivity.values()
        factors = np.array(
            [variation.external_rate if s.distance_m else variation.internal_rate for s in sources]
        )
        return seen[rows], factors[source[rows]] * self.decay_rate_hz / decays


def singles_rate_hz(detector: Detector) -> float:
    return sum(source.rate_hz for source in detector.site.radioactivity.values())


def _near_nodes(rng: np.random.Generator, count: int, grid: NodeGrid, detector: Detector) -> np.ndarray:
    polar = np.pi * np.arange(1, grid.rings + 1) / (grid.rings + 1)
    per_ring = np.where(np.sin(polar) < 0.4, (grid.meridians + 1) // 2, grid.meridians)
    azimuth = np.concatenate([2 * np.pi * np.arange(nodes) / nodes for nodes in per_ring])
    nodes = unit_vectors(np.repeat(np.cos(polar), per_ring), azimuth)
    scatter = grid.spot_m / detector.vessel.radius_m * rng.standard_normal((count, 3), dtype=np.float32)
    direction = nodes[rng.integers(len(nodes), size=count)] + scatter
    return direction / np.sqrt(np.einsum("ij,ij->i", direction, direction))[:, None]


def _flashes_of(rng: np.random.Generator, detector: Detector, source: Source, floor_mev: float) -> Flashes:
    """Transport many decays of a source, leaving out branches that cannot reach `floor_mev`."""
    table = decays.branches()
    gammas, rates = table.gammas, table.rates(source.activities)  # type: ignore[arg-type]
    count = _DECAYS_PER_SOURCE
    if source.distance_m is None:
        merged_alpha = decays.PO212_ALPHA_MEV * decays.bismuth_212_betas()
        brightest = 1.1 * (table.beta_endpoint + gammas.sum(axis=1) + table.local)
        brightest += alpha_visible(table.alpha + merged_alpha, detector.response)
        origin = in_shell(rng, count, 0, detector.vessel.radius_m)
        return decays.decay_in_scintillator(
            rng, detector, origin, _above(rates, brightest, floor_mev), merged_alpha
        )
    shell = detector.vessel.radius_m + np.sort(source.distance_m)
    if min(source.distance_m) > _FAR_M:
        lines = gammas.ravel()
        rows = by_weight(rng, count, _above(np.repeat(rates, gammas.shape[1]), lines, floor_mev))
        origin = in_shell(rng, count, *shell)
        return transport_from_afar(rng, detector, origin, lines[rows], floor_mev).flashes(origin)
    if min(source.distance_m) > 0:
        count *= 3  # Few of these get through the acrylic.
    rows = by_weight(rng, count, _above(rates, gammas.sum(axis=1), floor_mev))
    origin = in_shell(rng, count, *shell)
    return transport(rng, detector, origin, gammas[rows], abandon_below_mev=floor_mev / 2).flashes(origin)


def _above(rates: np.ndarray, energy_mev: np.ndarray, floor_mev: float) -> np.ndarray:
    bright = rates * (energy_mev > floor_mev)
    return bright if bright.any() else rates


def _tilt_to_fiducial_share(
    depth: np.ndarray, triggers: np.ndarray, inside: np.ndarray, share: float
) -> np.ndarray:
    """Weights exp(-k depth), with k such that `share` of the triggers lie inside the fiducial radius."""
    low, high = -3.0, 10.0
    for _ in range(20):
        slope = (low + high) / 2
        tilt = np.exp(-slope * np.minimum(depth, 1.0))
        too_deep = (tilt * triggers) @ inside > share * (tilt @ triggers)
        low, high = (slope, high) if too_deep else (low, slope)
    return tilt


@lru_cache(maxsize=2)
def _build_library(description: str) -> _Library:
    """Takes the detector as JSON, which can key the cache."""
    from scipy.special import ndtr

    detector = Detector.model_validate_json(description)
    response = detector.response
    # Low enough for studies that shift the energy scale or worsen the resolution.
    floor = 0.78 * response.threshold_mev / response.energy_scale
    active = [(i, *item) for i, item in enumerate(detector.site.radioactivity.items()) if item[1].rate_hz > 0]
    decays.branches()  # Read once, before the threads want it.
    transported = ordered_map(
        lambda entry: _flashes_of(np.random.default_rng([0, entry[0]]), detector, entry[2], floor), active
    )
    parts = []
    for (index, name, source), flashes in zip(active, transported, strict=True):
        seen = flashes[flashes.energy > floor]
        energy, radius, weight = seen.energy, np.linalg.norm(seen.position, axis=1), np.ones(len(seen))
        above = ndtr(
            (energy - response.threshold_mev / response.energy_scale)
            / (energy_sigma(energy, response) + 1e-9)
        )
        if above.sum() < 100:
            raise InputError(
                f"{detector.name}: the source '{name}' hardly ever reaches the threshold. Set its rate_hz to 0."
            )
        if source.fiducial_rate_hz is not None:
            blur = response.vertex_resolution_m / np.sqrt(energy) + 1e-9
            inside = ndtr((detector.analysis.cuts.radius_m - radius - response.vertex_bias_m) / blur)
            depth = detector.vessel.radius_m - radius
            weight = _tilt_to_fiducial_share(depth, above, inside, source.fiducial_rate_hz / source.rate_hz)
        parts.append(
            (energy, radius, np.full(len(energy), index), weight * source.rate_hz / (weight @ above))
        )
    if not parts:
        raise InputError(f"{detector.name}: every radioactive source has rate_hz = 0. Give one a rate.")
    energy, radius, origin, rate = map(np.concatenate, zip(*parts, strict=True))
    # Evenly spaced draws turn weights into repeats, with next to no added noise.
    rows = np.searchsorted(np.cumsum(rate), (np.arange(_LIBRARY_ROWS) + 0.5) * rate.sum() / _LIBRARY_ROWS)
    return _Library(
        energy[rows].astype(np.float32),
        radius[rows].astype(np.float32),
        origin[rows].astype(np.int8),
        float(rate.sum()),
    )
