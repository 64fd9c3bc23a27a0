from nuscint.atmospheric.light_validation import light_sections
from nuscint.report.page import write_page


def test_the_quick_validation_meets_its_aims_and_leaves_only_its_page(tmp_path):
    sections = light_sections(tmp_path, quick=True)
    write_page(tmp_path / "report.html", "Validation", sections)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("image/png") == 5

    against_tracer, other_tube = sections[0].tables[0], sections[-1].tables[0]
    assert [(abs(float(row[1])) < 3, abs(float(row[2])) < 0.5) for row in against_tracer.rows] == [
        (True, True)
    ] * 2
    assert [(float(row[2]) < 2, float(row[3]) < 1) for row in other_tube.rows] == [(True, True)] * 3
