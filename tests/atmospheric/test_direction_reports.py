import csv

from nuscint.atmospheric import validation
from nuscint.atmospheric.demo import demo_sections
from nuscint.report.page import Section, write_page


def test_the_demo_shows_an_event_and_the_resolution(tmp_path):
    sections = demo_sections(tmp_path, events=12)
    write_page(tmp_path / "page.html", "demo", sections)
    assert (tmp_path / "page.html").read_text(encoding="utf-8").count("data:image/png") >= 3
    rows = sections[-1].tables[0].rows
    assert [row[:3] for row in rows[-2:]] == [["all", 12, "default"], ["all", 12, "classical"]]


def test_validate_writes_the_transport_table_and_includes_the_light(run, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "QUICK_PARTICLES", 40)
    monkeypatch.setattr(validation, "QUICK_NEUTRINO_EVENTS", 4)
    # The light's half has tests of its own, and is slow.
    monkeypatch.setattr(validation, "light_sections", lambda folder, quick: [Section("The light's half")])
    summary = run("atmospheric", "validate", "--quick", "-o", tmp_path / "out", "--json").json
    with (tmp_path / "out" / "transport.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == summary["transport_figures"] == 7 * 5 * 5 * 2
    assert sum(row["passes"] == "true" for row in rows) == summary["transport_figures_passing"] > 200
    assert "half" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert (tmp_path / "out" / "figures" / "transport-single-particles.png").is_file()
