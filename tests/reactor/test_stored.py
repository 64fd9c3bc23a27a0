"""What earlier versions wrote, and the names that users' code relies on."""

import inspect
import json
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import nuscint
from nuscint import reactor
from nuscint.io.provenance import FORMAT_VERSION, Provenance
from nuscint.io.tables import read_provenance, read_table, write_table

STORED = [
    Path(__file__).parents[1] / "stored" / f"reactor-{version + 1}" for version in range(FORMAT_VERSION)
]
SUFFIXES = ["parquet", "csv", "root", "h5", "arrow"]
READING, FARM = "columns good_runs veto_intervals sort", "workers scheduler threads"
SAMPLES = f"detector singles signal background background_days {READING} working_point effort seed"
PUBLIC = {
    "WorkingPoint": "times_cuts accidentals_per_day f1 flat",
    "distil": "model output effort seed",
    "evaluate": f"models output detector singles signal {READING} systematics paper effort seed allow_other_detector",
    "explain": "pairs output model reference columns scale permutations waterfalls dependence detector",
    "export": "model output",
    "load_selector": "model detector allow_other_detector",
    "measure": f"triggers output detector model {READING} signal signal_generated allow_other_detector {FARM}",
    "select": f"triggers output detector model {READING} veto all_pairs per_run chunk_rows {FARM}",
    "simulate": f"hours output seed detector run start_ns files {FARM}",
    "threshold": f"model output {SAMPLES}",
    "train": f"output method {SAMPLES} safe recipe epochs",
    "tune": "output trials epochs effort detector seed",
    "validate": "output juno_spectrum accidental_spectrum closure_days effort seed",
}


def test_the_public_names_and_their_arguments_stay():
    assert nuscint.__all__ == ["InputError", "__version__", "export", "inspect"]
    assert sorted(reactor.__all__) == sorted(PUBLIC)
    for name, arguments in PUBLIC.items():
        item = getattr(reactor, name)
        found = list(item.model_fields if isinstance(item, type) else inspect.signature(item).parameters)
        assert found[0] == arguments.split()[0]
        assert set(arguments.split()) <= set(found), name


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
class TestEachVersion:
    @pytest.mark.parametrize("suffix", SUFFIXES)
    def test_triggers_give_the_stored_pairs(self, folder, suffix):
        result = reactor.select(folder / f"triggers.{suffix}", model="cuts", all_pairs=True)
        assert (
            result.summary["live_time_s"] == json.loads((folder / "expected.json").read_text())["live_time_s"]
        )
        for name, values in pq.read_table(folder / "pairs.parquet").to_pydict().items():
            is_exact = not isinstance(values[0], float)
            assert result.pairs[name].to_pylist() == (values if is_exact else pytest.approx(values, abs=1e-5))

    @pytest.mark.parametrize("name", ["dense", "trees", "likelihood", "inequalities", "box"])
    def test_models_give_the_stored_scores(self, folder, name):
        expected = json.loads((folder / "expected.json").read_text())["models"][name]
        pairs = reactor.select(folder / "pairs.parquet", model=folder / name, all_pairs=True).pairs
        assert pairs["score"].to_pylist() == pytest.approx(expected["scores"], abs=1e-4)
        assert pairs.filter(pairs["selected"])["prompt_event"].to_pylist() == expected["prompt_events"]
        assert 5 < len(expected["prompt_events"]) < len(pairs)

    def test_a_column_map_still_means_the_same(self, folder):
        theirs = reactor.select(
            folder / "theirs.csv", columns=folder / "map.toml", detector="juno", model="cuts"
        )
        assert theirs.pairs.select(["run", "prompt_event", "dt_ns", "dr_m"]).to_pylist() == [
            {"run": 7, "prompt_event": 2, "dt_ns": 200_020, "dr_m": 0.5}
        ]
        assert (theirs.summary["muons"], sum(theirs.summary["dropped"].values())) == (1, 3)


@pytest.mark.parametrize("suffix", [*SUFFIXES, "model"])
def test_a_newer_format_is_refused(run, tmp_path, suffix):
    triggers, model = STORED[-1] / "triggers.parquet", STORED[-1] / "box"
    if suffix == "model":
        model = shutil.copytree(model, tmp_path / "newer")
        document = json.loads((model / "model.json").read_text())
        document["provenance"] |= {"format_version": FORMAT_VERSION + 1, "unheard_of": 1}
        (model / "model.json").write_text(json.dumps(document))
    else:
        newer = Provenance(
            kind="triggers", format_version=FORMAT_VERSION + 1, detector=read_provenance(triggers).detector
        )
        write_table(tmp_path / f"newer.{suffix}", read_table(triggers), newer)
        triggers = tmp_path / f"newer.{suffix}"
    for command in (
        ["reactor", "select", triggers, "--model", model, "-o", tmp_path / "out.csv"],
        ["inspect", model if suffix == "model" else triggers],
    ):
        outcome = run(*command)
        assert (outcome.code, "by a newer nuscint" in outcome.err, "Upgrade" in outcome.err) == (
            2,
            True,
            True,
        )
