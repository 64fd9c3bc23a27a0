"""What has no peer: each verb by command and by API call, on a small and a large input."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .inputs import SEED, TRAINING_EVENTS, Inputs
from .rows import Cells
from .timing import api, call, command

HOURS_FOR_5M = 22
_GENERATOR_FILES = Path(__file__).parents[2] / "tests" / "atmospheric" / "data"


def _both(inputs: Inputs, size: str, verb: str, *given: Any, **options: Any) -> Cells:
    """`options` have the same names in the API and in the command."""
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    return {
        "Verb": f"`{verb}`",
        "Size": size,
        "Command, s (MB)": command(*verb.split(), *given, *flags, threads=inputs.threads, runs=1),
        "API, s (MB)": api(verb.replace(" ", "."), *given, threads=inputs.threads, **options),
    }


def start_up(inputs: Inputs) -> Iterator[Cells]:
    def row(what: str, *arguments: Any, **options: Any) -> Cells:
        return {"Command": what, "s (MB)": command(*arguments, threads=inputs.threads, **options)}

    yield row("`--help`", "--help")
    select = "reactor", "select", "-o", "out.parquet"
    simulate = "atmospheric", "simulate", "-n", 1, "-o", "s.h5"
    for what, line in (
        ("`select`, an hour", (*select, inputs.triggers(1))),
        ("`atmospheric simulate -n 1`", simulate),
    ):
        with tempfile.TemporaryDirectory() as cache:
            yield row(f"{what}: the first run, which compiles", *line, runs=1, NUMBA_CACHE_DIR=cache)
            yield row(f"{what}: later runs", *line, NUMBA_CACHE_DIR=cache)
    yield row("`select`, 5M triggers, with vetoes and accidentals", *select, inputs.triggers(HOURS_FOR_5M))


def reactor(inputs: Inputs) -> Iterator[Cells]:
    for hours in (1, HOURS_FOR_5M):
        size, path = f"{hours} h", inputs.triggers(hours)
        yield _both(inputs, size, "reactor simulate", hours=hours, seed=SEED, output="run.parquet")
        yield _both(inputs, size, "reactor select", path, output="out.parquet")
        yield _both(inputs, f"{size}, with report", "reactor measure", path, output="report")
    for count in (100, 20_000):
        yield _both(
            inputs, f"{count:,} pairs, with report", "reactor explain", inputs.pairs(count), output="report"
        )
    for effort in (0.1, 1):
        size = f"effort {effort}"
        yield _both(inputs, size, "reactor threshold", "default", effort=effort, output="model")
        yield _both(
            inputs, f"{size}, with report", "reactor evaluate", "default", effort=effort, output="report"
        )
    yield _both(inputs, "effort 0.1", "reactor distil", effort=0.1, output="model")
    for name in ("model.onnx", "model.h"):
        yield _both(inputs, name, "export", "default", output=name)


def atmospheric(inputs: Inputs) -> Iterator[Cells]:
    for channels in (16, 160):
        path = inputs.faint_waveforms(channels)
        yield _both(
            inputs, f"2,000 x {channels} traces", "atmospheric calibrate", path, output="calibration.h5"
        )
    for events in (100, 1000):
        size, path = f"{events:,} events", inputs.test_sample(events)
        yield _both(inputs, size, "atmospheric reconstruct", path, output="out.parquet")
        yield _both(inputs, f"{size}, with report", "atmospheric evaluate", path, output="report")
    yield _both(inputs, "direction.onnx", "export", "default", job="atmospheric", output="direction.onnx")


def _trigger_rows(path: Path) -> Callable[[], int]:
    from nuscint.io.recording import Recording
    from nuscint.io.tables import CHUNK_ROWS

    return lambda: sum(len(piece.table) for piece in Recording([path]).pieces(CHUNK_ROWS))


def _generator_rows(path: Path) -> Callable[[], int]:
    from nuscint.io.generators import read_generator_events

    return lambda: len(read_generator_events(path))


def _sample_rows(path: Path) -> Callable[[], int]:
    from nuscint.io.samples import Sample

    sample = Sample(path)
    return lambda: sum(len(features) for _, features in sample.batches(64))


def readers(inputs: Inputs) -> Iterator[Cells]:
    suffixes = ".parquet", ".root", ".h5", ".arrow", ".csv"
    generator_files = [TRAINING_EVENTS, *_GENERATOR_FILES.glob("*.root"), *_GENERATOR_FILES.glob("*.gz")]
    for what, reader, path in (
        *((f"Triggers, {s}", _trigger_rows, inputs.plain_triggers(HOURS_FOR_5M, s)) for s in suffixes),
        *((f"`{path.name}`", _generator_rows, path) for path in sorted(generator_files)),
        ("A sample's features", _sample_rows, inputs.test_sample(1000)),
    ):
        timed = call(reader, path, threads=inputs.threads)
        yield {
            "Reader": what,
            "Rows": f"{timed.answer:,}",
            "MB on disk": f"{path.stat().st_size / 1e6:.3g}",
            "s (MB)": timed,
        }
