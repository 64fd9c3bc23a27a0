"""Stream triggers from users' files: check units and clocks, drop and count unusable rows, set muons apart."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.drops import BAD_RUN, OUTSIDE_VESSEL_M, drop
from nuscint.io.maps import INVALID, UNTRIGGERED, failed_fits, failures
from nuscint.io.maps.description import POSITION, TRACK
from nuscint.io.numbers import as_clock, as_floats, as_integers
from nuscint.io.recording import Piece, Recording
from nuscint.io.tables import CHUNK_ROWS
from nuscint.io.tables.stored import ALL_ROWS
from nuscint.io.trigger_checks import ClockCheck, RunStart, UnitCheck, add_run
from nuscint.io.triggers import Chunk, Muons, Triggers
from nuscint.threads import read_ahead

# What fitters write in x, y and z when they fail: 0, or -9999 in m or in mm.
_FAILED_FITS = (0.0, -9.999, -9999.0)


@dataclass(frozen=True)
class Reading:
    """What the reader met."""

    # "rows", "muons" and "pauses".
    seen: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)
    muon_rules: Counter[str] = field(default_factory=Counter)
    runs: dict[int, RunStart] = field(default_factory=dict)


@dataclass(frozen=True)
class Shard:
    """Part of a stream: its own rows, the rows to read for a start, and the time that it needs on either side."""

    core: range
    rows: range
    before_ns: int
    after_ns: int


class ShortLeadIn(Exception):
    """A shard must start reading earlier. This comes before any of its own rows."""


@dataclass(frozen=True)
class _Classified:
    """A piece's rows, and what each is."""

    run: np.ndarray
    rows: Triggers
    usable: np.ndarray
    muon: np.ndarray
    muons: Muons
    in_bad_run: np.ndarray


class TriggerReader:
    """Iterate once for `Chunk`s. Sources follow one another as if they were one table."""

    def __init__(
        self,
        recording: Recording,
        detector: Detector,
        chunk_rows: int = CHUNK_ROWS,
        shard: Shard | None = None,
    ):
        self.recording, self.detector, self.reading = recording, detector, Reading()
        self._chunk_rows, self._shard = chunk_rows, shard or Shard(ALL_ROWS, ALL_ROWS, 0, 0)
        self.core = self._shard.core
        self._previous_row: tuple[float, ...] = ()
        self._units: UnitCheck | None = None
        self._clock: ClockCheck | None = None
        self._stretch = 0
        self._may_be_mid_run = self._shard.rows.start > 0
        self._last: Chunk | None = None
        self._last_counted: Chunk | None = None

    def __iter__(self) -> Iterator[Chunk]:
        rows = self._shard.rows
        pieces = self.recording.pieces(self._chunk_rows, rows)
        if rows != ALL_ROWS:
            pieces = chain(pieces, self.recording.pieces(self._chunk_rows, range(rows.stop, ALL_ROWS.stop)))
        for whole in read_ahead(pieces):
            for piece in whole.cut_at((self.core.start, self.core.stop)):
                counted = piece.row in self.core
                reading = self.reading if counted else Reading()
                yield from self._chunks(piece, self._classify(piece, reading), reading, counted)
                if piece.row >= self.core.stop and self._has_seen_enough():
                    return
        for check in (self._units, self._clock):
            if check is not None:
                check.finish()

    def _has_seen_enough(self) -> bool:
        if any(check is not None and check.is_judging for check in (self._units, self._clock)):
            return False
        own, last = self._last_counted, self._last
        if own is None or last is None or own.stretch != self._stretch:
            return True
        return last.last_ns > own.last_ns + self._shard.after_ns

    def _classify(self, piece: Piece, reading: Reading) -> _Classified:
        table, origin, vessel = piece.table, piece.origin, self.detector.vessel
        names, row = table.column_names, piece.row + np.arange(len(table))
        time, timed = as_clock(table, "time_ns", origin)
        run, in_run = as_integers(table, "run", origin) if "run" in names else (np.zeros_like(row), timed)
        event, numbered = as_integers(table, "event", origin) if "event" in names else (row, timed)
        energy = as_floats(table, "energy_mev", origin)
        x, y, z = (as_floats(table, name, origin) for name in POSITION)
        rows = Triggers(time, row, event, energy, np.column_stack([x, y, z]))
        radius = vessel.radius_at(rows.position)
        failed = failed_fits(x, y, z, _FAILED_FITS)

        real = drop(np.ones(len(table), bool), failures(table, UNTRIGGERED), reading.dropped)
        in_bad_run = np.zeros(len(table), bool)
        if self.recording.good_runs is not None:
            in_bad_run = real & in_run & ~self.recording.good_runs.hold(run)
            real = drop(real, {BAD_RUN: in_bad_run}, reading.dropped)
        invalid = failures(table, INVALID)
        valid = ~np.logical_or.reduce([~real, *invalid.values()])
        located = np.isfinite(radius) & ~failed
        flagged = self._muon_flags(table, origin, reading)
        if piece.file_row == 0:
            if self._units is not None:
                self._units.finish()
            self._units = UnitCheck(origin, vessel.radius_m + OUTSIDE_VESSEL_M)
        if self._units is not None and self._units.is_judging:
            judged = valid if flagged is None else valid & ~flagged
            self._units.add(
                energy, np.isnan(energy + radius), np.where(located, radius, np.nan), timed, judged
            )

        # A muon still starts a veto when nothing but its time is known.
        looks_like_muon = energy > self.detector.analysis.veto.muon_energy_mev if flagged is None else flagged
        muon = real & timed & in_run & looks_like_muon
        faults = {
            **invalid,
            "blank or invalid time": ~timed,
            "blank or invalid run or event number": ~(in_run & numbered),
            "blank or invalid energy": ~((energy > 0) & (energy < np.inf)),
            "blank or invalid position": ~np.isfinite(radius),
            "failed vertex fit": failed,
            "outside the vessel": radius > vessel.radius_m + OUTSIDE_VESSEL_M,
            "repeats the row before": self._repeats(time, rows.position, energy),
        }
        usable = drop(real & ~muon, faults, reading.dropped)
        muons = _muons(table, origin, np.flatnonzero(muon), rows, located)
        reading.seen.update(rows=len(table), muons=len(muons))
        return _Classified(run, rows, usable, muon, muons, in_bad_run)

    def _chunks(self, piece: Piece, found: _Classified, reading: Reading, counted: bool) -> Iterator[Chunk]:
        time = found.rows.time_ns
        muon_rows, trigger_rows = np.flatnonzero(found.muon), np.flatnonzero(found.usable)
        # A dropped row's time may be as wrong as the rest of it.
        telling = np.flatnonzero(found.usable | found.muon | found.in_bad_run)
        for rows in (
            np.split(telling, 1 + np.flatnonzero(np.diff(found.run[telling]))) if len(telling) else ()
        ):
            start = RunStart(int(found.run[rows[0]]), piece.origin, piece.file_row + int(rows[0]))
            clock = self._clock_of(None if found.in_bad_run[rows[0]] else start, reading)
            if clock is None:
                continue
            intervals = self.recording.veto_intervals.of(start.run)
            pauses = clock.add(time[rows], piece.origin, piece.file_row + rows, intervals)
            is_first = counted and self._last_counted is None
            if is_first and clock.settled_ns > int(time[rows[0]]) - self._shard.before_ns:
                raise ShortLeadIn
            reading.seen["pauses"] += len(pauses)
            for index, stretch in enumerate(np.split(rows, pauses)):
                self._stretch += index > 0
                if len(stretch):
                    ends = stretch[0], stretch[-1] + 1
                    self._last = Chunk(
                        start.run,
                        self._stretch,
                        found.rows[trigger_rows[slice(*np.searchsorted(trigger_rows, ends))]],
                        found.muons[slice(*np.searchsorted(muon_rows, ends))],
                        int(time[stretch[0]]),
                        int(time[stretch[-1]]),
                        intervals,
                        counted,
                    )
                    self._last_counted = self._last if counted else self._last_counted
                    yield self._last

    def _clock_of(self, start: RunStart | None, reading: Reading) -> ClockCheck | None:
        """The clock of the run that these rows are in. None stands for a run that is not good."""
        if self._clock is not None and start is not None and self._clock.run == start.run:
            return self._clock
        if self._clock is not None:
            self._clock.finish()
        self._clock, self._stretch = None, self._stretch + 1
        if start is not None:
            add_run(reading.runs, start)
            self._clock = ClockCheck(start.run, self.detector.analysis.window_ns, not self._may_be_mid_run)
        self._may_be_mid_run = False
        return self._clock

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

    def _muon_flags(self, table: pa.Table, origin: str, reading: Reading) -> np.ndarray | None:
        if "is_muon" not in table.column_names:
            limit = self.detector.analysis.veto.muon_energy_mev
            reading.muon_rules[f"energy above {limit:g} MeV (no column is_muon)"] += len(table)
            return None
        reading.muon_rules[" or ".join(self.recording.columns.is_muon) or "column is_muon"] += len(table)
        return np.abs(as_floats(table, "is_muon", origin)) > 0


def _muons(table: pa.Table, origin: str, rows: np.ndarray, triggers: Triggers, located: np.ndarray) -> Muons:
    present = [name for name in TRACK if name in table.column_names]
    if 0 < len(present) < 3:
        raise InputError(
            f"{origin}: a track needs all of {', '.join(TRACK)}; it has only {', '.join(present)}."
        )
    direction = np.zeros((len(rows), 3))
    if present:
        tracks = table.select(present).take(rows)
        direction = np.column_stack([as_floats(tracks, name, origin) for name in TRACK])
    size = np.linalg.norm(direction, axis=1, keepdims=True)
    fitted = located[rows] & (size[:, 0] > 0) & (size[:, 0] < 1e3)
    direction = np.divide(direction, size, out=np.zeros_like(direction), where=fitted[:, None])
    return Muons(
        triggers.time_ns[rows], triggers.position.take(rows, axis=0), direction, ~fitted & bool(present)
    )
