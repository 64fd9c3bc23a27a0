import csv
import subprocess
import sys

import numpy as np
import pytest

from nuscint import reactor
from nuscint.reactor import samples
from nuscint.reactor.paper_results import paper_results
from nuscint.selection.pairs import take
from nuscint.simulation.reactor.variations import NOMINAL, Variation


@pytest.mark.parametrize("variation", [NOMINAL, Variation(1.02, 1.2, 1.2), Variation(0.98, 1.2, 1.2)])
@pytest.mark.parametrize("name", ["default", "distilled"])
def test_bismuth_polonium_is_rejected(juno, name, variation):
    pairs = samples.interactions(np.random.default_rng(1), juno, "bipo214", 200_000, variation).pairs
    assert reactor.load_selector(name).accepts(pairs.columns).mean() < 5e-5


@pytest.mark.parametrize(
    "change",
    [
        {"e_prompt_mev": 15.0},
        {"e_prompt_mev": 0.5},
        {"e_delayed_mev": 25.0},
        {"e_delayed_mev": 0.48},
        {"dr_m": 4.5},
        {"dr_m": 30.0},
    ],
)
def test_default_scores_nothing_outside_its_training_as_signal(default, signal, change):
    columns = take(signal.columns, slice(20_000)) | {
        name: np.full(20_000, value) for name, value in change.items()
    }
    assert (default.score(columns) > default.threshold).mean() < (0.02 if change == {"dr_m": 4.5} else 1e-9)
    assert not default.accepts(columns).any()


def test_selecting_does_not_import_pytorch(two_hours):
    code = (
        f"import sys, nuscint; nuscint.reactor.select({str(two_hours)!r}); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_table_4_leaves_a_level_blank_that_has_no_threshold(juno, default):
    thresholds = np.array([[np.nan, *[default.threshold] * 4]] * 2)
    own = {
        "whole_thresholds": thresholds,
        "fiducial_thresholds": thresholds,
        "accidentals_per_day": np.ones(2),
    }
    table = paper_results([default], {"default": own}, juno, seed=0, effort=0.001).summary["table_4"][
        "default"
    ]
    assert table["whole 0.5"]["efficiency"][0] == pytest.approx(0.99, abs=0.01)
    assert np.isnan(table["whole 0.2"]["efficiency"]).all()
    assert table["whole 0.2"]["accidentals"] is None


def test_evaluate_writes_tables_and_the_papers_results(run, tmp_path):
    summary = run(
        "reactor",
        "evaluate",
        "default",
        "fcnn",
        "--paper",
        "--systematics",
        "--effort",
        "0.05",
        "-o",
        tmp_path,
        "--json",
    ).json
    levels = [at["efficiency"][0] for at in summary["models"]["default"]["levels"].values()]
    assert levels == sorted(levels)
    assert summary["correlated"]["bipo214"]["models"]["fcnn"]["share"] > 100 * 5e-5
    assert summary["paper"]["f1"]["f1"] > 0.999
    counted = summary["paper"]["table_4"]["default"]["whole 5"]
    assert counted["accidentals_per_day"][0] == pytest.approx(
        5 * 0.87, abs=3.5 * counted["accidentals_per_day"][1]
    )
    doubled, nominal = (
        summary["systematics"][name]["cuts"]["accidentals_per_day"] for name in ("singles x2", "nominal")
    )
    assert doubled == pytest.approx(4 * nominal)
    with (tmp_path / "efficiency_radius_m.csv").open() as file:
        cuts = [float(row["efficiency"]) for row in csv.DictReader(file) if row["model"] == "cuts"]
    assert cuts[0] > 0.95
    assert cuts[-1] < 0.01


def test_measure_recovers_a_rate_that_the_description_does_not_predict(juno, run, tmp_path):
    cores = {
        name: core.changed(power_gw=400 * core.power_gw) for name, core in juno.site.reactors.cores.items()
    }
    bright = juno.changed(site=juno.site.changed(reactors=juno.site.reactors.changed(cores=cores)))
    triggers = reactor.simulate(6, seed=4, detector=bright).triggers
    blind = triggers.select([name for name in triggers.column_names if not name.startswith("truth_")])
    result = reactor.measure(blind, tmp_path, detector="juno")
    rate, error = result.summary["interactions_per_day"]
    assert error < 0.02 * rate
    assert rate == pytest.approx(400 * result.summary["predicted_per_day"], abs=3 * error)
    pulls = (result.spectrum["per_day"] - 400 * result.spectrum["predicted_per_day"]) / result.spectrum[
        "per_day_error"
    ]
    assert np.abs(pulls).max() < 4
    assert result.summary["delay_fit"]["capture_time_us"][0] == pytest.approx(220, abs=12)
