import shutil
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
from direction_helpers import foreign_sample, found, vectors
from scipy.spatial.transform import Rotation

from nuscint import atmospheric
from nuscint.atmospheric import reconstruction
from nuscint.direction.models import BUILT_IN, load_model, short_ids
from nuscint.direction.resolution import opening_angle_deg
from nuscint.io.generators import read_generator_events
from nuscint.io.samples import FIRST_HIT, PEAK_TIME, Sample
from nuscint.io.tables import read_table
from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS, generator_event_id

each_model = pytest.mark.parametrize("model", BUILT_IN)


def test_built_in_models_never_saw_a_packaged_event():
    events = read_generator_events(PACKAGED_EVENTS)
    ids = short_ids(np.array([generator_event_id(events, row) for row in range(len(events))]))
    for name in BUILT_IN:
        assert len(load_model(name).seen) > 10_000
        assert not np.isin(ids, load_model(name).seen).any()


@each_model
def test_a_particle_flying_down_has_cos_zenith_plus_one(model, tmp_path):
    gun = atmospheric.GunSettings(kinetic_gev=1.5, vertex_m=(4, -3, 2), direction=(0, 0, -1))
    atmospheric.simulate(tmp_path / "down.h5", n=3, source=atmospheric.SourceSettings(gun=gun))
    table = atmospheric.reconstruct(tmp_path / "down.h5", model=model).table
    assert min(table["cos_zenith"].to_pylist()) > 0.95
    assert max(table["dir_z"].to_pylist()) < -0.95


@each_model
def test_directions_turn_and_mirror_with_the_detector(model, few):
    features, positions, _ = few
    turn = -Rotation.random(random_state=1).as_matrix()
    turned = found(features, model=model, positions_m=positions @ turn.T)
    assert opening_angle_deg(turned, found(features, model=model) @ turn.T).max() < 0.3


@each_model
def test_tube_order_batching_and_trigger_time_do_not_matter(model, few):
    features, positions, types = few
    expected = found(features, model=model)
    order = np.random.default_rng(0).permutation(len(types))
    shuffled = found(features[:, order], model=model, positions_m=positions[order], types=types[order])
    late = features.copy()
    late[..., [FIRST_HIT, PEAK_TIME]] += 128
    alone = np.vstack([found(event[None], model=model) for event in features])
    for other in (shuffled, found(late, model=model), alone):
        assert opening_angle_deg(other, expected).max() < 0.2


def test_dead_tubes_barely_move_the_direction(few):
    features = few[0].copy()
    features[:, np.random.default_rng(0).random(features.shape[1]) < 0.05] = np.nan
    assert np.median(opening_angle_deg(found(features), found(few[0]))) < 2.5


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".root", ".h5"])
def test_unusable_events_keep_their_rows_and_spoil_no_other(run, few, suffix, tmp_path):
    features = few[0][:6].copy()
    features[1], features[3], features[4] = np.nan, 0.0, np.inf
    ids = np.array([7, 2**60 + 1, 5, 5, -3, 0])
    path = foreign_sample(tmp_path / "in.h5", features, event=ids)
    output = tmp_path / f"out{suffix}"
    summary = run("atmospheric", "reconstruct", path, "--detector", "juno", "-o", output, "--json").json
    table = read_table(output, {"event": int, "usable": bool} | {f"dir_{axis}": float for axis in "xyz"})
    assert (summary["events"], summary["unusable"]) == (6, 3)
    assert table["event"].to_pylist() == ids.tolist()
    assert [bool(flag) for flag in table["usable"].to_pylist()] == [True, False, True, False, False, True]
    assert np.isnan(vectors(table)[[1, 3, 4]]).all()
    assert vectors(table)[[0, 2, 5]] == pytest.approx(found(few[0])[[0, 2, 5]], abs=1e-4)


def test_several_samples_follow_one_another_and_an_empty_one_adds_nothing(few, tmp_path):
    parts = [foreign_sample(tmp_path / f"{n}.h5", few[0][:n]) for n in (2, 0, 3)]
    atmospheric.reconstruct(parts, tmp_path / "out.parquet", detector="juno")
    assert pq.read_table(tmp_path / "out.parquet")["event"].to_pylist() == [0, 1, 0, 1, 2]


def test_the_truth_plays_no_part(sample, tmp_path):
    with h5py.File(shutil.copy(sample, tmp_path / "blind.h5"), "a") as file:
        del file["truth"]
    blind, seeing = (atmospheric.reconstruct(path).table for path in (tmp_path / "blind.h5", sample))
    assert blind.equals(seeing)


@each_model
def test_another_detector_is_refused_unless_allowed(run, model, few, tmp_path):
    (tmp_path / "small.toml").write_text('extends = "juno"\nname = "small"\n[vessel]\nradius_m = 17.0\n')
    path = foreign_sample(tmp_path / "in.h5", few[0])
    command = ["atmospheric", "reconstruct", path, "--model", model, "--detector", tmp_path / "small.toml"]
    refused = run(*command, "-o", tmp_path / "out.parquet")
    assert (refused.code, "was made for juno" in refused.err) == (2, True)
    assert not (tmp_path / "out.parquet").exists()
    assert run(*command, "--allow-other-detector", "-o", tmp_path / "out.parquet").code == 0


def test_features_by_another_rule_are_refused(run, tmp_path):
    atmospheric.simulate(tmp_path / "other.h5", n=1, first_hit="first-peak")
    refused = run("atmospheric", "reconstruct", tmp_path / "other.h5", "-o", tmp_path / "out.parquet")
    assert (refused.code, "first-peak" in refused.err) == (2, True)


def test_an_unknown_model_lists_the_built_in_ones(run, sample, tmp_path):
    outcome = run("atmospheric", "reconstruct", sample, "--model", "best", "-o", tmp_path / "out.parquet")
    assert (outcome.code, "default, classical" in outcome.err) == (2, True)


def test_events_that_lack_a_feature_of_the_model_are_refused(run, few, tmp_path):
    features = few[0].copy()
    features[..., 2:] = np.nan
    path = foreign_sample(tmp_path / "in.h5", features)
    refused = run("atmospheric", "reconstruct", path, "--detector", "juno", "-o", tmp_path / "out.csv")
    assert (refused.code, "peak_time_ns" in refused.err) == (2, True)
    assert not (tmp_path / "out.csv").exists()


def test_a_worker_gives_the_same_rows(sample):
    alone = atmospheric.reconstruct(sample, model="classical").table
    assert atmospheric.reconstruct(sample, model="classical", workers=1).table.equals(alone)


def test_a_repeated_job_does_only_the_missing_rows_and_none_of_another_model(sample, tmp_path, monkeypatch):
    whole, done, output = atmospheric.reconstruct(sample).table, [], tmp_path / "out.parquet"
    rows_of = reconstruction._reconstruct_rows

    def killed_once_for_each_model(model, task):
        done.append((model.name, task[2]))
        if task[2] == 64 and done.count(done[-1]) == 1:
            raise KeyboardInterrupt
        return rows_of(model, task)

    monkeypatch.setattr(reconstruction, "EVENTS_PER_TASK", 64)
    monkeypatch.setattr(reconstruction, "_reconstruct_rows", killed_once_for_each_model)
    for model in ("classical", "default"):
        with pytest.raises(KeyboardInterrupt):
            atmospheric.reconstruct(sample, output, model=model)
    assert not output.exists()
    atmospheric.reconstruct(sample, output)
    assert done[2:] == [("default", 0), ("default", 64), ("default", 64)]
    assert pq.read_table(output).equals(whole)
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize("method", ["equivariant", "classical"])
def test_models_of_format_1_give_their_stored_answers(method):
    stored = Path(__file__).parents[1] / "stored" / "direction-1"
    table = atmospheric.reconstruct(
        stored / "sample.h5", model=stored / method, detector=stored / "ball.toml"
    ).table
    expected = pq.read_table(stored / f"{method}.parquet")
    assert table.column_names == expected.column_names
    for name in table.column_names:
        assert table[name].to_pylist() == pytest.approx(expected[name].to_pylist(), rel=5e-3, abs=5e-3), name


def test_features_in_memory_may_bring_the_positions_that_the_models_detector_lacks():
    stored = Path(__file__).parents[1] / "stored" / "direction-1"
    with Sample(stored / "sample.h5", stored / "ball.toml") as opened:
        features, positions_m, types = opened.features(), opened.positions_m, opened.types
    directions = found(features, model=stored / "classical", positions_m=positions_m, types=types)
    assert directions[:, 2] == pytest.approx(
        pq.read_table(stored / "classical.parquet")["dir_z"].to_numpy(), abs=5e-3
    )


def test_the_public_names_stay():
    verbs = {
        "simulate",
        "calibrate",
        "features",
        "waveforms",
        "train",
        "reconstruct",
        "evaluate",
        "validate",
        "export",
    }
    others = {
        "GunSettings",
        "SourceSettings",
        "feature_arrays",
        "load_model",
        "reconstruct_features",
        "simulated_events",
    }
    assert verbs | others <= set(atmospheric.__all__)
    assert all(callable(getattr(atmospheric, name)) for name in atmospheric.__all__)
