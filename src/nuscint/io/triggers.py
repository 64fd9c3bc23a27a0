"""Stream triggers from users' files: check units and clocks, drop and count unusable rows, set muons apart."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.tables import CHUNK_ROWS, TableLike, read_chunks, read_table, source_name
from nuscint.io.trigger_checks import ClockCheck, UnitCheck

# Resolution puts vertices outside the vessel; up to this far they are valid.
OUTSIDE_VESSEL_M = 1.0

_POSITION = ("x_m", "y_m", "z_m")
_TRACK = ("track_dir_x", "track_dir_y", "track_dir_z")
_REQUIRED = {"time_ns": int, "energy_mev": float} | dict.fromkeys(_POSITION, float)
_OPTIONAL = {"run": int, "event": int, "is_muon": bool} | dict.fromkeys(_TRACK, float)
# What fitters write in x, y and z when they fail: 0, or -9999 in m or in mm.
_FAILED_FITS = (0.0, -9.999, -9999.0)
_LATEST_NS = 2**63 - 2**40


@dataclass(frozen=True)
class _Rows:
    time_ns: np.ndarray

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        values = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(v[rows] if isinstance(rows, slice) else v.take(rows, axis=0) for v in values))

    def followed_by(self, other: Self) -> Self:
        return type(self)(
            *(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self))
        )

    def since(self, time_ns: int) -> Self:
        return self[int(np.searchsorted(self.time_ns, time_ns)) :]


@dataclass(frozen=True)
class Triggers(_Rows):
    event: np.ndarray
    energy: np.ndarray
    position: np.ndarray


@dataclass(frozen=True)
class Muons(_Rows):
    """A point on each track and its direction, zero where there is none. `failed` marks a fit that was tried."""

    position: np.ndarray
    direction: np.ndarray
    failed: np.ndarray


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one run, with no pause among them."""

    run: int
    pauses_before: int
    triggers: Triggers
    muons: Muons
    first_ns: int
    last_ns: int


def as_floats(table: pa.Table, name: str, origin: str) -> np.ndarray:
    """A column in double precision, with NaN for blanks."""
    column = table[name]
    if not (
        pa.types.is_floating(column.type)
        or pa.types.is_integer(column.type)
        or pa.types.is_boolean(column.type)
    ):
        raise InputError(f"{origin}: column {name} holds {column.type}. It must hold one number in each row.")
    return column.cast(pa.float64(), safe=False).to_numpy()


def _as_integers(table: pa.Table, name: str, origin: str) -> tuple[np.ndarray, np.ndarray]:
    """A column as int64 with every digit, and where it is not blank."""
    column = table[name]
    if pa.types.is_timestamp(column.type) or pa.types.is_duration(column.type):
        column = column.cast(
            pa.timestamp("ns") if pa.types.is_timestamp(column.type) else pa.duration("ns")
        ).cast(pa.int64())
    if pa.types.is_integer(column.type):
        values = column.fill_null(0).to_numpy()
        present = column.is_valid().to_numpy() if column.null_count else np.ones(len(values), bool)
        if values.dtype.itemsize == 8 and len(values) and values.max() > _LATEST_NS and name == "time_ns":
            present &= values <= _LATEST_NS  # Such as -1 in an unsigned column.
        return values.astype(np.int64, copy=False), present
    values = as_floats(table, name, origin)
    present = np.isfinite(values)
    exact_up_to = 2**53 if column.type == pa.float64() else 2**24
    if np.abs(values[present]).max(initial=0) > exact_up_to or (
        name == "time_ns" and column.type != pa.float64()
    ):
        raise InputError(
            f"{origin}: {name} is stored as {'float64' if exact_up_to > 2**24 else 'float32'}, "
            "which has lost its last digits. Export it as int64."
        )
    return np.rint(np.where(present, values, 0)).astype(np.int64), present


def _each_once(sources: Iterable[TableLike]) -> Iterator[TableLike]:
    files: set[Path] = set()
    for source in sources:
        if isinstance(source, str | Path):
            if Path(source).resolve() in files:
                raise InputError(f"{source}: this file is given twice. List it once.")
            files.add(Path(source).resolve())
        yield source


def sorted_triggers(sources: Iterable[TableLike]) -> pa.Table:
    """All rows in memory, in order of run and time. They keep their event numbers."""
    tables, rows = [], 0
    for source in _each_once(sources):
        table = read_table(source, _REQUIRED, _OPTIONAL)
        defaults = {"run": np.zeros(len(table), np.int64), "event": rows + np.arange(len(table))}
        columns = {name: table[name] for name in table.column_names}
        for name in ("time_ns", *defaults):
            values, present = (
                _as_integers(table, name, source_name(source)) if name in columns else (defaults[name], None)
            )
            columns[name] = pa.array(values, mask=None if present is None else ~present)
        tables.append(pa.table(columns))
        rows += len(table)
    if len({frozenset(table.column_names) for table in tables}) > 1:
        raise InputError("Files that are sorted together must have the same optional columns.")
    return pa.concat_tables(tables, promote_options="permissive").sort_by(
        [("run", "ascending"), ("time_ns", "ascending")]
    )


class TriggerReader:
    """Iterate for `Chunk`s. Sources follow one another as if they were one table."""

    def __init__(self, sources: Iterable[TableLike], detector: Detector, chunk_rows: int = CHUNK_ROWS):
        self._sources, self._detector, self._chunk_rows = sources, detector, chunk_rows
        self.rows = 0
        self.muons = 0
        self.runs: set[int] = set()
        self.pauses = 0
        self.dropped: Counter[str] = Counter()
        self.muon_rules: set[str] = set()
        self._previous_row: tuple[float, ...] = ()

    def __iter__(self) -> Iterator[Chunk]:
        clock = ClockCheck(self._detector.analysis.window_ns)
        for source in _each_once(self._sources):
            origin = source_name(source)
            units = UnitCheck(origin, self._detector.vessel.radius_m + OUTSIDE_VESSEL_M)
            rows_before_file = self.rows
            for table in read_chunks(source, _REQUIRED, _OPTIONAL, self._chunk_rows):
                if len(table):
                    yield from self._chunks(table, origin, self.rows - rows_before_file, clock, units)
                    self.rows += len(table)
            units.finish()
        clock.finish()

    def _chunks(
        self, table: pa.Table, origin: str, first_row: int, clock: ClockCheck, units: UnitCheck
    ) -> Iterator[Chunk]:
        names = table.column_names
        time, timed = _as_integers(table, "time_ns", origin)
        run, in_run = (
            _as_integers(table, "run", origin) if "run" in names else (np.zeros(len(table), np.int64), timed)
        )
        event, numbered = (
            _as_integers(table, "event", origin)
            if "event" in names
            else (self.rows + np.arange(len(table)), timed)
        )
        energy = as_floats(table, "energy_mev", origin)
        x, y, z = (as_floats(table, name, origin) for name in _POSITION)
        position = np.column_stack([x, y, z])
        radius_squared = x * x + y * y + z * z
        failed = (x == y) & (y == z)
        failed[failed] = np.isclose(x[failed, None], _FAILED_FITS, rtol=1e-6, atol=0).any(axis=1)
        outside = radius_squared > (self._detector.vessel.radius_m + OUTSIDE_VESSEL_M) ** 2
        located = np.isfinite(radius_squared) & ~failed
        flagged = self._muon_flags(table, origin)
        units.add(
            energy,
            np.isnan(energy + radius_squared),
            np.where(located, np.sqrt(radius_squared), np.nan),
            timed,
            flagged,
        )

        placed = timed & in_run
        muon = placed & (
            energy > self._detector.analysis.veto.muon_energy_mev if flagged is None else flagged
        )
        # A muon still starts a veto when nothing but its time is known.
        usable = self._drop(
            ~muon,
            {
                "blank or invalid time": ~timed,
                "blank or invalid run or event number": ~(in_run & numbered),
                "blank or invalid energy": ~((energy > 0) & (energy < np.inf)),
                "blank or invalid position": ~np.isfinite(radius_squared),
                "failed vertex fit": failed,
                "outside the vessel": outside,
                "repeats the row before": self._repeats(time, position, energy),
            },
        )
        triggers = Triggers(time, event, energy, position)
        muons = self._muons(table, origin, np.flatnonzero(muon), triggers, located)
        muon_rows, trigger_rows = np.flatnonzero(muon), np.flatnonzero(usable)
        # A dropped row's time may be as wrong as the rest of it.
        ticking = np.flatnonzero(usable | muon)
        for rows in np.split(ticking, 1 + np.flatnonzero(np.diff(run[ticking]))) if len(ticking) else ():
            self.runs.add(int(run[rows[0]]))
            pauses = clock.add(int(run[rows[0]]), time[rows], origin, first_row + rows)
            for index, stretch in enumerate(np.split(rows, pauses)):
                self.pauses += index > 0
                if len(stretch):
                    ends = stretch[0], stretch[-1] + 1
                    yield Chunk(
                        int(run[stretch[0]]),
                        self.pauses,
                        triggers[trigger_rows[slice(*np.searchsorted(trigger_rows, ends))]],
                        muons[slice(*np.searchsorted(muon_rows, ends))],
                        int(time[stretch[0]]),
                        int(time[stretch[-1]]),
                    )

    def _drop(self, usable: np.ndarray, faults: dict[str, np.ndarray]) -> np.ndarray:
        """Count each row under its first fault."""
        for reason, faulty in faults.items():
            if count := np.count_nonzero(usable & faulty):
                self.dropped[reason] += int(count)
                usable = usable & ~faulty
        return usable

    def _repeats(self, time: np.ndarray, position: np.ndarray, energy: np.ndarray) -> np.ndarray:
        """Some frameworks fill an untriggered row with the previous fit, which would pair with itself."""
        repeats = np.r_[False, time[1:] == time[:-1]]
        rows = np.flatnonzero(repeats)
        repeats[rows] = (position[rows] == position[rows - 1]).all(axis=1) & (
            energy[rows] == energy[rows - 1]
        )
        repeats[0] = (time[0], energy[0], *position[0]) == self._previous_row
        self._previous_row = (time[-1], energy[-1], *position[-1])
        return repeats

    def _muon_flags(self, table: pa.Table, origin: str) -> np.ndarray | None:
        if "is_muon" not in table.column_names:
            self.muon_rules.add(
                f"energy above {self._detector.analysis.veto.muon_energy_mev:g} MeV (no column is_muon)"
            )
            return None
        self.muon_rules.add("column is_muon")
        return np.abs(as_floats(table, "is_muon", origin)) > 0

    def _muons(
        self, table: pa.Table, origin: str, rows: np.ndarray, triggers: Triggers, located: np.ndarray
    ) -> Muons:
        self.muons += len(rows)
        present = [name for name in _TRACK if name in table.column_names]
        if 0 < len(present) < 3:
            raise InputError(
                f"{origin}: a track needs all of {', '.join(_TRACK)}; it has only {', '.join(present)}."
            )
        direction = np.zeros((len(rows), 3))
        if present:
            tracks = table.select(present).take(rows)
            direction = np.column_stack([as_floats(tracks, name, origin) for name in _TRACK])
        size = np.linalg.norm(direction, axis=1, keepdims=True)
        fitted = located[rows] & (size[:, 0] > 0) & (size[:, 0] < 1e3)
        direction = np.divide(direction, size, out=np.zeros_like(direction), where=fitted[:, None])
        return Muons(triggers.time_ns[rows], triggers.position[rows], direction, ~fitted & bool(present))
