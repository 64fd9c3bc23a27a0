"""Write a small file and model of each reactor format, with their results, for the tests of later versions.

Usage: python scripts/store_reactor_fixtures.py

Run it once, when the format version goes up. The folders of earlier versions stay as they are.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from nuscint import reactor
from nuscint.detector import load_detector
from nuscint.io.provenance import FORMAT_VERSION, Provenance
from nuscint.io.tables import write_table
from nuscint.reactor import samples
from nuscint.selection import recipes
from nuscint.selection.networks import fit_network
from nuscint.selection.pairs import SYMMETRIC_INPUTS, take
from nuscint.selection.scorers.likelihood import fit_likelihood
from nuscint.selection.scorers.trees import fit_trees
from nuscint.selection.selector import Selector, save_selector, standard_cuts

folder = Path(__file__).parents[1] / "tests" / "stored" / f"reactor-{FORMAT_VERSION}"
folder.mkdir()
juno = load_detector("juno")
reactors = juno.site.reactors.changed(flux_scale=15_000)
triggers = reactor.simulate(
    3 / 3600, seed=1, start_ns=17 * 10**17, detector=juno.changed(site=juno.site.changed(reactors=reactors))
).triggers
triggers = triggers.select([name for name in triggers.column_names if not name.startswith("truth_")])
for suffix in ("parquet", "csv", "root", "h5", "arrow"):
    write_table(folder / f"triggers.{suffix}", triggers, Provenance.record("triggers", seed=1, detector=juno))
reactor.select(folder / "triggers.parquet", folder / "pairs.parquet", model="cuts", all_pairs=True)
pairs = {
    name: np.array(values)
    for name, values in reactor.select(triggers, detector=juno, all_pairs=True).pairs.to_pydict().items()
}

examples = samples.balanced_examples(np.random.default_rng(0), juno, 4000)
recipe = recipes.COMPACT.changed(ramps=2, widths=(6, 4), training=recipes.COMPACT.training.changed(epochs=20))
kept = {"balanced": take(examples.flattened()[0], slice(None, None, 400))}
scorers = {
    "dense": fit_network(examples, examples, recipe)[0],
    "trees": fit_trees(examples, examples, SYMMETRIC_INPUTS, 0, most_trees=3),
    "likelihood": fit_likelihood(examples, bins=6),
    "inequalities": reactor.load_selector("distilled").scorer,
    "box": standard_cuts(juno).scorer,
}
models = {name: Selector(scorer, juno, 0.0, (0.7, 12.0), samples=kept) for name, scorer in scorers.items()}
models["dense"] = replace(models["dense"], threshold=0.5, levelling=np.array([[1.0, 8.0], [0.5, -0.5]]))
expected = {}
for name, model in models.items():
    save_selector(model, folder / name)
    result = reactor.select(triggers, detector=juno, model=model)
    expected[name] = {
        "scores": model.score(pairs).round(5).tolist(),
        "prompt_events": result.pairs["prompt_event"].to_pylist(),
    }
expected = {"live_time_s": result.summary["live_time_s"], "models": expected}
(folder / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
