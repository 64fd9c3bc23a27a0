"""A pool of singles from recorded triggers, from which accidentals are made with no simulation."""

from dataclasses import dataclass

import numpy as np

from nuscint.detector import Detector
from nuscint.io.drops import warn_of_drops
from nuscint.io.recording import Recording
from nuscint.io.trigger_reader import TriggerReader
from nuscint.selection.exposure import Exposure, LiveTime
from nuscint.selection.vetoes import MuonVeto, Spans, to_ns
from nuscint.selection.windows import windows

MOST_SINGLES = 6_000_000


@dataclass(frozen=True)
class Pool:
    """Singles in random order, and their rate while the detector is not vetoed."""

    energy: np.ndarray
    position: np.ndarray
    rate_hz: float


def gather_singles(recording: Recording, detector: Detector) -> Pool:
    """The triggers outside the vetoes; beyond `MOST_SINGLES`, a fair sample of them."""
    veto = detector.analysis.veto
    rng = np.random.default_rng(0)
    keys, rows = np.empty(0), np.empty((0, 4), np.float32)
    singles = asked = clear = 0
    pause_ns = to_ns(veto.longest_s)
    reader, exposure = TriggerReader(recording, detector), Exposure()
    for window in windows(LiveTime(exposure, None).following(reader), 2 * pause_ns, 0):
        regions = MuonVeto(window.triggers, window.muons, veto)
        core = window.triggers[window.core.start : window.core.stop]
        core = core[np.flatnonzero(~window.intervals.hold(core.time_ns))]
        kept = core[np.flatnonzero(~regions.covers(Spans.of_points(core.time_ns, core.position)))]
        # The same places a while earlier tell the share of time that they are vetoed.
        earlier = core[np.flatnonzero((core.row % 16 == 0) & ~window.intervals.hold(core.time_ns - pause_ns))]
        asked += len(earlier)
        vetoed = regions.covers(Spans.of_points(earlier.time_ns - pause_ns, earlier.position))
        clear += int((~vetoed).sum())
        singles += len(kept)
        keys = np.r_[keys, rng.random(len(kept))]
        rows = np.concatenate([rows, np.column_stack([kept.energy, kept.position])], dtype=np.float32)
        if len(keys) > 1.5 * MOST_SINGLES:
            lowest = np.argpartition(keys, MOST_SINGLES)[:MOST_SINGLES]
            keys, rows = keys[lowest], rows[lowest]
    rows = rows[np.argsort(keys)[:MOST_SINGLES]]
    warn_of_drops(reader.reading.dropped, reader.reading.seen["rows"])
    live_s = exposure.live_s * (clear / asked if asked else 1)
    return Pool(rows[:, 0].copy(), rows[:, 1:].copy(), singles / live_s if live_s else 0.0)
