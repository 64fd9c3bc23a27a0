"""Learning curves, for the reports of both jobs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from nuscint.report.page import literal, new_figure

# Each model's epochs.
Histories = Mapping[str, list[dict[str, float]]]


def learning_figure(histories: Histories) -> Figure:
    columns = min(len(histories), 3)
    figure, grid = new_figure(-(-len(histories) // columns), columns, squeeze=False)
    for axes in grid.flat[len(histories) :]:
        axes.remove()
    for axes, (name, history) in zip(grid.flat, histories.items(), strict=False):
        for key in ("training", "validation"):
            axes.plot(
                np.arange(1, len(history) + 1), [epoch[f"{key}_loss"] for epoch in history], ".-", label=key
            )
        best = [min(epoch[f"{key}_loss"] for epoch in history) for key in ("training", "validation")]
        axes.set(title=literal(name), xlabel="epoch", ylabel="loss", ylim=(0.8 * min(best), 1.6 * max(best)))
        axes.legend()
    return figure
