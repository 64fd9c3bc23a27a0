"""Find pairs of triggers, on time or off time, in batches of bounded size. Time stays int64."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

from nuscint.detector.target import Vessel
from nuscint.io.triggers import Triggers
from nuscint.selection.pairs import ALL_INPUTS, Columns, pair_columns

_BATCH_PAIRS = 1 << 18


@dataclass(frozen=True)
class Pairs:
    """Rows of the prompt and the delayed trigger, and the delay, folded into the window if off time."""

    triggers: Triggers
    prompt: np.ndarray
    delayed: np.ndarray
    delay_ns: np.ndarray

    def __len__(self) -> int:
        return len(self.prompt)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.triggers, self.prompt[rows], self.delayed[rows], self.delay_ns[rows])

    def columns(self, vessel: Vessel, names: Iterable[str] = ALL_INPUTS) -> Columns:
        energy, position = self.triggers.energy, self.triggers.position
        positions = position.take(self.prompt, axis=0), position.take(self.delayed, axis=0)
        return pair_columns(
            (energy[self.prompt], energy[self.delayed]), positions, self.delay_ns, names, vessel
        )


def on_time(
    triggers: Triggers, prompts: range, chosen: np.ndarray, window_ns: int, within_m: float
) -> Iterator[tuple[Pairs, int]]:
    """For the `chosen` prompts, each later trigger up to `window_ns` on and `within_m` away.

    Also the count of pairs at any distance.
    """
    return _batches(triggers, prompts, chosen, 0, window_ns, within_m)


def off_time(
    triggers: Triggers,
    prompts: range,
    chosen: np.ndarray,
    window_ns: int,
    within_m: float,
    offset_ns: int,
    windows: int,
) -> Iterator[Pairs]:
    """Partners in so many windows that follow one another from `offset_ns` on, which can only be accidental."""
    for pairs, _ in _batches(
        triggers, prompts, chosen, offset_ns, offset_ns + windows * window_ns - 1, within_m
    ):
        yield Pairs(triggers, pairs.prompt, pairs.delayed, (pairs.delay_ns - offset_ns) % window_ns)


def _batches(
    triggers: Triggers, prompts: range, chosen: np.ndarray, least_ns: int, most_ns: int, within_m: float
) -> Iterator[tuple[Pairs, int]]:
    time = triggers.time_ns
    rows = prompts.start + np.flatnonzero(chosen)
    while len(rows):
        found = np.empty((2, _BATCH_PAIRS + len(time)), np.int64)
        # A hair wider than asked: the exact comparison is made on the distance, not on its square.
        limit = (within_m * (1 + 1e-9)) ** 2
        done, count, seen = _scan(time, triggers.position, rows, least_ns, most_ns, limit, found[0], found[1])
        rows = rows[done:]
        prompt, delayed = found[:, :count]
        yield Pairs(triggers, prompt, delayed, time[delayed] - time[prompt]), seen


@njit(cache=True, nogil=True)
def _scan(
    time: np.ndarray,
    position: np.ndarray,
    rows: np.ndarray,
    least_ns: int,
    most_ns: int,
    distance_squared: float,
    prompts: np.ndarray,
    delayeds: np.ndarray,
) -> tuple[int, int, int]:
    """Returns how many of the prompts in `rows` were scanned, the pairs stored, and the pairs seen."""
    count = seen = low = high = 0
    for done in range(len(rows)):
        if count >= _BATCH_PAIRS:
            return done, count, seen
        prompt = rows[done]
        low = max(low, prompt + 1)
        while low < len(time) and time[low] - time[prompt] < least_ns:
            low += 1
        high = max(high, low)
        while high < len(time) and time[high] - time[prompt] <= most_ns:
            high += 1
        seen += high - low
        x, y, z = position[prompt, 0], position[prompt, 1], position[prompt, 2]
        # Unsigned, which spares the check for a negative index.
        for delayed in range(np.uint64(low), np.uint64(high)):
            dx, dy, dz = position[delayed, 0] - x, position[delayed, 1] - y, position[delayed, 2] - z
            if dx * dx + dy * dy + dz * dz <= distance_squared:
                prompts[count], delayeds[count] = prompt, delayed
                count += 1
    return len(rows), count, seen
