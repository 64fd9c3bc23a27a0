"""Read a user's table through its map, into our columns and units."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.maps.description import POSITION, Angle, Quantity, RunNumber, TableMap, Time, TriggerMap
from nuscint.io.maps.rules import Rule
from nuscint.io.numbers import as_clock, as_floats
from nuscint.io.tables import CHUNK_ROWS, Table, TableLike, open_table, read_provenance, source_name
from nuscint.io.tables.stored import ALL_ROWS

# A column whose name starts so marks the rows that fail a rule. The whole name is the reason to count them under.
UNTRIGGERED, INVALID = "not a trigger: fails ", "fails "

_MEND = "Say where it is in a column map (--columns); `nuscint inspect FILE -o map.toml` writes one to start from."


@dataclass(frozen=True)
class Mapped:
    """An open table and its friends, with the columns to take from each."""

    origin: str
    section: TableMap
    table: Table
    columns: dict[str, type]
    friends: list[tuple[Table, dict[str, type]]]
    # Our columns that the table has under our names.
    native: list[str]
    run: int | None

    @property
    def names(self) -> list[str]:
        """Our columns that come out."""
        return [*self.native, *self.section.sources]

    def require(self, names: Sequence[str]) -> None:
        if missing := [name for name in names if name not in self.names]:
            raise self.table.lacks(missing, _MEND)

    def chunks(self, chunk_rows: int = CHUNK_ROWS, rows: range = ALL_ROWS) -> Iterator[pa.Table]:
        first = rows.start
        friends = [(friend, columns, sum(friend.blocks()) == 1) for friend, columns in self.friends]
        for chunk in self.table.chunks(self.columns, chunk_rows, rows):
            for friend, columns, for_all in friends:
                span = range(1) if for_all else range(first, first + len(chunk))
                beside = pa.concat_tables(friend.chunks(columns, rows=span))
                beside = beside.take(np.zeros(len(chunk), int)) if for_all else beside
                chunk = pa.table(_cells(chunk) | _cells(beside))
            first += len(chunk)
            yield self._converted(chunk)

    def _converted(self, chunk: pa.Table) -> pa.Table:
        section, origin = self.section, self.origin
        ours = {name: chunk[name] for name in self.native}
        for name, source in section.sources.items():
            if isinstance(source, RunNumber):
                ours[name] = np.full(len(chunk), self.run)
            elif isinstance(source, tuple):
                ours[name] = _clock(chunk, source, origin)
            else:
                ours[name] = chunk[source] if isinstance(source, str) else _measured(chunk, source, origin)
        rules = {rule: Rule.parse(rule).holds(chunk, origin) for rule in section.rules}
        if isinstance(section, TriggerMap):
            ours |= {UNTRIGGERED + rule: ~rules[rule] for rule in section.triggered}
            if section.is_muon:
                ours["is_muon"] = np.logical_or.reduce([rules[rule] for rule in section.is_muon])
            if "failed_fit" in section.model_fields_set or section.sources.keys() & POSITION:
                ours |= _failed_fits_at_zero(chunk, pa.table(ours), section, origin)
        return pa.table(ours | {INVALID + rule: ~rules[rule] for rule in section.valid})


def _cells(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _measured(chunk: pa.Table, source: Quantity, origin: str) -> np.ndarray:
    # Dividing, unlike multiplying by 0.001, turns 17200 mm into the very 17.2 that a cut is written with.
    factor = source.factor
    values = (as_floats(chunk, source.column, origin) - source.origin) * float(factor.numerator)
    values /= float(factor.denominator)
    turned = isinstance(source, Angle) and (np.pi < values) & (values <= 2 * np.pi + 1e-6)
    return values - 2 * np.pi * turned


def _clock(chunk: pa.Table, parts: Sequence[Time], origin: str) -> pa.Array:
    times, present = zip(*(as_clock(chunk, part.column, origin, part.factor) for part in parts), strict=True)
    return pa.array(np.sum(times, axis=0), mask=~np.logical_and.reduce(present))


def failed_fits(x: np.ndarray, y: np.ndarray, z: np.ndarray, markers: Sequence[float]) -> np.ndarray:
    """The vertices that have one of a fitter's `markers` in all three coordinates."""
    failed = (x == y) & (y == z)
    failed[failed] = np.isclose(x[failed, None], markers, rtol=1e-6, atol=0).any(axis=1)
    return failed


def _failed_fits_at_zero(
    chunk: pa.Table, ours: pa.Table, section: TriggerMap, origin: str
) -> dict[str, np.ndarray]:
    """A new origin or unit would hide a fitter's marker, so such vertices become 0, 0, 0, which is ours."""
    names = [source.column if (source := getattr(section, axis)) else axis for axis in POSITION]
    x, y, z = (as_floats(chunk, name, origin) for name in names)
    failed = failed_fits(x, y, z, section.failed_fit)
    return {axis: np.where(failed, 0.0, as_floats(ours, axis, origin)) for axis in POSITION}


@contextmanager
def open_mapped(
    source: TableLike, section: TableMap, required: Sequence[str] = (), place: int = 0
) -> Iterator[Mapped]:
    """`required` are our columns that must come out. `place` is that of the file in its list."""
    origin = source_name(source)
    if _is_ours(source, section):
        section = type(section)()
    taken = {*section.sources, *(["is_muon"] if getattr(section, "is_muon", ()) else [])}
    own = {name: kind for name, kind in section.TYPES.items() if name not in taken}
    named = section.named_columns
    with ExitStack() as stack:
        table = stack.enter_context(open_table(source, [*named, *own], section.tree))
        # A column that the map uses for something else is not also ours by its name.
        used = {source.lower() for source in section.sources.values() if isinstance(source, str)}
        native = [name for name in own if name not in used and table.has(name)]
        left = {name: kind for name, kind in named.items() if not table.has(name)}
        friends = []
        for tree in section.friends:
            friend = stack.enter_context(open_table(source, left, tree))
            if columns := {name: left.pop(name) for name in list(left) if friend.has(name)}:
                _require_matching_rows(table, friend, f"{origin}: the friend {tree}")
                friends.append((friend, columns))
        table.require(left, "Correct the column map.")
        columns = {name: own[name] for name in native} | {n: k for n, k in named.items() if table.has(n)}
        run = _run_number(section.run, origin, place) if isinstance(section.run, RunNumber) else None
        mapped = Mapped(origin, section, table, columns, friends, native, run)
        mapped.require(required)
        yield mapped


def _is_ours(source: TableLike, section: TableMap) -> bool:
    """Whether nuscint wrote this table, so that a map meant for the other inputs does not apply to it."""
    measured = [
        part.column
        for given in section.sources.values()
        for part in (given if isinstance(given, tuple) else [given])
        if isinstance(part, Quantity)
    ]
    # One name that is missing may be a slip, and must be reported.
    if len(measured) < 2 or read_provenance(source) is None:
        return False
    with open_table(source, section.TYPES) as table:
        return not any(map(table.has, measured))


def _require_matching_rows(table: Table, friend: Table, what: str) -> None:
    rows, friend_rows = sum(table.blocks()), sum(friend.blocks())
    if friend_rows not in (1, rows):
        raise InputError(f"{what} has {friend_rows} rows, but it needs 1, or {rows} like the tree.")


def _run_number(rule: RunNumber, origin: str, place: int) -> int:
    if rule.in_file_name is None:
        return place
    found = rule.in_file_name.search(Path(origin).name)
    if not (found and found[1] and found[1].isdecimal() and int(found[1]) < 2**63):
        raise InputError(
            f"{origin}: '{rule.in_file_name.pattern}' finds no run number in this name. Correct the column map."
        )
    return int(found[1])


def failures(table: pa.Table, prefix: str) -> Mapping[str, np.ndarray]:
    """The rows that fail each rule of one kind, by the reason to count them under."""
    return {
        name: table[name].fill_null(False).to_numpy()
        for name in table.column_names
        if name.startswith(prefix)
    }
