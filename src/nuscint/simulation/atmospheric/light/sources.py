"""Simple light sources, for tables, calibration and checks."""

import numpy as np
from numpy.typing import ArrayLike

from nuscint.detector.optics import LIGHT_M_PER_NS
from nuscint.simulation.atmospheric.deposits import CHERENKOV_INDEX, Deposits, Profile


def straight_track(start_m: ArrayLike, end_m: ArrayLike, visible_mev: float, pieces: int = 50) -> Deposits:
    """A particle at the speed of light that loses energy evenly. Equal ends give a point source."""
    ends = np.linspace(np.asarray(start_m, float), np.asarray(end_m, float), pieces + 1)
    length_m = float(np.linalg.norm(ends[-1] - ends[0]))
    times_ns = np.linspace(0, length_m / LIGHT_M_PER_NS, pieces + 1)
    return Deposits(
        start_m=ends[:-1],
        end_m=ends[1:],
        start_ns=times_ns[:-1],
        end_ns=times_ns[1:],
        visible_mev=np.full(pieces, visible_mev / pieces),
        profile=np.full(pieces, Profile.ELECTRON, np.uint8),
        cherenkov_m=np.full(pieces, length_m / pieces * (1 - CHERENKOV_INDEX**-2)),
        beta=np.ones(pieces),
    )


def point_source(position_m: ArrayLike, visible_mev: float) -> Deposits:
    return straight_track(position_m, position_m, visible_mev, pieces=1)
