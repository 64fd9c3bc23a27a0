"""Faults of a whole trigger file, which dropping rows would only hide: wrong units and bad clocks.

Each check looks at fixed stretches of rows, so the chunk size never changes its verdict.
"""

from typing import NamedTuple

import numpy as np

from nuscint.errors import InputError
from nuscint.io.exclusions import Intervals

MOST_TRIGGERS_IN_WINDOW = 1000
HIGHEST_RATE_HZ = 30_000
_ROWS_TO_JUDGE = 5000
# A gap is a pause in data taking if it is longer than this, and than so many usual gaps.
_SHORTEST_PAUSE_NS, _PAUSE_OVER_USUAL_GAP, _TRIGGERS_FOR_USUAL_GAP = 2_000_000_000, 50, 100


class UnitCheck:
    """Judges the first rows of one file."""

    def __init__(self, origin: str, largest_radius_m: float):
        self._origin, self._largest_radius_m = origin, largest_radius_m
        self._seen: list[np.ndarray] = []
        self._missing = _ROWS_TO_JUDGE

    @property
    def is_judging(self) -> bool:
        return self._missing > 0

    def add(
        self,
        energy: np.ndarray,
        blank: np.ndarray,
        radius: np.ndarray,
        timed: np.ndarray,
        judged: np.ndarray,
    ) -> None:
        """`radius` is NaN where there is no vertex. Only the rows that are `judged` count."""
        if self._missing == 0:
            return
        rows = np.flatnonzero(judged)[: self._missing]
        self._seen.append(np.array([energy[rows], blank[rows], radius[rows], timed[rows]]))
        self._missing -= len(rows)
        if self._missing == 0:
            self.finish()

    def finish(self) -> None:
        if not self._seen:
            return
        energy, blank, radius, timed = np.concatenate(self._seen, axis=1)
        self._seen = []
        if len(timed) and not timed.any():
            self._refuse("time_ns holds no whole numbers", "plain integers, with no separators of thousands")
        radius = radius[np.isfinite(radius)]
        # In a file of a few rows, most may be strays just outside.
        if len(radius) and np.median(radius) > self._largest_radius_m * (1 if len(radius) >= 20 else 3):
            self._refuse(
                f"most vertices in x_m, y_m, z_m lie over {self._largest_radius_m:g} m from the centre",
                "metres (not mm or cm) from the detector's centre",
            )
        if len(energy) >= 20 and blank.mean() > 0.9:
            self._refuse(
                "the energy or the position is blank or not a number in nearly every row", "plain numbers"
            )
        energy = energy[energy > 0]
        # The lower quartile, since a short file may be mostly muons.
        if len(energy) and (
            np.quantile(energy, 0.25, method="lower") > 100 or np.quantile(energy, 0.75) < 0.03
        ):
            self._refuse(
                f"the median of energy_mev is {np.median(energy):g}", "MeV (not keV, GeV or photoelectrons)"
            )

    def _refuse(self, finding: str, mend: str) -> None:
        raise InputError(
            f"{self._origin}: {finding}. Convert the values to {mend}, or state what they are in a column map."
        )


class RunStart(NamedTuple):
    run: int
    origin: str
    file_row: int


def add_run(runs: dict[int, RunStart], start: RunStart) -> None:
    if start.run in runs:
        raise InputError(
            f"{start.origin}: run {start.run} starts again in data row {start.file_row + 1}, after it began in "
            f"{runs[start.run].origin}. Put the files and rows in order, or pass --sort."
        )
    runs[start.run] = start


class ClockCheck:
    """Follows the times of the usable rows of one run, across files. It may join a run after its start."""

    def __init__(self, run: int, window_ns: int, at_start: bool):
        self.run, self._window_ns = run, window_ns
        # The time from which on it finds the very pauses that it would, had it been there from the start.
        self.settled_ns = -np.inf if at_start else np.inf
        self._to_settle = 0 if at_start else MOST_TRIGGERS_IN_WINDOW + 2
        self.is_judging = at_start
        self._origin = ""
        self._opening = self._tail = np.empty(0, np.int64)

    def add(self, time: np.ndarray, origin: str, rows: np.ndarray, vetoed: Intervals) -> np.ndarray:
        """Returns the indices of the times that end a pause."""
        self._origin, run = origin, self.run
        if 0 < self._to_settle <= len(time):
            self.settled_ns = int(time[self._to_settle - 1])
        self._to_settle = max(self._to_settle - len(time), 0)
        joined = np.concatenate([self._tail, time])
        backwards = joined[1:] < joined[:-1]
        if backwards.any():
            at = int(backwards.argmax()) + 1
            raise InputError(
                f"{origin}: time_ns runs backwards by {int(joined[at - 1]) - int(joined[at])} ns in data row "
                f"{rows[at - len(self._tail)] + 1} of run {run}. If the clock was reset, give each stretch "
                "its own run number; if the rows or files are out of order, pass --sort."
            )
        if self.is_judging:
            self._opening = np.concatenate([self._opening, time[: _ROWS_TO_JUDGE - len(self._opening)]])
            if len(self._opening) == _ROWS_TO_JUDGE:
                self.finish()
        most = MOST_TRIGGERS_IN_WINDOW
        bursts = most + np.flatnonzero(joined[most:] - joined[:-most] <= self._window_ns)
        bursts = bursts[~vetoed.touch(joined[bursts - most], joined[bursts])]
        if len(bursts):
            raise InputError(
                f"{origin}: over {most} triggers within {self._window_ns / 1e6:g} ms end at data row "
                f"{rows[bursts[0] - len(self._tail)] + 1}, at {joined[bursts[0]]} ns of run {run}. "
                "Check that time_ns is in ns, or cover the burst with --veto-intervals."
            )
        before = np.flatnonzero(np.diff(joined) > _SHORTEST_PAUSE_NS)
        before = before[before >= max(_TRIGGERS_FOR_USUAL_GAP, len(self._tail) - 1)]
        back = np.minimum(before, MOST_TRIGGERS_IN_WINDOW - 1)
        usual = (joined[before] - joined[before - back]) / back
        pauses = (
            before[joined[before + 1] - joined[before] > _PAUSE_OVER_USUAL_GAP * usual] + 1 - len(self._tail)
        )
        self._tail = joined[-MOST_TRIGGERS_IN_WINDOW:].copy()
        return pauses

    def finish(self) -> None:
        """Judge the opening of the run, if that is still to do."""
        if not self.is_judging:
            return
        self.is_judging = False
        steps = np.diff(self._opening)
        ties, tick = np.count_nonzero(steps == 0), np.gcd.reduce(steps)
        if len(steps) >= 100:
            self._judge_rate(steps)
        # A pulser also ticks evenly, but has neither ties nor many different steps.
        tied = ties > max(0.002 * len(steps), 0 if len(steps) >= 100 else 4)
        if (tied and tick > self._window_ns / 20) or (
            tick > self._window_ns / 3 and len(np.unique(steps)) > 50
        ):
            raise InputError(
                f"{self._origin}: time_ns advances in steps of {tick} ns in run {self.run}, too coarse to pair on. "
                "Export the clock with all its digits."
            )

    def _judge_rate(self, steps: np.ndarray) -> None:
        # A few hundred fast triggers may be a real burst, unless they are closer than any readout allows.
        if steps.sum() * HIGHEST_RATE_HZ < 1e9 * len(steps) and (
            len(steps) > MOST_TRIGGERS_IN_WINDOW or np.median(steps) < 1000
        ):
            raise InputError(
                f"{self._origin}: by time_ns, run {self.run} starts with {len(steps) + 1} triggers "
                f"in {steps.sum()} ns, "
                f"over the limit of {HIGHEST_RATE_HZ // 1000} kHz. Convert time_ns to whole ns, with all its digits."
            )
