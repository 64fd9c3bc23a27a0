"""The validation of electronics, calibration and features."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from nuscint.atmospheric.calibration import calibrate
from nuscint.atmospheric.chain import Chain
from nuscint.atmospheric.displays import event_sections
from nuscint.atmospheric.extraction import feature_arrays
from nuscint.atmospheric.simulation import simulate
from nuscint.detector import Detector
from nuscint.detector.layout import TUBE_TYPES, layout_of
from nuscint.detector.photosensors import Spread
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FIRST_HIT, PEAK, PEAK_TIME, SLOPE
from nuscint.io.waveforms import Waveforms
from nuscint.progress import track
from nuscint.report.page import Section, Table
from nuscint.report.waveforms import FEATURE_LABELS, features_figure
from nuscint.simulation.atmospheric.electronics.digitiser import Digitiser
from nuscint.simulation.atmospheric.pulser import pulser_waveforms
from nuscint.simulation.atmospheric.source import EventSource, SourceSettings
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.levelling import baselines
from nuscint.waveform.reference import FourierExtractor
from nuscint.waveform.settings import FeatureSettings, FirstHitRule

SEED = 5
TUBES_CHECKED = 1500
# Mean and spread over tubes in a sample from JUNO's own simulation, of about 7.5 GeV visible on average:
# outputs/fea6/norm_stats.json of github.com/liuwenchao7/CNN-DeepSphere.
JUNO_FEATURES = {
    CHARGE: (740.0, 1167.0),
    FIRST_HIT: (347.0, 129.0),
    SLOPE: (1.23, 2.99),
    CHARGE_RATIO: (0.025, 0.017),
    PEAK: (16.8, 29.1),
    PEAK_TIME: (364.0, 136.0),
}
BRIGHT_MEV = 4000


@dataclass(frozen=True)
class Survey:
    """Some tubes of some neutrino events. Arrays are (events, tubes, ...); the keys are first-hit rules."""

    fused: dict[str, np.ndarray]
    fourier: dict[str, np.ndarray]
    photoelectrons: np.ndarray
    first_photoelectron_ns: np.ndarray
    visible_mev: np.ndarray
    types: np.ndarray


def waveform_sections(detector: Detector, quick: bool) -> list[Section]:
    survey = take_survey(detector, 15 if quick else 300)
    with TemporaryDirectory() as folder:
        sample = Path(folder, "one-event.h5")
        simulate(sample, n=1, seed=SEED, detector=detector)
        pictures = event_sections(sample, 0)
    return [
        *pictures,
        Section(
            "Features against truth and against plain FFTs",
            f"{len(survey.types)} PMTs of {len(survey.visible_mev)} GENIE events, with the calibration from "
            "the simulated Ge-68 run. The FFT version has the same templates and filter, and is given the "
            "kernel's baselines.",
            [fourier_table(survey), first_hit_table(survey), charge_table(survey)],
        ),
        _juno_section(survey),
        Section(
            "Another tube",
            "A faster and smaller pulse, sampled every 2 ns, calibrated from 3,000 triggers with pulses at "
            "any time and no truth. Its charge is then compared with the true number of photoelectrons.",
            [other_tube_table(detector)],
        ),
    ]


def take_survey(detector: Detector, events: int) -> Survey:
    chain = Chain(detector)
    readout = chain.digitiser.readout
    tubes = np.sort(np.random.default_rng(SEED).permutation(readout.channels)[:TUBES_CHECKED])
    calibration, readout = chain.calibration.of_channels(tubes), replace(readout, channels=len(tubes))
    rules = {rule: FeatureSettings(first_hit=rule) for rule in get_args(FirstHitRule)}
    kernels = {rule: FeatureExtractor(calibration, readout, settings) for rule, settings in rules.items()}
    plain = {rule: FourierExtractor(calibration, readout, settings) for rule, settings in rules.items()}
    fused: dict[str, list[np.ndarray]] = {rule: [] for rule in rules}
    fourier: dict[str, list[np.ndarray]] = {rule: [] for rule in rules}
    truth = []
    with EventSource(SourceSettings(), detector) as source:
        for index in track(range(events), "Checking features"):
            event = source.event(SEED, index)
            exposure = chain.expose(event.deposits, SEED, index)
            whole = chain.waveforms(exposure)
            if whole is None or exposure.start_ns is None:
                continue
            traces = whole.take(tubes)._replace(channels=np.arange(len(tubes)))
            for rule in rules:
                fused[rule].append(kernels[rule](traces)[0])
                fourier[rule].append(plain[rule](traces, baselines(traces, kernels[rule].levelling)))
            hits = exposure.hits
            truth.append(
                (hits.counts[tubes], hits.first_ns[tubes] - exposure.start_ns, event.truth["visible_mev"])
            )
    photoelectrons, first_ns, visible_mev = (np.array(column) for column in zip(*truth, strict=True))
    return Survey(
        {rule: np.stack(rows) for rule, rows in fused.items()},
        {rule: np.stack(rows) for rule, rows in fourier.items()},
        photoelectrons,
        first_ns,
        visible_mev,
        layout_of(detector.pmts).types[tubes],
    )


def fourier_agreement(fused: np.ndarray, fourier: np.ndarray) -> list[float]:
    """The shares of hit traces that agree in charge, first hit, peak time, and all three."""
    hit = np.isfinite(fourier[..., FIRST_HIT]) | np.isfinite(fused[..., FIRST_HIT])
    fused, fourier = fused[hit], fourier[hit]
    agree = [np.abs(fused[:, CHARGE] - fourier[:, CHARGE]) < 0.01 * np.abs(fourier[:, CHARGE])]
    agree += [np.abs(fused[:, column] - fourier[:, column]) < 0.2 for column in (FIRST_HIT, PEAK_TIME)]
    return [float(np.mean(each)) for each in (*agree, np.all(agree, axis=0))]


def fourier_table(survey: Survey) -> Table:
    rows = [
        [rule, *(f"{100 * share:.2f}" for share in fourier_agreement(fused, survey.fourier[rule]))]
        for rule, fused in survey.fused.items()
    ]
    header = [
        "First-hit rule",
        "Charge within 1 %",
        "First hit within 0.2 ns",
        "Peak time within 0.2 ns",
        "All three",
    ]
    return Table(header, rows, "Hit traces on which the fused kernel agrees with Eq. 4 by FFT (%)")


def first_hit_table(survey: Survey) -> Table:
    rows = []
    for code, name in enumerate(TUBE_TYPES):
        for rule, features in survey.fused.items():
            late = (features[..., FIRST_HIT] - survey.first_photoelectron_ns)[:, survey.types == code]
            late = late[np.isfinite(late)]
            if len(late):
                errors = np.percentile(np.abs(late - np.median(late)), [68, 95, 99])
                rows.append([name, rule, f"{np.median(late):.1f}", *(f"{error:.1f}" for error in errors)])
    header = ["Tube", "First-hit rule", "Median delay", "68 % within", "95 % within", "99 % within"]
    return Table(header, rows, "The first hit against the first photoelectron at the cathode (ns)")


def charge_table(survey: Survey) -> Table:
    charge, true = survey.fused["paper"][..., CHARGE], survey.photoelectrons
    rows = []
    for low, high in ((10, 30), (30, 100), (100, 300), (300, 1000), (1000, 3000), (3000, 10_000)):
        ratios = (charge / np.maximum(true, 1))[(true >= low) & (true < high) & np.isfinite(charge)]
        if len(ratios):
            rows.append([f"{low} to {high}", f"{ratios.mean():.3f}", f"{ratios.std():.3f}"])
    caption = "Charge over true photoelectrons. Late light misses the window, and bright tubes saturate"
    return Table(["Photoelectrons", "Mean", "Spread"], rows, caption)


def _juno_section(survey: Survey) -> Section:
    everything = survey.fused["first-peak"]
    bright = everything[survey.visible_mev >= min(BRIGHT_MEV, survey.visible_mev.max())]
    rows = [
        [label]
        + [
            f"{np.nanmean(each[..., column]):.3g} ± {np.nanstd(each[..., column]):.3g}"
            for each in (everything, bright)
        ]
        + ["{:g} ± {:g}".format(*JUNO_FEATURES[column])]
        for column, label in enumerate(FEATURE_LABELS)
    ]
    header = ["Feature", "All events", f"Above {BRIGHT_MEV / 1000:g} GeV visible", "JUNO's simulation"]
    return Section(
        "Features beside those of JUNO's simulation",
        "The reference is a public summary of a sample from JUNO's own simulation. It uses the first-peak "
        "rule, as do our columns here, and is brighter than the atmospheric spectrum. The figure shows our "
        "bright events.",
        [Table(header, rows, "Mean and spread over PMTs")],
        {"feature-distributions": features_figure(bright.reshape(-1, len(FEATURE_LABELS)), JUNO_FEATURES)},
    )


def other_tube_table(detector: Detector) -> Table:
    pmts, electronics = detector.pmts, detector.electronics
    tube = next(iter(pmts.kinds.values())).changed(
        count=4, dark_rate_khz=Spread(mean=0), gain=Spread(mean=1, sigma=0.2)
    )
    pulse = electronics.pulse.changed(peak_ns=8, log_sigma=0.5, height_mv=6)
    bench = detector.changed(
        pmts=pmts.parse(
            {"radius_m": pmts.radius_m, "rings": 2, "first_ring_deg": 45, "seed": pmts.seed, "dynode": tube}
        ),
        electronics=electronics.changed(sample_ns=2, samples=400, pulse=pulse),
    )
    digitiser, rng = Digitiser(bench), np.random.default_rng(SEED)

    def recorded(photoelectrons: np.ndarray, span_ns: tuple[float, float]) -> Waveforms:
        return Waveforms(pulser_waveforms(digitiser, photoelectrons, span_ns, rng), sample_ns=2, polarity=1)

    tests = {count: recorded(np.full((1000, 4), count), (300, 360)) for count in (0, 10, 20, 40, 60)}
    rows = []
    for mean in (0.1, 1.0, 2.5):
        calibration = calibrate(recorded(rng.poisson(mean, (3000, 4)), (0, 780)))
        found = {count: feature_arrays(waveforms, calibration)[0] for count, waveforms in tests.items()}
        scales = np.array([found[count][..., CHARGE].mean(axis=0) / count for count in tests if count])
        rows.append(
            [
                mean,
                f"{scales.mean(axis=0).min():.3f} to {scales.mean(axis=0).max():.3f}",
                f"{100 * np.ptp(scales.mean(axis=1)) / scales.mean():.1f}",
                f"{100 * np.isfinite(found[0][..., FIRST_HIT]).mean():.2f}",
            ]
        )
    header = [
        "Calibration light (PE)",
        "Charge over truth, 4 tubes",
        "Change from 10 to 60 PE (%)",
        "Noise with a time (%)",
    ]
    return Table(header, rows)
