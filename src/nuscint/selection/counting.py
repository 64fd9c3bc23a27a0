"""Run a selector and the vetoes over a stream, and keep the counts that a rate needs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nuscint.detector import Detector
from nuscint.selection import pairing
from nuscint.selection.pairing import Pairs
from nuscint.selection.pairs import Columns
from nuscint.selection.selector import Selector
from nuscint.selection.vetoes import DeadTime, MuonVeto, Spans, crowded, to_ns
from nuscint.selection.windows import Window

# Off-time windows start this long after the last veto that could tie them to the prompt.
_OFF_TIME_GAP_NS = 10_000_000
# There are as many windows as give each prompt about so many partners, and at most so many.
_OFF_TIME_PARTNERS, _MOST_OFF_TIME_WINDOWS = 40, 300
# After every so many triggers, a made-up pair tests how much signal the vetoes take.
_PROBE_EVERY = 32
# Steps of a sequence that fills the unit cube evenly.
_PROBE_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)

SPECTRUM_EDGES_MEV = np.round(np.arange(0, 20.05, 0.1), 1)


@dataclass
class Tally:
    """One selector's counts."""

    selected: int = 0
    after_muon_veto: int = 0
    after_isolation: int = 0
    off_time: int = 0
    off_time_spectrum: np.ndarray = field(default_factory=lambda: np.zeros(len(SPECTRUM_EDGES_MEV) - 1))


class Exposure:
    """What is common to all selectors: time, and the share of signal that outlives the vetoes."""

    def __init__(self, detector: Detector, veto: bool):
        self.detector, self.veto = detector, veto
        analysis = detector.analysis
        local_ns = analysis.window_ns + round(1e3 * analysis.isolation.margin_us)
        self.offset_ns = to_ns(analysis.veto.longest_s) * veto + local_ns + _OFF_TIME_GAP_NS
        self.before_ns = self.offset_ns
        self._longest_off_time_ns = _MOST_OFF_TIME_WINDOWS * analysis.window_ns
        self.after_ns = self.offset_ns + self._longest_off_time_ns + local_ns
        self.elapsed_ns = self.dead_ns = 0
        self.pairs = 0
        self.probes: Counter[str] = Counter()
        self.off_time_windows = 0
        # Live time, times the mean number of off-time windows that a prompt had.
        self._off_time_ns = 0.0
        self._in_run = False

    def open(self, window: Window) -> MuonVeto | None:
        """Account for a window, and return its veto regions."""
        analysis, time = self.detector.analysis, window.triggers.time_ns
        if not self._in_run:
            self._dead = DeadTime(analysis.veto, window.run_start_ns)
            self._prompts = self._windows_had = 0
            opening = np.searchsorted(time, window.run_start_ns + self._longest_off_time_ns)
            wanted = _OFF_TIME_PARTNERS * _MOST_OFF_TIME_WINDOWS // max(int(opening), 1)
            self.off_time_windows = int(np.clip(wanted, 2, _MOST_OFF_TIME_WINDOWS))
        self._in_run = not window.ends_run
        core = time[window.core.start : window.core.stop]
        self._prompts += len(core)
        # Near the end of a run, a prompt has only some of its windows.
        left_ns = np.clip(
            window.horizon_ns - core - self.offset_ns, 0, self.off_time_windows * analysis.window_ns
        )
        self._windows_had += int(left_ns.sum())
        regions = None
        if self.veto:
            self._dead.add(window.new_muons)
            regions = MuonVeto(window.triggers, window.muons, analysis.veto)
            self._probe(window, regions)
        if window.ends_run:
            elapsed, dead = window.horizon_ns - window.run_start_ns, self._dead.total_ns(window.horizon_ns)
            self.elapsed_ns += elapsed
            self.dead_ns += dead
            self._off_time_ns += (
                (elapsed - dead) * self._windows_had / analysis.window_ns / max(self._prompts, 1)
            )
        return regions

    def _probe(self, window: Window, regions: MuonVeto) -> None:
        rows = np.arange(-window.ordinal % _PROBE_EVERY, len(window.core), _PROBE_EVERY)
        # Late enough that the trigger which placed it has no bearing on it.
        start = window.triggers.time_ns[window.core.start + rows] + self.offset_ns
        rows, start = rows[start < window.horizon_ns], start[start < window.horizon_ns]
        volume, height, turn = (np.outer(_PROBE_STEPS, (window.ordinal + rows) // _PROBE_EVERY) + 0.5) % 1
        cosine, azimuth = 2 * height - 1, 2 * np.pi * turn
        sine = np.sqrt(1 - cosine**2)
        radius = self.detector.vessel.radius_m * np.cbrt(volume)
        place = radius[:, None] * np.column_stack([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
        spans = Spans(start, start + round(1e3 * self.detector.response.capture_time_us), place, place)
        no_row = np.full(len(rows), -1)
        clear = ~regions.covers(spans)
        isolated = clear & ~crowded(window.triggers, spans, (no_row, no_row), self.detector)
        self.probes.update(made=len(rows), clear=int(clear.sum()), isolated=int(isolated.sum()))

    @property
    def live_s(self) -> float:
        return (self.elapsed_ns - self.dead_ns) / 1e9

    @property
    def veto_survival(self) -> float:
        """The share of signal in the elapsed time that the muon veto leaves."""
        if not self.probes["made"]:
            return 1 - self.dead_ns / max(self.elapsed_ns, 1)
        return self.probes["clear"] / self.probes["made"]

    @property
    def isolation_survival(self) -> float:
        return self.probes["isolated"] / self.probes["clear"] if self.probes["clear"] else 1.0

    @property
    def off_time_days(self) -> float:
        """The live days that the off-time count stands for. Its partner must outlive a second, separate veto."""
        return self._off_time_ns / 86400e9 * self.veto_survival


@dataclass(frozen=True)
class Counting:
    """Applies one selector to each window of a stream."""

    selector: Selector
    exposure: Exposure
    tally: Tally = field(default_factory=Tally)

    def on_time(
        self, window: Window, regions: MuonVeto | None, all_pairs: bool
    ) -> Iterator[tuple[Columns, int]]:
        """Batches of output rows, each with the number of pairs that were formed for it."""
        within_m = np.inf if all_pairs else self.selector.reach_m
        window_ns = self.exposure.detector.analysis.window_ns
        for pairs, formed in pairing.on_time(window.triggers, window.core, window_ns, within_m):
            inputs = pairs.columns(self.selector.inputs)
            score = self.selector.score(inputs)
            accepted = (score > self.selector.threshold) & (inputs["dr_m"] <= self.selector.reach_m)
            if not all_pairs:
                pairs, score, accepted = pairs[accepted], score[accepted], accepted[accepted]
            vetoed, spoiled = self._vetoes(pairs, regions)
            selected = accepted & ~vetoed & ~spoiled
            self.tally.selected += int(accepted.sum())
            self.tally.after_muon_veto += int((accepted & ~vetoed).sum())
            self.tally.after_isolation += int(selected.sum())
            rows = slice(None) if all_pairs else selected
            yield (
                output_rows(window.run, pairs[rows], score[rows], selected[rows], (vetoed | spoiled)[rows]),
                formed,
            )

    def off_time(self, window: Window, regions: MuonVeto | None) -> None:
        exposure, selector = self.exposure, self.selector
        window_ns = exposure.detector.analysis.window_ns
        for pairs in pairing.off_time(
            window.triggers,
            window.core,
            window_ns,
            selector.reach_m,
            exposure.offset_ns,
            exposure.off_time_windows,
        ):
            pairs = pairs[np.flatnonzero(selector.score(pairs.columns(selector.inputs)) > selector.threshold)]
            vetoed, spoiled = self._vetoes(pairs, regions)
            energy = window.triggers.energy[pairs.prompt[~vetoed & ~spoiled]]
            self.tally.off_time += len(energy)
            self.tally.off_time_spectrum += np.histogram(energy, SPECTRUM_EDGES_MEV)[0]

    def _vetoes(self, pairs: Pairs, regions: MuonVeto | None) -> tuple[np.ndarray, np.ndarray]:
        """Which pairs the muon veto takes, and which are not isolated.

        Each is judged around its prompt and around its delayed, which on time is the same stretch.
        """
        vetoed, spoiled = np.zeros((2, len(pairs)), bool)
        if regions is not None and len(pairs):
            prompt, delayed = pairs.triggers[pairs.prompt], pairs.triggers[pairs.delayed]
            starts = prompt.time_ns, delayed.time_ns - pairs.delay_ns
            for start in starts[: 1 if np.array_equal(*starts) else 2]:
                spans = Spans(start, start + pairs.delay_ns, prompt.position, delayed.position)
                vetoed |= regions.covers(spans)
                spoiled |= crowded(
                    pairs.triggers, spans, (pairs.prompt, pairs.delayed), self.exposure.detector
                )
        return vetoed, spoiled


def output_rows(
    run: int, pairs: Pairs, score: np.ndarray, selected: np.ndarray, vetoed: np.ndarray
) -> Columns:
    triggers = pairs.triggers
    return {
        "run": np.full(len(pairs), run, np.int64),
        "prompt_event": triggers.event[pairs.prompt],
        "delayed_event": triggers.event[pairs.delayed],
        **pairs.columns(),
        "score": score,
        "selected": selected,
        "vetoed": vetoed,
        "prompt_time_ns": triggers.time_ns[pairs.prompt],
    }
