"""Accidentals from the data: each prompt is paired with the triggers of later windows.

The higher the rate just before a prompt, the fewer windows it gets, which bounds the work. Prompts with the same
number form a level, and each level's pairs are weighted by the inverse of the windows that its prompts had.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from nuscint.detector.analysis import Analysis
from nuscint.selection.statistics import poisson_interval
from nuscint.selection.vetoes import to_ns
from nuscint.selection.windows import Window

# Off-time windows start this long after the last veto that could tie them to the prompt.
_GAP_NS = 10_000_000
# The windows of each level. A level ends where its prompts would have over so many partners.
_WINDOWS, _MOST_PARTNERS = (300, 150, 75, 37, 18, 9, 4, 2), 64

SPECTRUM_STEP_MEV, SPECTRUM_BINS = 0.1, 200


@dataclass(frozen=True)
class Margins:
    """Where off-time windows lie, and so how much of the past and the future a trigger depends on."""

    window_ns: int
    offset_ns: int
    before_ns: int
    after_ns: int

    @classmethod
    def of(cls, analysis: Analysis, veto: bool) -> Self:
        local_ns = analysis.window_ns + round(1e3 * analysis.isolation.margin_us)
        offset_ns = to_ns(analysis.veto.longest_s) * veto + local_ns + _GAP_NS
        longest_ns = _WINDOWS[0] * analysis.window_ns
        return cls(
            analysis.window_ns, offset_ns, max(offset_ns, longest_ns), offset_ns + longest_ns + local_ns
        )


@dataclass(frozen=True)
class Level:
    windows: int
    # Which triggers of the core are its prompts.
    prompts: np.ndarray


@dataclass(frozen=True)
class Accidentals:
    """Those expected among the candidates, and their variance, in bins of prompt energy. The last has all above."""

    spectrum: np.ndarray
    variance: np.ndarray
    # What a further pair would have added, on average.
    usual_weight: float

    @property
    def count(self) -> float:
        return float(self.spectrum.sum())

    @property
    def weight(self) -> float:
        return float(self.variance.sum()) / self.count if self.count else self.usual_weight

    @property
    def error(self) -> float:
        return float(np.sqrt(max(self.variance.sum(), self.weight**2)))

    @property
    def interval(self) -> list[float]:
        """68 %, of a Poisson count with the same relative error."""
        return [self.weight * limit for limit in poisson_interval(self.count / self.weight)]


@dataclass(frozen=True)
class OffTime:
    """For each level, by its windows: its prompts, and the time of all their windows together."""

    prompts: Counter[int] = field(default_factory=Counter)
    time_ns: Counter[int] = field(default_factory=Counter)

    def levels(self, window: Window, margins: Margins) -> Iterator[Level]:
        """Account for a window's prompts."""
        time, core = window.triggers.time_ns, window.core
        start = time[core.start : core.stop]
        left = ~window.intervals.hold(start)
        for index, windows in enumerate(_WINDOWS):
            busier = np.zeros(len(core), bool)
            if windows != _WINDOWS[-1]:
                lag = _MOST_PARTNERS << index
                first = min(max(core.start, lag), core.stop)
                span_ns = time[first : core.stop] - time[first - lag :][: core.stop - first]
                busier[first - core.start :] = span_ns < _WINDOWS[0] * margins.window_ns
            prompts, left = left & ~busier, left & busier
            if count := int(np.count_nonzero(prompts)):
                length_ns = windows * margins.window_ns
                self.prompts[windows] += count
                self.time_ns[windows] += count * length_ns - _lost_ns(
                    window, prompts, margins.offset_ns, length_ns
                )
                yield Level(windows, prompts)
            if not left.any():
                return

    def estimate(
        self, found: Counter[tuple[int, int]], window_ns: int, survival: float
    ) -> Accidentals | None:
        """From the pairs `found` in each level and bin. None if no run was long enough for off-time windows."""
        levels = sorted(windows for windows, time_ns in self.time_ns.items() if time_ns)
        if not levels:
            return None
        represented = sum(self.prompts[windows] for windows in levels)
        scale = window_ns * self.prompts.total() / represented / survival
        weights = {windows: scale * self.prompts[windows] / self.time_ns[windows] for windows in levels}
        spectrum, variance = np.zeros((2, SPECTRUM_BINS + 1))
        for (windows, energy_bin), count in sorted(found.items()):
            spectrum[energy_bin] += count * weights.get(windows, 0)
            variance[energy_bin] += count * weights.get(windows, 0) ** 2
        usual = sum(weights[windows] * self.prompts[windows] for windows in levels) / represented
        return Accidentals(spectrum, variance, usual)


def _lost_ns(window: Window, prompts: np.ndarray, offset_ns: int, length_ns: int) -> int:
    """Before the end of a run, or before an interval, a prompt has only some of its windows."""
    start = window.triggers.time_ns[window.core.start : window.core.stop]
    first = 0 if len(window.intervals) else np.searchsorted(start, window.horizon_ns - offset_ns - length_ns)
    opens = np.minimum(start[first:][prompts[first:]] + offset_ns, window.horizon_ns)
    closes = np.minimum(opens + length_ns, window.horizon_ns)
    return int((length_ns - (closes - opens) + window.intervals.overlap(opens, closes)).sum())
