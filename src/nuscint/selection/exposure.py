"""What is common to all selectors: time, and the share of signal that outlives the vetoes.

Every count is a whole number, and depends only on the rows nearby. Parts of a stream therefore add up exactly.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.analysis import Veto
from nuscint.detector.target import Vessel
from nuscint.io.exclusions import Intervals
from nuscint.io.triggers import Chunk
from nuscint.selection.vetoes import MuonVeto, Spans, crowded, dead_until
from nuscint.selection.windows import Window

# After every so many rows, a made-up pair tests how much signal the vetoes take.
_PROBE_EVERY = 32
# Steps of a sequence that fills the unit cube evenly.
_PROBE_STEPS = 1.2207440846057596 ** -np.arange(1.0, 4.0)


@dataclass(frozen=True)
class Exposure:
    # "elapsed"; of that "dead"; and of that in the user's "intervals".
    time_ns: Counter[str] = field(default_factory=Counter)
    # Those "made" outside the intervals, and those left after each of "intervals", "muons" and "isolation".
    probes: Counter[str] = field(default_factory=Counter)
    # For each run its "singles", "muons", and time "elapsed" and "dead".
    by_run: Counter[tuple[int, str]] = field(default_factory=Counter)

    @property
    def elapsed_s(self) -> float:
        return self.time_ns["elapsed"] / 1e9

    @property
    def live_s(self) -> float:
        return (self.time_ns["elapsed"] - self.time_ns["dead"]) / 1e9

    def _left(self, after: str, before: str) -> float:
        return self.probes[after] / self.probes[before] if self.probes[before] else 1.0

    @property
    def interval_survival(self) -> float:
        """The share of signal in the elapsed time that the user's intervals leave."""
        share = 1 - self.time_ns["intervals"] / max(self.time_ns["elapsed"], 1)
        return share * self._left("intervals", "made")

    @property
    def veto_survival(self) -> float:
        """The share of that which the muon veto leaves."""
        if self.probes["made"]:
            return self._left("muons", "intervals")
        time = self.time_ns
        return 1 - (time["dead"] - time["intervals"]) / max(time["elapsed"] - time["intervals"], 1)

    @property
    def isolation_survival(self) -> float:
        return self._left("isolation", "muons")

    @property
    def signal_days(self) -> float:
        """The days of signal that all vetoes together leave."""
        return self.elapsed_s / 86400 * self.interval_survival * self.veto_survival * self.isolation_survival

    @property
    def second_survival(self) -> float:
        """An off-time partner meets the vetoes a second time, and so many outlive that. Never zero."""
        if not self.probes["made"]:
            return max(self.veto_survival, 1e-9)
        return max(self.probes["isolation"], 0.5) / self.probes["made"]


class LiveTime:
    """Adds up time chunk by chunk. Where whole-detector vetoes overlap, it counts once."""

    def __init__(self, exposure: Exposure, veto: Veto | None):
        self._exposure, self._veto = exposure, veto
        self._stretch: int | None = None
        self._last_ns = self._dead_until_ns = 0

    def following(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self._add(chunk)
            yield chunk

    def _add(self, chunk: Chunk) -> None:
        if chunk.stretch != self._stretch:
            self._stretch, self._last_ns, self._dead_until_ns = chunk.stretch, chunk.first_ns, chunk.first_ns
        first, last = self._last_ns, chunk.last_ns
        start, end = np.array([first]), np.array([self._dead_until_ns])
        if self._veto is not None:
            start, end = np.r_[start, chunk.muons.time_ns], np.r_[end, dead_until(chunk.muons, self._veto)]
        self._last_ns, self._dead_until_ns = last, int(end.max())
        if chunk.counted:
            given = chunk.intervals.near(first, last)
            dead = Intervals.merged(np.r_[start, given.start], np.r_[end, given.end])
            times = {"elapsed": last - first, "dead": int(dead.overlap(first, last))}
            self._exposure.time_ns.update(times, intervals=int(given.overlap(first, last)))
            counts = times | {"singles": len(chunk.triggers), "muons": len(chunk.muons)}
            self._exposure.by_run.update({(chunk.run, what): count for what, count in counts.items()})


def probe(
    exposure: Exposure, window: Window, regions: MuonVeto | None, detector: Detector, offset_ns: int
) -> None:
    """Put made-up pairs through the vetoes, each so late that the trigger which placed it has no bearing on it."""
    core = window.triggers[window.core.start : window.core.stop]
    placing = core[np.flatnonzero(core.row % _PROBE_EVERY == 0)]
    start = placing.time_ns + offset_ns
    made = (
        (start < window.horizon_ns) & ~window.intervals.hold(placing.time_ns) & ~window.intervals.hold(start)
    )
    start = start[made]
    cube = (np.outer(_PROBE_STEPS, placing.row[made] // _PROBE_EVERY) + 0.5) % 1
    place = _evenly_inside(detector.vessel, cube)
    spans = Spans(start, start + round(1e3 * detector.response.capture_time_us), place, place)
    untouched = clear = isolated = ~window.intervals.touch(spans.start_ns, spans.end_ns)
    if regions is not None:
        no_row = np.full(len(start), -1)
        clear = untouched & ~regions.covers(spans)
        isolated = clear & ~crowded(window.triggers, spans, (no_row, no_row), detector)
    exposure.probes.update(
        made=len(start), intervals=int(untouched.sum()), muons=int(clear.sum()), isolation=int(isolated.sum())
    )


def _evenly_inside(vessel: Vessel, cube: np.ndarray) -> np.ndarray:
    volume, height, turn = cube
    height, azimuth = 2 * height - 1, 2 * np.pi * turn
    if vessel.half_height_m is None:
        radius = vessel.radius_m * np.cbrt(volume)
        across, z = radius * np.sqrt(1 - height**2), radius * height
    else:
        across, z = vessel.radius_m * np.sqrt(volume), vessel.half_height_m * height
    return np.column_stack([across * np.cos(azimuth), across * np.sin(azimuth), z])
