import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
import uproot

from nuscint import InputError, atmospheric, reactor
from nuscint.detector import load_detector
from nuscint.direction import models
from nuscint.io.atomic import atomic_directory
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableWriter, read_provenance, read_table, write_table
from nuscint.learning.bundle import Bundle, load_bundle, save_bundle
from nuscint.selection import selector

SUFFIXES = [".parquet", ".csv", ".root", ".h5"]
TYPES = {"time_ns": int, "value": float, "flag": bool, "name": str}
TABLE = pa.table(
    {"time_ns": [2**62 + 1, -3], "value": [0.1 + 0.2, 1e-300], "flag": [True, False], "name": ["a, b", "ü"]}
)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_tables_and_their_provenance_come_back_whole(tmp_path, suffix):
    path = tmp_path / f"a:b{suffix}"
    provenance = Provenance.record(
        "test", settings={"a": 1}, seed=3, inputs=[__file__], detector=load_detector("juno")
    )
    with TableWriter(path, provenance) as writer:
        for chunk in (TABLE[:0], TABLE[:1], TABLE[1:]):
            writer.write(chunk)
    assert read_table(path, TYPES).to_pydict() == TABLE.to_pydict()
    assert read_provenance(path) == provenance
    assert provenance.inputs[0].name == "test_files.py"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_write_leaves_the_old_file(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    write_table(path, TABLE, Provenance.record("old"))
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(KeyboardInterrupt), TableWriter(path, Provenance.record("new")) as writer:
        writer.write(TABLE[:1])
        raise KeyboardInterrupt
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_output_folder_keeps_other_files_and_its_inputs(tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    with atomic_directory(tmp_path) as folder:
        (folder / "new.txt").write_text("new")
    with (
        pytest.raises(InputError, match="replace an input"),
        atomic_directory(tmp_path, [tmp_path / "mine.txt"]) as folder,
    ):
        (folder / "mine.txt").write_text("lost")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "mine.txt": "mine",
        "new.txt": "new",
    }


def test_root_output_is_a_ttree(tmp_path):
    write_table(tmp_path / "a.root", TABLE, Provenance.record("test"))
    with uproot.open(tmp_path / "a.root") as file:
        assert file["events"].classname == "TTree"


def test_text_in_a_csv_is_no_formula(tmp_path):
    write_table(tmp_path / "a.csv", {"name": ["=1+1"], "value": [-1.5]}, Provenance.record("test"))
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == '"\'=1+1",-1.5'


@pytest.mark.parametrize(
    ("name", "column", "rows"),
    [
        ("uproot-small-flat-tree.root", "int64", 100),
        ("uproot-issue31.root", "data", 5),
        ("uproot-empty.root", "x", 0),
        ("test_int_float_rntuple_v1-0-0-0.root", "two_floats", 10),
    ],
)
def test_files_written_by_root_itself(shared, name, column, rows):
    assert len(read_table(shared / "users" / "open" / name, {column: float})) == rows


def test_damaged_foreign_and_newer_models_are_refused(tmp_path):
    save_bundle(Bundle(Provenance.record("toy"), {"a": 1}, {"w": np.arange(6.0).reshape(2, 3).T}), tmp_path)
    assert load_bundle(tmp_path, "toy").weights["w"].tolist() == [[0, 3], [1, 4], [2, 5]]
    with pytest.raises(InputError, match="this is a toy"):
        load_bundle(tmp_path, "reactor model")
    (tmp_path / "weights.safetensors").write_bytes((tmp_path / "weights.safetensors").read_bytes()[:-1])
    with pytest.raises(InputError, match="truncated"):
        load_bundle(tmp_path, "toy")
    document = json.loads((tmp_path / "model.json").read_text())
    document["provenance"]["format_version"] += 1
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="newer nuscint"):
        load_bundle(tmp_path, "toy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "juno"\n[vessel]\nradius_mm = 17700', "vessel.radius_mm"),
        ('extends = "juno"\n[vessel]\nradius_m = -1', "vessel.radius_m"),
        ('extends = "other"', "must name a preset"),
        ("name = ", "not a valid TOML"),
    ],
)
def test_a_faulty_detector_file_names_the_place(tmp_path, text, message):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_detector(tmp_path / "d.toml")


@pytest.mark.parametrize(
    ("load", "stored", "name"),
    [
        (reactor.load_selector, selector.BUILT_IN / "distilled", "cuts"),
        (reactor.load_selector, selector.BUILT_IN / "distilled", "fcnn"),
        (atmospheric.load_model, models.BUILT_IN_FOLDER / "classical", "default"),
    ],
)
def test_a_folder_with_a_built_in_name_is_never_passed_over(load, stored, name, tmp_path, monkeypatch):
    shutil.copytree(stored, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"Write ./{name}"):
        load(name)
    assert load(f"./{name}").provenance == load(stored).provenance


def test_a_comment_cell_may_hold_a_line_break(tmp_path):
    (tmp_path / "runs.csv").write_text('run,comment\n1001,"good,\nbut short"\n1003,\n')
    assert read_table(tmp_path / "runs.csv", {"run": int})["run"].to_pylist() == [1001, 1003]
