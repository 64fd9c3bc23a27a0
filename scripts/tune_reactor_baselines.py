"""Search the settings of the tree and likelihood baselines, by their loss on validation pairs.

Usage: python scripts/tune_reactor_baselines.py
"""

import numpy as np

from nuscint.detector import load_detector
from nuscint.reactor.examples import weighted_examples
from nuscint.reactor.sources import open_sources
from nuscint.selection.pairs import ALL_INPUTS, SYMMETRIC_INPUTS
from nuscint.selection.scorers import Scorer
from nuscint.selection.scorers.likelihood import fit_likelihood
from nuscint.selection.scorers.trees import fit_trees

training, validation = weighted_examples(open_sources(load_detector("juno")), seed=100, effort=1, safe=True)
columns, label, weight = validation.flattened()


def loss(scorer: Scorer) -> str:
    return f"{weight @ np.logaddexp(0, (1 - 2 * label) * scorer.score(columns)):.4f}"


for bins in (24, 40, 64, 96):
    for stiffness in (0.3, 3):
        print(
            "likelihood",
            bins,
            stiffness,
            loss(fit_likelihood(training, bins, stiffness=stiffness)),
            flush=True,
        )
for inputs, depth, leaf_weight in (
    (ALL_INPUTS, 6, 30),
    (SYMMETRIC_INPUTS, 6, 30),
    (SYMMETRIC_INPUTS, 4, 30),
    (SYMMETRIC_INPUTS, 4, 3),
    (SYMMETRIC_INPUTS, 6, 3),
    (SYMMETRIC_INPUTS, 8, 30),
):
    trees = fit_trees(training, validation, inputs, 0, depth=depth, leaf_weight=leaf_weight)
    print(
        "trees", len(inputs), depth, leaf_weight, trees.booster.num_boosted_rounds(), loss(trees), flush=True
    )
