import csv
import shutil

import h5py
import pytest
from direction_helpers import csv_rows

from nuscint.atmospheric import validation
from nuscint.atmospheric.demo import demo_sections
from nuscint.report.page import Section, write_page


def test_the_default_beats_the_true_lepton_and_the_classical_fit(run, sample, tmp_path):
    with h5py.File(shutil.copy(sample, tmp_path / "mirrored.h5"), "a") as file:
        file["pmts/position_m"][:] *= -1
    options = "--robustness", "--compare", tmp_path / "mirrored.h5", "-o", tmp_path / "out", "--json"
    summary = run("atmospheric", "evaluate", sample, "default", "classical", *options).json
    default, classical = (summary["models"][name]["all"] for name in ("default", "classical"))
    assert default["events"] == 120
    assert default["angle68_deg"] < 23 < default["lepton_angle68_deg"]
    assert default["angle68_deg"] < classical["angle68_deg"] < 33
    assert [default["cone_coverage"], classical["cone_coverage"]] == pytest.approx([0.68, 0.68], abs=0.13)
    assert (default["energy_miss68"] < 0.3, default["vertex_miss68_m"] < 0.4) == (True, True)

    out = tmp_path / "out"
    (written,) = csv_rows(out / "resolution.csv", model="default", group="all")
    assert float(written["angle68_deg"]) == pytest.approx(default["angle68_deg"])
    assert float(csv_rows(out / "flavour.csv", figure="auc_muon")[0]["value"]) > 0.85
    changes = csv_rows(out / "changes.csv", model="default", group="muon flavour", paired="true")
    change_deg = {row["case"]: float(row["change_deg"]) for row in changes}
    # Mirrored tubes turn every direction round.
    assert change_deg.pop("mirrored.h5") > 140
    assert len(change_deg) == 6
    assert 0 < max(map(abs, change_deg.values())) < 5
    assert (out / "report.html").read_text(encoding="utf-8").count("data:image/png") == 9


def test_the_demo_shows_an_event_and_the_resolution(tmp_path):
    sections = demo_sections(tmp_path, events=12)
    write_page(tmp_path / "page.html", "demo", sections)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("data:image/png") >= 3
    rows = sections[-1].tables[0].rows
    assert [row[:3] for row in rows[-2:]] == [["all", 12, "default"], ["all", 12, "classical"]]


def test_validate_writes_the_transport_table_and_includes_the_light(run, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "QUICK_PARTICLES", 40)
    monkeypatch.setattr(validation, "QUICK_NEUTRINO_EVENTS", 4)
    # These two have a test of their own, and are slow.
    monkeypatch.setattr(validation, "light_sections", lambda detector, quick: [Section("Stub of light")])
    monkeypatch.setattr(validation, "waveform_sections", lambda detector, quick: [Section("Stub of traces")])
    summary = run("atmospheric", "validate", "--quick", "-o", tmp_path / "out", "--json").json
    with (tmp_path / "out" / "transport.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == summary["transport_figures"] == 7 * 5 * 5 * 2
    assert sum(row["passes"] == "true" for row in rows) == summary["transport_figures_passing"] > 200
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert ("Stub of light" in page, "Stub of traces" in page) == (True, True)
    assert (tmp_path / "out" / "figures" / "transport-single-particles.png").is_file()
