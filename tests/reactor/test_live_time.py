import numpy as np
import pytest
import reactor_oracles as oracle
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from nuscint import reactor
from nuscint.selection.statistics import fit_delays, poisson_interval


@pytest.fixture
def one_ms_veto(tmp_path):
    (tmp_path / "d.toml").write_text('extends = "juno"\n[analysis.veto]\nafter_muon_s = 0.001\n')
    return tmp_path / "d.toml"


def test_overlapping_vetoes_count_once_and_end_with_the_run(one_ms_veto):
    triggers = oracle.few((0, 900, 1), (500, 900, 2), (5000, 1, 3), (9800, 900, 4), (10_000, 1, 5))
    summary = reactor.select(triggers, detector=one_ms_veto, model="cuts").summary
    assert summary["live_time_s"] == pytest.approx(0.010 - 0.0015 - 0.0002)
    assert "energy above 30 MeV" in summary["muons_found_by"]
    assert reactor.select(triggers, detector="juno", model="cuts", veto=False).summary["live_time_s"] == 0.010


@given(st.lists(st.tuples(st.integers(0, 20_000), st.booleans()), min_size=1, max_size=30), st.integers(1, 9))
def test_live_time_equals_a_count_of_microseconds(juno, rows, chunk_rows):
    rows = sorted(rows)
    live = np.ones(rows[-1][0] - rows[0][0], bool)
    for time, is_muon in rows:
        live[time - rows[0][0] : time - rows[0][0] + 2000 * is_muon] = False
    triggers = oracle.few(*[(time, 1, index / 10) for index, (time, _) in enumerate(rows)])
    triggers["is_muon"] = np.array([is_muon for _, is_muon in rows])
    summary = reactor.select(triggers, detector=juno, model="cuts", chunk_rows=chunk_rows).summary
    assert summary["live_time_s"] == pytest.approx(live.sum() * 1e-6, abs=1e-12)


@pytest.mark.parametrize("chunk_rows", [7, 1500, 10**6])
def test_a_pause_is_not_live_time_but_a_slow_stream_is(chunk_rows):
    triggers, slow = oracle.stream(1, 3000, 60), oracle.stream(1, 3000, 0.2)
    time = triggers["time_ns"]
    time[1500:] += 3600 * 10**9
    paused, unbroken = (
        reactor.select(t, detector="juno", model="cuts", chunk_rows=chunk_rows).summary
        for t in (triggers, slow)
    )
    assert (paused["runs"], paused["pauses"], unbroken["pauses"]) == (1, 1, 0)
    assert paused["live_time_s"] == (time[1499] - time[0] + time[-1] - time[1500]) / 1e9
    assert unbroken["live_time_s"] == np.ptp(slow["time_ns"]) / 1e9


def test_a_muon_whose_fit_failed_still_vetoes():
    triggers = oracle.few((0, np.nan, np.nan), (100, 3, 1), (300, 2.2, 1.2)) | {
        "is_muon": np.array([1, 0, 0])
    }
    summary = reactor.select(triggers, detector="juno", model="cuts").summary
    assert (summary["cut_flow"]["model"], summary["candidates"], summary["dropped"]) == (1, 0, {})


@pytest.mark.parametrize("veto", [False, True])
def test_off_time_windows_predict_the_candidates_of_a_stream_with_no_signal(veto):
    rng = np.random.default_rng(8)
    triggers = oracle.stream(8, 400_000, 20, muon_share=0.02)
    triggers["track_dir_x"][rng.random(400_000) < 0.6] = np.nan  # A long dead time makes its handling matter.
    summary = reactor.select(triggers, detector="juno", model="cuts", veto=veto).summary
    predicted = summary["accidentals_per_day"] * summary["live_time_s"] / 86400
    assert summary["candidates"] > 300
    assert predicted == pytest.approx(summary["candidates"], abs=3 * np.sqrt(predicted))
    assert (summary["signal_survival"]["muon_veto"] < 0.9) == veto


def test_the_default_vetoes_keep_enough_signal(two_hours):
    summary = reactor.select(two_hours).summary
    assert 0.90 < summary["signal_survival"]["muon_veto"] < summary["live_time_s"] / summary["elapsed_s"]
    assert 0.97 < summary["signal_survival"]["isolation"] < 1
    assert summary["cut_flow"]["model"] > 1000  # Spallation neutrons pair with one another.
    assert summary["candidates"] < 15


@pytest.mark.parametrize("count", [0, 1, 30])
def test_poisson_interval_has_the_stated_tails(count):
    low, high = poisson_interval(count)
    assert stats.poisson.cdf(count, high) == pytest.approx(stats.norm.sf(1), rel=1e-4)
    assert (
        low == 0
        if count == 0
        else stats.poisson.sf(count - 1, low) == pytest.approx(stats.norm.sf(1), rel=1e-4)
    )


def test_delay_fit_is_unbiased_and_its_errors_cover():
    rng = np.random.default_rng(3)
    pulls = []
    for _ in range(150):
        delays = np.r_[rng.exponential(180, rng.poisson(1500)), rng.uniform(0, 2200, rng.poisson(200))]
        fit = fit_delays(delays[delays < 2200], 2200, 220)
        pulls.append(
            [(fit.flat[0] - 200) / fit.flat[1], (fit.capture_time_us[0] - 180) / fit.capture_time_us[1]]
        )
    assert np.mean(pulls, axis=0) == pytest.approx([0, 0], abs=0.3)
    assert np.std(pulls, axis=0) == pytest.approx([1, 1], abs=0.2)
