"""The verb `reconstruct`: from samples to a direction for every event."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import feather

from nuscint.atmospheric.sample_reading import BATCH_EVENTS, Samples, require_fit_for, sample_paths, tubes_of
from nuscint.detector import Detector, DetectorLike
from nuscint.detector.layout import layout_of
from nuscint.direction.models import Answers, DirectionModel, ModelLike, joined, load_model
from nuscint.direction.resolution import cos_zenith
from nuscint.direction.tubes import Tubes
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file, file_stamp
from nuscint.io.provenance import Provenance
from nuscint.io.samples import FEATURES, Sample
from nuscint.io.tables import TableWriter
from nuscint.parallel import Farm, SchedulerLike, open_farm
from nuscint.parts import finished_parts, parts_folder
from nuscint.progress import track

EVENTS_PER_TASK = 1024

# A sample, its detector, and the first of the rows to do.
_Task = tuple[Path, Detector, int]


@dataclass(frozen=True)
class Reconstruction:
    """`table` is None if the rows went to a file."""

    table: pa.Table | None
    summary: dict[str, Any]


def answer_columns(answers: Answers) -> dict[str, Any]:
    """The columns of the table of directions, but for `event` and `usable`. Arrays or tensors."""
    direction, others = answers["direction"], dict(answers)
    columns = {f"dir_{axis}": direction[:, index] for index, axis in enumerate("xyz")}
    columns |= {"cos_zenith": cos_zenith(others.pop("direction")), "cone68_deg": others.pop("cone68_deg")}
    if (vertex := others.pop("vertex_m", None)) is not None:
        columns |= {f"vertex_{axis}_m": vertex[:, index] for index, axis in enumerate("xyz")}
    return columns | others


def _table(events: np.ndarray, answers: Answers) -> pa.Table:
    usable = np.isfinite(answers["cone68_deg"])
    return pa.table({"event": pa.array(events, pa.int64()), **answer_columns(answers), "usable": usable})


def _reconstruct_rows(model: DirectionModel, task: _Task) -> pa.Table:
    path, detector, first = task
    with Sample(path, detector) as sample:
        tubes, events = tubes_of(sample), sample.events[first : first + EVENTS_PER_TASK]
        starts = range(first, first + max(len(events), 1), BATCH_EVENTS)
        batches = (sample.features(row, row + BATCH_EVENTS) for row in starts)
        return _table(events, joined(model.predict(features, tubes) for features in batches))


def _store_rows(model: DirectionModel, task: _Task, stem: Path) -> None:
    with atomic_file(stem) as staged:
        feather.write_feather(_reconstruct_rows(model, task), staged)


@contextmanager
def _tables(
    farm: Farm, model: DirectionModel, tasks: list[_Task], output: str | Path | None
) -> Iterator[Iterator[pa.Table]]:
    """Each task's rows. On their way to a file they are kept, so that a repeated job does only the rest."""
    if output is None:
        yield track(farm.map(partial(_reconstruct_rows, model), tasks), "Reconstructing, parts", len(tasks))
        return
    samples = [
        (file_stamp(path), detector.model_dump_json()) for path, detector, first in tasks if first == 0
    ]
    with parts_folder(output) as folder:
        identity = [model.digest(), samples, EVENTS_PER_TASK]
        parts = finished_parts(farm, folder, identity, partial(_store_rows, model), tasks, "Reconstructing")
        yield (feather.read_table(stem) for stem, _ in parts)


def reconstruct(
    samples: Samples,
    output: str | Path | None = None,
    *,
    model: ModelLike = "default",
    detector: DetectorLike | None = None,
    allow_other_detector: bool = False,
    workers: int | None = None,
    scheduler: SchedulerLike = None,
    threads: int | None = None,
    device: str | None = None,
) -> Reconstruction:
    """One row for each event of each sample, in order. An event with too little light is not `usable`."""
    paths, model = sample_paths(samples), load_model(model, device)
    tasks: list[_Task] = []
    for path in paths:
        with Sample(path, detector) as sample:
            require_fit_for(model, sample, allow_other_detector)
            firsts = range(0, max(len(sample), 1), EVENTS_PER_TASK)
            tasks += [(path.resolve(), sample.detector, first) for first in firsts]
    settings = {"model": model.name, "method": model.method}
    provenance = Provenance.record("directions", settings=settings, inputs=paths, detector=tasks[0][1])
    events = unusable = 0
    writer = TableWriter(output, provenance, paths)
    with (
        open_farm(workers, scheduler, threads) as farm,
        _tables(farm, model, tasks, output) as tables,
        writer,
    ):
        for table in tables:
            writer.write(table)
            events += len(table)
            unusable += table["usable"].to_pylist().count(False)
    summary = {"output": output, "model": model.name, "events": events, "unusable": unusable}
    return Reconstruction(writer.table, summary)


def reconstruct_features(
    features: np.ndarray,
    *,
    model: ModelLike = "default",
    positions_m: np.ndarray | None = None,
    types: np.ndarray | None = None,
    device: str | None = None,
) -> pa.Table:
    """The same for (events, PMTs, 6) features in memory, from the model's own detector.

    The tubes are in the order of that detector's layout, unless `positions_m` and `types` say otherwise.
    """
    model = load_model(model, device)
    pmts, count = model.detector.pmts, model.detector.pmts.count
    # A description need not place the tubes, so its layout is asked only for what is not given.
    positions_m = layout_of(pmts).positions_m if positions_m is None else np.asarray(positions_m)
    types = layout_of(pmts).types if types is None else np.asarray(types)
    features = np.asarray(features, np.float32)
    if (features.shape[1:], positions_m.shape, types.shape) != ((count, len(FEATURES)), (count, 3), (count,)):
        raise InputError(
            f"The model {model.name} needs features of shape (events, {count}, {len(FEATURES)}), and {count} "
            f"positions and types; it got {features.shape}, {positions_m.shape} and {types.shape}."
        )
    tubes = Tubes.of(model.detector, positions_m, types)
    starts = range(0, max(len(features), 1), BATCH_EVENTS)
    answers = joined(model.predict(features[row : row + BATCH_EVENTS], tubes) for row in starts)
    return _table(np.arange(len(features)), answers)
