"""One pass over trigger files, cut into shards that workers count on their own.

A shard reads a little of the rows on either side, across file edges, and counts only its own.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import Detector
from nuscint.io.atomic import file_stamp
from nuscint.io.drops import warn_of_drops
from nuscint.io.provenance import Provenance
from nuscint.io.recording import Recording
from nuscint.io.tables import TableWriter, read_chunks
from nuscint.io.trigger_reader import Shard, ShortLeadIn, TriggerReader
from nuscint.parallel import Farm, SchedulerLike, open_farm
from nuscint.parts import finished_parts, parts_folder
from nuscint.progress import log
from nuscint.selection.counting import Counts, Receiver, count_stream, no_pairs
from nuscint.selection.off_time import Margins
from nuscint.selection.selector import Selector, bundle_of
from nuscint.threads import thread_limit

# Without workers, inputs are sharded only from this size on, where it pays to be able to resume.
_RESUMABLE_BYTES = 10**9
# In chunks. Between these limits a stream has about so many shards.
_FEWEST_CHUNKS, _MOST_CHUNKS, _SHARDS = 2, 16, 16
# A shard first tries to make do with this share of a chunk on either side.
_MARGIN_SHARE = 1 / 32


@dataclass(frozen=True)
class Pass:
    """All that the counts and the rows of one pass depend on."""

    recording: Recording
    detector: Detector
    selectors: Sequence[Selector]
    veto: bool
    all_pairs: bool
    chunk_rows: int

    def count(self, receivers: Sequence[Receiver], shard: Shard | None = None) -> Counts:
        reader = TriggerReader(self.recording, self.detector, self.chunk_rows, shard)
        return count_stream(
            reader, list(zip(self.selectors, receivers, strict=True)), self.veto, self.all_pairs
        )


@dataclass(frozen=True)
class Runner:
    """With no `folder` for its parts, a pass is made at one go."""

    farm: Farm
    folder: Path | None

    def count(self, work: Pass, receivers: Sequence[Receiver]) -> Counts:
        """Each selector's rows go to its receiver, in the order of the stream."""
        if self.folder is None:
            work.recording.check_columns()
            counts = work.count(receivers)
        else:
            counts = _count_in_shards(work, receivers, self.farm, self.folder)
        warn_of_drops(counts.reading.dropped, counts.reading.seen["rows"])
        if work.recording.veto_intervals and not counts.exposure.time_ns["intervals"]:
            log.warning("warning: no veto interval meets the data. Check their runs, clock and unit.")
        return counts


@contextmanager
def open_runner(
    recording: Recording,
    output: str | Path | None,
    workers: int | None,
    scheduler: SchedulerLike | None,
    threads: int | None,
) -> Iterator[Runner]:
    """Write the output inside this block: finished parts are kept until it ends."""
    on_farm = workers is not None or scheduler is not None
    if not recording.is_in_files:
        if on_farm:
            log.info("Workers read only files as they are, so this work stays in one process.")
        with thread_limit(threads):
            yield Runner(Farm(), None)
        return
    files = [Path(source) for source in recording.sources]
    can_be_cut = len(files) > 1 or files[0].suffix.lower() != ".csv"
    is_long = (
        output is not None and can_be_cut and sum(file.stat().st_size for file in files) > _RESUMABLE_BYTES
    )
    with ExitStack() as stack:
        folder = stack.enter_context(parts_folder(output)) if on_farm or is_long else None
        yield Runner(stack.enter_context(open_farm(workers, scheduler, threads)), folder)


def _count_in_shards(work: Pass, receivers: Sequence[Receiver], farm: Farm, folder: Path) -> Counts:
    files = [Path(source).absolute() for source in work.recording.sources]
    measure = partial(_blocks, replace(work.recording, sources=()), work.chunk_rows)
    blocks = list(farm.map(measure, enumerate(files)))
    work = replace(work, recording=replace(work.recording, sources=files, lengths=list(map(sum, blocks))))
    shards = _plan([rows for file in blocks for rows in file], work.chunk_rows)
    counts = Counts.none(len(receivers))
    identity = [*_identity(work), [shard.core.stop for shard in shards]]
    parts = finished_parts(farm, folder, identity, partial(_count_shard, work), shards, "selecting")
    for stem, stored in parts:
        counts.add(stored)
        for index, receive in enumerate(receivers):
            for rows in read_chunks(f"{stem}-{index}.arrow"):
                receive({name: rows[name].to_numpy() for name in rows.column_names})
    return counts


def _blocks(recording: Recording, chunk_rows: int, file: tuple[int, Path]) -> list[int]:
    return recording.blocks(*file, chunk_rows)


@dataclass(frozen=True)
class _Plan:
    core: range
    # Where to start reading, each earlier than the one before, and where to stop if nothing more is needed.
    starts: list[int]
    stop: int


def _plan(blocks: list[int], chunk_rows: int) -> list[_Plan]:
    """A shard's own rows begin a margin after the start of a block, so that it need not read the one before."""
    edges = np.unique(np.cumsum([0, *blocks]))
    total, margin = int(edges[-1]), max(round(chunk_rows * _MARGIN_SHARE), 1)
    length = np.clip(total // _SHARDS, _FEWEST_CHUNKS * chunk_rows, _MOST_CHUNKS * chunk_rows)
    firsts = [0]
    for index, edge in enumerate(edges):
        if edges[firsts[-1]] + 0.9 * length <= edge < total - margin:
            firsts.append(index)
    cuts = [0, *(int(edges[index]) + margin for index in firsts[1:]), total]
    return [
        _Plan(
            range(cuts[number], cuts[number + 1]),
            [*(int(edges[first + 1 - 2**power]) for power in range(first.bit_length())), 0],
            cuts[number + 1] + margin,
        )
        for number, first in enumerate(firsts)
    ]


def _count_shard(work: Pass, plan: _Plan, stem: Path) -> dict[str, Any]:
    margins = Margins.of(work.detector.analysis, work.veto)
    with ExitStack() as stack:
        receivers = []
        for index, selector in enumerate(work.selectors):
            writer = stack.enter_context(TableWriter(f"{stem}-{index}.arrow", Provenance.record("part")))
            writer.write(no_pairs(selector, work.detector))
            receivers.append(writer.write)
        for start in plan.starts:
            with suppress(ShortLeadIn):
                shard = Shard(plan.core, range(start, plan.stop), margins.before_ns, margins.after_ns)
                return work.count(receivers, shard).stored()
    raise AssertionError("a shard that reads from the first row has all the past there is")


def _identity(work: Pass) -> list[object]:
    recording, digest = work.recording, hashlib.sha256()
    bundles = [bundle_of(selector) for selector in work.selectors]
    vetoes = recording.veto_intervals
    intervals = [recording.good_runs, vetoes.every_run, *vetoes.by_run.values()]
    for array in [values for bundle in bundles for values in bundle.weights.values()]:
        digest.update(array.tobytes())
    for own in filter(None, intervals):
        digest.update(own.start.tobytes() + own.end.tobytes())
    return [
        [file_stamp(file) for file in recording.sources],
        [(bundle.description, bundle.provenance.to_json()) for bundle in bundles],
        [
            recording.columns.model_dump(mode="json"),
            list(vetoes.by_run),
            [len(own or ()) for own in intervals],
        ],
        [
            work.detector.model_dump(mode="json"),
            work.veto,
            work.all_pairs,
            work.chunk_rows,
            digest.hexdigest(),
        ],
    ]
