"""What a detector sees at MeV energies: its response, its reactors and its backgrounds."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from nuscint.detector.sections import LEFT_OUT, Section
from nuscint.settings import Settings

Contaminant = Literal["U238", "Th232", "Rn222", "Pb210", "K40", "Co60", "Tl208", "Kr85", "C14", "B12"]


class Response(Section):
    """From visible energy and its centroid to reconstructed values."""

    PREFIX = "response."

    threshold_mev: PositiveFloat
    # a, b, c of sigma/E = sqrt(a^2/E + b^2 + c^2/E^2), with E in MeV.
    energy_resolution: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = LEFT_OUT
    energy_scale: PositiveFloat = 1.0
    # On each axis at 1 MeV; it shrinks as 1/sqrt(E).
    vertex_resolution_m: NonNegativeFloat = LEFT_OUT
    # Outward shift at the wall; it falls linearly to zero at the centre.
    vertex_bias_m: float = 0.0
    po214_visible_mev: PositiveFloat = LEFT_OUT
    capture_time_us: PositiveFloat = LEFT_OUT


class Core(Settings):
    power_gw: PositiveFloat
    distance_km: PositiveFloat


class Reactors(Settings):
    cores: dict[str, Core] = Field(min_length=1)
    fission_fractions: dict[Literal["U235", "U238", "Pu239", "Pu241"], NonNegativeFloat]
    # Measured flux over the Huber-Mueller model.
    flux_scale: PositiveFloat
    sin2_theta12: float = Field(ge=0, le=1)
    sin2_theta13: float = Field(ge=0, le=1)
    dm2_21_ev2: float
    dm2_31_ev2: float


class NodeGrid(Settings):
    """Supports on rings of latitude; rings near the poles hold half as many."""

    rings: PositiveInt
    meridians: PositiveInt
    spot_m: PositiveFloat


class Source(Settings):
    """One radioactive part of the detector."""

    # Triggers above threshold. The activities only set the mix.
    rate_hz: NonNegativeFloat
    activities: dict[Contaminant, PositiveFloat] = Field(min_length=1)
    # Nearest and farthest distance outside the scintillator, with water for all but the acrylic.
    # Without it the source is spread through the scintillator.
    distance_m: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    # If known: the rate inside the fiducial radius, to which the fall with depth is then tuned.
    fiducial_rate_hz: PositiveFloat | None = None
    nodes: NodeGrid | None = None

    @model_validator(mode="after")
    def _fiducial_within_whole(self) -> Self:
        if self.fiducial_rate_hz is not None and self.fiducial_rate_hz >= self.rate_hz > 0:
            raise ValueError("fiducial_rate_hz must be less than rate_hz")
        return self


class Muons(Settings):
    rate_hz: NonNegativeFloat
    neutrons_per_muon: NonNegativeFloat
    failed_fit_share: float = Field(ge=0, le=1)


class CorrelatedRates(Settings):
    """Decays or interactions a day in the whole scintillator, before any threshold or cut."""

    bipo214: NonNegativeFloat
    bipo212: NonNegativeFloat
    geoneutrino: NonNegativeFloat
    li9_he8: NonNegativeFloat
    fast_neutron: NonNegativeFloat
    alpha_n: NonNegativeFloat


class Site(Settings):
    reactors: Reactors
    radioactivity: dict[str, Source] = Field(min_length=1)
    muons: Muons
    correlated_per_day: CorrelatedRates
