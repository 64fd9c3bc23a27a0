"""The truth of a sample, checked, with what a sample from another program may lack filled in."""

import zlib
from collections.abc import Mapping

import numpy as np

from nuscint.errors import InputError
from nuscint.io.samples import Sample

FLAVOURS = ("muon", "electron", "neutral")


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
    for name, shape in (("vertex_m", (len(sample), 3)), ("energy_gev", (len(sample),))):
        if name in truth and truth[name].shape != shape:
            raise InputError(
                f"{sample.path}: `truth/{name}` has shape {truth[name].shape}. It must be {shape}."
            )
    if "vertex_m" in truth and (np.abs(truth["vertex_m"]) > 2 * sample.detector.vessel.farthest_m).any():
        raise InputError(f"{sample.path}: `truth/vertex_m` lies far outside the vessel. Give it in metres.")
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


def flavour_of(truth: Mapping[str, np.ndarray]) -> np.ndarray:
    """Each event's index into `FLAVOURS`; -1 if it is none of them, or if the truth does not say."""
    neutrino = np.abs(truth.get("nu_pdg", np.zeros(len(truth["direction"]))))
    neutral = (neutrino > 0) & ~np.asarray(truth.get("charged_current", True), bool)
    return np.select([neutral, neutrino == 14, neutrino == 12], [2, 0, 1], -1)
