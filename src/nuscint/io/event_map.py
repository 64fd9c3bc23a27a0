"""Where a user's file keeps its waveforms, hits and truth, and in which units. Nothing here is guessed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from nuscint.io.units import AngleUnit, EnergyUnit, LengthUnit, TimeUnit
from nuscint.io.waveforms import SAMPLE_NS_RANGE
from nuscint.settings import Settings, read_toml

Names = tuple[str, str, str]


class _Table(Settings):
    """`event` numbers the events; without it each row is one, numbered from 0."""

    tree: str | None = None
    event: str | None = None

    def _require_pairs(self, *pairs: tuple[str, str]) -> Self:
        for value, unit in pairs:
            if getattr(self, value) is not None and getattr(self, unit) is None:
                raise ValueError(f"`{value}` needs `{unit}`")
        return self


class _Signals(_Table):
    # What to do with the signals of PMTs that the detector does not list.
    other_pmts: Literal["refuse", "drop"] = "refuse"
    time_unit: TimeUnit | None = None


class WaveformMap(_Signals):
    # One column, or one for each channel.
    samples: str | tuple[str, ...] = Field(min_length=1)
    # The column of each trace's PMT, or the ids of the channels if every row has them all.
    pmt: str | tuple[int, ...] | None = None
    sample_ns: float = Field(ge=SAMPLE_NS_RANGE[0], le=SAMPLE_NS_RANGE[1])
    polarity: Literal[1, -1]
    adc_limit: int | None = None
    # The time of each trace's first sample, if the traces of an event do not start together.
    start: str | None = None
    # How many events were read out, if some have left no trace in the file.
    triggers: PositiveInt | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if isinstance(self.pmt, str) and not isinstance(self.samples, str):
            raise ValueError("with one column of samples for each channel, `pmt` lists their ids")
        if isinstance(self.pmt, tuple) and len(set(self.pmt)) < len(self.pmt):
            raise ValueError("`pmt` lists an id twice")
        return self._require_pairs(("start", "time_unit"))


class HitMap(_Signals):
    pmt: str
    time: str
    # Without it, each entry is one photoelectron.
    charge: str | None = None
    # One photoelectron in the unit of `charge`, with its sign.
    charge_per_pe: float | None = None
    # Subtracted from `time`, in the same unit.
    trigger_time: str | None = None
    # Values of `time` that stand for "not found". Such a hit still gives its charge.
    invalid_times: tuple[float, ...] = ()
    window_ns: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.charge_per_pe == 0 or (self.window_ns and self.window_ns[0] >= self.window_ns[1]):
            raise ValueError("`charge_per_pe` cannot be 0, and `window_ns` runs from early to late")
        return self._require_pairs(("time", "time_unit"), ("charge", "charge_per_pe"))


class TruthMap(_Table):
    # A vector of any length, such as the momentum; or else the polar angle and the azimuth.
    direction: Names | None = None
    angles: tuple[str, str] | None = None
    angle_unit: AngleUnit | None = None
    points: Literal["along-flight", "to-source"]
    energy: str | None = None
    energy_unit: EnergyUnit | None = None
    vertex: Names | None = None
    length_unit: LengthUnit | None = None
    origin_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    pdg: str | None = None
    charged_current: str | None = None
    weight: str | None = None
    # Which entry to take, where a row lists several particles.
    particle: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.direction is None) == (self.angles is None):
            raise ValueError("give either `direction` or `angles`")
        return self._require_pairs(
            ("angles", "angle_unit"), ("energy", "energy_unit"), ("vertex", "length_unit")
        )


class DelayMap(Settings):
    """A table of each PMT's delay, in `file` or else in the file of the signals."""

    file: Path | None = None
    tree: str | None = None
    pmt: str
    # Subtracted from the PMT's times.
    delay: str
    time_unit: TimeUnit


class EventMap(Settings):
    waveforms: WaveformMap | None = None
    hits: HitMap | None = None
    truth: TruthMap | None = None
    delays: DelayMap | None = None


EventMapLike = EventMap | Mapping[str, Any] | str | Path | None


def load_event_map(source: EventMapLike) -> EventMap:
    """From a TOML file, or the same as a dictionary."""
    if isinstance(source, EventMap):
        return source
    if not isinstance(source, str | Path):
        return EventMap.parse(source or {}, "columns")
    columns = EventMap.parse(read_toml(source), source)
    if columns.delays and columns.delays.file:
        return columns.changed(delays=columns.delays.changed(file=Path(source).parent / columns.delays.file))
    return columns
