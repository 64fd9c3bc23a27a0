"""The verb `simulate`."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.errors import InputError
from nuscint.io.atomic import require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableWriter, read_chunks, read_provenance
from nuscint.parallel import Farm, SchedulerLike, open_farm
from nuscint.parts import finished_parts, parts_folder, require_shared
from nuscint.progress import log, track
from nuscint.simulation.reactor.singles import singles_rate_hz
from nuscint.simulation.reactor.stream import source_names, trigger_blocks

_LONGEST_HOURS = 100_000
_MOST_FILES = 9999
# Between these limits of triggers in each, a run is made in about so many parts.
_SMALLEST_PART, _LARGEST_PART, _PARTS = 2e6, 8e6, 64


@dataclass(frozen=True)
class Simulated:
    """`triggers` is None if they went to a file."""

    triggers: pa.Table | None
    summary: dict[str, Any]


@dataclass(frozen=True)
class _Run:
    detector: Detector
    hours: float
    seed: int
    number: int
    start_ns: int

    def provenance(self, **more: object) -> Provenance:
        settings = {"hours": self.hours, "run": self.number, "start_ns": self.start_ns, **more}
        settings["truth_source"] = list(source_names(self.detector))
        return Provenance.record("triggers", settings=settings, seed=self.seed, detector=self.detector)

    def blocks(self, part: int = 0, parts: int = 1) -> Iterator[pa.Table]:
        for block in trigger_blocks(self.detector, 3600 * self.hours, self.seed, self.start_ns, part, parts):
            yield pa.table({"run": np.full(len(block["time_ns"]), self.number), **block})

    def count_sources(self, blocks: Iterable[pa.Table], writer: TableWriter | None = None) -> np.ndarray:
        counts = np.zeros(len(source_names(self.detector)), np.int64)
        for block in blocks:
            counts += np.bincount(block["truth_source"].to_numpy(), minlength=len(counts))
            if writer is not None:
                writer.write(block)
        return counts


def simulate(
    hours: float,
    output: str | Path | None = None,
    *,
    seed: int = 0,
    detector: DetectorLike = "juno",
    run: int | None = None,
    start_ns: int = 0,
    files: int | None = None,
    workers: int | None = None,
    scheduler: SchedulerLike | None = None,
    threads: int | None = None,
) -> Simulated:
    """A time-ordered stream of triggers. The run number is the seed unless given, so runs can be combined.

    `files` cuts the same stream into so many files, such as run-0001-of-0008.parquet for run.parquet, which workers
    write side by side. Those that are there already are kept.
    """
    if not 0 < hours <= _LONGEST_HOURS:
        raise InputError(f"--hours must be over 0 and at most {_LONGEST_HOURS}, not {hours:g}.")
    run = seed if run is None else run
    if not (seed >= 0 and 0 <= start_ns < 8e18 and abs(run) < 2**63):
        raise InputError(
            "The seed, the run and the start time must fit in int64; seed and start must not be negative."
        )
    if files is not None and (output is None or not 1 <= files <= _MOST_FILES):
        raise InputError(f"--files needs an output, and a number from 1 to {_MOST_FILES}.")
    job = _Run(load_detector(detector), float(hours), seed, run, start_ns)
    job.detector.vessel.require_sphere("The simulation")
    writer = TableWriter(output, job.provenance(), [detector])
    written: object = output
    if files is not None and output is not None:
        path = Path(output)
        written = paths = [path.with_stem(f"{path.stem}-{n + 1:04}-of-{files:04}") for n in range(files)]
        with open_farm(workers, scheduler, threads) as farm:
            counts = _write_files(job, paths, farm)
    elif workers is None and scheduler is None:
        with open_farm(threads=threads), writer:
            counts = job.count_sources(_numbered(job.blocks()), writer)
    else:
        with parts_folder(output) as folder, open_farm(workers, scheduler, threads) as farm, writer:
            counts = job.count_sources(_numbered(_made_in_parts(job, farm, folder)), writer)
    summary = {
        "triggers": int(counts.sum()),
        "hours": hours,
        "triggers_by_source": dict(zip(source_names(job.detector), counts.tolist(), strict=True)),
        "output": written,
    }
    return Simulated(writer.table, summary)


def _numbered(blocks: Iterable[pa.Table]) -> Iterator[pa.Table]:
    events = 0
    for block in blocks:
        yield block.add_column(1, "event", pa.array(np.arange(events, events + len(block))))
        events += len(block)


def _made_in_parts(job: _Run, farm: Farm, folder: Path) -> Iterator[pa.Table]:
    triggers = 3600 * job.hours * (singles_rate_hz(job.detector) + job.detector.site.muons.rate_hz)
    parts = max(math.ceil(triggers / np.clip(triggers / _PARTS, _SMALLEST_PART, _LARGEST_PART)), 1)
    work = partial(_write_part, job, parts)
    for stem, _ in finished_parts(farm, folder, job.provenance().to_json(), work, range(parts), "simulating"):
        yield from read_chunks(f"{stem}.arrow")


def _write_part(job: _Run, parts: int, part: int, stem: Path) -> None:
    with TableWriter(f"{stem}.arrow", Provenance.record("part")) as writer:
        for block in job.blocks(part, parts):
            writer.write(block)


def _write_files(job: _Run, paths: list[Path], farm: Farm) -> np.ndarray:
    """They have no column `event`: its default, the row number through all of them, is what one file would hold."""
    require_writable_folder(paths[0].parent)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    results = farm.map(partial(_write_file, job, len(paths)), enumerate(path.absolute() for path in paths))
    counts, kept = zip(*track(results, "simulating, files", len(paths)), strict=True)
    if any(kept):
        log.info("simulating: %d of %d files were finished already", sum(kept), len(paths))
    return np.sum(counts, axis=0)


def _write_file(job: _Run, files: int, file: tuple[int, Path]) -> tuple[np.ndarray, bool]:
    """Its triggers by source, and whether it was there already."""
    number, path = file
    require_shared(path.parent)
    provenance = job.provenance(file=number + 1, files=files)
    if path.exists() and (found := read_provenance(path)) and found.to_json() == provenance.to_json():
        return job.count_sources(read_chunks(path, {"truth_source": int})), True
    with TableWriter(path, provenance) as writer:
        return job.count_sources(job.blocks(number, files), writer), False
