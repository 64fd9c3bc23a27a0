"""Antineutrino spectra, oscillation, and inverse beta decay to first order in 1/M (Vogel and Beacom)."""

from functools import cache

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.site import Reactors
from nuscint.simulation.reactor.decays import DATA, branches
from nuscint.simulation.reactor.gammas import ELECTRON_MEV
from nuscint.simulation.reactor.sampling import by_weight

ENERGY_GRID_MEV = np.arange(1.81, 12.5, 0.002)

_MEV_PER_FISSION = {"U235": 202.36, "U238": 205.99, "Pu239": 211.12, "Pu241": 214.26}
_MEV_PER_GW_DAY = 1e9 * 86400 / 1.602176634e-13
_NEUTRON_MEV, _PROTON_MEV = 939.5654205, 938.27208816
_DELTA, _NUCLEON = _NEUTRON_MEV - _PROTON_MEV, (_NEUTRON_MEV + _PROTON_MEV) / 2
_VECTOR, _AXIAL, _MAGNETIC = 1.0, 1.2701, 3.706
# From the neutron's lifetime: 2 pi^2 / (f tau m^5).
_SIGMA_CM2_PER_MEV2 = 9.64e-44
# The excess over the model that reactor experiments see: its height, centre and width in MeV.
_BUMP = (0.10, 5.8, 0.55)


def survival_probability(energy_mev: np.ndarray, distance_km: float, reactors: Reactors) -> np.ndarray:
    """Three flavours, in vacuum."""
    s12, s13 = reactors.sin2_theta12, reactors.sin2_theta13
    d21, d31, d32 = (
        np.sin(1266.93 * dm2 * distance_km / energy_mev) ** 2
        for dm2 in (reactors.dm2_21_ev2, reactors.dm2_31_ev2, reactors.dm2_31_ev2 - reactors.dm2_21_ev2)
    )
    solar = (1 - s13) ** 2 * 4 * s12 * (1 - s12) * d21
    return 1 - solar - 4 * s13 * (1 - s13) * ((1 - s12) * d31 + s12 * d32)


def scatter(energy_mev: np.ndarray, cosine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positron's total energy in MeV, and the cross-section in cm2 per unit of its cosine."""
    f, g, m = _VECTOR, _AXIAL, ELECTRON_MEV
    e0 = energy_mev - _DELTA
    p0 = np.sqrt(e0**2 - m**2)
    v0 = p0 / e0
    e1 = np.maximum(
        e0 * (1 - energy_mev / _NUCLEON * (1 - v0 * cosine)) - (_DELTA**2 - m**2) / (2 * _NUCLEON), m
    )
    p1 = np.sqrt(e1**2 - m**2)
    even, odd = f**2 + 3 * g**2, f**2 - g**2
    recoil = (
        2 * (f + _MAGNETIC) * g * ((2 * e0 + _DELTA) * (1 - v0 * cosine) - m**2 / e0)
        + (f**2 + g**2) * (_DELTA * (1 + v0 * cosine) + m**2 / e0)
        + (even + odd * v0 * cosine) * ((e0 + _DELTA) * (1 - cosine / v0) - _DELTA)
    )
    bracket = (even * e1 + odd * p1 * cosine) * p1 - recoil / _NUCLEON * e0 * p0
    return e1, np.maximum(_SIGMA_CM2_PER_MEV2 / (2 * even) * bracket, 0)


def cross_section_cm2(energy_mev: np.ndarray) -> np.ndarray:
    cosines, weights = np.polynomial.legendre.leggauss(4)
    return scatter(energy_mev[:, None], cosines)[1] @ weights


def draw_positrons(rng: np.random.Generator, energy_mev: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each positron's total energy and the cosine of its angle to the antineutrino."""
    # The cross-section is all but linear in the cosine, so its two ends bound it.
    ceiling = 1.02 * scatter(energy_mev[:, None], np.array([-1.0, 1.0]))[1].max(axis=1)
    cosine = np.empty(len(energy_mev))
    pending = np.arange(len(energy_mev))
    while len(pending):
        cosine[pending] = rng.uniform(-1, 1, len(pending))
        height = scatter(energy_mev[pending], cosine[pending])[1]
        pending = pending[rng.random(len(pending)) * ceiling[pending] > height]
    return scatter(energy_mev, cosine)[0], cosine


@cache
def _spectra_per_fission() -> dict[str, np.ndarray]:
    """Each isotope's spectrum on the grid, times the cross-section."""
    table = np.genfromtxt(DATA / "huber_mueller_spectra.csv", delimiter=",", names=True)
    sigma = cross_section_cm2(ENERGY_GRID_MEV)
    return {
        isotope: sigma * np.exp(np.interp(ENERGY_GRID_MEV, table["e_nu_mev"], np.log(table[isotope] + 1e-30)))
        for isotope in _MEV_PER_FISSION
    }


def reactor_spectrum(detector: Detector) -> np.ndarray:
    """Interactions a day per MeV in the whole scintillator, on `ENERGY_GRID_MEV`."""
    reactors = detector.site.reactors
    fractions = reactors.fission_fractions.items()
    model = np.sum([share * _spectra_per_fission()[isotope] for isotope, share in fractions], axis=0)
    height, centre, width = _BUMP
    measured = model * (1 + height * np.exp(-0.5 * ((ENERGY_GRID_MEV - centre) / width) ** 2))
    measured *= reactors.flux_scale * model.sum() / measured.sum()
    fissions = _MEV_PER_GW_DAY / sum(share * _MEV_PER_FISSION[isotope] for isotope, share in fractions)
    protons = detector.scintillator.atoms_per_cm3("H") * detector.vessel.volume_m3 * 1e6
    exposure = sum(
        core.power_gw
        * survival_probability(ENERGY_GRID_MEV, core.distance_km, reactors)
        / (4 * np.pi * (core.distance_km * 1e5) ** 2)
        for core in reactors.cores.values()
    )
    return protons * fissions * measured * exposure


def interactions_per_day(detector: Detector) -> float:
    return float(np.trapezoid(reactor_spectrum(detector), ENERGY_GRID_MEV))


@cache
def geoneutrino_spectrum() -> np.ndarray:
    """The shape on `ENERGY_GRID_MEV` from the beta decays of both chains, with 3.9 times more thorium by mass."""
    table = branches()
    rates = table.rates({"U238": 1.0, "Th232": 1.27}) * (table.beta_endpoint > ENERGY_GRID_MEV[0])
    rng = np.random.default_rng(0)
    rows = by_weight(rng, 300_000, rates)
    counts, edges = np.histogram(table.beta_endpoint[rows] - table.draw_beta(rng, rows), 75, (1.8, 3.3))
    flux = np.interp(ENERGY_GRID_MEV, (edges[1:] + edges[:-1]) / 2, counts, right=0)
    return flux * cross_section_cm2(ENERGY_GRID_MEV)
