"""The multiplicity trigger, which sets every event's time origin."""

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.atmospheric.light.hits import Hits


def window_start_ns(detector: Detector, hits: Hits, rng: np.random.Generator) -> float | None:
    """When the readout window opens, or None if the event does not trigger.

    A tube counts from its first photoelectron. The clock's phase is random, and dark hits count too.
    """
    trigger, pmts = detector.electronics.trigger, detector.pmts
    first_ns = hits.first_ns[np.isfinite(hits.first_ns)]
    if not len(first_ns):
        return None
    ticks_per_window = max(round(trigger.window_ns / trigger.clock_ns), 1)
    origin_ns = float(first_ns.min()) - (ticks_per_window - 1 + rng.random()) * trigger.clock_ns
    fired = np.bincount(((first_ns - origin_ns) / trigger.clock_ns).astype(np.intp))
    dark_per_ns = sum(kind.count * kind.dark_rate_khz.mean for kind in pmts.kinds.values()) * 1e-6
    fired += rng.poisson(dark_per_ns * trigger.clock_ns, len(fired))
    over = np.flatnonzero(np.convolve(fired, np.ones(ticks_per_window, int)) >= trigger.tubes)
    return origin_ns + (int(over[0]) + 1) * trigger.clock_ns - trigger.lead_ns if len(over) else None
