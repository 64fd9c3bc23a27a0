import h5py
import numpy as np
import pytest
from direction_helpers import flashes, foreign_sample, found, vectors

from nuscint import atmospheric
from nuscint.direction.models import load_model, short_ids
from nuscint.direction.resolution import opening_angle_deg
from nuscint.io.samples import Sample


@pytest.mark.parametrize("method", ["equivariant", "classical"])
def test_a_trained_model_is_judged_only_on_events_that_it_never_saw(run, method, sample, tmp_path):
    options = ["--method", method, "--epochs", 15, "--test-share", 0.25, "--json"]
    trained = run("atmospheric", "train", sample, "-o", tmp_path / "mine", *options).json
    assert (trained["training_events"], trained["validation_events"], trained["test_events"]) == (78, 12, 30)
    judged = run(
        "atmospheric", "evaluate", sample, tmp_path / "mine", "-o", tmp_path / "report", "--json"
    ).json
    assert (judged["events"], judged["left_out_as_seen_in_training"]) == (30, 90)
    # A blind guess has 111 degrees.
    assert judged["models"]["mine"]["all"]["angle68_deg"] < 60
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "report"]

    # The same interactions, turned and placed anew, are not new events.
    atmospheric.simulate(tmp_path / "turned.h5", n=6, seed=12)
    with Sample(tmp_path / "turned.h5") as turned:
        seen = np.isin(short_ids(turned.truth()["generator_event"]), load_model(tmp_path / "mine").seen)
    assert seen.sum() >= 2


@pytest.mark.parametrize(
    ("verb", "datasets", "message"),
    [
        ("train", {}, "truth/direction"),
        ("evaluate", {}, "truth/direction"),
        ("evaluate", {"truth/direction": np.zeros((4, 3))}, "unit vectors"),
        ("train", {"truth/direction": np.eye(3)[[0] * 4], "truth/vertex_m": np.full((4, 3), 900)}, "metres"),
        ("train", {"truth/direction": np.eye(4, 3) + np.eye(4, 3, -3)}, "too few"),
    ],
)
def test_bad_samples_get_one_message_and_no_output(run, few, verb, datasets, message, tmp_path):
    path = foreign_sample(tmp_path / "in.h5", few[0][:4], **datasets)
    outcome = run("atmospheric", verb, path, "--detector", "juno", "-o", tmp_path / "out")
    assert (outcome.code, message in outcome.err, "in.h5" in outcome.err) == (2, True, True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5"]


def test_a_model_reads_only_its_features_and_is_judged_only_on_its_flavour(sample, few, tmp_path):
    model = tmp_path / "muons"
    summary = atmospheric.train(
        sample, model, epochs=2, flavour="muon", features=["peak_time_ns"], test_share=0.3
    )
    with h5py.File(sample) as file:
        muons = np.sum(np.abs(file["truth/nu_pdg"][:]) == 14)
    assert summary["training_events"] + summary["validation_events"] + summary["test_events"] == muons
    scrambled = few[0].copy()
    scrambled[..., 2:5] = scrambled[::-1, :, 2:5]
    assert np.array_equal(found(scrambled, model=model), found(few[0], model=model))
    assert "p_muon" not in atmospheric.reconstruct_features(few[0], model=model).column_names
    assert set(atmospheric.evaluate(sample, model)["models"]["muons"]) == {
        "muon flavour",
        "muon flavour, contained",
    }


@pytest.mark.parametrize("method", ["equivariant", "classical"])
def test_a_cylinder_with_hit_lists_learns_from_its_own_sample(method, tmp_path):
    rng = np.random.default_rng(0)
    azimuth, height = rng.uniform(0, 2 * np.pi, 600), rng.uniform(-7, 7, 600)
    radius = np.where(np.abs(height) > 5, 5 * np.sqrt(rng.random(600)), 5)
    positions = np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height.clip(-5, 5)])
    flights = rng.normal(size=(400, 3))
    flights /= np.linalg.norm(flights, axis=1, keepdims=True)
    datasets = {"truth/direction": flights, "pmts/position_m": positions, "pmts/type": np.zeros(600, int)}
    path = foreign_sample(
        tmp_path / "in.h5", flashes(positions, rng.uniform(-1, 1, (400, 3)), flights), **datasets
    )
    (tmp_path / "can.toml").write_text(
        'name = "can"\n[vessel]\nshape = "cylinder"\nradius_m = 4.5\nhalf_height_m = 4.5\nacrylic_thickness_m = 0.1\n'
        "[pmts.dynode]\ncount = 600\n"
        "[optics.scintillator]\ngroup_index = 1.54\n[optics.water]\ngroup_index = 1.54\n"
    )
    options = {"detector": tmp_path / "can.toml"}
    atmospheric.train(path, tmp_path / "model", method=method, epochs=6, test_share=0.25, **options)
    judged = atmospheric.evaluate(path, tmp_path / "model", **options)
    assert (judged["events"], judged["models"]["model"]["all"]["angle68_deg"] < 30) == (100, True)
    table = atmospheric.reconstruct(path, model=tmp_path / "model", **options).table
    assert np.median(opening_angle_deg(vectors(table), flights)) < 25
    assert "energy_gev" not in table.column_names
