import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nuscint.detector import load_detector
from nuscint.simulation.atmospheric.deposits import WINDOW_NS
from nuscint.simulation.atmospheric.geant4 import geant4_problem
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.shapes import REFERENCE_WORLD_M, compare_with_geant4, shape
from nuscint.simulation.atmospheric.source import EventSource, SourceSettings, open_transport
from nuscint.simulation.atmospheric.transport import FastTransport
from nuscint.simulation.atmospheric.transport.collisions import HadronModel, hit_nucleon
from nuscint.simulation.atmospheric.transport.kinematics import Particle, four_momentum
from nuscint.simulation.atmospheric.transport.medium import build_medium
from nuscint.simulation.atmospheric.transport.species import CHARGE, INDEX, MASS, PDG_OF_NAME, SPECIES

JUNO = load_detector("juno")
needs_geant4 = pytest.mark.skipif(geant4_problem() is not None, reason=str(geant4_problem()))


@pytest.fixture(scope="module")
def transport():
    return FastTransport(JUNO, REFERENCE_WORLD_M)


def one(name, kinetic_mev):
    return Primaries(
        np.array([PDG_OF_NAME[name]]), np.array([kinetic_mev]), np.array([[0.0, 0.0, 1.0]]), np.zeros(3)
    )


@pytest.mark.parametrize("particle", ["mu-", "e-", "gamma", "pi+", "pi-", "proton", "neutron"])
def test_shapes_agree_with_geant4_in_mean_and_spread(transport, particle):
    comparisons = compare_with_geant4(
        lambda primaries, rng: transport.follow(primaries, rng)[0],
        1500,
        only=lambda p, e: p == particle and e in (0.3, 3),
    )
    assert len(comparisons) == 20
    for c in comparisons:
        # Half as much again as is allowed leaves room for the noise of so few particles.
        assert c.passes or abs(c.ours - c.geant4) < 1.5 * max(c.tolerance * c.geant4, 3 * c.geant4_error), c


def test_without_quenching_a_shower_gives_back_its_energy():
    clear = JUNO.changed(optics=JUNO.optics.changed(birks_g_cm2_mev=0.0))
    transport, rng = FastTransport(clear, REFERENCE_WORLD_M), np.random.default_rng(0)
    totals = [transport.follow(one("e-", 200.0), rng)[0].visible_mev.sum() for _ in range(21)]
    assert np.median(totals) == pytest.approx(200.0, abs=0.01)


@pytest.mark.parametrize(("kinetic_mev", "geant4_mev"), [(5, 1.695), (10, 4.553), (20, 11.58), (50, 35.6)])
def test_protons_quench_as_in_geant4(transport, kinetic_mev, geant4_mev):
    rng = np.random.default_rng(0)
    visible = [transport.follow(one("proton", kinetic_mev), rng)[0].visible_mev.sum() for _ in range(300)]
    assert np.mean(visible) == pytest.approx(geant4_mev, rel=0.06)


def test_stopped_muons_decay_with_their_lifetime(transport):
    rng = np.random.default_rng(0)
    late = [transport.follow(one("mu+", 30.0), rng)[0].start_ns.max() > 100 for _ in range(2000)]
    assert np.mean(late) == pytest.approx(np.exp(-100 / 2197) - np.exp(-WINDOW_NS / 2197), abs=0.035)


@given(st.sampled_from(SPECIES), st.sampled_from([0.0, 1e-4, 0.3, 20.0, 400.0, 6000.0]), st.integers(0, 999))
def test_any_particle_gives_causal_light_within_its_energy(transport, species, kinetic_mev, seed):
    deposits, _ = transport.follow(one(species.name, kinetic_mev), np.random.default_rng(seed))
    assert np.all(deposits.visible_mev > 0)
    # An antibaryon annihilates a nucleon too.
    available = kinetic_mev + species.mass_mev + (940 if species.pdg < -1000 else 1)
    assert deposits.visible_mev.sum() <= available
    assert np.all(np.linalg.norm(deposits.end_m - deposits.start_m, axis=1) <= 0.301)
    assert np.all(np.linalg.norm(deposits.start_m, axis=1) <= 0.29980 * deposits.start_ns + 1e-6)


@given(
    st.sampled_from([211, -211, 111, 2212, 2112, 321, -2212]),
    st.sampled_from([2212, 2112]),
    st.floats(20, 2e4),
    st.integers(0, 999),
)
def test_collisions_conserve_four_momentum_and_charge(pdg, target, kinetic, seed):
    origin = (0.0, 0.0, 0.0)
    before = [
        Particle(INDEX[pdg], kinetic, (0.6, 0.0, 0.8), origin, 0.0),
        Particle(INDEX[target], 20.0, (0.0, 1.0, 0.0), origin, 0.0),
    ]
    after = []
    table = build_medium(JUNO.scintillator, 0.012).table
    hit_nucleon(*before, table, HadronModel(), np.random.default_rng(seed), after)

    def totals(particles):
        return np.sum(
            [
                [four_momentum(p).energy, *four_momentum(p).momentum, 100 * CHARGE[p.species]]
                for p in particles
            ],
            axis=0,
        )

    # Charge exchange ignores the few MeV between the masses of partners.
    assert totals(after) == pytest.approx(totals(before), abs=15)


def test_every_decay_conserves_charge_and_is_allowed():
    for species in SPECIES:
        for _, products in species.decays:
            indices = [INDEX[pdg] for pdg in products]
            assert CHARGE[indices].sum() == species.charge, species
            assert MASS[indices].sum() <= species.mass_mev, species


def test_shape_of_an_even_track(transport):
    deposits, _ = FastTransport(JUNO, 2.0).follow(one("mu-", 5e3), np.random.default_rng(3))
    _, centroid, length, _, angle = shape(deposits.inside(2.0))
    assert (centroid, length, angle) == pytest.approx((100, 200 / 12**0.5, 0), abs=6)


@needs_geant4
def test_the_geant4_back_end_matches_the_reference_runs():
    transport = open_transport("geant4", JUNO, REFERENCE_WORLD_M)
    try:
        comparisons = compare_with_geant4(
            lambda primaries, rng: transport.follow(primaries, rng)[0],
            120,
            only=lambda p, e: (p, e) == ("mu-", 0.3),
        )
    finally:
        transport.close()
    assert [c.ours / c.geant4 for c in comparisons if c.statistic == "mean"][:3] == pytest.approx(
        [1, 1, 1], abs=0.03
    )


@needs_geant4
def test_geant4_events_repeat_and_share_the_fast_ones_truth(capfd):
    with EventSource(SourceSettings(transport="geant4"), JUNO) as source:
        first, _, again = (source.event(1, index) for index in (3, 4, 3))
    fast = EventSource(SourceSettings(), JUNO).event(1, 3)
    assert np.array_equal(first.deposits.end_m, again.deposits.end_m)
    assert np.array_equal(first.truth["direction"], fast.truth["direction"])
    assert first.truth["visible_mev"] == pytest.approx(fast.truth["visible_mev"], rel=0.4)
    assert capfd.readouterr().out == ""
