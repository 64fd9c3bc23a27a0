"""The photomultipliers and their readout."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from nuscint.settings import Settings


class Spread(Settings):
    """A quantity that differs from tube to tube."""

    mean: NonNegativeFloat
    sigma: NonNegativeFloat = 0.0


class TubeType(Settings):
    count: NonNegativeInt
    # Only the ratios between tubes matter; `Optics.pe_per_mev_at_centre` sets the scale.
    efficiency: Spread
    gain: Spread
    charge_resolution: Spread
    transit_sigma_ns: Spread
    dark_rate_khz: Spread
    # This share of pulses has the charge `tail_start` + an exponential of mean `tail_mean`,
    # in units of the Gaussian peak.
    tail_share: float = Field(ge=0, lt=1)
    tail_start: NonNegativeFloat
    tail_mean: PositiveFloat


class Photosensors(Settings):
    """Tubes on a sphere, in rings of equal polar angle, facing the centre."""

    radius_m: PositiveFloat
    cathode_radius_m: PositiveFloat
    rings: int = Field(ge=2)
    first_ring_deg: float = Field(gt=0, lt=90)
    # Draws each tube's own properties from the spreads of its type.
    seed: NonNegativeInt
    dynode: TubeType
    mcp: TubeType

    @property
    def count(self) -> int:
        return self.dynode.count + self.mcp.count

    @property
    def coverage(self) -> float:
        return self.count * (self.cathode_radius_m / self.radius_m) ** 2 / 4

    @model_validator(mode="after")
    def _tubes_fit(self) -> Self:
        if self.count < self.rings:
            raise ValueError("there must be at least one tube for each ring")
        if self.coverage > 0.9:
            raise ValueError("the tubes do not fit on the sphere; check radius_m and cathode_radius_m")
        return self


class Pulse(Settings):
    """One photoelectron's pulse: a log-normal peak, then a slow overshoot of the opposite sign."""

    height_mv: PositiveFloat
    peak_ns: PositiveFloat
    log_sigma: PositiveFloat
    overshoot_share: NonNegativeFloat
    overshoot_start_ns: PositiveFloat
    overshoot_rise_ns: PositiveFloat
    overshoot_decay_ns: PositiveFloat


class Saturation(Settings):
    """q photoelectrons in 30 ns give the share sqrt((sqrt(1 + 8x) - 1) / 4x), x = (q / onset_pe)^exponent."""

    onset_pe: PositiveFloat
    exponent: PositiveFloat


class Trigger(Settings):
    """Fires on the first clock tick at which `tubes` tubes were hit within `window_ns`."""

    tubes: PositiveInt
    window_ns: PositiveFloat
    clock_ns: PositiveFloat
    lead_ns: NonNegativeFloat


class Electronics(Settings):
    sample_ns: PositiveFloat
    samples: int = Field(ge=128)
    bits: int = Field(ge=8, le=15)
    baseline_share: float = Field(gt=0, lt=1)
    high_gain_step_mv: PositiveFloat
    low_gain_step_mv: PositiveFloat
    low_gain_above_mv: PositiveFloat
    noise_mv: NonNegativeFloat
    pulse: Pulse
    saturation: Saturation
    trigger: Trigger
