"""The muon veto, the isolation cut, and the time that the whole detector is dead."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from nuscint.detector import Detector
from nuscint.detector.analysis import Veto
from nuscint.io.triggers import Muons, Triggers


def to_ns(seconds: float) -> int:
    return round(seconds * 1e9)


def _dead_until(muons: Muons, veto: Veto) -> np.ndarray:
    after_failure = max(veto.after_failed_fit_s, veto.after_muon_s)
    return muons.time_ns + np.where(muons.failed, to_ns(after_failure), to_ns(veto.after_muon_s))


class DeadTime:
    """Adds up the whole-detector vetoes of one run. Where they overlap, the time counts once."""

    def __init__(self, veto: Veto, run_start_ns: int):
        self._veto, self._until_ns, self._total_ns = veto, run_start_ns, 0

    def add(self, muons: Muons) -> None:
        ends = np.maximum.accumulate(np.r_[self._until_ns, _dead_until(muons, self._veto)])
        self._total_ns += int((ends[1:] - np.maximum(muons.time_ns, ends[:-1])).sum())
        self._until_ns = int(ends[-1])

    def total_ns(self, run_end_ns: int) -> int:
        return self._total_ns - max(self._until_ns - run_end_ns, 0)


@dataclass(frozen=True)
class Spans:
    """What a veto is asked about: a stretch of time and two places."""

    start_ns: np.ndarray
    end_ns: np.ndarray
    here: np.ndarray
    there: np.ndarray

    @classmethod
    def of_points(cls, time_ns: np.ndarray, position: np.ndarray) -> "Spans":
        return cls(time_ns, time_ns, position, position)


class MuonVeto:
    """The regions that a stretch of data vetoes: everywhere, around tracks, and around spallation neutrons."""

    def __init__(self, triggers: Triggers, muons: Muons, veto: Veto):
        tracks = muons[np.flatnonzero(muons.direction.any(axis=1))]
        neutrons = triggers[_spallation_neutrons(triggers, muons, veto)]
        sphere = veto.around_neutron
        self._regions = [
            (
                muons.time_ns,
                _dead_until(muons, veto),
                np.zeros((len(muons), 3)),
                np.zeros((len(muons), 3)),
                np.inf,
            ),
            (
                neutrons.time_ns,
                neutrons.time_ns + to_ns(sphere.duration_s),
                neutrons.position,
                0 * neutrons.position,
                sphere.radius_m,
            ),
            *(
                (
                    tracks.time_ns,
                    tracks.time_ns + to_ns(tube.duration_s),
                    tracks.position,
                    tracks.direction,
                    tube.radius_m,
                )
                for tube in veto.around_track
            ),
        ]

    def covers(self, spans: Spans) -> np.ndarray:
        covered = np.zeros(len(spans.start_ns), bool)
        for start, end, centre, axis, radius in self._regions:
            first = np.searchsorted(np.maximum.accumulate(end), spans.start_ns, side="right")
            stop = np.searchsorted(start, spans.end_ns, side="right")
            _mark_covered(
                first, stop, spans.start_ns, spans.here, spans.there, end, centre, axis, radius**2, covered
            )
        return covered


def _spallation_neutrons(triggers: Triggers, muons: Muons, veto: Veto) -> np.ndarray:
    first = np.searchsorted(triggers.time_ns, muons.time_ns)
    stop = np.searchsorted(triggers.time_ns, muons.time_ns + to_ns(veto.after_muon_s))
    first[1:] = np.maximum(first[1:], stop[:-1])
    counts = stop - first
    rows = np.arange(counts.sum()) + np.repeat(stop - np.cumsum(counts), counts)
    return rows[triggers.energy[rows] > veto.neutron_energy_mev]


@njit(cache=True, nogil=True)
def _mark_covered(
    first: np.ndarray,
    stop: np.ndarray,
    start_ns: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
    region_end_ns: np.ndarray,
    centre: np.ndarray,
    axis: np.ndarray,
    radius_squared: float,
    covered: np.ndarray,
) -> None:
    """A region is a cylinder about `axis`, or a sphere where that is zero."""
    for span in range(len(first)):
        for region in range(first[span], stop[span]):
            if covered[span]:
                break
            if region_end_ns[region] <= start_ns[span]:
                continue
            for place in (here, there):
                squared = along = 0.0
                for k in range(3):
                    step = place[span, k] - centre[region, k]
                    squared += step * step
                    along += step * axis[region, k]
                covered[span] |= squared - along * along < radius_squared


def crowded(
    triggers: Triggers, spans: Spans, own: tuple[np.ndarray, np.ndarray], detector: Detector
) -> np.ndarray:
    """Which spans have a third trigger that is near or looks like a capture. `own` are their own two rows."""
    isolation, cuts = detector.analysis.isolation, detector.analysis.cuts
    margin_ns = round(1e3 * isolation.margin_us)
    return _crowded(
        np.searchsorted(triggers.time_ns, spans.start_ns - margin_ns),
        np.searchsorted(triggers.time_ns, spans.end_ns + margin_ns, side="right"),
        np.column_stack(own),
        spans.here,
        spans.there,
        triggers.position,
        triggers.energy,
        np.array(cuts.delayed_mev),
        (detector.response.threshold_mev, isolation.distance_m, cuts.radius_m),
    )


@njit(cache=True, nogil=True)
def _crowded(
    first: np.ndarray,
    stop: np.ndarray,
    own: np.ndarray,
    here: np.ndarray,
    there: np.ndarray,
    position: np.ndarray,
    energy: np.ndarray,
    capture_windows: np.ndarray,
    limits: tuple[float, float, float],
) -> np.ndarray:
    threshold_mev, distance_m, fiducial_m = limits
    spoiled = np.zeros(len(first), np.bool_)
    for span in range(len(first)):
        for row in range(first[span], stop[span]):
            if row == own[span, 0] or row == own[span, 1] or energy[row] <= threshold_mev:
                continue
            to_here = to_there = to_centre = 0.0
            for k in range(3):
                to_here += (position[row, k] - here[span, k]) ** 2
                to_there += (position[row, k] - there[span, k]) ** 2
                to_centre += position[row, k] ** 2
            spoiled[span] = min(to_here, to_there) < distance_m**2
            for window in range(len(capture_windows) if to_centre <= fiducial_m**2 else 0):
                spoiled[span] |= capture_windows[window, 0] < energy[row] < capture_windows[window, 1]
            if spoiled[span]:
                break
    return spoiled
