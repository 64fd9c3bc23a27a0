"""Nuclear cross-sections in mb against kinetic energy in MeV: smooth sketches of the measured curves."""

from typing import NamedTuple

import numpy as np

Curve = dict[float, float]


class OnNucleon(NamedTuple):
    total: Curve
    pion_production: Curve


class OnCarbon(NamedTuple):
    elastic: Curve
    inelastic: Curve


# fmt: off
_LIKE_NUCLEONS = OnNucleon(
    {10: 330, 20: 150, 50: 55, 100: 30, 200: 24, 300: 23.5, 400: 25, 600: 37, 800: 46, 1e3: 47.5, 2e3: 45,
     3e3: 43, 1e4: 40, 1e5: 38.5},
    {290: 0, 400: 2.5, 600: 13, 800: 21, 1e3: 23, 2e3: 26.5, 3e3: 28, 1e4: 29.7, 1e5: 31.5})
_UNLIKE_NUCLEONS = OnNucleon(
    {0.1: 12700, 0.3: 8000, 0.5: 6150, 1: 4260, 2: 2900, 3: 2280, 5: 1620, 7: 1260, 10: 940, 14: 690, 20: 485,
     30: 310, 50: 168, 70: 110, 100: 74, 140: 53, 200: 43, 300: 35, 400: 33.5, 600: 36, 1e3: 39, 2e3: 43,
     1e4: 39.7, 1e5: 38.5},
    {290: 0, 400: 1.5, 600: 7, 800: 13, 1e3: 17, 2e3: 25, 3e3: 27.5, 1e4: 29.7, 1e5: 31.5})
_PI_PLUS_PROTON = OnNucleon(
    {20: 4, 50: 14, 75: 31, 100: 62, 150: 165, 180: 203, 220: 168, 260: 112, 300: 72, 400: 36, 500: 21,
     600: 16, 700: 16, 800: 21, 1e3: 27, 1350: 41, 1800: 30, 3e3: 29, 1e4: 24.8, 1e5: 23.3},
    {250: 0, 400: 1, 500: 3, 600: 5, 800: 11, 1e3: 14, 1350: 22, 1800: 20, 3e3: 22.5, 1e4: 20})
_PI_MINUS_PROTON = OnNucleon(
    {20: 6, 50: 10, 100: 25, 150: 58, 180: 70, 220: 58, 300: 31, 400: 27, 500: 31, 600: 46, 700: 37, 800: 45,
     900: 59, 1e3: 46, 1200: 36.5, 1800: 35.5, 3e3: 32, 1e4: 26.5, 1e5: 24},
    {250: 0, 400: 4, 500: 8, 600: 15, 700: 16, 900: 26, 1200: 21, 1800: 25, 3e3: 24.5, 1e4: 22})
_KAON_NUCLEON = OnNucleon({100: 15, 500: 20, 1e4: 20}, {300: 0, 700: 8, 2e3: 15, 1e4: 17})

_PROTON_CARBON = OnCarbon(
    {10: 0, 20: 700, 50: 550, 100: 230, 200: 85, 300: 65, 1e3: 95, 1e4: 80},
    {5: 0, 10: 200, 20: 420, 30: 420, 50: 340, 100: 245, 200: 215, 300: 215, 600: 235, 1e3: 250, 3e3: 255,
     1e4: 243})
_NEUTRON_CARBON = OnCarbon(
    {0.1: 4400, 1: 2600, 2: 1700, 3: 1900, 5: 1100, 10: 700, 20: 950, 50: 600, 100: 270, 200: 85, 300: 65,
     1e3: 95, 1e4: 80},
    {4.9: 0, 6: 250, 10: 450, 14: 550, 20: 490, 50: 350, 100: 235, 300: 215, 600: 235, 1e3: 250, 3e3: 255,
     1e4: 243})
_PION_CARBON = OnCarbon(
    {10: 20, 50: 90, 125: 215, 165: 230, 245: 190, 315: 130, 500: 70, 1e3: 70, 3e3: 50, 1e4: 40},
    {5: 20, 20: 80, 50: 180, 85: 290, 125: 400, 165: 430, 245: 350, 315: 270, 500: 205, 700: 225, 900: 250,
     1200: 230, 3e3: 210, 1e4: 190})
_KAON_CARBON = OnCarbon({100: 40, 1e4: 30}, {50: 80, 500: 160, 1e4: 170})

# Per nucleon inside carbon: absorption on a pair, which free nucleons cannot do.
PION_ABSORPTION: Curve = {10: 22, 50: 22, 100: 30, 160: 35, 250: 20, 350: 9, 500: 4, 1e3: 1, 2e3: 0}
# The giant dipole resonance, quasi-deuteron absorption and the Delta. Raised by a quarter, to stand for
# the reactions of electrons too.
PHOTON_CARBON: Curve = {
    17: 0, 20: 4.5, 23: 22, 26: 12, 30: 6, 40: 3.5, 60: 2, 140: 1.1, 200: 3, 320: 6.5, 500: 3.7, 1e3: 2.5,
    3e3: 1.7}
# Pair production in carbon as a share of its high-energy limit.
PAIR_SHARE: Curve = {
    1.2: 0, 2: 0.0175, 3: 0.051, 4: 0.084, 6: 0.143, 10: 0.232, 20: 0.365, 50: 0.55, 100: 0.675, 300: 0.83,
    1e3: 0.925, 1e4: 0.98}
# fmt: on


def on_grid(curve: Curve, kinetic: np.ndarray) -> np.ndarray:
    return np.interp(np.log(kinetic), np.log(list(curve)), list(curve.values()))


def on_nucleons(pdg: int) -> tuple[list[OnNucleon], list[OnNucleon]]:
    """The curves to average for a hadron on protons, and on neutrons, related by isospin."""
    pions, nucleons = [_PI_PLUS_PROTON, _PI_MINUS_PROTON], [_LIKE_NUCLEONS, _UNLIKE_NUCLEONS]
    if pdg in (211, 2212):
        like, unlike = pions if pdg == 211 else nucleons
        return [like], [unlike]
    if pdg in (-211, 2112):
        like, unlike = pions if pdg == -211 else nucleons
        return [unlike], [like]
    curves = pions if pdg == 111 else nucleons if abs(pdg) > 1000 else [_KAON_NUCLEON]
    return curves, curves


def on_carbon(pdg: int) -> OnCarbon:
    if abs(pdg) > 1000:
        return _NEUTRON_CARBON if abs(pdg) == 2112 else _PROTON_CARBON
    return _PION_CARBON if abs(pdg) in (111, 211) else _KAON_CARBON
