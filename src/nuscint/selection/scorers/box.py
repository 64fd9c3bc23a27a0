"""Box cuts."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.detector.analysis import Cuts, Range
from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns
from nuscint.selection.scorers import Stored

# Cuts know only yes and no; this is the logit of a yes.
PASS_SCORE = 10.0


def inside(values: np.ndarray, *windows: Range) -> np.ndarray:
    return np.logical_or.reduce([(low < values) & (values < high) for low, high in windows])


def cut_results(cuts: Cuts, columns: Columns) -> dict[str, np.ndarray]:
    """Which pairs pass each cut on its own."""
    return {
        "volume": (columns["r_prompt_m"] <= cuts.radius_m) & (columns["r_delayed_m"] <= cuts.radius_m),
        "energy": inside(columns["e_prompt_mev"], cuts.prompt_mev)
        & inside(columns["e_delayed_mev"], *cuts.delayed_mev),
        "delay": columns["dt_ns"] < 1e3 * cuts.delay_us,
        "distance": columns["dr_m"] < cuts.distance_m,
    }


def passes(cuts: Cuts, columns: Columns) -> np.ndarray:
    return np.logical_and.reduce(list(cut_results(cuts, columns).values()))


@dataclass(frozen=True)
class Box:
    kind: ClassVar[str] = "box"
    inputs: ClassVar[tuple[str, ...]] = SYMMETRIC_INPUTS
    cuts: Cuts

    def score(self, columns: Columns) -> np.ndarray:
        return np.where(passes(self.cuts, columns), PASS_SCORE, -PASS_SCORE)

    def stored(self) -> Stored:
        return self.cuts.model_dump(), {}

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(Cuts.parse(description))
