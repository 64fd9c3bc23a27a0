import numpy as np
import pytest

from nuscint.direction.cones import ConeCalibration
from nuscint.direction.models import Directions
from nuscint.direction.resolution import mean, measure, opening_angle_deg, quantile68
from nuscint.direction.scores import Scores, reported_groups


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
    inside = angles <= cones.cone_deg(log_width, log_charge)
    for rows in (log_charge < 13, log_charge > 16, log_width < 0, log_width > 1):
        assert inside[rows].mean() == pytest.approx(0.68, abs=0.025)
    assert cones.cone_deg(np.array([50.0]), np.array([3.0])) == pytest.approx(180)


def test_unusable_events_count_against_the_resolution():
    true = np.tile([0.0, 0.0, -1.0], (100, 1))
    truth = {"direction": true, "weight": np.ones(100), "generator_event": np.arange(100)}
    found, cones = true.copy(), np.ones(100)
    found[:40], cones[:40] = np.nan, np.nan
    summary = Scores(truth, Directions(found, cones)).summary(reported_groups(truth)["all"])
    assert (summary["unusable"], summary["angle68_deg"], summary["cone_coverage"]) == (40, 180, 1)
