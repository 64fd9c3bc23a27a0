"""The photomultipliers and their readout."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from nuscint.detector.sections import LEFT_OUT, Section
from nuscint.settings import Settings

# The names of the values of `Layout.types`.
TUBE_TYPES = ("dynode", "mcp")


class PackedTable(Settings):
    """A PMT table as text, so that whatever carries the detector needs no other file. See `layout.pack`."""

    count: PositiveInt
    rows: str = Field(repr=False)


class Spread(Settings):
    """A quantity that differs from tube to tube."""

    mean: NonNegativeFloat
    sigma: NonNegativeFloat = 0.0


class TubeType(Section):
    PREFIX = "pmts.<type>."

    count: NonNegativeInt
    # Only the ratios between tubes matter; `Optics.pe_per_mev_at_centre` sets the scale.
    efficiency: Spread = LEFT_OUT
    gain: Spread = LEFT_OUT
    charge_resolution: Spread = LEFT_OUT
    transit_sigma_ns: Spread = LEFT_OUT
    dark_rate_khz: Spread = LEFT_OUT
    # This share of pulses has the charge `tail_start` + an exponential of mean `tail_mean`,
    # in units of the Gaussian peak.
    tail_share: float = Field(0.0, ge=0, lt=1)
    tail_start: NonNegativeFloat = 0.0
    tail_mean: PositiveFloat = 1.0


class Photosensors(Section):
    """The tubes: where a `table` puts them, or else on a sphere in rings of equal polar angle."""

    PREFIX = "pmts."

    radius_m: PositiveFloat = LEFT_OUT
    cathode_radius_m: PositiveFloat = LEFT_OUT
    rings: int = Field(LEFT_OUT, ge=2)
    first_ring_deg: float = Field(LEFT_OUT, gt=0, lt=90)
    # Draws each tube's own properties from the spreads of its type.
    seed: NonNegativeInt = 1
    # If given, only this many tubes of each type are drawn, and the others repeat them.
    distinct_tubes: int = Field(LEFT_OUT, ge=2)
    dynode: TubeType = LEFT_OUT
    mcp: TubeType = LEFT_OUT
    table: PackedTable = LEFT_OUT
    # The ids of the tubes that give no signal.
    dead: tuple[int, ...] = LEFT_OUT

    @property
    def kinds(self) -> dict[int, TubeType]:
        """The types of which there are tubes, by their index in `TUBE_TYPES`."""
        described = {code: getattr(self, name) for code, name in enumerate(TUBE_TYPES) if self.has(name)}
        return {code: kind for code, kind in described.items() if kind.count}

    @property
    def count(self) -> int:
        return sum(kind.count for kind in self.kinds.values())

    @property
    def placed(self) -> bool:
        """Whether the description says where the tubes are. Samples may say so instead."""
        return self.has("table") or self.has("rings")

    @property
    def coverage(self) -> float:
        return self.count * (self.cathode_radius_m / self.radius_m) ** 2 / 4

    @model_validator(mode="after")
    def _tubes_fit(self) -> Self:
        if self.count == 0:
            raise ValueError("give a table, or a count under [pmts.dynode] or [pmts.mcp]")
        if self.has("table") and self.table.count != self.count:
            raise ValueError(f"the table has {self.table.count} tubes, but the types count {self.count}")
        if self.has("rings") and self.count < self.rings:
            raise ValueError("there must be at least one tube for each ring")
        if self.has("radius_m") and self.has("cathode_radius_m") and self.coverage > 0.9:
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
