"""The verb `select`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector, DetectorLike
from nuscint.io.provenance import Provenance
from nuscint.io.tables import CHUNK_ROWS, TableLike, TableWriter
from nuscint.io.triggers import TriggerReader, Triggers, sorted_triggers
from nuscint.progress import log, track
from nuscint.reactor.inputs import as_list, detector_of
from nuscint.selection.counting import Counting, Exposure, Tally, output_rows
from nuscint.selection.pairing import Pairs
from nuscint.selection.pairs import Columns
from nuscint.selection.selector import ModelLike, Selector, load_selector
from nuscint.selection.statistics import poisson_interval
from nuscint.selection.windows import windows


@dataclass(frozen=True)
class Selected:
    """`pairs` is None if they went to a file."""

    pairs: pa.Table | None
    summary: dict[str, Any]


def select(
    triggers: TableLike | Sequence[TableLike],
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    model: ModelLike = "default",
    veto: bool = True,
    all_pairs: bool = False,
    sort: bool = False,
    chunk_rows: int = CHUNK_ROWS,
    allow_other_detector: bool = False,
) -> Selected:
    """Pair triggers and keep the antineutrino candidates, or with `all_pairs` every pair in the window.

    Several files are read as one stream. Memory stays flat, unless `sort` asks to put all rows in order first.
    `veto=False` turns off the muon veto and the isolation cut.
    """
    sources = as_list(triggers)
    description = detector_of(sources, detector)
    selector = load_selector(model, description, allow_other_detector)
    settings = {"model": selector.name, "threshold": selector.threshold, "veto": veto, "all_pairs": all_pairs}
    provenance = Provenance.record("pairs", settings=settings, inputs=sources, detector=description)
    with TableWriter(output, provenance, sources) as writer:
        writer.write(no_pairs())
        stream = [sorted_triggers(sources)] if sort else sources
        counted = count_stream(stream, description, [(selector, writer.write)], veto, all_pairs, chunk_rows)
    return Selected(writer.table, counted.summary() | {"output": output})


def no_pairs() -> Columns:
    """The output's columns, with no rows."""
    none = np.empty(0, np.int64)
    pairs = Pairs(Triggers(none, none, np.empty(0), np.empty((0, 3))), none, none, none)
    return output_rows(0, pairs, np.empty(0), np.empty(0, bool), np.empty(0, bool))


@dataclass(frozen=True)
class Counted:
    reader: TriggerReader
    exposure: Exposure
    selectors: list[Selector]
    tallies: list[Tally]

    def accidentals_per_day(self, index: int = 0) -> tuple[float | None, list[float] | None]:
        """For a day of live time, with its 68 % interval; None if no run is long enough for off-time windows."""
        days, count = self.exposure.off_time_days, self.tallies[index].off_time
        return (count / days, [limit / days for limit in poisson_interval(count)]) if days else (None, None)

    def summary(self) -> dict[str, Any]:
        reader, exposure, tally = self.reader, self.exposure, self.tallies[0]
        rate, interval = self.accidentals_per_day()
        return {
            "model": self.selectors[0].name,
            "threshold": self.selectors[0].threshold,
            "runs": len(reader.runs),
            "pauses": reader.pauses,
            "triggers": reader.rows,
            "dropped": dict(sorted(reader.dropped.items())),
            "muons": reader.muons,
            "muons_found_by": "; ".join(sorted(reader.muon_rules)),
            "pairs": exposure.pairs,
            "candidates": tally.after_isolation,
            "cut_flow": {
                "pairs": exposure.pairs,
                "model": tally.selected,
                "muon_veto": tally.after_muon_veto,
                "isolation": tally.after_isolation,
            },
            "elapsed_s": exposure.elapsed_ns / 1e9,
            "live_time_s": exposure.live_s,
            "signal_survival": {
                "muon_veto": exposure.veto_survival,
                "isolation": exposure.isolation_survival,
            },
            "accidentals_per_day": rate,
            "accidentals_per_day_68": interval,
            "off_time_pairs": tally.off_time,
        }


def count_stream(
    sources: Iterable[TableLike],
    detector: Detector,
    selections: Sequence[tuple[Selector, Callable[[Columns], object]]],
    veto: bool,
    all_pairs: bool = False,
    chunk_rows: int = CHUNK_ROWS,
) -> Counted:
    """One pass over the triggers. Each selector's rows go to the function beside it."""
    reader = TriggerReader(sources, detector, chunk_rows)
    exposure = Exposure(detector, veto)
    countings = [Counting(selector, exposure) for selector, _ in selections]
    for window in windows(track(reader, "selecting, chunks"), exposure.before_ns, exposure.after_ns):
        regions = exposure.open(window)
        for counting, (_, receive) in zip(countings, selections, strict=True):
            for rows, formed in counting.on_time(window, regions, all_pairs):
                exposure.pairs += formed * (counting is countings[0])
                receive(rows)
            counting.off_time(window, regions)
    if reader.dropped.total() > 0.05 * reader.rows:
        log.warning(
            "warning: %d of %d rows were dropped: %s",
            reader.dropped.total(),
            reader.rows,
            dict(reader.dropped),
        )
    return Counted(reader, exposure, [selector for selector, _ in selections], [c.tally for c in countings])
