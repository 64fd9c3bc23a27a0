"""The verb `simulate`: generator events or a particle gun, through the whole chain, to a sample."""

import hashlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nuscint.atmospheric.chain import Chain, SimulatedEvent
from nuscint.detector import DetectorLike, load_detector
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.atomic import refuse_overwriting
from nuscint.io.provenance import Provenance
from nuscint.io.sample_writer import PackedRows, SampleHeader, SampleParts, pack_rows
from nuscint.io.samples import Sample
from nuscint.progress import log, track
from nuscint.simulation.atmospheric.source import EventSource, SourceEvent, SourceSettings
from nuscint.threads import ordered_map
from nuscint.waveform.settings import FeatureSettings, FirstHitRule

DEFAULT_EVENTS = 100
# The settings of `SourceSettings` that are paths.
SOURCE_FILES = ("events", "flux_table")

Result = TypeVar("Result")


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
    threads: int | None = None,
) -> dict[str, Any]:
    """Write a sample, and return a summary. If the same call was interrupted, it carries on from there.

    `events` is short for a `source` with that generator file. Without `n`, each of its sound events
    is simulated once. An event depends only on `seed` and its index, which starts at `first_event`.
    """
    started = time.perf_counter()
    detector = load_detector(detector)
    source = source or SourceSettings()
    if events is not None:
        source = source.changed(events=Path(events))
    settings = FeatureSettings.parse({"first_hit": first_hit})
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
        parts = SampleParts(
            output, SampleHeader(provenance, detector.pmts.count, layout.positions_m, layout.types)
        )
        resumed = parts.rows
        if resumed:
            log.info("Resuming after %d events, from %s", resumed, parts.folder)

        indices = range(first_event + resumed, first_event + n)
        packed = _run(
            Chain(detector, settings), event_source, seed, indices, partial(_pack, parts.header), threads
        )
        parts.finish(track(packed, "Simulating events", len(indices)))

    with Sample(output) as sample:
        triggered = int(sample.truth()["triggered"].sum())
    return {
        "output": Path(output),
        "events": n,
        "triggered": triggered,
        "resumed_after": resumed,
        "defective": dict(event_source.defective),
        "events_per_s": (n - resumed) / (time.perf_counter() - started),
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


def _pack(header: SampleHeader, event: SimulatedEvent) -> PackedRows:
    truth = {name: np.asarray(value)[None] for name, value in event.truth.items()}
    return pack_rows(header, [event.event], event.features[None], event.saturated[None], truth)


def _run(
    chain: Chain,
    source: EventSource,
    seed: int,
    indices: range,
    finish: Callable[[SimulatedEvent], Result],
    threads: int | None,
) -> Iterator[Result]:
    def work(item: tuple[int, SourceEvent]) -> Result:
        return finish(chain.simulate(item[1], seed, item[0]))

    # The source runs on the calling thread, since Geant4 takes one event at a time.
    return ordered_map(work, ((index, source.event(seed, index)) for index in indices), threads)
