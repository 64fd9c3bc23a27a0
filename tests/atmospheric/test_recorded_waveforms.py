"""Pulses from real tubes. The recordings have no truth, so Poisson's law and sums of traces stand in."""

import h5py
import numpy as np
import pytest
from pulse_bench import Bench, save_waveforms

from nuscint.atmospheric import calibrate, feature_arrays
from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.io.waveforms import Waveforms
from nuscint.waveform.self_check import check_low_light


@pytest.fixture(scope="module")
def led(shared):
    with np.load(shared / "atmospheric/uzh_r12699_led_waveforms.npz") as arrays:
        return np.stack([arrays["ch0"], arrays["ch1"]], axis=1)


def charges_by_command(run, counts, folder):
    waveforms = save_waveforms(folder / "led.h5", counts, sample_ns=2.0, polarity=-1)
    assert run("atmospheric", "calibrate", waveforms, "-o", folder / "calibration.h5").code == 0
    outcome = run(
        "atmospheric",
        "features",
        waveforms,
        "--calibration",
        folder / "calibration.h5",
        "-o",
        folder / "sample.h5",
    )
    assert outcome.code == 0
    with h5py.File(folder / "sample.h5") as file:
        return file["features"][..., CHARGE]


def poisson_pe(counts):
    heights = (np.median(counts, axis=2, keepdims=True) - counts).max(axis=2)
    return -np.log(np.mean(heights < 30, axis=0))


def test_the_mean_charge_agrees_with_the_share_of_empty_traces(run, led, tmp_path):
    charges = charges_by_command(run, led, tmp_path)
    assert poisson_pe(led) == pytest.approx([0.9, 2.3], abs=0.06)
    assert charges.mean(axis=0) == pytest.approx(poisson_pe(led), rel=0.1)
    # The calibration counts empty traces too. The peak of single photoelectrons is evidence of its own.
    fainter = charges[:, 0]
    assert np.median(fainter[(fainter > 0.4) & (fainter < 1.6)]) == pytest.approx(1, abs=0.1)
    assert np.sum(np.abs(fainter - 1) < 0.15) > 1.5 * max(
        np.sum(np.abs(fainter - centre) < 0.15) for centre in (0.4, 1.7)
    )


def test_the_root_file_of_the_same_run_gives_the_same(run, shared, tmp_path):
    import uproot

    tree = uproot.open(shared / "users/no-licence/pmt_led_waveforms.root")["t1"]
    counts = np.stack([np.stack(tree[name].array(library="np")) for name in ("wf0", "wf1")], axis=1)
    assert charges_by_command(run, counts, tmp_path).mean(axis=0) == pytest.approx(
        poisson_pe(counts), rel=0.1
    )


def test_held_out_traces_and_their_sums(led):
    for check in check_low_light(led, 2.0, -1, empty_below=30, dark_samples=104):
        assert check.mean_charge_pe == pytest.approx(check.poisson_pe, rel=0.1)
        assert check.pile_up_pe[[0, -1]] == pytest.approx([10, 60], rel=0.05)
        assert check.pile_up_ratio == pytest.approx(1, abs=0.02)
        assert check.noise_with_time < 0.01
        assert check.follows_shift > 0.99


def test_the_measured_pulse_of_another_experiment(shared):
    with h5py.File(shared / "users/no-licence/jinping_spe_template.h5") as file:
        pulse = file["spe"][:60] / file["spe"][:].min()
    bench = Bench(
        shape=lambda time_ns: np.interp(time_ns, np.arange(60), pulse, 0, 0), heights=(22, 30), noise=1
    )
    rng = np.random.default_rng(0)
    calibration = calibrate(Waveforms(bench.low_light(1.0, rng), **bench.attributes))
    none, ten, sixty = (
        feature_arrays(Waveforms(bench.fixed(count, (200, 260), rng), **bench.attributes), calibration)[0]
        for count in (0, 10, 60)
    )
    assert sixty[..., CHARGE].mean(axis=0) == pytest.approx(60, rel=0.1)
    assert 6 * ten[..., CHARGE].mean() == pytest.approx(sixty[..., CHARGE].mean(), rel=0.02)
    assert np.isfinite(none[..., FIRST_HIT]).mean() < 0.01


def test_ten_sipm_traces_are_too_few_and_the_message_says_so(run, shared, tmp_path):
    with h5py.File(shared / "users/no-licence/legend_sipm_waveforms.lh5") as file:
        counts = np.stack([file[f"ch{channel}/raw/waveform/values"][:] for channel in range(6)], axis=1)
    waveforms = save_waveforms(tmp_path / "sipm.h5", counts, sample_ns=16, polarity=1)
    outcome = run("atmospheric", "calibrate", waveforms, "-o", tmp_path / "calibration.h5")
    assert outcome.code == 2
    assert "of its 10 traces" in outcome.err
