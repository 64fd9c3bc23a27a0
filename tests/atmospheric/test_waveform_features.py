from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pulse_bench import Bench, with_overshoot

from nuscint.atmospheric import calibrate, feature_arrays
from nuscint.atmospheric.waveform_validation import fourier_agreement
from nuscint.errors import InputError
from nuscint.io.samples import CHARGE, CHARGE_RATIO, FIRST_HIT, PEAK, PEAK_TIME, SLOPE
from nuscint.io.waveforms import Readout, Traces, Waveforms
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.levelling import baselines
from nuscint.waveform.reference import FourierExtractor
from nuscint.waveform.settings import FeatureSettings

BENCH = Bench(shape=with_overshoot)
SMOOTH = replace(BENCH, resolution=0.0)


@pytest.fixture(scope="module")
def calibration():
    return calibrate(Waveforms(BENCH.low_light(1.0, np.random.default_rng(0)), **BENCH.attributes))


def measured(counts, calibration, bench=BENCH, **keywords):
    return feature_arrays(Waveforms(counts, **bench.attributes), calibration, **keywords)


@pytest.mark.parametrize(
    ("bench", "mean"),
    [
        (Bench(), 0.1),
        (Bench(), 2.5),
        (Bench(shape=with_overshoot), 0.3),
        (Bench(shape=with_overshoot, polarity=1, pedestal=200, sample_ns=1, samples=700), 2.5),
        (Bench(heights=(12, 16), noise=1, samples=200, sample_ns=4), 1.0),
        (Bench(noise=0), 1.0),
    ],
)
def test_the_charge_is_right_and_linear_and_noise_gets_no_time(bench, mean):
    rng = np.random.default_rng(1)
    calibration = calibrate(Waveforms(bench.low_light(mean, rng), **bench.attributes))
    assert calibration.mean_pe == pytest.approx(mean, rel=0.2)
    scales = np.array(
        [
            measured(bench.fixed(n, (200, 280), rng), calibration, bench)[0][..., CHARGE].mean(axis=0) / n
            for n in (10, 60)
        ]
    )
    assert scales == pytest.approx(1, abs=0.1)
    assert scales[0].mean() == pytest.approx(scales[1].mean(), rel=0.02)
    noise = measured(bench.fixed(0, (0, 0), rng, 1000), calibration, bench)[0]
    assert np.isfinite(noise[..., FIRST_HIT]).mean() < 0.01
    assert abs(noise[..., CHARGE].mean()) < 0.05


def test_pulses_that_are_too_weak_to_trust_get_a_warning(caplog):
    bench = Bench(heights=(7, 40), noise=1, samples=128, sample_ns=4)
    calibrate(Waveforms(bench.low_light(1.0, np.random.default_rng(0)), **bench.attributes))
    assert "in 1 of 2 channels" in caplog.text


def test_each_channel_gets_its_own_template():
    rng = np.random.default_rng(2)
    benches = [
        Bench(heights=(50,), shape=lambda t, sigma=sigma: np.exp(-0.5 * ((t - 20) / sigma) ** 2))
        for sigma in (3, 7)
    ]
    counts = np.concatenate([bench.low_light(0.7, rng) for bench in benches], axis=1)
    pulses = calibrate(Waveforms(counts, **BENCH.attributes)).pulses()
    assert pulses.max(axis=1) == pytest.approx(50, rel=0.08)
    assert pulses.sum(axis=1) / pulses.max(axis=1) == pytest.approx(
        np.sqrt(2 * np.pi) * np.array([3, 7]) / 2, rel=0.06
    )


@pytest.mark.parametrize("rule", ["paper", "first-peak"])
def test_the_kernel_agrees_with_plain_ffts(calibration, rule):
    rng = np.random.default_rng(3)
    counts = BENCH.record(rng.integers(3, 60, (400, 2)), (150, 300), rng)
    readout, traces = Waveforms(counts, **BENCH.attributes).readout, Traces.of_events(counts)
    settings = FeatureSettings(first_hit=rule)
    kernel = FeatureExtractor(calibration, readout, settings)
    fused = kernel(traces)[0]
    plain = FourierExtractor(calibration, readout, settings)(traces, baselines(traces, kernel.levelling))
    assert min(fourier_agreement(fused, plain)[:3]) > 0.99
    for column in (SLOPE, CHARGE_RATIO, PEAK):
        assert np.percentile(np.abs(fused[:, column] / plain[:, column] - 1), 90) < 0.02


def test_features_follow_their_definitions(calibration):
    counts = BENCH.fixed(40, (200, 230), np.random.default_rng(4), events=1)
    extractor, traces = FeatureExtractor(calibration, Readout(2, 300, 2.0, -1)), Traces.of_events(counts)
    features, rate = extractor(traces)[0][1], extractor.deconvolved(traces, 1)
    fine_ns = np.arange(0, 598, 0.001)
    fine = np.interp(fine_ns, 2.0 * np.arange(300), rate)
    first = int(np.argmax(fine >= 0.2 * rate.max()))
    assert features[CHARGE] == pytest.approx(2 * rate.sum(), rel=1e-4)
    assert features[FIRST_HIT] == pytest.approx(fine_ns[first], abs=0.002)
    assert features[SLOPE] == pytest.approx((fine[first + 4000] - fine[first]) / 4, rel=0.01)
    assert features[CHARGE_RATIO] == pytest.approx(
        fine[first : first + 4000].sum() / 1000 / features[CHARGE], rel=0.01
    )
    assert features[PEAK] == rate.max()
    assert features[PEAK_TIME] == pytest.approx(2 * rate.argmax(), abs=1)


def test_times_follow_a_shift_between_samples(calibration):
    rng = np.random.default_rng(5)
    starts = np.linspace(200, 232, 41)
    times = np.array(
        [measured(SMOOTH.fixed(20, (start, start), rng, 1), calibration)[0][0, 0] for start in starts]
    )
    assert np.ptp(times[:, FIRST_HIT] - starts) < 0.6
    assert np.ptp(times[:, PEAK_TIME] - starts) < 0.5


def test_the_two_rules_part_when_a_small_pulse_comes_first(calibration):
    rng = np.random.default_rng(6)
    counts = SMOOTH.fixed(4, (200, 200), rng, 20) + SMOOTH.fixed(40, (300, 300), rng, 20) - 3000
    paper, first_peak = (
        measured(counts, calibration, first_hit=rule)[0][..., FIRST_HIT] for rule in ("paper", "first-peak")
    )
    assert paper - first_peak == pytest.approx(100, abs=1)


@pytest.mark.parametrize("start_ns", [-5, 10, 60, 500, 592])
def test_a_pulse_near_an_end_never_gets_a_false_time(calibration, start_ns):
    features = measured(SMOOTH.fixed(5, (start_ns, start_ns), np.random.default_rng(7), 50), calibration)[0]
    times = features[..., FIRST_HIT]
    assert np.all(np.isnan(times) | (np.abs(times - start_ns) < 8))
    if 0 < start_ns < 550:
        assert np.isfinite(times).all()
        assert features[..., CHARGE].mean() == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize("sample", [0, 1, -2, -1])
def test_a_spike_in_the_first_or_last_sample_never_gets_time_zero(calibration, sample):
    counts = BENCH.fixed(0, (0, 0), np.random.default_rng(3), 20)
    counts[:, :, sample] -= 300
    times = measured(counts, calibration)[0][..., [FIRST_HIT, PEAK_TIME]]
    assert np.all(np.isnan(times) | ((times > 0) & (np.abs(times - 2 * (sample % 300)) < 20)))


def test_flat_traces_have_no_times_and_clipped_ones_are_flagged(calibration):
    rng = np.random.default_rng(8)
    flat = np.full((1, 2, 300), 3000, np.uint16)
    counts = np.concatenate([flat, BENCH.fixed(30, (200, 220), rng, 1), BENCH.fixed(400, (200, 220), rng, 1)])
    for limit in (None, 0):
        features, saturated = feature_arrays(
            Waveforms(counts, **BENCH.attributes, adc_limit=limit), calibration
        )
        assert saturated.tolist() == [[False, False], [False, False], [True, True]]
    assert np.isnan(features[0][:, [FIRST_HIT, SLOPE, CHARGE_RATIO, PEAK_TIME]]).all()
    assert features[0][:, [CHARGE, PEAK]] == pytest.approx(0, abs=1e-4)


def test_a_dead_channel_gets_no_features_and_spoils_no_other():
    counts = BENCH.low_light(1.0, np.random.default_rng(9))
    counts[:, 0] = 3000
    calibration = calibrate(Waveforms(counts, **BENCH.attributes))
    features = measured(counts, calibration)[0]
    assert np.isnan(features[:, 0]).all()
    assert features[:, 1, CHARGE].mean() == pytest.approx(1, rel=0.1)


@given(
    st.integers(80, 420),
    st.sampled_from(["int16", "uint16", ">i2", "int32", "uint64"]),
    st.integers(0, 9000),
    st.integers(0, 99),
)
def test_length_type_pedestal_and_polarity_do_not_matter(calibration, samples, dtype, offset, seed):
    counts = replace(BENCH, samples=samples).fixed(12, (90, 110), np.random.default_rng(seed), 3)
    expected = measured(counts, calibration)[0]
    mirrored = (4000 + offset - counts.astype(int)).astype(dtype)
    found = measured(mirrored, calibration, replace(BENCH, polarity=1))[0]
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    assert np.abs(expected[..., FIRST_HIT] - 98).max() < 14


@given(st.integers(80, 300), st.integers(0, 999))
def test_any_counts_give_times_inside_the_trace_or_none(calibration, samples, seed):
    rng = np.random.default_rng(seed)
    counts = rng.choice([0, 1, 30_000, 65_535], (4, 2, samples), p=rng.dirichlet([0.2] * 4)).astype(np.uint16)
    features = measured(counts, calibration)[0]
    times = features[..., [FIRST_HIT, PEAK_TIME]]
    assert not np.isinf(features).any()
    assert np.all(np.isnan(times) | ((times > 0) & (times < 2 * samples)))


def test_the_kernel_refuses_traces_that_do_not_fit(calibration):
    extractor = FeatureExtractor(calibration, Readout(2, 300, 2.0, -1))
    good = Traces.of_events(np.zeros((1, 2, 300), np.int16))
    for bad in (
        good._replace(counts=good.counts[:, :200]),
        good._replace(counts=good.counts.astype(float)),
        good._replace(channels=good.channels + 1),
        good._replace(scales=good.scales * np.nan),
    ):
        with pytest.raises(InputError):
            extractor(bad)
