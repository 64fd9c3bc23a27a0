"""The truth of a sample, checked, with what a sample from another program may lack filled in."""

import zlib

import numpy as np

from nuscint.errors import InputError
from nuscint.io.samples import Sample


def checked_truth(sample: Sample) -> dict[str, np.ndarray]:
    """Every truth column, always with `direction`, `weight` and `generator_event`."""
    truth = sample.truth("direction")
    direction = truth["direction"]
    if direction.shape != (len(sample), 3) or direction.dtype.kind not in "fi":
        raise InputError(
            f"{sample.path}: `truth/direction` has shape {direction.shape}. It must be (events, 3)."
        )
    lengths = np.linalg.norm(direction, axis=1)
    if len(faulty := np.flatnonzero(~(np.abs(lengths - 1) < 0.01))):
        raise InputError(
            f"{sample.path}: `truth/direction` has length {lengths[faulty[0]]:.3g} in row {faulty[0]}. "
            "Give unit vectors along the neutrino's flight."
        )
    truth["direction"] = direction / lengths[:, None]
    weight = truth.setdefault("weight", np.ones(len(sample)))
    if len(faulty := np.flatnonzero(~((weight >= 0) & np.isfinite(weight)))):
        raise InputError(
            f"{sample.path}: `truth/weight` is {weight[faulty[0]]} in row {faulty[0]}. Give weights of 0 or "
            "more."
        )
    if "generator_event" not in truth:
        # Each row then counts as an interaction of its own.
        rows = np.column_stack([sample.events, direction, truth.get("energy_gev", weight)]).astype(np.float64)
        truth["generator_event"] = np.array([zlib.crc32(row.tobytes()) for row in rows], np.int64)
    return truth
