import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import mannwhitneyu, vonmises_fisher

from nuscint.direction.cones import ConeCalibration
from nuscint.direction.resolution import (
    area_under_curve,
    change_of,
    gaussian_width,
    mean,
    measure,
    opening_angle_deg,
    quantile68,
)
from nuscint.direction.scores import Scores, in_bins


def test_opening_angles_of_parallel_opposite_and_zero_vectors():
    a = np.array([[0, 0, 1.0], [0, 0, 1], [0, 0, 2], [1, 1e-9, 0], [0, 0, 0]])
    b = np.array([[0, 0, 1.0], [0, 0, -1], [3, 0, 3], [1, 0, 0], [0, 0, 1]])
    assert opening_angle_deg(a, b) == pytest.approx([0, 180, 45, np.degrees(1e-9), 0])


def test_a_weight_counts_like_repeating_the_event():
    rng = np.random.default_rng(0)
    values, weights = rng.random(501), rng.integers(0, 5, 501)
    assert quantile68(values, weights) == np.quantile(np.repeat(values, weights), 0.68, method="inverted_cdf")


def test_copies_of_an_event_do_not_shrink_the_error():
    values = np.random.default_rng(0).normal(size=400)
    copies = measure(mean, np.tile(values, 10), np.ones(4000), np.tile(np.arange(400), 10))
    assert copies.error == pytest.approx(1 / np.sqrt(400), rel=0.2)


def test_cones_hold_68_percent_at_every_charge_and_width():
    def events(seed):
        rng = np.random.default_rng(seed)
        log_charge, width = rng.uniform(12, 17, 20_000), rng.choice([0.5, 4.0, 20.0], 20_000)
        # The estimator's widths are too alike, and blind to the charge.
        return rng.rayleigh(width * np.exp(-0.3 * (log_charge - 14))), 0.5 * np.log(width), log_charge

    cones = ConeCalibration.fit(*events(0), np.ones(20_000))
    angles, log_width, log_charge = events(1)
    inside = angles <= cones.cone_deg(np, log_width, log_charge)
    for rows in (log_charge < 13, log_charge > 16, log_width < 0, log_width > 1):
        assert inside[rows].mean() == pytest.approx(0.68, abs=0.025)
    assert cones.cone_deg(np, np.array([50.0]), np.array([3.0])) == pytest.approx(180)


def test_unusable_events_count_against_the_resolution():
    true = np.tile([0.0, 0.0, -1.0], (100, 1))
    truth = {"direction": true, "weight": np.ones(100), "generator_event": np.arange(100)}
    found, cones = true.copy(), np.ones(100)
    found[:40], cones[:40] = np.nan, np.nan
    summary = Scores(truth, {"direction": found, "cone68_deg": cones}).summary(np.ones(100, bool))
    assert (summary["unusable"], summary["angle68_deg"], summary["cone_coverage"]) == (40, 180, 1)


@pytest.mark.parametrize("concentration", [1, 100, 5000])
def test_cones_recover_a_fisher_distribution(concentration):
    drawn = vonmises_fisher([0, 0, 1], concentration).rvs(4000, random_state=0)
    nothing = np.zeros(4000)
    cones = ConeCalibration.fit(opening_angle_deg(drawn, np.eye(3)[2]), nothing, nothing, np.ones(4000))
    exact = np.degrees(np.arccos(1 + np.log1p(0.68 * np.expm1(-2 * concentration)) / concentration))
    assert cones.cone_deg(np, nothing, nothing)[0] == pytest.approx(exact, rel=0.03)


def test_the_gaussian_width_ignores_far_tails():
    rng = np.random.default_rng(0)
    core = rng.normal(3, 5, 20_000)
    assert gaussian_width(core, np.ones(20_000)) == pytest.approx(5, rel=0.02)
    with_tails = np.append(core, rng.uniform(-150, 150, 600))
    assert with_tails.std() > 14
    assert gaussian_width(with_tails, np.ones(20_600)) == pytest.approx(5, rel=0.03)


def test_the_area_under_the_curve_is_mann_and_whitneys_with_ties_and_weights():
    rng = np.random.default_rng(0)
    signal, repeats = rng.random(300) < 0.4, rng.integers(1, 4, 300)
    scores = rng.integers(0, 8, 300) + 2 * signal
    ones, others = (np.repeat(scores[rows], repeats[rows]) for rows in (signal, ~signal))
    expected = mannwhitneyu(ones, others).statistic / (len(ones) * len(others))
    assert area_under_curve(np.column_stack([scores, signal]), repeats) == pytest.approx(expected)


def test_a_paired_difference_cancels_what_both_share():
    values = np.random.default_rng(0).normal(size=400)
    change = measure(change_of(mean), np.column_stack([values, values + 0.5]), np.ones(400), np.arange(400))
    assert change == pytest.approx((0.5, 0))


@given(st.lists(st.floats(0, 10), min_size=5, max_size=60))
def test_bins_lose_no_event_and_none_is_too_small(values):
    bins = [rows for _, _, rows in in_bins(np.array(values), range(11), fewest=5)]
    assert np.all(np.sum(bins, axis=0) == 1)
    assert min(rows.sum() for rows in bins) >= 5


def test_down_going_events_lie_at_plus_one_in_the_migration_matrix():
    down = np.tile([0.0, 0.0, -1.0], (10, 1))
    truth = {"direction": down, "weight": np.arange(10.0), "generator_event": np.arange(10)}
    found = {"direction": np.vstack([down[:8], [np.nan] * 3, -down[0]]), "cone68_deg": np.ones(10)}
    filled = [row for row in Scores(truth, found).migration() if row["events"]]
    assert [(row["true_high"], row["found_high"], row["events"]) for row in filled] == [
        (1, -0.9, 1),
        (1, 1, 8),
    ]
    assert [row["probability"] for row in filled] == pytest.approx([9 / 45, 28 / 45])


def test_the_lepton_angle_takes_charged_current_flags_that_are_integers():
    tilt = np.radians(np.arange(100.0))
    truth = {
        "direction": np.tile([0.0, 0.0, 1.0], (100, 1)),
        "lepton_direction": np.column_stack([np.sin(tilt), np.zeros(100), np.cos(tilt)]),
        "charged_current": (np.arange(100) < 10).astype(np.int32),
        "weight": np.ones(100),
        "generator_event": np.arange(100),
    }
    assert Scores(truth, {}).lepton_angle68(np.ones(100, bool)).value == pytest.approx(6)
