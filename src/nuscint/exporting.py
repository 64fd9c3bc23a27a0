"""`nuscint export`: a network of either job, for another framework."""

from importlib import import_module
from pathlib import Path
from typing import Any

from nuscint.detector import DetectorLike
from nuscint.errors import InputError
from nuscint.learning.bundle import load_bundle

JOBS = {"reactor model": "reactor", "direction model": "atmospheric"}


def export(
    model: str | Path, output: str | Path, *, job: str | None = None, detector: DetectorLike | None = None
) -> dict[str, Any]:
    """Write a network as ONNX, or a pair network as a C++ header, with reference inputs and outputs beside it.

    A folder says which `job` it is for. A built-in name is the reactor's, unless `job` is "atmospheric".
    `detector` gives a direction network other tubes than those it was trained on.
    """
    if job is None:
        job = JOBS.get(load_bundle(model).provenance.kind) if Path(model).is_dir() else "reactor"
    if job not in JOBS.values():
        raise InputError(f"{model}: the job must be reactor or atmospheric.")
    if job == "reactor" and detector is not None:
        raise InputError("--detector gives a direction network its tubes. Leave it out for a pair network.")
    options = {} if detector is None else {"detector": detector}
    summary: dict[str, Any] = import_module(f"nuscint.{job}").export(model, output, **options)
    return summary
