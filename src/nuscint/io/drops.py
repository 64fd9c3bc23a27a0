"""Rows of triggers or pairs that are unusable: each is dropped, and counted under its reason."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from nuscint.progress import log

# Resolution puts vertices outside the vessel; up to this far they are valid.
OUTSIDE_VESSEL_M = 1.0
BAD_RUN = "run not in the good-run list"


def drop(usable: np.ndarray, faults: Mapping[str, np.ndarray], dropped: Counter[str]) -> np.ndarray:
    """Count each row under its first fault, and return those that are left."""
    for reason, faulty in faults.items():
        if count := np.count_nonzero(usable & faulty):
            dropped[reason] += int(count)
            usable = usable & ~faulty
    return usable


def warn_of_drops(dropped: Counter[str], rows: int, tolerated: float = 0.05) -> None:
    if dropped.total() > tolerated * rows:
        reasons = "; ".join(f"{count} {reason}" for reason, count in dropped.most_common())
        log.warning("warning: %d of %d rows were dropped: %s", dropped.total(), rows, reasons)
