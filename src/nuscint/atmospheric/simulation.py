"""The verb `simulate`: generator events or a particle gun, through the whole chain, to a sample."""

import hashlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.atmospheric.chain import Chain, SimulatedEvent
from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.atomic import refuse_overwriting
from nuscint.io.provenance import Provenance
from nuscint.io.sample_parts import SampleParts
from nuscint.io.sample_writer import PackedRows, SampleHeader, pack_rows
from nuscint.io.samples import Sample
from nuscint.parallel import SchedulerLike, open_farm
from nuscint.progress import track
from nuscint.simulation.atmospheric.source import EventSource, SourceEvent, SourceSettings
from nuscint.threads import ordered_map
from nuscint.waveform.settings import FeatureSettings, FirstHitRule

DEFAULT_EVENTS = 100
EVENTS_PER_TASK = 8
# The settings of `SourceSettings` that are paths.
SOURCE_FILES = ("events", "flux_table")


def simulate(
    output: str | Path,
    *,
    n: int | None = None,
    seed: int = 0,
    events: str | Path | None = None,
    source: SourceSettings | None = None,
    detector: DetectorLike = "juno",
    first_event: int = 0,
    first_hit: FirstHitRule = "paper",
    workers: int | None = None,
    scheduler: SchedulerLike | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Write a sample, and return a summary. A repeated call skips finished work.

    `events` is short for a `source` with that generator file. Without `n`, each of its sound events
    is simulated once. An event depends only on `seed` and its index, which starts at `first_event`.
    """
    started = time.perf_counter()
    refuse_overwriting(output, [detector])
    detector = load_detector(detector)
    source = source or SourceSettings()
    if events is not None:
        source = source.changed(events=Path(events))
    settings = FeatureSettings.parse({"first_hit": first_hit})
    if source.transport == "geant4" and (workers or scheduler):
        raise InputError(
            "Geant4 runs in a process of its own, not on workers. Split the job with --first-event."
        )
    with EventSource(source, detector) as event_source:
        refuse_overwriting(output, event_source.inputs)
        if n is None:
            n = event_source.size - first_event if source.events and event_source.size else DEFAULT_EVENTS
        if n < 1 or first_event < 0 or seed < 0:
            raise InputError(
                f"Cannot simulate {n} events from event {first_event} with seed {seed}: "
                "ask for at least one, and give no negative number."
            )
        recorded = {
            "n": n,
            "first_event": first_event,
            "features": settings.model_dump(),
            **describe_source(source),
        }
        provenance = Provenance.record(
            "sample", settings=recorded, seed=seed, inputs=event_source.inputs, detector=detector
        )
        layout = layout_of(detector.pmts)
        header = SampleHeader(
            provenance, len(layout.ids), layout.positions_m, layout.types, pmt_ids=layout.ids
        )
        parts = SampleParts(output, header)
        indices = range(first_event + parts.rows, first_event + n)
        if not parts.complete:
            with open_farm(workers, scheduler, threads) as farm:
                # Also for workers: a new detector's tables are then in the cache before they start.
                chain = Chain(detector, settings)
                if farm.client is None:
                    packed = _run(chain, event_source, seed, indices, _pack)
                else:
                    job = _Job(detector, _with_absolute_paths(source), settings, seed, provenance.to_json())
                    tasks = (
                        indices[at : at + EVENTS_PER_TASK] for at in range(0, len(indices), EVENTS_PER_TASK)
                    )
                    packed = (event for events in farm.map(partial(_task, job), tasks) for event in events)
                parts.finish(track(packed, "Simulating events", len(indices)))

    with Sample(output) as sample:
        triggered = int(sample.truth()["triggered"].sum())
    return {
        "output": Path(output),
        "events": n,
        "triggered": triggered,
        "resumed_after": parts.resumed,
        "defective": dict(event_source.defective),
        "events_per_s": len(indices) / (time.perf_counter() - started),
    }


def simulated_events(
    indices: range,
    *,
    seed: int = 0,
    source: SourceSettings | None = None,
    detector: DetectorLike = "juno",
    first_hit: FirstHitRule = "paper",
    threads: int | None = None,
) -> Iterator[SimulatedEvent]:
    """The events that `simulate` would write, one at a time in memory, and without its rounding."""
    detector = load_detector(detector)
    chain = Chain(detector, FeatureSettings.parse({"first_hit": first_hit}))
    with EventSource(source or SourceSettings(), detector) as event_source:
        yield from _run(chain, event_source, seed, indices, lambda event: event, threads)


def describe_source(source: SourceSettings) -> dict[str, Any]:
    """For provenance: files appear by name and content, without their folders."""
    values, digests = source.model_dump(mode="json"), {}
    for name in SOURCE_FILES:
        if (path := getattr(source, name)) is not None:
            with path.open("rb") as file:
                values[name], digests[name] = path.name, hashlib.file_digest(file, "sha256").hexdigest()
    return {"source": values, "sha256": digests}


@dataclass(frozen=True)
class _Job:
    """What a worker needs. Jobs with the same `identity` give the same events."""

    detector: Detector = field(compare=False)
    source: SourceSettings = field(compare=False)
    settings: FeatureSettings = field(compare=False)
    seed: int
    identity: str


def _with_absolute_paths(source: SourceSettings) -> SourceSettings:
    paths = {name: getattr(source, name) for name in SOURCE_FILES}
    return source.changed(**{name: path.absolute() for name, path in paths.items() if path})


@lru_cache(maxsize=1)
def _prepared(job: _Job) -> tuple[Chain, EventSource]:
    return Chain(job.detector, job.settings), EventSource(job.source, job.detector)


def _task(job: _Job, indices: range) -> list[PackedRows]:
    return list(_run(*_prepared(job), job.seed, indices, _pack))


def _pack(event: SimulatedEvent) -> PackedRows:
    truth = {f"truth/{name}": np.asarray(value)[None] for name, value in event.truth.items()}
    return pack_rows([event.event], event.features[None], event.saturated[None], truth)


def _run[Result](
    chain: Chain,
    source: EventSource,
    seed: int,
    indices: range,
    finish: Callable[[SimulatedEvent], Result],
    threads: int | None = None,
) -> Iterator[Result]:
    def work(item: tuple[int, SourceEvent]) -> Result:
        return finish(chain.simulate(item[1], seed, item[0]))

    # The source runs on the calling thread, since Geant4 takes one event at a time.
    return ordered_map(work, ((index, source.event(seed, index)) for index in indices), threads)
