"""What a user wants left out: the runs that are not good, and intervals of time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.io.maps import INVALID, failures, open_mapped
from nuscint.io.maps.description import IntervalMap
from nuscint.io.numbers import as_clock, as_integers
from nuscint.io.tables import BACKENDS, TableLike, open_table, read_table, source_name

GoodRuns = str | Path | Iterable[int]


@dataclass(frozen=True)
class Intervals:
    """Whole numbers from each `start` up to its `end`. They are in order, and none touches another."""

    start: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    end: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def merged(cls, start: np.ndarray, end: np.ndarray) -> Self:
        order = np.flatnonzero(end > start)
        order = order[np.argsort(start[order], kind="stable")]
        start, reach = start[order], np.maximum.accumulate(end[order])
        gap = start[1:] > reach[:-1]
        return cls(np.r_[start[:1], start[1:][gap]], np.r_[reach[:-1][gap], reach[-1:]])

    def __len__(self) -> int:
        return len(self.start)

    def near(self, first: int, last: int) -> Self:
        """Those that touch the stretch from `first` to `last`."""
        rows = slice(np.searchsorted(self.end, first), np.searchsorted(self.start, last, side="right"))
        return type(self)(self.start[rows], self.end[rows])

    def touch(self, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Whether each stretch from `first` to `last`, both included, meets an interval."""
        if not len(self):
            return np.zeros(len(first), bool)
        return np.searchsorted(self.end, first, side="right") < np.searchsorted(
            self.start, last, side="right"
        )

    def hold(self, values: np.ndarray) -> np.ndarray:
        return self.touch(values, values)

    def overlap(self, first: np.ndarray | int, last: np.ndarray | int) -> np.ndarray:
        """How much of each stretch from `first` to `last` they cover."""
        return self._length_before(last) - self._length_before(first) if len(self) else np.zeros_like(first)

    @cached_property
    def _running_length(self) -> np.ndarray:
        return np.cumsum(self.end - self.start)

    def _length_before(self, value: np.ndarray | int) -> np.ndarray:
        last = np.maximum(np.searchsorted(self.start, value) - 1, 0)
        return self._running_length[last] - (
            self.end[last] - np.clip(value, self.start[last], self.end[last])
        )


def read_good_runs(given: GoodRuns) -> Intervals:
    """Run numbers, a table with a column `run`, or text with a run or a range such as 120-135 on each line."""
    if not isinstance(given, str | Path):
        first = last = np.array(list(given), np.int64)
    elif _is_table_of_runs(require_file(given)):
        first, present = as_integers(read_table(given, {"run": int}), "run", str(given))
        if not present.all():
            raise InputError(
                f"{given}: data row {present.argmin() + 1} has no run number. Mend or remove it."
            )
        last = first
    else:
        first, last = np.array(list(_listed_runs(Path(given))), np.int64).reshape(-1, 2).T
    if not len(first):
        raise InputError(f"{given}: the good-run list names no run. Check that this is the right file.")
    return Intervals.merged(first, last + 1)


def _is_table_of_runs(path: Path) -> bool:
    if path.suffix.lower() != ".csv":
        return path.suffix.lower() in BACKENDS
    with open_table(path, ["run"]) as table:
        return table.has("run")


def listed_lines(path: Path) -> Iterable[tuple[int, str]]:
    """The numbered lines of a list, less comments and empty lines."""
    try:
        lines = require_file(path).read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8.") from None
    entries = (re.sub(r"(^|\s)#.*", "", line).strip().strip("\"'") for line in lines)
    return [(number, entry) for number, entry in enumerate(entries, start=1) if entry]


def _listed_runs(path: Path) -> Iterable[tuple[int, int]]:
    for index, (number, line) in enumerate(listed_lines(path)):
        found = re.fullmatch(r"(\d{1,18})(?:\s*[-\N{EN DASH}]\s*(\d{1,18}))?[,;]*", line)
        if found and int(found[1]) <= int(found[2] or found[1]):
            yield int(found[1]), int(found[2] or found[1])
        elif index or line.lower() not in ("run", "runs"):
            raise InputError(
                f"{path}: line {number} is '{line[:40]}'. Give one run, or a range such as 120-135, on each "
                "line, and start a comment with #."
            )


@dataclass(frozen=True)
class VetoIntervals:
    """Times, on the triggers' clock, when the whole detector is vetoed."""

    by_run: dict[int, Intervals] = field(default_factory=dict)
    every_run: Intervals = field(default_factory=Intervals)

    def of(self, run: int) -> Intervals:
        return self.by_run.get(run, self.every_run)

    def __bool__(self) -> bool:
        return bool(self.by_run or len(self.every_run))


def read_veto_intervals(source: TableLike, section: IntervalMap) -> VetoIntervals:
    """A row that is unusable is refused: dropping it would let vetoed data through."""
    origin = source_name(source)
    with open_mapped(source, section, ["start_ns"]) as mapped:
        table = pa.concat_tables(mapped.chunks())
    names = table.column_names
    if "run" not in names and (alike := [name for name in mapped.table.names if "run" in name.lower()]):
        raise InputError(
            f"{origin}: with no column `run`, each interval would apply to all runs. "
            f"Name {alike[0]} as `run` in a column map, or remove it."
        )
    if ("end_ns" in names) == ("duration_ns" in names):
        raise InputError(f"{origin}: a veto interval needs start_ns, and either end_ns or duration_ns.")
    start, started = as_clock(table, "start_ns", origin)
    end, ended = as_clock(table, "end_ns" if "end_ns" in names else "duration_ns", origin)
    end = end if "end_ns" in names else start + end
    run, numbered = as_integers(table, "run", origin) if "run" in names else (None, True)
    meant = ~np.logical_or.reduce([np.zeros(len(table), bool), *failures(table, INVALID).values()])
    if (faulty := meant & ~(started & ended & numbered & (start <= end))).any():
        raise InputError(
            f"{origin}: the interval in data row {faulty.argmax() + 1} has a value that is blank or no whole "
            "number, or ends before it starts. Mend or remove that row."
        )
    if run is None:
        return VetoIntervals(every_run=Intervals.merged(start[meant], end[meant]))
    rows = np.flatnonzero(meant)[np.argsort(run[meant], kind="stable")]
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(run[rows]))) if len(rows) else []
    return VetoIntervals({int(run[own[0]]): Intervals.merged(start[own], end[own]) for own in groups})
