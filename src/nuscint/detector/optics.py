"""How the scintillator makes light, and what the light meets on its way out."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from nuscint.detector.sections import LEFT_OUT, Section
from nuscint.settings import Settings

LIGHT_M_PER_NS = 0.299792458

Probability = Annotated[float, Field(ge=0, le=1)]


class TimeProfile(Settings):
    """A mixture of exponential decays."""

    decay_ns: tuple[PositiveFloat, ...] = Field(min_length=1)
    weights: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _one_weight_for_each_decay(self) -> Self:
        if len(self.weights) != len(self.decay_ns) or abs(sum(self.weights) - 1) > 1e-3:
            raise ValueError("give one weight for each decay time, adding up to 1")
        return self


class TimeProfiles(Settings):
    electron: TimeProfile
    proton: TimeProfile
    alpha: TimeProfile


class Refraction(Section):
    """The indices at 430 nm. Together they fix a two-term Cauchy curve."""

    PREFIX = "optics.<medium>."

    phase_index: float = Field(LEFT_OUT, ge=1)
    group_index: float = Field(ge=1)


class EmissionBand(Settings):
    """One Gaussian band of the emission spectrum."""

    centre_nm: PositiveFloat
    sigma_nm: PositiveFloat
    weight: PositiveFloat


class Curves(Settings):
    """Values at a few wavelengths. Lengths are interpolated in their logarithm; the ends hold beyond."""

    wavelength_nm: tuple[PositiveFloat, ...] = Field(min_length=2)
    absorption_m: tuple[PositiveFloat, ...]
    rayleigh_m: tuple[PositiveFloat, ...]
    reemission_probability: tuple[Annotated[float, Field(ge=0, lt=1)], ...]
    water_absorption_m: tuple[PositiveFloat, ...]
    relative_efficiency: tuple[Probability, ...]

    @model_validator(mode="after")
    def _one_value_for_each_wavelength(self) -> Self:
        if any(len(values) != len(self.wavelength_nm) for _, values in self):
            raise ValueError("every curve needs one value for each wavelength")
        if any(second <= first for first, second in pairwise(self.wavelength_nm)):
            raise ValueError("wavelengths must increase")
        return self


class Optics(Section):
    PREFIX = "optics."

    photons_per_mev: PositiveFloat = LEFT_OUT
    birks_g_cm2_mev: NonNegativeFloat = LEFT_OUT
    # Fixes the overall detection efficiency, for scintillation and Cherenkov light alike.
    pe_per_mev_at_centre: PositiveFloat = LEFT_OUT
    cherenkov_yield_factor: NonNegativeFloat = LEFT_OUT
    reemission_ns: PositiveFloat = LEFT_OUT
    acrylic_absorption_m: PositiveFloat = LEFT_OUT
    scintillator: Refraction = LEFT_OUT
    water: Refraction = LEFT_OUT
    time_profiles: TimeProfiles = LEFT_OUT
    emission: tuple[EmissionBand, ...] = Field(LEFT_OUT, min_length=1)
    curves: Curves = LEFT_OUT
