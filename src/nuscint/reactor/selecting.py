"""The verb `select`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector, DetectorLike
from nuscint.errors import InputError
from nuscint.io.drops import drop, warn_of_drops
from nuscint.io.exclusions import GoodRuns
from nuscint.io.maps import ColumnsLike
from nuscint.io.provenance import Provenance
from nuscint.io.tables import CHUNK_ROWS, TableLike, TableWriter, source_name
from nuscint.parallel import SchedulerLike
from nuscint.reactor.inputs import HowToRead, detector_of, input_tables
from nuscint.reactor.sharding import Pass, open_runner
from nuscint.selection.counting import Counts, no_pairs
from nuscint.selection.pair_tables import pair_chunks
from nuscint.selection.pairs import Columns, take
from nuscint.selection.selector import ModelLike, Selector, load_selector
from nuscint.threads import thread_limit


@dataclass(frozen=True)
class Selected:
    """`pairs` and `runs` are None if they went to a file. Ready-made pairs give no `runs`."""

    pairs: pa.Table | None
    runs: pa.Table | None
    summary: dict[str, Any]


def select(
    triggers: TableLike | Sequence[TableLike],
    output: str | Path | None = None,
    *,
    detector: DetectorLike | None = None,
    model: ModelLike = "default",
    columns: ColumnsLike | None = None,
    good_runs: GoodRuns | None = None,
    veto_intervals: TableLike | None = None,
    veto: bool = True,
    all_pairs: bool = False,
    sort: bool = False,
    per_run: str | Path | None = None,
    chunk_rows: int = CHUNK_ROWS,
    allow_other_detector: bool = False,
    workers: int | None = None,
    scheduler: SchedulerLike | None = None,
    threads: int | None = None,
) -> Selected:
    """Pair triggers and keep the antineutrino candidates, or with `all_pairs` every pair in the window.

    Several files are read as one stream. Memory stays flat, unless `sort` asks to put all rows in order first.
    `veto=False` turns off the muon veto and the isolation cut. Tables of ready-made pairs are only scored.
    `per_run` is a file for each run's live time, singles rate and candidates.
    """
    sources = input_tables(triggers)
    how = HowToRead.parse(columns, good_runs, veto_intervals, sort)
    description = detector_of(sources, detector)
    selector = load_selector(model, description, allow_other_detector)
    settings = {"model": selector.name, "threshold": selector.threshold, "veto": veto, "all_pairs": all_pairs}
    inputs = [*sources, *how.files]
    provenance = Provenance.record(
        "pairs", settings=settings | how.settings, inputs=inputs, detector=description
    )
    writer = TableWriter(output, provenance, [*inputs, detector])
    runs = TableWriter(per_run, provenance.changed(kind="runs"), [*inputs, detector])
    if per_run is not None and output is not None and Path(per_run).resolve() == Path(output).resolve():
        raise InputError(f"{per_run}: this is the output too. Give --per-run another name.")
    if how.finds_pairs_in(sources[0]):
        if how.sort or how.veto_intervals or per_run is not None:
            raise InputError(
                f"{source_name(sources[0])}: it holds pairs, and --sort, --veto-intervals and --per-run need "
                "triggers. Leave them out; a column map's `valid` rules can veto pairs."
            )
        with thread_limit(threads), writer:
            summary = _select_ready_made(sources, how, description, selector, all_pairs, writer)
    else:
        work = Pass(how.recording(sources), description, [selector], veto, all_pairs, chunk_rows)
        with open_runner(work.recording, output, workers, scheduler, threads) as runner, writer, runs:
            writer.write(no_pairs(selector, description))
            counts = runner.count(work, [writer.write])
            runs.write(counts.per_run())
        summary = summarise(counts, work)
    return Selected(writer.table, runs.table, summary | {"output": output})


def summarise(counts: Counts, work: Pass) -> dict[str, Any]:
    """Of the first selector."""
    reading, exposure, tally = counts.reading, counts.exposure, counts.tallies[0]
    accidentals, days = counts.accidentals(0, work.detector), exposure.live_s / 86400
    survival = {"veto_intervals": exposure.interval_survival} if work.recording.veto_intervals else {}
    survival |= {"muon_veto": exposure.veto_survival, "isolation": exposure.isolation_survival}
    return {
        "model": work.selectors[0].name,
        "threshold": work.selectors[0].threshold,
        "runs": len(reading.runs),
        "pauses": reading.seen["pauses"],
        "triggers": reading.seen["rows"],
        "dropped": dict(sorted(reading.dropped.items())),
        "muons": reading.seen["muons"],
        "muons_found_by": "; ".join(sorted(reading.muon_rules)),
        "pairs": tally.flow["pairs"],
        "candidates": tally.flow["isolation"],
        "cut_flow": {step: tally.flow[step] for step in ("pairs", "model", *survival)},
        "elapsed_s": exposure.elapsed_s,
        "live_time_s": exposure.live_s,
        "signal_survival": survival,
        # For a day of live time; None if no run is long enough for off-time windows.
        "accidentals_per_day": accidentals.count / days if accidentals and days else None,
        "accidentals_per_day_68": [n / days for n in accidentals.interval] if accidentals and days else None,
        "off_time_pairs": tally.off_time.total(),
    }


def _select_ready_made(
    sources: list[TableLike],
    how: HowToRead,
    detector: Detector,
    selector: Selector,
    all_pairs: bool,
    writer: TableWriter,
) -> dict[str, Any]:
    counts: Counter[str] = Counter()
    dropped: Counter[str] = Counter()
    for rows in _scored(sources, how, detector, selector, dropped):
        counts.update(pairs=len(rows["row"]), candidates=int(rows["selected"].sum()))
        writer.write(rows if all_pairs else take(rows, rows["selected"]))
    warn_of_drops(dropped, counts["pairs"] + dropped.total())
    return {
        "model": selector.name,
        "threshold": selector.threshold,
        "triggers": None,
        "dropped": dict(sorted(dropped.items())),
        **counts,
        "live_time_s": None,
        "accidentals_per_day": None,
    }


def _scored(
    sources: list[TableLike], how: HowToRead, detector: Detector, selector: Selector, dropped: Counter[str]
) -> Iterator[Columns]:
    """The usable pairs, each with its `row`, counted on through all tables."""
    first, names = 0, None
    for place, source in enumerate(sources):
        for chunk in pair_chunks(
            source, selector.inputs, detector, how.columns.pairs, how.good_runs, place=place
        ):
            count = len(chunk.columns["dt_ns"])
            usable = drop(np.ones(count, bool), chunk.faults, dropped)
            rows = take({"row": first + np.arange(count), **chunk.columns}, usable)
            vetoed = rows.pop("vetoed", np.zeros(len(rows["row"]))) != 0
            if list(rows) != (names := names or list(rows)):
                raise InputError(
                    f"{source_name(source)}: pair tables that are read together need the same columns."
                )
            selected = selector.decides(rows) & (rows["dt_ns"] <= detector.analysis.window_ns) & ~vetoed
            yield rows | {"score": selector.repeatable_score(rows), "selected": selected, "vetoed": vetoed}
            first += count
