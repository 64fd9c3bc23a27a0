import numpy as np
import pytest

from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of, tube_values
from nuscint.detector.photosensors import Spread
from nuscint.simulation.atmospheric.electronics.digitiser import Digitiser
from nuscint.simulation.atmospheric.electronics.trigger import window_start_ns
from nuscint.simulation.atmospheric.light.hits import group_by_tube

JUNO = load_detector("juno")
TUBES = JUNO.pmts.count
BASELINE, STEP_MV = 4096, 0.136


def ideal_detector():
    none = Spread(mean=0)
    tube = JUNO.pmts.dynode.changed(
        count=2,
        gain=Spread(mean=1),
        charge_resolution=none,
        transit_sigma_ns=none,
        dark_rate_khz=none,
        tail_share=0,
    )
    pmts = JUNO.pmts.changed(rings=2, dynode=tube, mcp=tube.changed(count=0))
    return JUNO.changed(pmts=pmts, electronics=JUNO.electronics.changed(noise_mv=0))


def digitised(detector, tubes, times_ns, size=TUBES):
    hits = group_by_tube(np.asarray(tubes, int), np.asarray(times_ns, float), detector.pmts.count)
    return list(Digitiser(detector).batches(hits, 0.0, np.random.default_rng(3), size))


def burst_mv(count, time_ns=200.0):
    (traces,) = digitised(ideal_detector(), np.zeros(count), np.full(count, time_ns))
    return (traces.counts[0].astype(float) - BASELINE) * STEP_MV * traces.scales[0], traces


def test_a_pulse_follows_its_formula():
    time = np.maximum(np.arange(1250) - 200.4, 1e-9)
    peak = np.exp(-(np.log(time / 13) ** 2) / (2 * 0.43**2))
    overshoot = 0.01 * np.exp(-(time - 87) / 880) / (1 + np.exp((80 - time) / 20))
    voltage = burst_mv(40, 200.4)[0] / (40 * 7.6)
    assert np.abs(voltage - (peak - overshoot)).max() < 0.015
    assert np.abs(voltage + overshoot)[300:].max() < 6e-4


def test_bright_pulses_switch_gain_saturate_and_clip():
    assert burst_mv(100)[1].scales[0] == 1
    assert burst_mv(120)[1].scales[0] == pytest.approx(0.9375 / 0.136)
    for count in (300, 1000):
        x = (count * 30 / 32 / 940) ** 2.113
        factor = np.sqrt((np.sqrt(1 + 8 * x) - 1) / (4 * x))
        assert burst_mv(count)[0].max() / (7.6 * count) == pytest.approx(factor, rel=0.08)
    assert burst_mv(100_000)[1].counts.max() == 2**14 - 1


def test_empty_traces_hold_noise_and_dark_hits():
    counts = digitised(JUNO, [], [])[0].counts.astype(np.float32) - BASELINE
    dark = counts.max(axis=1) > 25
    assert counts[~dark].std() == pytest.approx(0.56 / STEP_MV, rel=0.01)
    expected = -np.expm1(-tube_values(JUNO.pmts, "dark_rate_khz") * 1250e-6).sum()
    assert dark.sum() == pytest.approx(expected, rel=0.15)
    quiet = counts[~dark][:300]
    assert np.abs(np.corrcoef(quiet)[np.triu_indices(300, 1)]).mean() < 0.03
    assert abs(np.mean(quiet[:, 1:] * quiet[:, :-1])) < 0.3


def test_the_two_types_have_their_transit_and_charge_spreads():
    counts = digitised(JUNO, np.arange(TUBES), np.full(TUBES, 200))[0].counts[:, 170:290] - float(BASELINE)
    charge = counts.sum(axis=1) * STEP_MV / 116.8 / tube_values(JUNO.pmts, "gain")
    top = np.maximum(counts - counts.max(axis=1, keepdims=True) / 2, 0)
    time = top @ np.arange(120) / top.sum(axis=1)
    types = layout_of(JUNO.pmts).types
    for kind, transit_ns, resolution, large in ((0, 1.1, 0.28, 0.0008), (1, 7.6, 0.33, 0.027)):
        assert np.ptp(np.percentile(time[types == kind], [16, 84])) / 2 == pytest.approx(transit_ns, rel=0.15)
        assert np.ptp(np.percentile(charge[types == kind], [16, 84])) / 2 == pytest.approx(
            resolution, rel=0.15
        )
        assert np.mean(charge[types == kind] > 3) == pytest.approx(large, abs=0.005)


def test_the_size_of_a_batch_changes_nothing():
    rng = np.random.default_rng(0)
    hits = rng.integers(TUBES, size=50_000), rng.uniform(-200, 1400, 50_000)
    in_parts = np.concatenate([traces.counts for traces in digitised(JUNO, *hits, size=777)])
    assert np.array_equal(in_parts, digitised(JUNO, *hits)[0].counts)


def test_the_trigger_follows_the_light_and_not_the_clock_of_the_truth():
    def start_ns(tubes, time_ns, seed):
        hits = group_by_tube(np.arange(tubes), np.full(tubes, time_ns), TUBES)
        return window_start_ns(JUNO, hits, np.random.default_rng(seed))

    assert start_ns(100, 50.0, 0) is None
    assert start_ns(0, 50.0, 0) is None
    leads = np.array(
        [time_ns - start_ns(1000, time_ns, seed) for seed, time_ns in enumerate(np.linspace(0, 900, 60))]
    )
    assert 284 <= leads.min() < 286
    assert 298 < leads.max() <= 300
