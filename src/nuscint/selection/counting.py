"""Run selectors and the vetoes over a stream, and keep the counts that a rate needs."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from nuscint.detector import Detector
from nuscint.io.trigger_checks import MOST_TRIGGERS_IN_WINDOW, RunStart, add_run
from nuscint.io.trigger_reader import Reading, TriggerReader
from nuscint.io.triggers import Triggers
from nuscint.progress import track
from nuscint.selection import pairing
from nuscint.selection.exposure import Exposure, LiveTime, probe
from nuscint.selection.off_time import SPECTRUM_BINS, SPECTRUM_STEP_MEV, Accidentals, Level, Margins, OffTime
from nuscint.selection.pairing import Pairs
from nuscint.selection.pairs import Columns
from nuscint.selection.scorers.box import Box
from nuscint.selection.selector import Selector
from nuscint.selection.vetoes import MuonVeto, Spans, crowded
from nuscint.selection.windows import Window, windows
from nuscint.threads import read_ahead

Receiver = Callable[[Columns], object]


@dataclass(frozen=True)
class Tally:
    """One selector's counts."""

    # The pairs left after each step.
    flow: Counter[str] = field(default_factory=Counter)
    candidates_by_run: Counter[int] = field(default_factory=Counter)
    # By level and bin of prompt energy.
    off_time: Counter[tuple[int, int]] = field(default_factory=Counter)


@dataclass(frozen=True)
class Counts:
    """All that one pass counts. Those of a stream's parts add up to those of the whole."""

    tallies: list[Tally]
    reading: Reading = field(default_factory=Reading)
    exposure: Exposure = field(default_factory=Exposure)
    off_time: OffTime = field(default_factory=OffTime)

    @classmethod
    def none(cls, selectors: int) -> Self:
        return cls([Tally() for _ in range(selectors)])

    def accidentals(self, index: int, detector: Detector) -> Accidentals | None:
        found = self.tallies[index].off_time
        return self.off_time.estimate(found, detector.analysis.window_ns, self.exposure.second_survival)

    def per_run(self) -> Columns:
        """A row for each run, in the order met. Candidates are those of the first selector."""
        runs = list(self.reading.runs)
        singles, muons, elapsed_ns, dead_ns = (
            np.array([self.exposure.by_run[run, what] for run in runs], np.int64)
            for what in ("singles", "muons", "elapsed", "dead")
        )
        return {
            "run": np.array(runs, np.int64),
            "elapsed_s": elapsed_ns / 1e9,
            "live_time_s": (elapsed_ns - dead_ns) / 1e9,
            "singles": singles,
            "singles_hz": 1e9 * singles / np.where(elapsed_ns > 0, elapsed_ns, np.nan),
            "muons": muons,
            "candidates": np.array([self.tallies[0].candidates_by_run[run] for run in runs], np.int64),
        }

    def _counters(self) -> list[Counter[Any]]:
        parts = self.reading, self.exposure, self.off_time, *self.tallies
        return [value for part in parts for value in vars(part).values() if isinstance(value, Counter)]

    def stored(self) -> dict[str, Any]:
        """Fit for JSON."""
        counters = [list(counter.items()) for counter in self._counters()]
        return {"counters": counters, "runs": list(self.reading.runs.values())}

    def add(self, stored: dict[str, Any]) -> None:
        """Add the next part of the stream."""
        for start in stored["runs"]:
            add_run(self.reading.runs, RunStart(*start))
        for counter, items in zip(self._counters(), stored["counters"], strict=True):
            counter.update({tuple(key) if isinstance(key, list) else key: count for key, count in items})


def count_stream(
    reader: TriggerReader,
    selections: Sequence[tuple[Selector, Receiver]],
    veto: bool,
    all_pairs: bool = False,
) -> Counts:
    """One pass over the triggers. Each selector's rows go to the function beside it."""
    detector = reader.detector
    margins = Margins.of(detector.analysis, veto)
    counts = Counts([Tally() for _ in selections], reader.reading)
    chunks = LiveTime(counts.exposure, detector.analysis.veto if veto else None).following(
        track(reader, "selecting, chunks")
    )
    for window in read_ahead(windows(chunks, margins.before_ns, margins.after_ns, reader.core)):
        regions = MuonVeto(window.triggers, window.muons, detector.analysis.veto) if veto else None
        if veto or reader.recording.veto_intervals:
            probe(counts.exposure, window, regions, detector, margins.offset_ns)
        levels = list(counts.off_time.levels(window, margins))
        for (selector, receive), tally in zip(selections, counts.tallies, strict=True):
            judge = _Judge(selector, detector, window, regions, tally)
            for rows in judge.on_time(all_pairs):
                receive(rows)
            for level in levels:
                judge.off_time(level, margins.offset_ns)
    return counts


@dataclass(frozen=True)
class _Judge:
    """Applies one selector to one window."""

    selector: Selector
    detector: Detector
    window: Window
    regions: MuonVeto | None
    tally: Tally

    def on_time(self, all_pairs: bool) -> Iterator[Columns]:
        """Batches of output rows."""
        window, selector, vessel = self.window, self.selector, self.detector.vessel
        within_m = np.inf if all_pairs else selector.reach_m
        window_ns = self.detector.analysis.window_ns
        for pairs, formed in pairing.on_time(window.triggers, window.core, self._calm(), window_ns, within_m):
            accepted = selector.decides(pairs.columns(vessel, selector.inputs))
            if not all_pairs:
                pairs, accepted = pairs[accepted], accepted[accepted]
            untouched, clear, isolated = self._survivors(pairs)
            steps = {"model": True, "veto_intervals": untouched, "muon_veto": clear, "isolation": isolated}
            self.tally.flow.update({step: int((accepted & left).sum()) for step, left in steps.items()})
            self.tally.flow["pairs"] += int(formed)
            self.tally.candidates_by_run[window.run] += int((accepted & isolated).sum())
            rows = slice(None) if all_pairs else isolated
            yield output_rows(
                window.run, pairs[rows], selector, self.detector, accepted[rows], isolated[rows]
            )

    def _calm(self) -> np.ndarray:
        """The prompts outside bursts, which the reader lets through only within the user's intervals."""
        time, core = self.window.triggers.time_ns, self.window.core
        calm = np.ones(len(core), bool)
        if len(self.window.intervals):
            later = time[core.start + MOST_TRIGGERS_IN_WINDOW : core.stop + MOST_TRIGGERS_IN_WINDOW]
            start = time[core.start :][: len(later)]
            in_burst = later - start <= self.detector.analysis.window_ns
            calm[: len(later)] = ~(in_burst & self.window.intervals.hold(start))
        return calm

    @cached_property
    def _possible_prompts(self) -> np.ndarray | bool:
        """Cuts reject most triggers on their own, which then need no partners."""
        if not isinstance(box := self.selector.scorer, Box):
            return True
        core = self.window.triggers[self.window.core.start : self.window.core.stop]
        return self.detector.vessel.radius_at(core.position) <= box.cuts.radius_m

    def off_time(self, level: Level, offset_ns: int) -> None:
        window, selector = self.window, self.selector
        window_ns = self.detector.analysis.window_ns
        prompts = level.prompts & self._possible_prompts
        for pairs in pairing.off_time(
            window.triggers, window.core, prompts, window_ns, selector.reach_m, offset_ns, level.windows
        ):
            pairs = pairs[selector.decides(pairs.columns(self.detector.vessel, selector.inputs))]
            energy = window.triggers.energy[pairs.prompt[self._survivors(pairs)[2]]]
            bins = np.minimum(energy / SPECTRUM_STEP_MEV, SPECTRUM_BINS).astype(int)
            for energy_bin, count in zip(*np.unique(bins, return_counts=True), strict=True):
                self.tally.off_time[level.windows, int(energy_bin)] += int(count)

    def _survivors(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs left by the user's intervals, then by the muon veto, then by the isolation cut.

        Each is judged around its prompt and around its delayed, which on time is the same stretch.
        """
        touched, vetoed, spoiled = np.zeros((3, len(pairs)), bool)
        if len(pairs) and (self.regions is not None or len(self.window.intervals)):
            prompt, delayed = pairs.triggers[pairs.prompt], pairs.triggers[pairs.delayed]
            starts = prompt.time_ns, delayed.time_ns - pairs.delay_ns
            for start in starts[: 1 if np.array_equal(*starts) else 2]:
                spans = Spans(start, start + pairs.delay_ns, prompt.position, delayed.position)
                touched |= self.window.intervals.touch(spans.start_ns, spans.end_ns)
                if self.regions is not None:
                    vetoed |= self.regions.covers(spans)
                    spoiled |= crowded(pairs.triggers, spans, (pairs.prompt, pairs.delayed), self.detector)
        return ~touched, ~(touched | vetoed), ~(touched | vetoed | spoiled)


def output_rows(
    run: int, pairs: Pairs, selector: Selector, detector: Detector, accepted: np.ndarray, clear: np.ndarray
) -> Columns:
    triggers, columns = pairs.triggers, pairs.columns(detector.vessel)
    return {
        "run": np.full(len(pairs), run, np.int64),
        "prompt_event": triggers.event[pairs.prompt],
        "delayed_event": triggers.event[pairs.delayed],
        **columns,
        "score": selector.repeatable_score(columns),
        "selected": accepted & clear,
        "vetoed": ~clear,
        "prompt_time_ns": triggers.time_ns[pairs.prompt],
    }


def no_pairs(selector: Selector, detector: Detector) -> Columns:
    """The output's columns, with no rows."""
    none, no_flags = np.empty(0, np.int64), np.empty(0, bool)
    pairs = Pairs(Triggers(none, none, none, np.empty(0), np.empty((0, 3))), none, none, none)
    return output_rows(0, pairs, selector, detector, no_flags, no_flags)
