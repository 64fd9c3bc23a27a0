"""Efficiency in bins of one variable."""

import numpy as np

from nuscint.selection.pairs import Columns
from nuscint.selection.statistics import binomial_error


def binned_efficiency(values: np.ndarray, kept: np.ndarray, edges: np.ndarray) -> Columns:
    """An empty bin has an efficiency of NaN."""
    generated, selected = np.histogram(values, edges)[0], np.histogram(values[kept], edges)[0]
    efficiency = np.divide(selected, generated, out=np.full(len(generated), np.nan), where=generated > 0)
    return {
        "low": edges[:-1],
        "high": edges[1:],
        "generated": generated,
        "selected": selected,
        "efficiency": efficiency,
        "error": binomial_error(efficiency, generated),
    }
