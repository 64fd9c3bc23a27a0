"""Processes that give a prompt and a delayed flash: the signal and its correlated backgrounds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.reactor import antineutrinos, decays
from nuscint.simulation.reactor.gammas import ELECTRON_MEV, transport
from nuscint.simulation.reactor.neutrons import capture
from nuscint.simulation.reactor.response import PO214_ALPHA_MEV, Flashes, alpha_visible, electron_visible
from nuscint.simulation.reactor.sampling import by_weight, from_density, in_shell, isotropic, unit_vectors

# Flashes closer in time than this make one trigger.
READOUT_NS = 1000
_PO214_LIFETIME_NS = 163_500 / np.log(2)
_PO212_LIFETIME_NS = 294 / np.log(2)
_FAST_NEUTRON_DEPTH_M = 1.0
# Beta-neutron branches of Li9, then He8: endpoint, share, light of the fragments (MeV).
_LITHIUM_HELIUM = np.array(
    [[11.18, 0.55, 0.1], [10.83, 0.29, 0.2], [5.67, 0.03, 1.6], [2.3, 0.08, 2.8], [7.4, 0.05, 0.2]]
)


@dataclass(frozen=True)
class Coincidences:
    """True flashes, before resolution and threshold. `neutrino_mev` is NaN for other processes."""

    vertex: np.ndarray
    prompt: Flashes
    delayed: Flashes
    delay_ns: np.ndarray
    neutrino_mev: np.ndarray


def _vertices(rng: np.random.Generator, detector: Detector, count: int) -> np.ndarray:
    return in_shell(rng, count, 0, detector.vessel.radius_m)


def _inverse_beta_decays(
    rng: np.random.Generator, detector: Detector, count: int, spectrum: np.ndarray
) -> Coincidences:
    energy = from_density(rng, count, antineutrinos.ENERGY_GRID_MEV, spectrum)
    positron, cosine = antineutrinos.draw_positrons(rng, energy)
    vertex = _vertices(rng, detector, count)
    annihilation = transport(rng, detector, vertex, np.full((count, 2), ELECTRON_MEV), back_to_back=True)
    prompt = annihilation.flashes(vertex, electron_visible(positron - ELECTRON_MEV))
    # Momentum of the neutron, rolled so that the antineutrino flies along +x.
    recoil = -np.sqrt(positron**2 - ELECTRON_MEV**2)[:, None] * unit_vectors(
        cosine, rng.uniform(-np.pi, np.pi, count)
    )
    recoil[:, 2] += energy
    heading = np.roll(recoil, 1, axis=1) / np.linalg.norm(recoil, axis=1, keepdims=True)
    return Coincidences(vertex, prompt, *capture(rng, detector, vertex, heading), energy)


def _reactor(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    return _inverse_beta_decays(rng, detector, count, antineutrinos.reactor_spectrum(detector))


def _geoneutrino(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    return _inverse_beta_decays(rng, detector, count, antineutrinos.geoneutrino_spectrum())


def _bismuth_polonium(
    rng: np.random.Generator, detector: Detector, rates: np.ndarray, alpha_mev: float, delay_ns: np.ndarray
) -> Coincidences:
    count = len(delay_ns)
    vertex = _vertices(rng, detector, count)
    alpha = Flashes(alpha_visible(np.full(count, alpha_mev), detector.response), vertex)
    beta = decays.decay_in_scintillator(rng, detector, vertex, rates)
    return Coincidences(vertex, beta, alpha, np.rint(delay_ns).astype(np.int64), np.full(count, np.nan))


def _bipo214(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    rates = decays.branches().rates({"Bi214": 1.0}) * (decays.branches().beta_endpoint > 0)
    return _bismuth_polonium(
        rng, detector, rates, PO214_ALPHA_MEV, rng.exponential(_PO214_LIFETIME_NS, count)
    )


def _bipo212(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    """Only those late enough for a second trigger; the others are among the singles."""
    rates = decays.branches().probability * decays.bismuth_212_betas()
    delay = READOUT_NS + rng.exponential(_PO212_LIFETIME_NS, count)
    return _bismuth_polonium(rng, detector, rates, decays.PO212_ALPHA_MEV, delay)


def _with_neutron(
    rng: np.random.Generator, detector: Detector, prompt: Flashes, flight_m: float
) -> Coincidences:
    """Add the capture of a neutron that first flies `flight_m` on average."""
    count = len(prompt)
    heading = isotropic(rng, count)
    start = prompt.position + rng.exponential(flight_m, (count, 1)) * heading
    return Coincidences(
        prompt.position, prompt, *capture(rng, detector, start, heading), np.full(count, np.nan)
    )


@cache
def _lithium_helium_quantiles() -> np.ndarray:
    endpoints = _LITHIUM_HELIUM[:, 0]
    return decays.beta_quantiles(endpoints, np.full(len(endpoints), 4.0), np.zeros(len(endpoints)))


def _li9_he8(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    """Those that outlive the muon veto, and so are no longer tied to a muon."""
    rows = by_weight(rng, count, _LITHIUM_HELIUM[:, 1])
    beta = decays.draw_from_quantiles(rng, _lithium_helium_quantiles(), rows)
    energy = electron_visible(beta) + _LITHIUM_HELIUM[rows, 2]
    return _with_neutron(rng, detector, Flashes(energy, _vertices(rng, detector, count)), 0.05)


def _fast_neutron(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    """From muons that were not seen: a flat spectrum, and most near the wall."""
    radius = np.abs(detector.vessel.radius_m - rng.exponential(_FAST_NEUTRON_DEPTH_M, (count, 1)))
    return _with_neutron(
        rng, detector, Flashes(rng.uniform(0.7, 12, count), radius * isotropic(rng, count)), 0.2
    )


def _alpha_n(rng: np.random.Generator, detector: Detector, count: int) -> Coincidences:
    """C13(alpha,n): proton recoils, or the 4.4 MeV line of carbon, or the 6.1 MeV states of oxygen."""
    vertex = _vertices(rng, detector, count)
    rows = by_weight(rng, count, np.array([0.88, 0.03, 0.09]))
    recoils = np.where(rows == 0, rng.triangular(0.6, 1.6, 3.8, count), 0.3)
    gammas = transport(rng, detector, vertex, np.array([[0.0], [4.439], [6.130]])[rows])
    return _with_neutron(rng, detector, gammas.flashes(vertex, recoils), 0.1)


PROCESSES: dict[str, Callable[[np.random.Generator, Detector, int], Coincidences]] = {
    "reactor": _reactor,
    "bipo214": _bipo214,
    "bipo212": _bipo212,
    "geoneutrino": _geoneutrino,
    "li9_he8": _li9_he8,
    "fast_neutron": _fast_neutron,
    "alpha_n": _alpha_n,
}


def rates_per_day(detector: Detector) -> dict[str, float]:
    """The rate of each of `PROCESSES`."""
    rates = {
        "reactor": antineutrinos.interactions_per_day(detector),
        **dict(detector.site.correlated_per_day),
    }
    rates["bipo212"] *= float(np.exp(-READOUT_NS / _PO212_LIFETIME_NS))
    return rates
