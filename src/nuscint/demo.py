"""`nuscint demo`: both jobs with the built-in models, as one page."""

from pathlib import Path

from nuscint import reactor
from nuscint.atmospheric.demo import demo_sections
from nuscint.io.atomic import atomic_directory
from nuscint.progress import log
from nuscint.reactor import samples
from nuscint.report.page import Section, write_page
from nuscint.report.reactor_paper import distribution_figure
from nuscint.selection.pairs import SYMMETRIC_INPUTS

_HOURS = 24
_INTRODUCTION = (
    "nuscint picks reactor antineutrinos out of a stream of radioactive triggers, and finds the direction of GeV "
    "atmospheric neutrinos from PMT waveforms. Every figure on this page was just made, with the built-in models, on "
    "small samples from nuscint's own simulation of JUNO. None is a result of the JUNO collaboration."
)


def run_demo(output: str | Path) -> Path:
    """Returns the path of the report."""
    with atomic_directory(output) as folder:
        sections = [Section("About this page", _INTRODUCTION), *_reactor_sections(folder)]
        log.info("atmospheric: simulating waveforms and reconstructing directions")
        sections += demo_sections(folder)
        write_page(folder / "report.html", "nuscint demo", sections)
    return Path(output).resolve() / "report.html"


def _reactor_sections(folder: Path) -> list[Section]:
    log.info("reactor: comparing the network with the cuts")
    evaluated = reactor.evaluate("default", effort=0.15)
    balanced = samples.balanced_examples(
        samples.random_stream("test", 0), evaluated.selectors[0].detector, 200_000
    )
    spectra = Section(
        "Reactor: what signal and accidentals look like",
        figures={"spectra": distribution_figure(balanced, SYMMETRIC_INPUTS)},
    )
    log.info("reactor: simulating %d hours of triggers and measuring their rate", _HOURS)
    triggers = folder / "triggers.parquet"
    reactor.simulate(_HOURS, triggers, seed=1)
    measured = reactor.measure(triggers)
    triggers.unlink()
    return [*evaluated.sections()[:3], spectra, *measured.sections()]
