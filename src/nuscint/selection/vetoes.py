"""The muon veto and the isolation cut."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from nuscint.detector import Detector
from nuscint.detector.analysis import Veto
from nuscint.io.triggers import Muons, Triggers


def to_ns(seconds: float) -> int:
    return round(seconds * 1e9)


def dead_until(muons: Muons, veto: Veto) -> np.ndarray:
    after_failure = max(veto.after_failed_fit_s, veto.after_muon_s)
    return muons.time_ns + np.where(muons.failed, to_ns(after_failure), to_ns(veto.after_muon_s))


@dataclass(frozen=True)
class Spans:
    """What a veto is asked about: a stretch of time and two places."""

    start_ns: np.ndarray
    end_ns: np.ndarray
    here: np.ndarray
    there: np.ndarray

    @classmethod
    def of_points(cls, time_ns: np.ndarray, position: np.ndarray) -> Spans:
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
                dead_until(muons, veto),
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
    margin_ns, vessel = round(1e3 * isolation.margin_us), detector.vessel
    fiducial_height_m = -1.0
    if vessel.half_height_m is not None:
        fiducial_height_m = max(vessel.half_height_m - vessel.radius_m + cuts.radius_m, 0.0)
    return _crowded(
        np.searchsorted(triggers.time_ns, spans.start_ns - margin_ns),
        np.searchsorted(triggers.time_ns, spans.end_ns + margin_ns, side="right"),
        np.column_stack(own),
        spans.here,
        spans.there,
        triggers.position,
        triggers.energy,
        np.array(cuts.delayed_mev),
        (detector.response.threshold_mev, isolation.distance_m, cuts.radius_m, fiducial_height_m),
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
    limits: tuple[float, float, float, float],
) -> np.ndarray:
    """The last limit is the half height of a fiducial cylinder, and negative for a sphere."""
    threshold_mev, distance_m, fiducial_m, height_m = limits
    spoiled = np.zeros(len(first), np.bool_)
    for span in range(len(first)):
        for row in range(first[span], stop[span]):
            if row == own[span, 0] or row == own[span, 1] or energy[row] <= threshold_mev:
                continue
            to_here = to_there = to_centre = 0.0
            for k in range(3):
                to_here += (position[row, k] - here[span, k]) ** 2
                to_there += (position[row, k] - there[span, k]) ** 2
                to_centre += position[row, k] ** 2 if k < 2 or height_m < 0 else 0.0
            fiducial = to_centre <= fiducial_m**2 and (height_m < 0 or abs(position[row, 2]) <= height_m)
            spoiled[span] = min(to_here, to_there) < distance_m**2
            for window in range(len(capture_windows) if fiducial else 0):
                spoiled[span] |= capture_windows[window, 0] < energy[row] < capture_windows[window, 1]
            if spoiled[span]:
                break
    return spoiled
