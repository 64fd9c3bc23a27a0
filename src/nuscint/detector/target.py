"""The scintillator and the vessel that holds it."""

import math
from typing import Self

from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from nuscint.settings import Settings

AVOGADRO = 6.02214076e23
# Element: atomic number, molar mass in g.
ELEMENTS = {"H": (1, 1.00794), "C": (6, 12.011), "N": (7, 14.007), "O": (8, 15.999), "S": (16, 32.06)}


class Vessel(Settings):
    """An acrylic sphere in water, centred on the origin, with z up."""

    radius_m: PositiveFloat
    acrylic_thickness_m: PositiveFloat

    @property
    def volume_m3(self) -> float:
        return 4 / 3 * math.pi * self.radius_m**3


class MassFractions(Settings):
    H: PositiveFloat
    C: PositiveFloat
    N: NonNegativeFloat = 0.0
    O: NonNegativeFloat = 0.0  # noqa: E741
    S: NonNegativeFloat = 0.0

    @model_validator(mode="after")
    def _sum_to_one(self) -> Self:
        if abs(sum(dict(self).values()) - 1) > 1e-3:
            raise ValueError("mass fractions must add up to 1")
        return self


class Scintillator(Settings):
    density_g_cm3: PositiveFloat
    mass_fractions: MassFractions

    def atoms_per_cm3(self, element: str) -> float:
        fraction: float = getattr(self.mass_fractions, element)
        return self.density_g_cm3 * fraction * AVOGADRO / ELEMENTS[element][1]

    @property
    def electrons_per_cm3(self) -> float:
        return sum(charge * self.atoms_per_cm3(element) for element, (charge, _) in ELEMENTS.items())
