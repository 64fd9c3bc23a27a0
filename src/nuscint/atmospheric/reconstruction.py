"""The verb `reconstruct`: from samples to a direction for every event."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import DetectorLike
from nuscint.detector.layout import ring_layout
from nuscint.direction.cells import Cells, batch_cells
from nuscint.direction.models import DirectionModel, ModelLike, load_model
from nuscint.direction.resolution import cos_zenith
from nuscint.direction.tubes import Tubes
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.samples import FEATURES, Sample
from nuscint.io.tables import TableWriter
from nuscint.progress import track

BATCH_EVENTS = 64
_ROWS_PER_WRITE = 16_384

Samples = str | Path | Sequence[str | Path]


@dataclass(frozen=True)
class Reconstruction:
    """`table` is None if the rows went to a file."""

    table: pa.Table | None
    summary: dict[str, Any]


def sample_paths(samples: Samples) -> list[Path]:
    paths = [Path(samples)] if isinstance(samples, str | Path) else [Path(path) for path in samples]
    if not paths:
        raise InputError("No sample was given. Name at least one file.")
    resolved = [path.resolve() for path in paths]
    for number, path in enumerate(paths):
        if resolved[number] in resolved[:number]:
            raise InputError(f"{path}: the sample is given twice. Name each file once.")
    return paths


def sample_cells(sample: Sample) -> Iterator[tuple[slice, np.ndarray, Cells]]:
    """Batch after batch: its rows, which of them are usable, and the cells of those."""
    tubes = Tubes.of(sample.detector, sample.positions_m, sample.types)
    batches = -(-len(sample) // BATCH_EVENTS)
    for rows, features in track(sample.batches(BATCH_EVENTS), f"{sample.path.name}, batches", batches):
        yield rows, *batch_cells(features, tubes)


def require_fit_for(model: DirectionModel, sample: Sample, allow_other_detector: bool) -> None:
    if allow_other_detector:
        return
    model.detector.require_same(sample.detector, f"{sample.path}: the model {model.name}")
    learnt, given = model.provenance.settings.get("features") or {}, feature_settings(sample) or {}
    if any(learnt[name] != given[name] for name in learnt.keys() & given.keys()):
        raise InputError(
            f"{sample.path}: its features were taken with {given}, but the model {model.name} learnt from "
            f"{learnt}. Take them again that way, train a model on them, or pass --allow-other-detector."
        )


def feature_settings(sample: Sample) -> dict[str, Any] | None:
    """How the features were defined, if the file says."""
    return sample.provenance.settings.get("features") if sample.provenance else None


def direction_rows(model: DirectionModel, events: np.ndarray, usable: np.ndarray, cells: Cells) -> pa.Table:
    direction, cone = np.full((len(events), 3), np.nan), np.full(len(events), np.nan)
    direction[usable], cone[usable] = model.predict(cells)
    x, y, z = direction.T
    return pa.table(
        {
            "event": pa.array(events, pa.int64()),
            "dir_x": x,
            "dir_y": y,
            "dir_z": z,
            "cos_zenith": cos_zenith(direction),
            "cone68_deg": cone,
            "usable": usable,
        }
    )


def reconstruct(
    samples: Samples,
    output: str | Path | None = None,
    *,
    model: ModelLike = "default",
    detector: DetectorLike | None = None,
    allow_other_detector: bool = False,
) -> Reconstruction:
    """One row for each event of each sample, in order. An event with too little light is not `usable`."""
    paths, model = sample_paths(samples), load_model(model)
    for path in paths:
        with Sample(path, detector) as sample:
            require_fit_for(model, sample, allow_other_detector)
            data_detector = sample.detector
    settings = {"model": model.name, "method": model.method}
    provenance = Provenance.record("directions", settings=settings, inputs=paths, detector=data_detector)
    events = unusable = 0
    with TableWriter(output, provenance, paths) as writer:
        pending = [reconstruct_features(np.empty((0, model.detector.pmts.count, len(FEATURES))), model=model)]
        for path in paths:
            with Sample(path, detector) as sample:
                for rows, usable, cells in sample_cells(sample):
                    if len(pending) * BATCH_EVENTS >= _ROWS_PER_WRITE:
                        writer.write(pa.concat_tables(pending))
                        pending.clear()
                    pending.append(direction_rows(model, sample.events[rows], usable, cells))
                    events, unusable = events + len(usable), unusable + int(np.sum(~usable))
        writer.write(pa.concat_tables(pending))
    summary = {"output": output, "model": model.name, "events": events, "unusable": unusable}
    return Reconstruction(writer.table, summary)


def reconstruct_features(
    features: np.ndarray,
    *,
    model: ModelLike = "default",
    positions_m: np.ndarray | None = None,
    types: np.ndarray | None = None,
) -> pa.Table:
    """The same for (events, PMTs, 6) features in memory, from the model's own detector.

    The tubes are in the order of that detector's layout, unless `positions_m` and `types` say otherwise.
    """
    model = load_model(model)
    layout, count = ring_layout(model.detector.pmts), model.detector.pmts.count
    positions_m = layout.positions_m if positions_m is None else np.asarray(positions_m)
    types = layout.types if types is None else np.asarray(types)
    features = np.asarray(features, np.float32)
    if (features.shape[1:], positions_m.shape, types.shape) != ((count, len(FEATURES)), (count, 3), (count,)):
        raise InputError(
            f"The model {model.name} needs features of shape (events, {count}, {len(FEATURES)}), and {count} "
            f"positions and types; it got {features.shape}, {positions_m.shape} and {types.shape}."
        )
    tubes = Tubes.of(model.detector, positions_m, types)
    return direction_rows(model, np.arange(len(features)), *batch_cells(features, tubes))
