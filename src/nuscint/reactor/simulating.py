"""The verb `simulate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import DetectorLike, load_detector
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableWriter
from nuscint.simulation.reactor.stream import source_names, trigger_stream

_LONGEST_HOURS = 100_000


@dataclass(frozen=True)
class Simulated:
    """`triggers` is None if they went to a file."""

    triggers: pa.Table | None
    summary: dict[str, Any]


def simulate(
    hours: float,
    output: str | Path | None = None,
    *,
    seed: int = 0,
    detector: DetectorLike = "juno",
    run: int | None = None,
    start_ns: int = 0,
) -> Simulated:
    """A time-ordered stream of triggers. The run number is the seed unless given, so files can be combined."""
    if not 0 < hours <= _LONGEST_HOURS:
        raise InputError(f"--hours must be over 0 and at most {_LONGEST_HOURS}, not {hours:g}.")
    run = seed if run is None else run
    if not (seed >= 0 and 0 <= start_ns < 8e18 and abs(run) < 2**63):
        raise InputError(
            "The seed, the run and the start time must fit in int64; seed and start must not be negative."
        )
    description = load_detector(detector)
    names = source_names(description)
    settings = {"hours": hours, "run": run, "start_ns": start_ns, "truth_source": names}
    counts = np.zeros(len(names), np.int64)
    provenance = Provenance.record("triggers", settings=settings, seed=seed, detector=description)
    with TableWriter(output, provenance, [detector]) as writer:
        for block in trigger_stream(description, 3600 * hours, seed, start_ns):
            writer.write({"run": np.full(len(block["event"]), run), **block})
            counts += np.bincount(block["truth_source"], minlength=len(names))
    summary = {
        "triggers": int(counts.sum()),
        "hours": hours,
        "triggers_by_source": dict(zip(names, counts.tolist(), strict=True)),
        "output": output,
    }
    return Simulated(writer.table, summary)
