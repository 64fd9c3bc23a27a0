"""The validation of the light stage: the fast path beside the tracer, and a muon's light curves."""

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.progress import track
from nuscint.report.light import light_curves_figure, tracer_figure
from nuscint.report.page import Section, Table
from nuscint.simulation.atmospheric.light.comparison import (
    ANGLE_EDGES_DEG,
    AXIS,
    LightComparer,
    standard_sources,
)
from nuscint.simulation.atmospheric.light.fast import FastLight
from nuscint.simulation.atmospheric.source import EventSource, GunSettings, SourceSettings

CURVE_ANGLES_DEG = (0, 50, 90, 135, 180)
CURVE_HALF_WIDTH_DEG = 5


def light_sections(detector: Detector, quick: bool) -> list[Section]:
    """`quick` uses fewer sources and events."""
    return [_tracer_section(detector, quick), _light_curve_section(detector, quick)]


def _gun(detector: Detector, particle: str, vertex_m: np.ndarray) -> EventSource:
    gun = GunSettings.parse({"particle": particle, "vertex_m": tuple(vertex_m), "direction": tuple(AXIS)})
    return EventSource(SourceSettings(gun=gun), detector)


def _tracer_section(detector: Detector, quick: bool) -> Section:
    sources = standard_sources(detector)
    for particle in ("e-", "pi+"):
        with _gun(detector, particle, 0.7 * detector.vessel.radius_m * AXIS) as gun:
            sources[f"1 GeV {particle} shower"] = gun.event(0, 0).deposits
    names = list(sources)[4::4] if quick else list(sources)
    comparer = LightComparer(detector)
    events = 2 if quick else 6
    comparisons = [comparer.compare(name, sources[name], events) for name in track(names, "Tracing photons")]
    rows = []
    for comparison in comparisons:
        charge, time, charge_spread, time_spread = comparison.worst()
        rows.append(
            [
                comparison.source,
                f"{100 * charge:+.1f}",
                f"{time:+.2f}",
                f"{100 * charge_spread:+.0f}",
                f"{time_spread:+.2f}",
            ]
        )
    header = ["Source", "Charge (%)", "First hit (ns)", "Spread of charge (%)", "Spread of first hit (ns)"]
    centres = (ANGLE_EDGES_DEG[:-1] + ANGLE_EDGES_DEG[1:]) / 2
    figure = tracer_figure(centres, {each.source: (each.traced, each.fast) for each in comparisons})
    return Section(
        "The fast light path against the photon tracer",
        f"The same deposits go {events} times through the tracer and {4 * events} times through the fast "
        "path. A spread is that of one PMT from event to event. The aim is 3 % in charge and 0.5 ns in time.",
        [Table(header, rows, f"Fast path minus tracer, in the worst of {len(centres)} bins of angle")],
        {"light-against-tracer": figure},
    )


def _light_curve_section(detector: Detector, quick: bool) -> Section:
    light, positions_m = FastLight(detector), layout_of(detector.pmts).positions_m
    # 70 to 180 ns in JUNO, scaled to the radius of this detector's tubes.
    edges_ns = np.arange(70.0, 181.0) * detector.pmts.radius_m / 19.434
    curves = np.zeros((len(CURVE_ANGLES_DEG), len(edges_ns) - 1))
    with _gun(detector, "mu-", np.zeros(3)) as gun:
        for event in range(5 if quick else 40):
            deposits = gun.event(0, event).deposits
            hits = light.hits(deposits, np.random.default_rng(event))
            sight = positions_m - np.average(deposits.start_m, axis=0, weights=deposits.visible_mev)
            angles = np.repeat(
                np.degrees(np.arccos(sight @ AXIS / np.linalg.norm(sight, axis=1))), hits.counts
            )
            for curve, angle in zip(curves, CURVE_ANGLES_DEG, strict=True):
                near = np.abs(angles - angle) < CURVE_HALF_WIDTH_DEG
                curve += np.histogram(hits.times_ns[near], edges_ns)[0]
    labelled = {f"{angle}°": curve for angle, curve in zip(CURVE_ANGLES_DEG, curves, strict=True)}
    return Section(
        "Light curves of a muon",
        "As the paper's Figure 2: a 1 GeV muon starts at the centre, and the angle is taken from the middle "
        "of its track. The light arrives most sharply near 50°, where that of the whole track comes at once.",
        figures={"muon-light-curves": light_curves_figure(edges_ns, labelled)},
    )
