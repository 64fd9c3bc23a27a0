"""Usable triggers and muons in memory, as the reader hands them to the selection."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nuscint.io.exclusions import Intervals


@dataclass(frozen=True)
class _Rows:
    time_ns: np.ndarray

    def __len__(self) -> int:
        return len(self.time_ns)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        values = (getattr(self, f.name) for f in fields(self))
        return type(self)(*(v[rows] if isinstance(rows, slice) else v.take(rows, axis=0) for v in values))

    def followed_by(self, other: Self) -> Self:
        return type(self)(
            *(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self))
        )

    def since(self, time_ns: int) -> Self:
        return self[int(np.searchsorted(self.time_ns, time_ns)) :]


@dataclass(frozen=True)
class Triggers(_Rows):
    # Of the stream, counted on through all its files.
    row: np.ndarray
    event: np.ndarray
    energy: np.ndarray
    position: np.ndarray


@dataclass(frozen=True)
class Muons(_Rows):
    """A point on each track and its direction, zero where there is none. `failed` marks a failed track fit."""

    position: np.ndarray
    direction: np.ndarray
    failed: np.ndarray


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one run, with no pause among them."""

    run: int
    # Goes up with each run and each pause.
    stretch: int
    triggers: Triggers
    muons: Muons
    first_ns: int
    last_ns: int
    # The user's veto intervals in this run.
    intervals: Intervals
    # False for the rows that a shard reads only as the surroundings of its own.
    counted: bool
