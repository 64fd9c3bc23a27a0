"""Gamma transport through the scintillator, the acrylic and the water around them.

Compton scattering on free electrons, pair production and photoelectric absorption. An electron
gives up its energy at one point, a little ahead of where it was made.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numba import njit

from nuscint.detector import Detector
from nuscint.simulation.reactor.response import Flashes, electron_visible
from nuscint.simulation.reactor.sampling import isotropic

ELECTRON_MEV = 0.51099895
_ELECTRON_RADIUS_CM = 2.8179403e-13
_ACRYLIC_ELECTRONS_CM3 = 3.84e23
_WATER_ELECTRONS_CM3 = 3.34e23
_WATER_DEPTH_M = 4.0
_LAYER_M = 0.33
# How far along the gamma an electron's light lies: some 40 % of its range.
_ELECTRON_LEAD_M_PER_MEV = 0.0022

# Tables are evenly spaced in the square root of the energy, which is cheap to look up.
_STEPS_PER_ROOT_MEV = 1024
_TABLE_MEV = ((np.arange(4 * _STEPS_PER_ROOT_MEV) + 0.5) / _STEPS_PER_ROOT_MEV) ** 2
_TOTAL, _COMPTON_SHARE, _PHOTOELECTRIC_SHARE, _VISIBLE_SHARE = range(4)

# Pair production over Compton scattering in a hydrocarbon.
_PAIR_MEV = [1.022, 1.5, 2.0, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0, 16.0]
_PAIR_RATIO = [0.0, 0.0014, 0.0065, 0.0245, 0.047, 0.072, 0.099, 0.156, 0.216, 0.41]


# A gamma is a row of position, direction and energy.
_ENERGY = 6
_LOST, _MADE_PAIR, _ARRIVED = range(3)


@dataclass(frozen=True)
class Deposits:
    """What each event's gammas leave in the scintillator."""

    deposited_mev: np.ndarray
    visible_mev: np.ndarray
    # The sum of visible energy times position.
    moment: np.ndarray

    def flashes(self, origin: np.ndarray, local_visible_mev: np.ndarray | float = 0.0) -> Flashes:
        """One flash for each event, with light made at `origin` added to that of the gammas."""
        energy = self.visible_mev + local_visible_mev
        shift = (self.moment - self.visible_mev[:, None] * origin) / np.maximum(energy, 1e-9)[:, None]
        return Flashes(energy, origin + shift)


def transport(
    rng: np.random.Generator,
    detector: Detector,
    origin: np.ndarray,
    gammas_mev: np.ndarray,
    *,
    back_to_back: bool = False,
    abandon_below_mev: float = 0.0,
) -> Deposits:
    """Follow each row of `gammas_mev` (padded with zeros) from its `origin`, in random directions.

    A gamma outside the scintillator is given up when it falls under `abandon_below_mev`.
    """
    event, slot = np.nonzero(gammas_mev)
    direction = isotropic(rng, len(event))
    if back_to_back:
        direction[1::2] = -direction[::2]
    gammas = np.column_stack([origin[event], direction, gammas_mev[event, slot]])
    return _deposit(rng, detector, gammas, event, len(origin), abandon_below_mev)


def transport_from_afar(
    rng: np.random.Generator,
    detector: Detector,
    origin: np.ndarray,
    energy_mev: np.ndarray,
    abandon_below_mev: float,
) -> Deposits:
    """A fair sample, of as many rows, of the single gammas that come near the scintillator from `origin`.

    Hardly one in ten thousand does, so after each layer of water the survivors are copied to refill the ranks.
    """
    count = len(origin)
    gammas = np.column_stack([origin, isotropic(rng, count), energy_mev])
    nearest = np.linalg.norm(origin, axis=1).min()
    for stop in np.arange(nearest, detector.vessel.radius_m + 0.15, -_LAYER_M):
        sums = np.zeros((count, 5))
        arrived = _follow_all(
            rng, gammas, np.arange(count), stop, abandon_below_mev, *_medium(detector), sums
        )
        if not arrived.any():
            return Deposits(sums[:, 0], sums[:, 1], sums[:, 2:])
        gammas = gammas[np.resize(np.flatnonzero(arrived), count)]
    return _deposit(rng, detector, gammas, np.arange(count), count, abandon_below_mev)


def _deposit(
    rng: np.random.Generator,
    detector: Detector,
    gammas: np.ndarray,
    event: np.ndarray,
    events: int,
    abandon_below_mev: float,
) -> Deposits:
    sums = np.zeros((events, 5))
    _follow_all(rng, gammas, np.ascontiguousarray(event), 0.0, abandon_below_mev, *_medium(detector), sums)
    return Deposits(sums[:, 0], sums[:, 1], sums[:, 2:])


def _medium(detector: Detector) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outer radius and the relative density of each material, and the interactions by energy."""
    electrons = detector.scintillator.electrons_per_cm3
    radii = detector.vessel.radius_m + np.array([0, detector.vessel.acrylic_thickness_m, _WATER_DEPTH_M])
    densities = np.array([electrons, _ACRYLIC_ELECTRONS_CM3, _WATER_ELECTRONS_CM3]) / electrons
    return radii, densities, _interaction_table(electrons)


def compton_cross_section_cm2(energy_mev: np.ndarray) -> np.ndarray:
    k = np.maximum(energy_mev / ELECTRON_MEV, 1e-3)
    log = np.log1p(2 * k)
    bracket = (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - log / k) + log / (2 * k)
    return 2 * np.pi * _ELECTRON_RADIUS_CM**2 * (bracket - (1 + 3 * k) / (1 + 2 * k) ** 2)


@cache
def _interaction_table(electrons_per_cm3: float) -> np.ndarray:
    compton = compton_cross_section_cm2(_TABLE_MEV)
    pair = compton * np.interp(_TABLE_MEV, _PAIR_MEV, _PAIR_RATIO)
    photoelectric = 1.5e-25 * (0.03 / _TABLE_MEV) ** 3.3
    total = compton + pair + photoelectric
    visible_share = electron_visible(_TABLE_MEV) / _TABLE_MEV
    return np.column_stack(
        [100 * electrons_per_cm3 * total, compton / total, photoelectric / total, visible_share]
    )


Vector = tuple[float, float, float]


@njit(cache=True, fastmath=True)
def _turn(rng: np.random.Generator, direction: Vector, cosine: float) -> Vector:
    """A direction at a given angle to `direction`, with a random azimuth."""
    while True:  # A point in the unit disc gives the azimuth with no trigonometry.
        a, b = 2 * rng.random() - 1, 2 * rng.random() - 1
        if 1e-12 < a * a + b * b < 1:
            break
    scale = math.sqrt(max(1 - cosine * cosine, 0.0) / (a * a + b * b))
    u, v, w = direction
    sign = 1.0 if w >= 0 else -1.0
    mixed = (a * u + b * v) * scale
    along = cosine - mixed / (1 + sign * w)
    return a * scale + u * along, b * scale + v * along, cosine * w - sign * mixed


@njit(cache=True, fastmath=True)
def _compton_share(rng: np.random.Generator, k: float) -> float:
    """The share of its energy that a gamma of `k` electron masses keeps, by Kahn's method."""
    while True:
        if rng.random() * (2 * k + 9) < 2 * k + 1:
            ratio = 1 + 2 * k * rng.random()
            if rng.random() * ratio * ratio < 4 * (ratio - 1):
                return 1 / ratio
        else:
            ratio = (1 + 2 * k) / (1 + 2 * k * rng.random())
            cosine = 1 - (ratio - 1) / k
            if 2 * rng.random() < cosine * cosine + 1 / ratio:
                return 1 / ratio


@njit(cache=True, fastmath=True)
def _row(energy_mev: float) -> int:
    return min(int(math.sqrt(energy_mev) * _STEPS_PER_ROOT_MEV), 4 * _STEPS_PER_ROOT_MEV - 1)


@njit(cache=True, fastmath=True)
def _follow(
    rng: np.random.Generator,
    gamma: np.ndarray,
    stop_radius: float,
    abandon_below: float,
    radii: np.ndarray,
    densities: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> int:
    """Move one gamma to its end, adding its deposits to `sums`, and say how it ended."""
    x, y, z, u, v, w, energy = gamma[0], gamma[1], gamma[2], gamma[3], gamma[4], gamma[5], gamma[_ENERGY]
    radius = math.sqrt(x * x + y * y + z * z)
    densest = max(densities[0], densities[1], densities[2])
    fate = _LOST
    while radius < radii[2] and (energy > abandon_below or radius < radii[0]):
        row = _row(energy)
        # Woodcock tracking: fly as if in the densest material, and pass over the surplus collisions.
        step = rng.standard_exponential() / (table[row, _TOTAL] * densest)
        x, y, z = x + step * u, y + step * v, z + step * w
        radius = math.sqrt(x * x + y * y + z * z)
        if radius < stop_radius:
            along = x * u + y * v + z * w
            back = along + math.sqrt(along * along + stop_radius * stop_radius - radius * radius)
            x, y, z, fate = x - back * u, y - back * v, z - back * w, _ARRIVED
            break
        material = 0 if radius < radii[0] else 1 if radius < radii[1] else 2
        choice = rng.random() * densest / densities[material]
        if choice >= 1:
            continue
        scattered = choice < table[row, _COMPTON_SHARE]
        given, shared_by, incoming = energy, 1, (u, v, w)
        if scattered:
            kept = _compton_share(rng, energy / ELECTRON_MEV)
            u, v, w = _turn(rng, (u, v, w), 1 - (1 / kept - 1) * ELECTRON_MEV / energy)
            given = energy * (1 - kept)
        elif (
            choice > table[row, _COMPTON_SHARE] + table[row, _PHOTOELECTRIC_SHARE]
            and energy > 2 * ELECTRON_MEV
        ):
            given, shared_by, fate = energy - 2 * ELECTRON_MEV, 2, _MADE_PAIR
        if material == 0:
            visible = given * table[_row(given / shared_by), _VISIBLE_SHARE]
            sums[0] += given
            sums[1] += visible
            lead = _ELECTRON_LEAD_M_PER_MEV * given / shared_by
            sums[2] += visible * (x + lead * incoming[0])
            sums[3] += visible * (y + lead * incoming[1])
            sums[4] += visible * (z + lead * incoming[2])
        if not scattered:
            break
        energy -= given
    gamma[0], gamma[1], gamma[2], gamma[3], gamma[4], gamma[5], gamma[_ENERGY] = x, y, z, u, v, w, energy
    return fate


@njit(cache=True, nogil=True)
def _follow_all(
    rng: np.random.Generator,
    gammas: np.ndarray,
    event: np.ndarray,
    stop_radius: float,
    abandon_below: float,
    radii: np.ndarray,
    densities: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> np.ndarray:
    """Returns which gammas came in to `stop_radius`; `gammas` then holds their state there."""
    arrived = np.zeros(len(gammas), np.bool_)
    for index in range(len(gammas)):
        gamma, totals = gammas[index], sums[event[index]]
        fate = _follow(rng, gamma, stop_radius, abandon_below, radii, densities, table, totals)
        arrived[index] = fate == _ARRIVED
        if fate == _MADE_PAIR:
            x, y, z = gamma[0], gamma[1], gamma[2]
            u, v, w = _turn(rng, (0.0, 0.0, 1.0), 2 * rng.random() - 1)
            for sign in (1.0, -1.0):
                gamma[0], gamma[1], gamma[2], gamma[_ENERGY] = x, y, z, ELECTRON_MEV
                gamma[3], gamma[4], gamma[5] = sign * u, sign * v, sign * w
                _follow(rng, gamma, 0.0, abandon_below, radii, densities, table, totals)
    return arrived
