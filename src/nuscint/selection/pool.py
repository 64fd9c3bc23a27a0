"""A pool of singles from recorded triggers, from which accidentals are made with no simulation."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nuscint.detector import Detector
from nuscint.io.tables import TableLike
from nuscint.io.triggers import TriggerReader
from nuscint.selection.vetoes import MuonVeto, Spans, to_ns
from nuscint.selection.windows import windows

MOST_SINGLES = 6_000_000


@dataclass(frozen=True)
class Pool:
    """Singles in random order, and their rate while the detector is not vetoed."""

    energy: np.ndarray
    position: np.ndarray
    rate_hz: float


def gather_singles(sources: Iterable[TableLike], detector: Detector) -> Pool:
    """The triggers outside the muon veto; beyond `MOST_SINGLES`, a fair sample of them."""
    veto = detector.analysis.veto
    rng = np.random.default_rng(0)
    keys, rows = np.empty(0), np.empty((0, 4), np.float32)
    elapsed_ns = singles = asked = clear = 0
    pause_ns = to_ns(veto.longest_s)
    for window in windows(TriggerReader(sources, detector), 2 * pause_ns, 0):
        regions = MuonVeto(window.triggers, window.muons, veto)
        core = window.triggers[window.core.start : window.core.stop]
        kept = core[np.flatnonzero(~regions.covers(Spans.of_points(core.time_ns, core.position)))]
        # The same places a while earlier tell the share of time that they are vetoed.
        earlier = core[np.arange(-window.ordinal % 16, len(core), 16)]
        asked += len(earlier)
        vetoed = regions.covers(Spans.of_points(earlier.time_ns - pause_ns, earlier.position))
        clear += int((~vetoed).sum())
        singles += len(kept)
        elapsed_ns += window.ends_run * (window.horizon_ns - window.run_start_ns)
        keys = np.r_[keys, rng.random(len(kept))]
        rows = np.concatenate([rows, np.column_stack([kept.energy, kept.position])], dtype=np.float32)
        if len(keys) > 1.5 * MOST_SINGLES:
            lowest = np.argpartition(keys, MOST_SINGLES)[:MOST_SINGLES]
            keys, rows = keys[lowest], rows[lowest]
    rows = rows[np.argsort(keys)[:MOST_SINGLES]]
    live_s = 1e-9 * elapsed_ns * clear / max(asked, 1)
    return Pool(rows[:, 0].copy(), rows[:, 1:].copy(), singles / live_s if live_s else 0.0)
