"""The scintillator and the vessel that holds it."""

import math
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from nuscint.detector.sections import LEFT_OUT, Section
from nuscint.errors import InputError
from nuscint.settings import Settings

if TYPE_CHECKING:
    import numpy as np

AVOGADRO = 6.02214076e23
# Element: atomic number, molar mass in g.
ELEMENTS = {"H": (1, 1.00794), "C": (6, 12.011), "N": (7, 14.007), "O": (8, 15.999), "S": (16, 32.06)}


class Vessel(Section):
    """An acrylic sphere or upright cylinder in water, centred on the origin, with z up."""

    PREFIX: ClassVar[str] = "vessel."

    shape: Literal["sphere", "cylinder"] = "sphere"
    radius_m: PositiveFloat
    half_height_m: PositiveFloat | None = None
    acrylic_thickness_m: PositiveFloat = LEFT_OUT

    @model_validator(mode="after")
    def _height_fits_shape(self) -> Self:
        if (self.shape == "cylinder") != (self.half_height_m is not None):
            raise ValueError('give half_height_m together with shape = "cylinder", or neither')
        return self

    @property
    def label(self) -> str:
        if self.half_height_m is None:
            return f"sphere of {self.radius_m:g} m"
        return f"cylinder of radius {self.radius_m:g} m and half height {self.half_height_m:g} m"

    @property
    def volume_m3(self) -> float:
        if self.half_height_m is None:
            return 4 / 3 * math.pi * self.radius_m**3
        return 2 * math.pi * self.radius_m**2 * self.half_height_m

    @property
    def farthest_m(self) -> float:
        """The radius of the smallest sphere that holds the vessel."""
        return math.hypot(self.radius_m, self.half_height_m or 0)

    def radius_at(self, points: np.ndarray) -> np.ndarray:
        """The radius of points (..., 3). In a cylinder it is the vessel's radius less the depth."""
        import numpy as np

        if self.half_height_m is None:
            x, y, z = np.moveaxis(points, -1, 0)
            return np.sqrt(x * x + y * y + z * z)
        to_cap = self.half_height_m - np.abs(points[..., 2])
        return np.maximum(np.hypot(points[..., 0], points[..., 1]), self.radius_m - to_cap)

    def depth_m(self, points: np.ndarray) -> np.ndarray:
        """How far points (..., 3) lie below the nearest wall; negative outside."""
        return self.radius_m - self.radius_at(points)

    def require_sphere(self, what: str, mend: str = "Use your own samples instead.") -> None:
        """`what` starts a sentence, such as "The simulation"."""
        if self.shape != "sphere":
            raise InputError(f"{what} needs a spherical vessel, and this one is a {self.label}. {mend}")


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
