"""The units that a map may state, and what one of each is worth."""

from typing import Literal

import numpy as np

from nuscint.errors import InputError

LengthUnit = Literal["m", "cm", "mm"]
AngleUnit = Literal["deg", "rad"]
TimeUnit = Literal["s", "ms", "us", "ns", "ps"]
EnergyUnit = Literal["GeV", "MeV", "keV"]

METRES = {"m": 1.0, "cm": 1e-2, "mm": 1e-3}
RADIANS = {"deg": np.pi / 180, "rad": 1.0}
NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0, "ps": 1e-3}
GEV = {"GeV": 1.0, "MeV": 1e-3, "keV": 1e-6}


def unit_vectors(polar: np.ndarray, azimuth: np.ndarray, origin: str) -> np.ndarray:
    """(rows, 3), from angles in radians. The polar angle counts from +z."""
    if len(outside := polar[(polar < -1e-6) | (polar > np.pi + 1e-6)]):
        raise InputError(
            f"{origin}: a polar angle of {np.degrees(outside[0]):.4g} degrees is not between 0 and 180. "
            "Give the angle from +z first, then the azimuth, and check `angle_unit`."
        )
    return np.column_stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)])
