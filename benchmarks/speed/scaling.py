"""Time and memory at ten times the size, and the gain from a second Dask worker."""

from collections.abc import Iterator
from typing import Any

from .inputs import SEED, Inputs
from .rows import Cells
from .timing import apart, api


def tenfold(inputs: Inputs) -> Iterator[Cells]:
    """Through the API, where no start-up hides the growth. The large size also gets a second, warm run."""

    def row(size: str, verb: str, calls: list[dict[str, Any]]) -> Cells:
        small, large = (api(verb, threads=inputs.threads, enough_s=45, **options) for options in calls)
        return {
            "Verb": f"`{verb}`",
            "Size": size,
            "s (MB)": small,
            "Ten times that, s (MB)": large,
            "Time": f"{large.seconds / small.seconds:.1f}x",
            "Memory": f"{large.megabytes / small.megabytes:.2f}x",
        }

    hours = (22, 220)
    yield row("22 h", "reactor.simulate", [{"hours": h, "output": "run.parquet"} for h in hours])
    yield row(
        "22 h", "reactor.select", [{"triggers": inputs.triggers(h), "output": "o.parquet"} for h in hours]
    )
    yield row("40 events", "atmospheric.simulate", [{"n": n, "output": "s.h5"} for n in (40, 400)])
    names = "signals", "calibration"
    files = [dict(zip(names, inputs.waveforms(n), strict=True), output="s.h5") for n in (10, 100)]
    yield row("10 events", "atmospheric.features", files)
    samples = [{"samples": inputs.test_sample(n), "output": "o.parquet"} for n in (100, 1000)]
    yield row("100 events", "atmospheric.reconstruct", samples)


def _seconds_on(workers: int, verb: str, options: dict[str, Any], warm_up: dict[str, Any]) -> float:
    """On a running cluster whose workers have loaded their kernels."""
    import contextlib
    import tempfile
    import time
    from pkgutil import resolve_name

    from nuscint.parallel import open_farm

    with open_farm(workers) as farm:
        for given in (options | warm_up, options):
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                start = time.perf_counter()
                resolve_name(f"nuscint.{verb}")(scheduler=farm.client, **given)
    return time.perf_counter() - start


def workers(inputs: Inputs) -> Iterator[Cells]:
    select = {"triggers": inputs.triggers(220), "output": "o.parquet"}
    for size, verb, options, warm_up in (
        ("220 h", "reactor.select", select, {"triggers": inputs.triggers(22)}),
        (
            "220 h, 16 files",
            "reactor.simulate",
            {"hours": 220, "files": 16, "output": "r.parquet"},
            {"hours": 16},
        ),
        ("192 events", "atmospheric.simulate", {"n": 192, "seed": SEED, "output": "s.h5"}, {"n": 32}),
    ):
        one, two = (apart(_seconds_on, count, verb, options, warm_up, threads=1) for count in (1, 2))
        yield {
            "Verb": f"`{verb}`",
            "Size": size,
            "One worker, s": f"{one:.1f}",
            "Two, s": f"{two:.1f}",
            "Gain": f"**{one / two:.2f}**",
        }
