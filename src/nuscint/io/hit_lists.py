"""Hits with no waveforms: a PMT, a time and perhaps a charge, as lists for each event or as one long table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.event_map import HitMap
from nuscint.io.event_rows import EventRows
from nuscint.io.records import Chunk, flat, integers, numbers, open_records, sizes
from nuscint.io.tables import TableLike
from nuscint.io.units import NANOSECONDS

# A table with these columns needs no map.
USUAL_COLUMNS = HitMap(
    event="event", pmt="pmt_id", time="time_ns", time_unit="ns", charge="charge_pe", charge_per_pe=1
)


class Hits(NamedTuple):
    """`rows` are places in the list of events. A time is NaN where the file has none."""

    rows: NDArray[np.int64]
    pmt_ids: NDArray[np.int64]
    time_ns: NDArray[np.float64]
    charge_pe: NDArray[np.float64]


@dataclass(frozen=True)
class HitList:
    """It holds no open file."""

    columns: HitMap
    rows: EventRows

    @classmethod
    def scan(cls, source: TableLike, columns: HitMap | None) -> Self:
        if columns is None:
            columns = USUAL_COLUMNS
            with open_records(source, None, [columns.pmt, columns.time]) as records:
                if not all(map(records.table.has, ("event", "pmt_id", "time_ns", "charge_pe"))):
                    raise InputError(
                        f"{records.origin}: for waveforms, give --calibration. For hits, give the columns event, "
                        "pmt_id, time_ns and charge_pe, or a map with --columns; `nuscint inspect` proposes one."
                    )
        return cls(
            columns,
            EventRows.scan(source, columns.tree, [columns.pmt, columns.time], columns.event, columns.pmt),
        )

    def part(self, start: int, stop: int) -> Self:
        return replace(self, rows=self.rows.part(start, stop))

    def hits(self) -> Iterator[tuple[Hits, dict[str, NDArray[np.int64]]]]:
        """The sound hits in order; and for each reason to drop one, the rows of the dropped."""
        columns = self.columns
        wanted: dict[str, type] = {columns.pmt: int}
        wanted |= {name: float for name in (columns.trigger_time, columns.charge, columns.time) if name}
        for places, chunk in self.rows.chunks(wanted):
            hits, untimed = self._unpacked(places, chunk)
            faults = {
                "no PMT": hits.pmt_ids < 0,
                "blank or invalid charge": ~np.isfinite(hits.charge_pe),
                "blank or invalid time": ~np.isfinite(hits.time_ns) & ~untimed,
            }
            if columns.window_ns:
                faults["outside the window"] = (hits.time_ns < columns.window_ns[0]) | (
                    hits.time_ns > columns.window_ns[1]
                )
            kept, dropped = np.ones(len(hits.rows), bool), {}
            for reason, faulty in faults.items():
                dropped[reason] = hits.rows[faulty & kept]
                kept &= ~faulty
            dropped["only its time, as listed in invalid_times"] = hits.rows[untimed & kept]
            yield Hits._make(values[kept] for values in hits), dropped

    def _unpacked(self, places: np.ndarray, chunk: Chunk) -> tuple[Hits, NDArray[np.bool_]]:
        """And which have one of the `invalid_times`."""
        columns, each = self.columns, sizes(chunk[self.columns.pmt])

        def column(name: str) -> np.ndarray:
            values = numbers(flat(chunk[name]), f"{self.rows.origin}: `{name}`")
            return values[self.rows.beside(chunk[name], name, each, places)]

        stated = column(columns.time)
        invalid = np.isin(
            stated, np.array(columns.invalid_times, stated.dtype if stated.dtype.kind == "f" else None)
        )
        # Whole numbers stay whole until a large clock is taken off.
        time = stated.astype(np.float64 if stated.dtype.kind == "f" else np.int64)
        if columns.trigger_time:
            trigger = column(columns.trigger_time)
            time = time - trigger.astype(np.float64 if trigger.dtype.kind == "f" else np.int64)
        assert columns.time_unit is not None
        time_ns = np.where(invalid, np.nan, time * NANOSECONDS[columns.time_unit])
        charge_pe = np.ones(len(time_ns))
        if columns.charge and columns.charge_per_pe:
            charge_pe = column(columns.charge).astype(np.float64) / columns.charge_per_pe
        ids = integers(ak.fill_none(flat(chunk[columns.pmt]), -1), f"{self.rows.origin}: `{columns.pmt}`")
        return Hits(np.repeat(places, each), ids, time_ns, charge_pe), invalid
