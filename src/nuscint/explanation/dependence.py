"""Partial dependence of a selector on two inputs."""

from dataclasses import dataclass

import numpy as np

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.explanation.shapley import SCALES
from nuscint.selection.pairs import Columns, take
from nuscint.selection.selector import Selector

_POINTS = 60
_MOST_ROWS = 200


@dataclass(frozen=True)
class Dependence:
    """Maps of shape (second input, first input)."""

    inputs: tuple[str, str]
    grids: tuple[np.ndarray, np.ndarray]
    mean_output: np.ndarray
    # Of the reference rows that the selector accepts, the share that it still would.
    still_accepted: np.ndarray
    scale: str


def check_dependence_inputs(selector: Selector, inputs: tuple[str, str]) -> None:
    if inputs[0] == inputs[1] or not set(inputs) <= set(selector.inputs):
        raise InputError(
            f"The partial dependence needs two different inputs of the model: {', '.join(selector.inputs)}."
        )


def partial_dependence(
    selector: Selector, reference: Columns, inputs: tuple[str, str], scale: str = "logit"
) -> Dependence:
    """The mean output over the reference, or an even sample of a long one, with two inputs set to a grid."""
    check_dependence_inputs(selector, inputs)
    rows = take(reference, slice(None, None, -(-len(reference["dr_m"]) // _MOST_ROWS)))
    accepted = selector.accepts(rows)
    first, second = (np.linspace(*_range(name, selector.detector), _POINTS) for name in inputs)
    columns = {name: np.tile(rows[name], _POINTS) for name in selector.inputs} | {
        inputs[0]: np.repeat(first, len(accepted))
    }
    score = np.array(
        [selector.score(columns | {inputs[1]: np.full(len(columns["dr_m"]), value)}) for value in second]
    )
    score = score.reshape(_POINTS, _POINTS, -1)
    still_accepted = (score[..., accepted] > selector.threshold).sum(axis=2) / max(accepted.sum(), 1)
    return Dependence(inputs, (first, second), SCALES[scale](score).mean(axis=2), still_accepted, scale)


def _range(name: str, detector: Detector) -> tuple[float, float]:
    radius = detector.vessel.radius_m
    ranges = {
        "e": (detector.response.threshold_mev + 0.01, 0.5 * detector.analysis.cuts.prompt_mev[1]),
        "r": (max(radius - 3, 0), radius + 0.3),
        "cos": (-1, 1),
        "phi": (-np.pi, np.pi),
        "dr": (0, detector.analysis.reach_m),
        "dt": (0, detector.analysis.window_ns),
    }
    return ranges[name.split("_")[0]]
