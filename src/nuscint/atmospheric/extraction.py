"""The verb `features`: a user's waveforms or hits to a sample."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from nuscint.atmospheric.assembly import Channels, Rows, from_hits, from_waveforms
from nuscint.atmospheric.calibration import WaveformsLike, open_waveforms
from nuscint.atmospheric.channels import hit_channels, waveform_channels
from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.atomic import refuse_overwriting
from nuscint.io.calibration import Calibration, read_calibration
from nuscint.io.event_map import EventMap, EventMapLike, load_event_map
from nuscint.io.hit_lists import HitList
from nuscint.io.provenance import Provenance
from nuscint.io.sample_parts import SampleParts
from nuscint.io.sample_writer import PackedRows, SampleHeader, pack_rows
from nuscint.io.samples import Sample
from nuscint.io.tables import TableLike
from nuscint.io.truth_table import read_truth
from nuscint.io.waveforms import Placed, Readout, WaveformSource
from nuscint.parallel import Farm, SchedulerLike, open_farm
from nuscint.progress import log, track
from nuscint.threads import thread_limit
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.noise import require_polarity
from nuscint.waveform.settings import FeatureSettings, FirstHitRule

CalibrationLike = Calibration | str | Path

# Events times PMTs. With few PMTs, many events to a chunk are faster and smaller.
CELLS_PER_CHUNK, CELLS_PER_TASK = 1 << 11, 1 << 18


@dataclass(frozen=True)
class _Job:
    """`rows(start, stop)` gives what makes those rows, here or on a worker."""

    events: NDArray[np.int64]
    channels: Channels
    detector: Detector | None
    settings: dict[str, Any]
    rows: Callable[[int, int], Callable[[], Iterator[Rows]]]
    seekable: bool
    untriggered: int


def features(
    signals: WaveformsLike,
    calibration: CalibrationLike | None,
    output: str | Path,
    *,
    columns: EventMapLike = None,
    detector: DetectorLike | None = None,
    truth: TableLike | None = None,
    first_hit: FirstHitRule = "paper",
    workers: int | None = None,
    scheduler: SchedulerLike | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Write a sample with a row for each event, and return a summary. A repeated call skips finished work.

    `signals` are waveforms or, with no `calibration`, hits. `columns` maps a layout other than nuscint's own.
    `truth` is a table to join by event number; if only the map has [truth], it is read from `signals`.
    """
    mapped = load_event_map(columns)
    truth = signals if truth is None and mapped.truth else truth
    delays = mapped.delays and mapped.delays.file
    inputs = [given for given in (signals, calibration, truth, delays) if given is not None]
    refuse_overwriting(output, [*inputs, columns, detector])
    with ExitStack() as stack:
        job = _job(stack, signals, calibration, mapped, detector, first_hit)
        vessel = job.detector.vessel if job.detector else None
        known = {} if truth is None else read_truth(truth, mapped.truth, job.events, vessel)
        parts = SampleParts(output, _header(job, mapped, inputs))
        if not parts.complete:
            farm = stack.enter_context(open_farm(workers, scheduler, threads))
            chunks = _packed(job, parts, farm, known)
            total = -(-(len(job.events) - parts.rows) // parts.header.rows_per_chunk)
            parts.finish(track(chunks, "Extracting features, batches", total))
    with Sample(output) as sample:
        totals = sample.totals()
    dropped = {
        name.removeprefix("dropped/"): n for name, n in totals.items() if name.startswith("dropped/") and n
    }
    for reason, count in dropped.items():
        log.warning("%s: left out %d signals: %s.", job.channels.origin, count, reason)
    return {
        "output": Path(output),
        "events": len(job.events),
        "channels": len(job.channels.ids),
        "dead_channels": int(job.channels.dead.sum()),
        "mean_event_charge_pe": totals["charge_pe"] / len(job.events),
        "traces_with_a_hit": totals["pmts_with_a_time"],
        "saturated_traces": totals["saturated_pmts"],
        "dropped": dropped,
        "untriggered_events": job.untriggered,
        "truth": sorted(known),
        "resumed_after": parts.resumed,
    }


def feature_arrays(
    signals: WaveformsLike,
    calibration: CalibrationLike | None,
    *,
    columns: EventMapLike = None,
    detector: DetectorLike | None = None,
    first_hit: FirstHitRule = "paper",
    threads: int | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """In memory: (events, PMTs, 6) features, and (events, PMTs) which traces are saturated."""
    with thread_limit(threads), ExitStack() as stack:
        job = _job(stack, signals, calibration, load_event_map(columns), detector, first_hit)
        blocks = list(job.rows(0, len(job.events))())
    values = np.concatenate([rows.features for rows in blocks])
    return values, np.concatenate([rows.saturated for rows in blocks])


def _job(
    stack: ExitStack,
    signals: WaveformsLike,
    calibration: CalibrationLike | None,
    mapped: EventMap,
    named: DetectorLike | None,
    first_hit: FirstHitRule,
) -> _Job:
    detector = None if named is None else load_detector(named)
    if calibration is None:
        return _hit_job(signals, mapped, detector)
    source = stack.enter_context(open_waveforms(signals, mapped))
    if detector is None and source.provenance:
        detector = source.provenance.detector
    loaded = calibration if isinstance(calibration, Calibration) else read_calibration(calibration)
    return _waveform_job(
        source, signals, loaded, mapped, detector, FeatureSettings.parse({"first_hit": first_hit})
    )


def _hit_job(signals: TableLike, mapped: EventMap, detector: Detector | None) -> _Job:
    if mapped.waveforms and not mapped.hits:
        raise InputError("The map describes waveforms, which need --calibration. Make one with `calibrate`.")
    hits = HitList.scan(signals, mapped.hits)
    channels = hit_channels(hits, signals, mapped, detector)
    size = _rows_per_chunk(channels)
    return _Job(
        hits.rows.events,
        channels,
        detector,
        {"features": {"first_hit": "hit list"}},
        lambda start, stop: partial(from_hits, hits.part(start, stop), channels, size),
        hits.rows.seekable,
        hits.rows.untriggered,
    )


@dataclass(frozen=True)
class _Recipe:
    """What an extractor is made from. Its filters are slow to build, so a worker keeps the last one."""

    calibration: Calibration = field(compare=False)
    readout: Readout
    settings: FeatureSettings
    digest: str


@lru_cache(maxsize=1)
def _extractor(recipe: _Recipe) -> FeatureExtractor:
    return FeatureExtractor(recipe.calibration, recipe.readout, recipe.settings)


def _waveform_job(
    source: WaveformSource,
    signals: WaveformsLike,
    calibration: Calibration,
    mapped: EventMap,
    detector: Detector | None,
    settings: FeatureSettings,
) -> _Job:
    require_polarity(source.batches(), source.readout, source.origin)
    channels, places, calibration = waveform_channels(source, signals, calibration, mapped, detector)
    arrays = (np.asarray(getattr(calibration, each.name), np.float64) for each in fields(calibration))
    recipe = _Recipe(
        calibration,
        source.readout,
        settings,
        hashlib.sha256(b"".join(map(np.ndarray.tobytes, arrays))).hexdigest(),
    )
    try:
        _extractor(recipe)
    except InputError as error:
        raise InputError(f"{source.origin}: {error}") from None

    def rows(start: int, stop: int) -> Callable[[], Iterator[Rows]]:
        return partial(
            _deconvolved, recipe, source.part(start, stop), places, channels, source.events[start:stop]
        )

    recorded = {"features": settings.model_dump(), "calibration_sha256": recipe.digest}
    return _Job(source.events, channels, detector, recorded, rows, source.seekable, source.untriggered)


def _deconvolved(
    recipe: _Recipe,
    traces: Callable[[], Iterator[Placed]],
    places: np.ndarray,
    channels: Channels,
    events: np.ndarray,
) -> Iterator[Rows]:
    return from_waveforms(traces(), _extractor(recipe), places, channels, events, _rows_per_chunk(channels))


def _rows_per_chunk(channels: Channels) -> int:
    return max(CELLS_PER_CHUNK // len(channels.ids), 1)


def _header(job: _Job, mapped: EventMap, inputs: list[Any]) -> SampleHeader:
    # A file's name and size do not show that it was written again; data in memory never count as the same.
    stamps = [
        Path(given).stat().st_mtime_ns if isinstance(given, str | Path) else uuid4().hex for given in inputs
    ]
    described = mapped.model_dump(mode="json", exclude_none=True, exclude={"delays": {"file"}})
    settings = job.settings | {"columns": described, "input_stamps": stamps}
    provenance = Provenance.record("sample", settings=settings, inputs=inputs, detector=job.detector)
    ids = job.channels.ids if job.channels.named else None
    header = SampleHeader(
        provenance, len(job.channels.ids), rows_per_chunk=_rows_per_chunk(job.channels), pmt_ids=ids
    )
    if job.detector is None or not job.detector.pmts.placed:
        return header
    layout = layout_of(job.detector.pmts)
    return replace(header, positions_m=layout.positions_m, types=layout.types)


def _packed(job: _Job, parts: SampleParts, farm: Farm, truth: dict[str, np.ndarray]) -> Iterator[PackedRows]:
    size, count = parts.header.rows_per_chunk, len(job.events)

    def task(start: int, stop: int) -> Callable[[], Iterator[PackedRows]]:
        known = {name: values[start:stop] for name, values in truth.items()}
        return partial(_pack, job.rows(start, stop), known, size)

    if farm.client is not None and not job.seekable:
        log.warning("CSV files and tables in memory are not shared out among workers, and are read here.")
    try:
        if farm.client is None or not job.seekable:
            yield from task(parts.rows, count)() if parts.rows < count else ()
            return
        step = size * max(CELLS_PER_TASK // (size * len(job.channels.ids)), 1)
        tasks = (task(start, min(start + step, count)) for start in range(parts.rows, count, step))
        for chunks in farm.map(_all_chunks, tasks):
            yield from chunks
    except _BadSignals:
        parts.discard()
        raise


class _BadSignals(InputError):
    """The input must be mended, so what was made of it is of no use. After any other failure it is kept."""


def _pack(
    rows: Callable[[], Iterator[Rows]], truth: dict[str, np.ndarray], size: int
) -> Iterator[PackedRows]:
    try:
        for number, block in enumerate(rows()):
            known = {
                f"truth/{name}": values[number * size : (number + 1) * size] for name, values in truth.items()
            }
            totals = {f"totals/{name}": values for name, values in block.totals.items()}
            yield pack_rows(block.events, block.features, block.saturated, known | totals, size)
    except InputError as error:
        raise _BadSignals(error) from None


def _all_chunks(task: Callable[[], Iterator[PackedRows]]) -> list[PackedRows]:
    return list(task())
