"""Radioactive decays: chains, branches with their gamma cascades, and beta spectra."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.reactor.gammas import ELECTRON_MEV, transport
from nuscint.simulation.reactor.response import Flashes, alpha_visible, electron_visible
from nuscint.simulation.reactor.sampling import by_weight

DATA = Path(__file__).parent / "data"
PO212_ALPHA_MEV = 8.785

_LEAD = dict.fromkeys(["Pb210", "Bi210", "Po210"], 1.0)
_RADON = dict.fromkeys(["Rn222", "Po218", "Pb214", "Bi214", "Po214"], 1.0)
_THORIUM = dict.fromkeys(
    ["Th232", "Ra228", "Ac228", "Th228", "Ra224", "Rn220", "Po216", "Pb212", "Bi212"], 1.0
)
# Decays of each member for one decay of the head. Po212 follows Bi212 too soon to count apart.
_CHAINS = {
    "U238": dict.fromkeys(["U238", "Th234", "Pa234m", "U234", "Th230", "Ra226"], 1.0) | _RADON | _LEAD,
    "Th232": _THORIUM | {"Tl208": 0.3594},
    "Rn222": _RADON,
    "Pb210": _LEAD,
}
_FORBIDDENNESS = {"uniqueFirstForbidden": 1, "uniqueSecondForbidden": 2, "uniqueThirdForbidden": 3}
_BORON_12 = {
    "nuclide": "B12", "mode": "beta-", "daughter_z": "6", "probability": "1", "particle_keV": "13369",
    "beta_shape": "allowed", "gammas_keV": "", "local_keV": "0",
}  # fmt: skip
_BETA_QUANTILES = 256


@dataclass(frozen=True)
class Branches:
    """Every way in which every known nuclide decays, one row each. Energies are in MeV."""

    nuclide: np.ndarray
    probability: np.ndarray
    alpha: np.ndarray
    beta_endpoint: np.ndarray
    # Evenly spaced quantiles of the electron's kinetic energy.
    beta_quantiles: np.ndarray
    gammas: np.ndarray
    local: np.ndarray

    def rates(self, activities: Mapping[str, float]) -> np.ndarray:
        """Decays a second through each branch, for chains in equilibrium and single nuclides."""
        rates = np.zeros(len(self.nuclide))
        for head, activity in activities.items():
            for member, share in _CHAINS.get(head, {head: 1.0}).items():
                rates += activity * share * self.probability * (self.nuclide == member)
        return rates

    def draw_beta(self, rng: np.random.Generator, rows: np.ndarray) -> np.ndarray:
        return draw_from_quantiles(rng, self.beta_quantiles, rows)


def beta_quantiles(endpoint_mev: np.ndarray, daughter_z: np.ndarray, forbiddenness: np.ndarray) -> np.ndarray:
    """p E (Q - T)^2 with a relativistic Fermi function and the shape of a unique forbidden decay."""
    share = np.linspace(0, 1, 201)
    kinetic = np.maximum(endpoint_mev, 1e-6)[:, None] * (share[1:] + share[:-1]) / 2 / ELECTRON_MEV
    total = kinetic + 1
    p = np.sqrt(total**2 - 1)
    q = kinetic[:, :1] + kinetic[:, -1:] - kinetic
    charge = daughter_z[:, None] / 137.036
    eta = 2 * np.pi * charge * total / p
    fermi = eta / -np.expm1(-eta) * (total**2 * (1 + 4 * charge**2) - 1) ** (np.sqrt(1 - charge**2) - 1)
    # Proportional to the sum over k of p^2k q^(2n-2k) / ((2k+1)! (2n-2k+1)!).
    power = 2 * forbiddenness[:, None] + 2
    shape = ((p + q) ** power - (p - q) ** power) / (p * q)
    cumulative = np.pad(np.cumsum(p * total * q**2 * fermi * shape, axis=1), ((0, 0), (1, 0)))
    levels = _levels()
    return endpoint_mev[:, None] * np.array([np.interp(levels * row[-1], row, share) for row in cumulative])


def _levels() -> np.ndarray:
    # Closer together near 1, where the thin tail under the endpoint lies.
    return 1 - np.linspace(1, 0, _BETA_QUANTILES + 1) ** 3


def draw_from_quantiles(rng: np.random.Generator, quantiles: np.ndarray, rows: np.ndarray) -> np.ndarray:
    place = (1 - np.cbrt(1 - rng.random(len(rows)))) * _BETA_QUANTILES
    index = place.astype(int)
    low, high = quantiles[rows, index], quantiles[rows, index + 1]
    return low + (place - index) * (high - low)


@cache
def branches() -> Branches:
    with (DATA / "decay_cascades.csv").open(encoding="utf-8") as file:
        rows = [*csv.DictReader(file), _BORON_12]
    column = {name: np.array([row[name] for row in rows]) for name in _BORON_12}
    nuclide, probability = column["nuclide"], column["probability"].astype(float)
    for name in set(nuclide):
        probability[nuclide == name] /= probability[nuclide == name].sum()
    cascades = [[float(kev) / 1e3 for kev in text.split(";") if kev] for text in column["gammas_keV"]]
    width = max(map(len, cascades))
    particle = np.array([float(kev or 0) / 1e3 for kev in column["particle_keV"]])
    endpoint = particle * (column["mode"] == "beta-")
    forbiddenness = np.array([_FORBIDDENNESS.get(shape, 0) for shape in column["beta_shape"]])
    return Branches(
        nuclide=nuclide,
        probability=probability,
        alpha=particle * (column["mode"] == "alpha"),
        beta_endpoint=endpoint,
        beta_quantiles=beta_quantiles(endpoint, column["daughter_z"].astype(float), forbiddenness),
        gammas=np.array([cascade + [0.0] * (width - len(cascade)) for cascade in cascades]),
        local=column["local_keV"].astype(float) / 1e3,
    )


def decay_in_scintillator(
    rng: np.random.Generator,
    detector: Detector,
    origin: np.ndarray,
    rates: np.ndarray,
    extra_alpha_mev: np.ndarray | None = None,
) -> Flashes:
    """One decay at each origin, with branches drawn by `rates`."""
    table = branches()
    rows = by_weight(rng, len(origin), rates)
    alpha = table.alpha if extra_alpha_mev is None else table.alpha + extra_alpha_mev
    local = electron_visible(table.local) + alpha_visible(alpha, detector.response)
    local = local[rows] + electron_visible(table.draw_beta(rng, rows))
    return transport(rng, detector, origin, table.gammas[rows]).flashes(origin, local)


def bismuth_212_betas() -> np.ndarray:
    """Marks the branches that lead to Po212."""
    return (branches().nuclide == "Bi212") & (branches().beta_endpoint > 0)
