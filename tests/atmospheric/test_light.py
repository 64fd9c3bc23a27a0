from dataclasses import replace

import numpy as np
import pytest

from nuscint.detector import load_detector
from nuscint.simulation.atmospheric.deposits import Profile
from nuscint.simulation.atmospheric.light import response
from nuscint.simulation.atmospheric.light.comparison import AXIS, LightComparer, standard_sources
from nuscint.simulation.atmospheric.light.fast import FastLight
from nuscint.simulation.atmospheric.light.medium import WAVELENGTH_NM, cherenkov_photons_per_m, medium_of
from nuscint.simulation.atmospheric.light.sources import point_source, straight_track
from nuscint.simulation.atmospheric.light.tracer import trace

JUNO = load_detector("juno")
BLUE = int(np.argmin(np.abs(WAVELENGTH_NM - 430)))
PHOTONS = 200_000


@pytest.fixture(scope="module")
def light():
    return FastLight(JUNO)


def clear_medium(**changes):
    """One colour, and nothing in its way but the surface of the water."""
    endless, ones = np.full(len(WAVELENGTH_NM), 1e12), np.ones(len(WAVELENGTH_NM))
    clear = {"free_path_m": endless, "water_absorption_m": endless, "acrylic_absorption_m": 1e12}
    one_colour = {"efficiency": ones, "emission": np.array([BLUE]), "reemission": 0 * ones}
    return medium_of(JUNO)._replace(**{**clear, **one_colour, "scattered_share": 0 * ones, **changes})


def traced(medium, deposits, **keywords):
    return trace(
        medium,
        deposits,
        np.full(len(deposits), PHOTONS // len(deposits)),
        np.random.default_rng(1),
        **keywords,
    )


def test_light_from_the_centre_travels_at_the_group_velocity_and_is_partly_reflected():
    times = traced(clear_medium(), point_source((0, 0, 0), 1)).time_ns
    direct_ns = (17.82 * 1.55 + (19.434 - 17.82) * 1.374) / 0.299792458
    assert times.min() == pytest.approx(direct_ns, abs=0.05)
    assert np.mean(times > direct_ns + 1) == pytest.approx((0.142 / 2.85) ** 2, rel=0.15)


def test_absorption_follows_beers_law():
    medium = clear_medium(free_path_m=np.full(len(WAVELENGTH_NM), 20.0), acrylic_absorption_m=4.0)
    share = len(traced(medium, point_source((0, 0, 0), 1)).time_ns) / PHOTONS
    assert share == pytest.approx(np.exp(-17.7 / 20 - 0.12 / 4), rel=0.01)


@pytest.mark.parametrize("radius_m", [15.5, 16.5, 17.5])
def test_total_reflection_traps_the_share_that_geometry_gives(radius_m):
    medium = clear_medium(acrylic_absorption_m=300.0)
    trapped = np.sqrt(max(1 - (17.82 * 1.354 / 1.496 / radius_m) ** 2, 0))
    assert 1 - len(traced(medium, point_source(radius_m * AXIS, 1)).time_ns) / PHOTONS == pytest.approx(
        trapped, abs=0.006
    )


def test_refraction_keeps_snells_invariant():
    # A cone of 90 degrees about the radius leaves at an impact parameter equal to that radius.
    sideways = replace(straight_track((0, 0, 12), (0, 0, 12.0001), 1, pieces=1), beta=np.array([1e9]))
    arrivals = traced(clear_medium(), sideways, cherenkov_colours=np.array([BLUE]))
    impact_m = 12 * 1.496 / 1.354
    expected = np.arccos(12 / 17.82) + np.arccos(impact_m / 19.434) - np.arccos(impact_m / 17.82)
    assert np.median(np.arccos(arrivals.position_m[:, 2] / 19.434)) == pytest.approx(expected, abs=1e-3)


def test_cherenkov_light_has_the_frank_tamm_yield_and_angle():
    track = straight_track((0, 0, 0), (0, 0, 0.01), 1, pieces=1)
    visible = cherenkov_photons_per_m(JUNO)[WAVELENGTH_NM > 410].sum() * track.cherenkov_m[0]
    assert visible == pytest.approx(0.52 * 196, rel=0.02)
    heights = traced(clear_medium(), track, cherenkov_colours=np.array([BLUE])).position_m[:, 2]
    assert np.degrees(np.arccos(np.median(heights) / 19.434)) == pytest.approx(48.05, abs=0.1)


def test_the_packaged_table_is_that_of_todays_tracer():
    assert [path.name for path in response.PACKAGED.iterdir()] == [response.packaged_path(JUNO).name]
    table = response.response_of(JUNO)
    for row in (0, 55):
        _, shares, delays_ns = response.trace_row(JUNO, row, 400_000)
        assert shares.sum() == pytest.approx(table.shares[row].sum(), rel=0.01)
        assert np.median(delays_ns[:, 10]) == pytest.approx(np.median(table.delays_ns[row, :, 10]), abs=0.3)


def test_the_centre_gives_the_stated_light_with_poisson_fluctuations(light):
    counts = np.array(
        [light.hits(point_source((0, 0, 0), 50), np.random.default_rng(seed)).counts for seed in range(30)]
    )
    assert counts.sum(axis=1).mean() / 50 == pytest.approx(1665, rel=0.003)
    assert counts.var(axis=0, ddof=1).mean() / counts.mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["point at 17 m", "track through the centre"])
def test_the_fast_path_agrees_with_the_tracer(name):
    charge, time, charge_spread, time_spread = (
        LightComparer(JUNO).compare(name, standard_sources(JUNO)[name], 2).worst()
    )
    assert abs(charge) < 0.03
    assert abs(time) < 0.5
    assert abs(charge_spread) < 0.25
    assert abs(time_spread) < 0.5


def test_heavier_particles_shine_for_longer(light):
    def late_share(profile):
        deposits = replace(point_source((0, 0, 0), 200), profile=np.array([profile], np.uint8))
        return np.mean(light.hits(deposits, np.random.default_rng(0)).times_ns > 600)

    # The slowest component, 500 ns after the direct light: weight x exp(-500 ns / decay), and a little more.
    for profile, weight, decay_ns in ((Profile.ELECTRON, 0.028, 397), (Profile.ALPHA, 0.0812, 544)):
        assert 1 < late_share(profile) / (weight * np.exp(-500 / decay_ns)) < 1.5


def test_first_times_are_the_earliest_and_no_deposits_give_no_hits(light):
    track = straight_track((0, 0, 15), (0, 1, 17.6), 20)
    hits = light.hits(track, np.random.default_rng(0))
    assert hits.first_ns.tolist() == [hits.of_tube(tube).min(initial=np.inf) for tube in range(17612)]
    assert not light.hits(track.take(np.zeros(len(track), bool)), np.random.default_rng(0)).counts.any()


def test_other_optics_get_their_own_table_once(tmp_path, monkeypatch):
    monkeypatch.setenv("NUSCINT_CACHE", str(tmp_path))
    write = response.write_response
    monkeypatch.setattr(response, "write_response", lambda detector, path: write(detector, path, 20_000))
    small = JUNO.changed(
        vessel=JUNO.vessel.changed(radius_m=6.0), pmts=JUNO.pmts.changed(radius_m=8.5, cathode_radius_m=0.1)
    )
    hits = FastLight(small).hits(point_source((0, 0, 0), 100), np.random.default_rng(0))
    assert len(hits.times_ns) / 100 == pytest.approx(1665, rel=0.03)
    assert np.median(hits.first_ns) == pytest.approx((6.12 * 1.55 + 2.38 * 1.374) / 0.2998, abs=2)
    monkeypatch.setattr(response, "write_response", None)
    assert response.response_of(small).shares.shape == (len(response.RADII), response.ANGLE_BINS)
