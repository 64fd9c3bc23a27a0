"""What a column map may say, and how one is loaded."""

import math
import re
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from nuscint.errors import InputError
from nuscint.io.maps.rules import Rule
from nuscint.settings import Settings, read_toml

PRESETS = Path(__file__).parent / "presets"


class Quantity(Settings):
    """A column and its unit. The value is (column - origin) x scale, in that unit."""

    # What one of each unit is worth in ours.
    UNITS: ClassVar[dict[str, Fraction]]

    column: str
    unit: str
    origin: float = 0.0
    scale: float = 1.0

    @model_validator(mode="before")
    @classmethod
    def _has_unit(cls, given: Any) -> Any:
        if isinstance(given, str):
            raise ValueError(f'units are never guessed: write {{ column = "{given}", unit = "..." }}')
        return given

    @field_validator("unit")
    @classmethod
    def _known_unit(cls, unit: str) -> str:
        spelling = {name.lower(): name for name in cls.UNITS}
        if (key := re.sub("[µμ]", "u", unit.strip().lower())) not in spelling:
            raise ValueError(f"state the unit, as one of {', '.join(cls.UNITS)}")
        return spelling[key]

    @property
    def factor(self) -> Fraction:
        return self.UNITS[self.unit] * Fraction(str(self.scale))


class Length(Quantity):
    UNITS: ClassVar = {"m": Fraction(1), "cm": Fraction(1, 100), "mm": Fraction(1, 1000)}


class Energy(Quantity):
    UNITS: ClassVar = {"MeV": Fraction(1), "keV": Fraction(1, 1000), "GeV": Fraction(1000)}


class Angle(Quantity):
    UNITS: ClassVar = {"rad": Fraction(1), "deg": Fraction(math.pi / 180)}


class Time(Quantity):
    """With the unit `ticks`, `tick_ns` is the length of one."""

    UNITS: ClassVar = {
        "ns": Fraction(1),
        "us": Fraction(10**3),
        "ms": Fraction(10**6),
        "s": Fraction(10**9),
        "days": Fraction(86400 * 10**9),
        "ps": Fraction(1, 1000),
        "ticks": Fraction(1),
    }

    tick_ns: PositiveFloat | None = None

    @model_validator(mode="after")
    def _tick_is_stated(self) -> Self:
        if (self.unit == "ticks") != (self.tick_ns is not None):
            raise ValueError('give tick_ns together with unit = "ticks", or neither')
        if (self.origin, self.scale) != (0, 1):
            raise ValueError('a time takes no origin or scale; use unit = "ticks" and tick_ns')
        return self

    @property
    def factor(self) -> Fraction:
        # 16.666666666666668 is meant as 50/3, and a small denominator keeps the products within int64.
        return Fraction(self.tick_ns).limit_denominator(10**6) if self.tick_ns else self.UNITS[self.unit]


class RunNumber(Settings):
    """For files that do not hold theirs: the digits that `in_file_name` captures, or each file's place in the list."""

    in_file_name: re.Pattern[str] | None = None
    per_file: bool = False

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.per_file == (self.in_file_name is not None):
            raise ValueError("give a column's name, in_file_name or per_file = true")
        if self.in_file_name is not None and self.in_file_name.groups != 1:
            raise ValueError(r"in_file_name needs one pair of brackets around the digits, as in 'run_(\d+)'")
        return self


def _listed(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _readable(rules: tuple[str, ...]) -> tuple[str, ...]:
    for rule in rules:
        Rule.parse(rule)
    return rules


Rules = Annotated[tuple[str, ...], BeforeValidator(_listed), AfterValidator(_readable)]
# The sum of its parts, such as seconds and nanoseconds.
Clock = Annotated[tuple[Time, ...], BeforeValidator(_listed)]
Source = str | Quantity | tuple[Time, ...] | RunNumber


class TableMap(Settings):
    """A field named like one of our columns says where that comes from. Left out, it goes by our name."""

    # Our columns, and how each is read from text.
    TYPES: ClassVar[dict[str, type]]

    tree: str | None = None
    # Other trees of the file, with a row for each of the tree's, or one row for all.
    friends: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    run: str | RunNumber | None = Field(default=None, union_mode="left_to_right")
    valid: Rules = ()

    @property
    def sources(self) -> dict[str, Source]:
        stated = {name: getattr(self, name) for name in self.TYPES if name != "is_muon"}
        return {name: source for name, source in stated.items() if source not in (None, ())}

    @property
    def rules(self) -> tuple[str, ...]:
        return self.valid

    @property
    def named_columns(self) -> dict[str, type]:
        """The user's columns that the map names, and how each is read from text."""
        columns = {name: kind for rule in self.rules for name, kind in Rule.parse(rule).columns.items()}
        for name, source in self.sources.items():
            if isinstance(source, tuple):
                columns |= {part.column: Decimal for part in source}
            elif not isinstance(source, RunNumber):
                columns[source if isinstance(source, str) else source.column] = self.TYPES[name]
        return columns


POSITION = ("x_m", "y_m", "z_m")
TRACK = ("track_dir_x", "track_dir_y", "track_dir_z")


class TriggerMap(TableMap):
    TYPES: ClassVar = {"time_ns": int, "run": int, "event": int, "is_muon": bool} | dict.fromkeys(
        ("energy_mev", *POSITION, *TRACK), float
    )

    time_ns: Clock = ()
    energy_mev: Energy | None = None
    x_m: Length | None = None
    y_m: Length | None = None
    z_m: Length | None = None
    event: str | None = None
    track_dir_x: str | None = None
    track_dir_y: str | None = None
    track_dir_z: str | None = None
    # A row that fails one of these is no trigger at all, so not a muon either.
    triggered: Rules = ()
    # A trigger that meets any of these is a muon, whether or not it is `valid`.
    is_muon: Rules = ()
    # What a failed fit leaves in all three coordinates, as the file has them.
    failed_fit: Annotated[tuple[float, ...], BeforeValidator(_listed)] = (0.0, -9999.0)

    @property
    def rules(self) -> tuple[str, ...]:
        return (*self.triggered, *self.is_muon, *self.valid)


class PairMap(TableMap):
    TYPES: ClassVar = (
        {"run": int, "prompt_event": int, "delayed_event": int, "vetoed": bool}
        | dict.fromkeys(("dr_m", "dt_ns"), float)
        | {
            name.format(role): float
            for name in ("e_{}_mev", "r_{}_m", "cos_theta_{}", "phi_{}", "x_{}_m", "y_{}_m", "z_{}_m")
            for role in ("prompt", "delayed")
        }
    )

    prompt_event: str | None = None
    delayed_event: str | None = None
    vetoed: str | None = None
    e_prompt_mev: Energy | None = None
    e_delayed_mev: Energy | None = None
    dt_ns: Time | None = None
    dr_m: Length | None = None
    r_prompt_m: Length | None = None
    r_delayed_m: Length | None = None
    cos_theta_prompt: str | None = None
    cos_theta_delayed: str | None = None
    phi_prompt: Angle | None = None
    phi_delayed: Angle | None = None
    x_prompt_m: Length | None = None
    y_prompt_m: Length | None = None
    z_prompt_m: Length | None = None
    x_delayed_m: Length | None = None
    y_delayed_m: Length | None = None
    z_delayed_m: Length | None = None


class IntervalMap(TableMap):
    TYPES: ClassVar = {"run": int, "start_ns": int, "end_ns": int, "duration_ns": int}

    start_ns: Clock = ()
    end_ns: Clock = ()
    duration_ns: Clock = ()


class ColumnMap(Settings):
    """A section for each kind of table. A table whose section is left out must have our columns."""

    triggers: TriggerMap = Field(default_factory=TriggerMap)
    pairs: PairMap = Field(default_factory=PairMap)
    veto_intervals: IntervalMap = Field(default_factory=IntervalMap)

    def stated(self) -> dict[str, Any]:
        """What differs from the defaults, fit for JSON."""
        return self.model_dump(mode="json", exclude_unset=True)


ColumnsLike = ColumnMap | Mapping[str, Any] | str | Path


def load_column_map(source: ColumnsLike | None) -> ColumnMap:
    """A preset by its name, a TOML file, or a dict with the same content."""
    if isinstance(source, ColumnMap):
        return source
    if source is None or isinstance(source, Mapping):
        return ColumnMap.parse(source or {}, "the column map")
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.toml"))}
    path = presets.get(str(source).lower(), Path(source))
    if not path.is_file():
        raise InputError(f"{source}: no such column map. Give a TOML file or a preset: {', '.join(presets)}.")
    values = read_toml(path)
    if not values or not values.keys() <= ColumnMap.model_fields.keys():
        raise InputError(
            f"{source}: a column map's lines stand under [triggers], [pairs] or [veto_intervals]. "
            "`nuscint inspect FILE -o map.toml` writes one to start from."
        )
    return ColumnMap.parse(values, source)
