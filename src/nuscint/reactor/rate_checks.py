"""Rates, cut efficiencies and spectra beside JUNO's published figures."""

from pathlib import Path

import numpy as np

from nuscint.detector import Detector
from nuscint.io.numbers import as_floats
from nuscint.io.tables import read_table
from nuscint.reactor import samples
from nuscint.reactor.sources import Draw, open_sources, simulated_process
from nuscint.report.checks import Check, Comparison, Overlay
from nuscint.selection.pairs import Columns, WeightedPairs, length
from nuscint.selection.scorers.box import cut_results, passes
from nuscint.simulation.reactor.singles import Singles

# arXiv:2204.13249: the share that its muon veto leaves, and backgrounds a day after the cuts and that veto.
_VETO_SURVIVAL = 0.916
_PUBLISHED_PER_DAY = {"geoneutrino": 1.2, "li9_he8": 0.8, "fast_neutron": 0.1, "alpha_n": 0.05}
# arXiv:2406.12901, Table 3, in %.
_TABLE_3 = {"volume": 91.7, "energy": 98.7, "delay": 99.0, "distance": 99.4}
_TABLE_3_ALL_BUT_VOLUME, _TABLE_3_COMBINED = 97.1, 89.9
_JUNO_BACKGROUNDS = ("li9_he8", "geo", "world_reactors", "bipo214", "other")


def rate_comparisons(
    detector: Detector,
    seed: int,
    effort: float,
    juno_spectrum: str | Path | None,
    accidental_spectrum: str | Path | None,
) -> list[Comparison]:
    measured = _read(juno_spectrum, ("e_lo_mev", "e_hi_mev", "observed", *_JUNO_BACKGROUNDS))
    designed = _read(accidental_spectrum, ("e_vis_mev", "events_per_day_per_20kev"))
    cuts, draw = detector.analysis.cuts, Draw("test", seed, 0)
    made = samples.interactions(draw.rng(), detector, "reactor", draw.of(1e6 * effort).count)
    signal = made.pairs
    accidentals = open_sources(detector).accidentals(draw.of(2e7 * effort))
    accidentals = accidentals[passes(cuts, accidentals.columns)]
    singles, rate_hz = Singles(detector).triggers(draw.rng(1), draw.of(2e6 * effort).count)
    rates = [
        Check.within(0.03, "antineutrino interactions a day", made.per_day, 57.4),
        Check.within(0.03, "singles, Hz (tuned)", rate_hz.sum(), 59),
        Check.within(
            0.05,
            "singles inside 17.2 m, Hz (tuned)",
            rate_hz[length(singles.position) <= cuts.radius_m].sum(),
            7.2,
        ),
        Check.within(0.3, "accidentals a day after the cuts", accidentals.weight.sum(), 0.87),
    ]
    for process, published in _PUBLISHED_PER_DAY.items():
        pairs = simulated_process(detector, process, draw.of(1e5 * effort))
        left = _VETO_SURVIVAL * pairs.rate(passes(cuts, pairs.columns))
        rates.append(
            Check.within(0.1, f"{process} a day after the cuts and the veto (tuned)", left, published)
        )
    spectra = [
        _prompt_spectrum(signal[passes(cuts, signal.columns)], measured),
        _accidental_spectrum(accidentals, designed),
    ]
    return [
        Comparison(
            "Rates",
            "Against JUNO's design figures. Those marked as tuned are inputs, checked after resolution and cuts.",
            rates,
        ),
        _table_3(signal, detector),
        Comparison(
            "Spectra",
            "After the standard cuts. JUNO's points may not be redistributed; "
            "--juno-spectrum and --accidental-spectrum add your copies.",
            [check for checks, _ in spectra for check in checks],
            [overlay for _, overlay in spectra],
        ),
    ]


def _read(path: str | Path | None, names: tuple[str, ...]) -> Columns | None:
    if path is None:
        return None
    table = read_table(path, dict.fromkeys(names, float))
    return {name: as_floats(table, name, str(path)) for name in names}


def _table_3(signal: WeightedPairs, detector: Detector) -> Comparison:
    results = cut_results(detector.analysis.cuts, signal.columns)
    checks = [
        Check(f"{name} cut alone, %", 100 * results[name].mean(), published, 1.0)
        for name, published in _TABLE_3.items()
    ]
    but_volume = results["energy"] & results["delay"] & results["distance"]
    checks.append(Check("all but the volume cut, %", 100 * but_volume.mean(), _TABLE_3_ALL_BUT_VOLUME, 1.0))
    checks.append(Check("all cuts, %", 100 * (but_volume & results["volume"]).mean(), _TABLE_3_COMBINED, 1.0))
    return Comparison(
        "Cut efficiencies",
        "Against Table 3 of arXiv:2406.12901, out of the pairs in which both signals trigger.",
        checks,
    )


def _prompt_spectrum(signal: WeightedPairs, measured: Columns | None) -> tuple[list[Check], Overlay]:
    edges = (
        np.arange(0.7, 9, 0.1) if measured is None else np.r_[measured["e_lo_mev"], measured["e_hi_mev"][-1]]
    )
    centre, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    ours = np.histogram(signal.columns["e_prompt_mev"], edges)[0] / len(signal)
    checks, reference = [], []
    if measured is not None:
        background = np.sum([measured[name] for name in _JUNO_BACKGROUNDS], axis=0)
        net = measured["observed"] - background
        expected = ours * net.sum() + background
        chi2 = np.sum((measured["observed"] - expected) ** 2 / expected)
        checks = [
            Check(
                "measured prompt spectrum: χ² of the shape, beside its degrees of freedom",
                chi2,
                len(net) - 1,
                3 * np.sqrt(2 * len(net)),
            ),
            Check.within(
                0.02,
                "measured prompt spectrum: mean MeV",
                ours @ centre / ours.sum(),
                net @ centre / net.sum(),
            ),
        ]
        reference = [(centre, net / net.sum() / width)]
    return checks, Overlay(
        "Antineutrinos", ("prompt energy [MeV]", "share per MeV"), [(centre, ours / width)], reference
    )


def _accidental_spectrum(accidentals: WeightedPairs, designed: Columns | None) -> tuple[list[Check], Overlay]:
    energy, edges = accidentals.columns["e_prompt_mev"], np.arange(0.7, 3.6, 0.04)
    ours = np.histogram(energy, edges, weights=accidentals.weight)[0] * _VETO_SURVIVAL / 2
    checks, reference = [], []
    if designed is not None:
        order = np.argsort(designed["e_vis_mev"])
        points = designed["e_vis_mev"][order], designed["events_per_day_per_20kev"][order]
        grid = np.linspace(points[0][0], points[0][-1], 400)
        theirs = np.cumsum(np.interp(grid, *points))
        # The reference has the Tl208 line near 2.75 MeV, so its energy scale is not ours.
        for label, scale in (("on our scale", 1.0), ("with our scale raised 5 %", 1.05)):
            mine = np.cumsum(np.histogram(scale * energy, grid, weights=accidentals.weight)[0])
            gap = np.abs(mine / mine[-1] - theirs[1:] / theirs[-1]).max()
            checks.append(
                Check(f"design accidentals: largest gap of the cumulative shares, {label}", gap, 0.0, 0.1)
            )
        reference = [points]
    return checks, Overlay(
        "Accidentals", ("prompt energy [MeV]", "a day per 20 keV"), [(edges[1:] - 0.02, ours)], reference
    )
