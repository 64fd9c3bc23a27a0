from nuscint.atmospheric.light_validation import light_sections
from nuscint.atmospheric.waveform_validation import waveform_sections
from nuscint.detector import load_detector
from nuscint.report.page import write_page


def test_the_quick_validation_meets_its_aims(tmp_path):
    juno = load_detector("juno")
    sections = [*light_sections(juno, quick=True), *waveform_sections(juno, quick=True)]
    write_page(tmp_path / "report.html", "Validation", sections)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("image/png") == 5

    against_tracer, other_tube = sections[0].tables[0], sections[-1].tables[0]
    assert [(abs(float(row[1])) < 3, abs(float(row[2])) < 0.5) for row in against_tracer.rows] == [
        (True, True)
    ] * 2
    assert [(float(row[2]) < 2, float(row[3]) < 1) for row in other_tube.rows] == [(True, True)] * 3
