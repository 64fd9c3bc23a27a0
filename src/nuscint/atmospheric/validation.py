"""The verb `validate`: the simulation beside its references."""

from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.atmospheric.light_validation import light_sections
from nuscint.atmospheric.waveform_validation import waveform_sections
from nuscint.detector import Detector, load_detector
from nuscint.io.atomic import atomic_directory
from nuscint.io.provenance import Provenance
from nuscint.io.tables import write_table
from nuscint.progress import track
from nuscint.report.page import Section, write_page
from nuscint.report.transport import neutrino_event_section, single_particle_section
from nuscint.simulation.atmospheric.geant4 import geant4_problem
from nuscint.simulation.atmospheric.gun import frame_about
from nuscint.simulation.atmospheric.neutrinos import Neutrinos
from nuscint.simulation.atmospheric.shapes import REFERENCE_WORLD_M, Comparison, compare_with_geant4, shape
from nuscint.simulation.atmospheric.source import SourceSettings, open_transport

PARTICLES, QUICK_PARTICLES = 5000, 200
NEUTRINO_EVENTS, QUICK_NEUTRINO_EVENTS = 1000, 30


def validate(output: str | Path, *, quick: bool = False) -> dict[str, Any]:
    """Write `report.html`, its figures, and `transport.csv` with every single-particle figure."""
    detector = load_detector("juno")
    particles = QUICK_PARTICLES if quick else PARTICLES
    with atomic_directory(output) as folder:
        comparisons = _single_particles(detector, particles)
        rows = [asdict(comparison) | {"passes": comparison.passes} for comparison in comparisons]
        provenance = Provenance.record(
            "validation", settings={"particles": particles}, seed=0, detector=detector
        )
        write_table(
            folder / "transport.csv", {key: [row[key] for row in rows] for key in rows[0]}, provenance
        )
        sections = [
            single_particle_section(comparisons, particles),
            _neutrino_events(detector, QUICK_NEUTRINO_EVENTS if quick else NEUTRINO_EVENTS),
            *light_sections(detector, quick),
            *waveform_sections(detector, quick),
        ]
        write_page(
            folder / "report.html", "Validation of the atmospheric simulation", sections, folder / "figures"
        )
    return {
        "report": Path(output) / "report.html",
        "transport_figures": len(comparisons),
        "transport_figures_passing": sum(comparison.passes for comparison in comparisons),
        "geant4_back_end": geant4_problem() is None,
    }


def _single_particles(detector: Detector, count: int) -> list[Comparison]:
    """As the light stage gets them: thinned to the default number of segments."""
    transport, limit = open_transport("fast", detector, REFERENCE_WORLD_M), SourceSettings().max_segments
    return compare_with_geant4(
        lambda primaries, rng: transport.follow(primaries, rng)[0].thinned(limit, rng), count
    )


def _neutrino_events(detector: Detector, count: int) -> Section:
    if problem := geant4_problem():
        return Section("Transport: whole neutrino events against Geant4", f"Not run. {problem}")
    neutrinos, rng = Neutrinos(), np.random.default_rng(0)
    interactions = []
    for index in range(count):
        primaries, truth = neutrinos.interaction(index, np.zeros(3), rng)
        interactions.append(
            replace(primaries, direction=primaries.direction @ frame_about(truth["direction"], rng).T)
        )
    shapes = {}
    for name in ("fast", "geant4"):
        with closing(open_transport(name, detector, REFERENCE_WORLD_M)) as transport:
            shapes[name] = np.array(
                [
                    shape(transport.follow(primaries, rng)[0])
                    for primaries in track(interactions, f"{name}, events")
                ]
            )
    return neutrino_event_section(shapes)
