from pathlib import Path

import pandas as pd
import pytest

import nuscint
from nuscint.selection.selector import BUILT_IN

GENERATOR_FILES = sorted((Path(__file__).parent / "atmospheric" / "data").glob("[gn]*.*"))


def test_every_real_file_is_described(shared):
    found = {path.name: nuscint.inspect(path) for path in (shared / "users").glob("*/*")}
    rows = {
        ("uproot-issue475.root", "Meta/navigator"): 10,
        ("uproot-issue31.root", "T"): 5,
        ("uproot-empty.root", "tree"): 0,
        ("test_index_multicluster_rntuple_v1-0-0-0.root", "ntuple"): 200,
        ("juno_geo.h5", "Geometry"): 43212,
        ("sno_PMTINFO.ratdb", ""): 8905,
    }
    assert {(name, tree): found[name].summary["tables"][tree]["rows"] for name, tree in rows} == rows
    assert found["uproot-leaflist.root"].summary["tables"]["tree"]["columns"]["leaflist.y"] == "int32, 1 to 5"
    assert "clockCount50" in found["snoplus_untriggered.ntuple.root"].column_map
    assert "[waveforms]" in found["pmt_led_waveforms.root"].column_map


@pytest.mark.parametrize("path", GENERATOR_FILES, ids=lambda path: path.name)
def test_generator_files_are_recognised(path):
    summary = nuscint.inspect(path).summary
    assert (summary["holds"], summary["column_map"]) == ("generator events", None)
    assert set(summary["first_events"]["nu_pdg"]) == {12, -12, 14, -14}


def test_a_model_folder(run):
    summary = run("inspect", BUILT_IN / "default", "--json").json
    assert (summary["holds"], summary["model"]["columns"][-1]) == ("reactor model", "dt_ns")
    assert "17.7 m" in summary["detector"]


def test_a_csv_under_a_title_and_the_same_table_in_memory(tmp_path):
    (tmp_path / "a.csv").write_text(
        "Run 5; exported today;;;;\n\nEp;Ed;dT;dR;rp;rd\n3,5;2,2;100;50;400;\n4;2;9;1;2;3\n"
    )
    read = pd.read_csv(tmp_path / "a.csv", sep=";", decimal=",", skiprows=2)
    for source in (tmp_path / "a.csv", read):
        result = nuscint.inspect(source)
        columns = result.summary["tables"][""]["columns"]
        assert columns["Ep"].endswith("3.5 to 4")
        assert columns["rd"].endswith("3 throughout, 1 blank")
        assert "KamLAND" in result.column_map


@pytest.mark.parametrize("name", ["a.root", "a.h5", "a.parquet", "a.csv", "a.arrow", "a.pdf", "folder"])
def test_what_cannot_be_read_gets_one_message(run, tmp_path, name):
    path = tmp_path / name
    path.mkdir() if name == "folder" else path.write_bytes(bytes(range(256)))
    outcome = run("inspect", path)
    assert (outcome.code, outcome.out, outcome.err.count("\n"), name in outcome.err) == (2, "", 1, True)
