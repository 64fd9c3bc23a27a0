import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import torch

from nuscint import InputError, reactor
from nuscint.reactor import samples
from nuscint.reactor.sources import Draw, open_sources
from nuscint.selection import recipes
from nuscint.selection.close_pairs import close_pairs
from nuscint.selection.networks import build_network, fold_network
from nuscint.selection.pairs import ALL_INPUTS, take
from nuscint.selection.scorers.box import passes
from nuscint.selection.scorers.dense import Encoding
from nuscint.selection.thresholds import Ranking, scan_f1, sigmoid
from nuscint.simulation.reactor.singles import Singles


def test_weighted_close_pairs_equal_a_sum_over_all_pairs(juno):
    pool = Singles(juno).triggers(np.random.default_rng(1), 5000)[0]
    distance = np.linalg.norm(pool.position[:, None] - pool.position, axis=2)
    np.fill_diagonal(distance, np.nan)
    per_pair = 59**2 * 2.2e-3 * 86400 / (len(pool) * (len(pool) - 1))
    rates = np.full(len(pool), 59 / len(pool))
    drawn = [
        close_pairs(
            np.random.default_rng(seed), pool.energy, pool.position, rates, juno.analysis, 30_000, 3000
        )
        for seed in range(10)
    ]
    for low, high in ((0, 0.5), (0.5, 2), (2, 4), (4, 40)):
        exact = per_pair * ((low < distance) & (distance <= high) & (pool.energy > 1.5)).sum() / 2
        columns = [pairs.columns for pairs in drawn]
        chosen = [
            (low < c["dr_m"]) & (c["dr_m"] <= high) & (c["e_delayed_mev"] > 1.5) & (c["dt_ns"] < 1.1e6)
            for c in columns
        ]
        assert np.mean(
            [pairs.rate(rows) for pairs, rows in zip(drawn, chosen, strict=True)]
        ) == pytest.approx(exact, rel=0.04)


@pytest.mark.parametrize("activation", ["relu", "leaky_relu", "silu", "prelu", "tanh"])
def test_the_numpy_network_equals_the_pytorch_one(signal, activation):
    encoding = Encoding(ALL_INPUTS, {"dr_m": np.float32([0, 0.3, 1, 4])})
    columns = take(signal.columns, slice(3000))
    features = encoding.encode(columns).T
    mean, spread = features.mean(axis=0), features.std(axis=0)
    torch.manual_seed(0)
    network = build_network(features.shape[1], recipes.PAPER.changed(activation=activation, widths=(8, 16)))
    standardised = torch.from_numpy((features - mean) / spread)
    network(standardised)  # Moves the statistics of the batch normalisation.
    expected = network.eval()(standardised).detach().numpy()[:, 0]
    assert fold_network(network, encoding, mean, spread).score(columns) == pytest.approx(expected, abs=1e-4)


def test_the_papers_network_has_its_84k_weights():
    assert sum(weights.numel() for weights in build_network(10, recipes.PAPER).parameters()) == 83_569


@pytest.mark.parametrize(
    ("method", "least"),
    [("compact", 0.97), ("likelihood", 0.97), ("bdt", 0.97), ("cuts", 0.905), ("fcnn", 0.85)],
)
def test_each_method_learns_and_survives_the_disk(tmp_path, signal, method, least):
    epochs = {"compact": 30, "fcnn": 1}.get(method)
    trained = reactor.train(
        tmp_path / "m", method=method, effort=0.02 if method == "fcnn" else 0.05, epochs=epochs
    )
    loaded = reactor.load_selector(tmp_path / "m")
    assert np.array_equal(loaded.score(signal.columns), trained.model.score(signal.columns))
    assert loaded.accepts(signal.columns).mean() > least
    assert trained.summary["accidentals_per_day"] == pytest.approx(
        trained.summary["cuts_accidentals_per_day"], rel=0.02
    )
    assert {path.name for path in (tmp_path / "m").iterdir()} == {"model.json", "weights.safetensors"}


def test_training_on_ones_own_singles(run, tmp_path, two_hours):
    options = ["--singles", two_hours, "--effort", "0.1", "--json"]
    summary = run(
        "reactor",
        "train",
        "--method",
        "likelihood",
        "--accidentals-per-day",
        "2",
        "-o",
        tmp_path / "m",
        *options,
    ).json
    # The stream's spallation neutrons would raise this many times over if they were not vetoed.
    assert summary["cuts_accidentals_per_day"] == pytest.approx(0.87, rel=0.25)
    (tmp_path / "good.txt").write_text("11\n")
    options += ["--good-runs", tmp_path / "good.txt"]
    tested = run("reactor", "evaluate", tmp_path / "m", "-o", tmp_path / "e", *options).json["models"]["m"]
    assert tested["accidentals_per_day"][0] == pytest.approx(2, rel=0.3)
    assert tested["efficiency"][0] > 0.975
    recorded = json.loads((tmp_path / "e" / "summary.json").read_text())["provenance"]["inputs"]
    assert [file["name"] for file in recorded] == ["run.parquet", "good.txt"]


def test_training_on_pair_tables_warns_of_short_delays(juno, signal, caplog):
    rng = np.random.default_rng(1)
    background = pa.concat_tables(
        pa.table(block) for block in samples.unweighted_accidentals(rng, juno, 10_000_000, 3.0)
    )
    short = take(signal.columns, signal.columns["dt_ns"] < 1e6)
    days = 1e7 / samples.accidental_pairs_per_day(juno)
    point = reactor.WorkingPoint(accidentals_per_day=20)
    summary = reactor.train(
        method="likelihood",
        signal=short,
        background=background,
        background_days=days,
        working_point=point,
        effort=0.1,
    ).summary
    assert "no delay over 1000 us" in caplog.text
    assert summary["efficiency"] > 0.98
    with pytest.raises(InputError, match="cannot resolve"):
        reactor.train(signal=short, background=background, background_days=days, effort=0.1)


def test_purposes_share_no_row():
    draws = [
        Draw(purpose, 0, 1, part=part, parts=2)
        for purpose in ("training", "stopping", "threshold", "matching", "test")
        for part in (0, 1)
    ]
    assert sorted(row for draw in draws for row in range(1001)[draw.share_of(1001)]) == list(range(1001))
    assert len({draw.rng().integers(2**62) for draw in draws}) == len(draws)


def test_an_unresolvable_level_is_refused(run, tmp_path):
    outcome = run(
        "reactor",
        "threshold",
        "default",
        "--accidentals-per-day",
        "1e-7",
        "--effort",
        "0.02",
        "-o",
        tmp_path / "m",
    )
    assert outcome.code == 2
    assert "cannot resolve" in outcome.err
    assert not list(tmp_path.iterdir())


def test_flat_mode_levels_the_efficiency(default, signal):
    flat = reactor.threshold(default, working_point=reactor.WorkingPoint(flat=True), effort=0.3)
    groups = np.array_split(np.argsort(signal.columns["e_prompt_mev"]), 8)
    spreads = [
        np.std([model.accepts(signal.columns)[rows].mean() for rows in groups])
        for model in (default, flat.model)
    ]
    assert spreads[0] > 0.006
    assert spreads[1] < 0.003  # Counting alone gives 0.002.
    assert flat.summary["accidentals_per_day"] == pytest.approx(
        flat.summary["cuts_accidentals_per_day"], rel=0.02
    )


def test_large_logits_keep_their_order():
    background, signal = (
        np.linspace(17, 20, 1000, dtype=np.float32),
        np.linspace(21, 30, 1000, dtype=np.float32),
    )
    threshold = Ranking(background, np.ones(1000)).resolved_threshold_for(50)
    assert ((background > threshold).sum(), (signal > threshold).sum()) == (50, 1000)


def test_f1_scan_agrees_with_a_bootstrap_of_rows():
    rng = np.random.default_rng(1)
    scores = rng.normal(2, 2, 20_000), rng.normal(-2, 2, 20_000)
    scan = scan_f1(rng, scores, (np.ones(20_000), np.ones(20_000)))
    passed, is_signal = sigmoid(np.concatenate(scores)) > scan.probability[60], np.arange(40_000) < 20_000
    resampled = [
        2 * (passed & is_signal)[rows].sum() / (passed[rows].sum() + is_signal[rows].sum())
        for rows in rng.integers(40_000, size=(200, 40_000))
    ]
    assert scan.median["f1"][60] == pytest.approx(np.median(resampled), abs=1e-3)
    assert scan.spread["f1"][60] == pytest.approx(np.std(resampled), rel=0.25)
    assert 0.3 < scan.probability[scan.best] < 0.55


def test_the_f1_threshold_of_the_papers_network_is_set_on_the_users_pairs(signal):
    fcnn = reactor.load_selector("fcnn")
    probability = sigmoid(fcnn.score_within_reach(signal.columns))
    sure, doubtful = (
        take(signal.columns, np.resize(np.flatnonzero((low < probability) & (probability <= high)), 8000))
        for low, high in ((0.99, 1), (0.8, 0.95))
    )
    point = reactor.WorkingPoint(f1=True)
    found = reactor.threshold(
        fcnn, signal=sure, background=doubtful, working_point=point, effort=0.01
    ).summary
    assert (found["efficiency"], found["accidentals_per_day"]) == (1, 0)


def test_two_workers_and_a_restart_share_one_study(run, tmp_path):
    import optuna

    options = ["reactor", "tune", "-o", str(tmp_path), "--effort", "0.001", "--epochs", "1", "--json"]
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "nuscint", *options, "--trials", "4"], stdout=subprocess.DEVNULL
        )
        for _ in range(2)
    ]
    assert [worker.wait() for worker in workers] == [0, 0]
    storage = optuna.storages.JournalStorage(
        optuna.storages.journal.JournalFileBackend(str(tmp_path / "study.journal"))
    )
    before = [trial.params for trial in optuna.load_study(study_name="nuscint", storage=storage).trials]
    assert sum(run(*options, "--trials", "6").json["trials"].values()) == 6
    after = [trial.params for trial in optuna.load_study(study_name="nuscint", storage=storage).trials]
    assert after[: len(before)] == before
    assert len({json.dumps(params, sort_keys=True) for params in after}) == 6
    assert recipes.read_recipe(tmp_path / "recipe.json").inputs == ALL_INPUTS
    (edited := tmp_path / "edited.toml").write_text(
        'extends = "juno"\nname = "juno"\n[analysis]\nreach_m = 5'
    )
    refused = run(*options, "--detector", edited)
    assert (refused.code, "was begun with" in refused.err) == (2, True)


def test_default_beats_the_cuts_at_their_rate(juno, default, signal):
    accidentals = open_sources(juno).accidentals(Draw("test", 3, 5_000_000))
    by_cuts = [passes(juno.analysis.cuts, pairs.columns) for pairs in (signal, accidentals)]
    assert default.accepts(signal.columns).mean() > max(by_cuts[0].mean() + 0.07, 0.988)
    assert accidentals.rate(default.accepts(accidentals.columns)) == pytest.approx(
        accidentals.rate(by_cuts[1]), rel=0.06
    )
