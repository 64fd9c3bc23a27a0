"""The atmospheric half of `nuscint demo`."""

from pathlib import Path

import numpy as np

from nuscint.atmospheric.displays import event_sections
from nuscint.atmospheric.evaluation import load_models, score_models
from nuscint.atmospheric.reconstruction import reconstruct
from nuscint.atmospheric.simulation import simulate
from nuscint.direction.models import BUILT_IN
from nuscint.direction.results import Results
from nuscint.io.samples import Sample
from nuscint.report.direction import resolution_section
from nuscint.report.page import Section

DEMO_EVENTS = 400


def demo_sections(directory: Path, events: int = DEMO_EVENTS) -> list[Section]:
    """Simulate packaged events into `directory`, reconstruct them, and describe the result."""
    path = directory / "atmospheric-sample.h5"
    simulate(path, n=events, seed=1)
    reconstruct(path, directory / "directions.parquet")
    with Sample(path) as sample:
        truth = sample.truth()
        results = Results(score_models(sample, load_models(BUILT_IN)), sample.detector.vessel.radius_m)
    # A muon of a few GeV that stays inside shows the pattern most clearly.
    showy = (np.abs(truth["nu_pdg"]) == 14) & truth["contained"] & (truth["lepton_energy_gev"] > 1.5)
    lead_in = (
        f"{events} GENIE interactions of 1 to 20 GeV, anywhere in the scintillator, were just simulated "
        "through every tube's waveform to its features, and then reconstructed."
    )
    return [
        *event_sections(path, int(np.argmax(showy))),
        resolution_section(results, lead_in),
    ]
