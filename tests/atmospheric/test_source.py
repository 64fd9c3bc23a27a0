from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from nuscint.detector import load_detector
from nuscint.direction.resolution import opening_angle_deg, quantile68
from nuscint.errors import InputError
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS
from nuscint.simulation.atmospheric.source import EventSource, GunSettings, SourceSettings

DATA = Path(__file__).parent / "data"
JUNO = load_detector("juno")


def truth_of(source, count, seed=0):
    rows = [source.event(seed, index).truth for index in range(count)]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def random_segments(seed, count):
    rng = np.random.default_rng(seed)
    start, times = rng.normal(size=(count, 3)), rng.random(count)
    end = start + rng.normal(size=(count, 3)) * rng.integers(0, 2, (count, 1))
    light = rng.exponential(size=count) ** 3
    return Deposits(start, end, times, times + 1, light, np.zeros(count, np.uint8), light / 2, np.ones(count))


@given(st.integers(0, 999))
def test_clipping_to_the_sphere_agrees_with_fine_sampling(seed):
    deposits = random_segments(seed, 30)
    shares = (np.arange(2000)[:, None, None] + 0.5) / 2000
    points = deposits.start_m + shares * (deposits.end_m - deposits.start_m)
    expected = (np.linalg.norm(points, axis=2) <= 1.5).mean(axis=0) @ deposits.visible_mev
    inside = deposits.inside(1.5)
    assert inside.visible_mev.sum() == pytest.approx(expected, abs=1e-3 * deposits.visible_mev.sum())
    assert np.all(np.linalg.norm([inside.start_m, inside.end_m], axis=2) <= 1.5 + 1e-9)


@given(st.integers(0, 999), st.integers(1, 300))
def test_thinning_keeps_the_total(seed, limit):
    deposits = random_segments(seed, 200)
    thinned = deposits.thinned(limit, np.random.default_rng(seed))
    assert len(thinned) == min(limit, 200)
    assert thinned.visible_mev.sum() == pytest.approx(deposits.visible_mev.sum())


def test_thinning_is_unbiased():
    deposits, rng = random_segments(0, 200), np.random.default_rng(0)
    moments = [(d := deposits.thinned(30, rng)).visible_mev @ d.start_m for _ in range(2000)]
    error = np.std(moments, axis=0) / np.sqrt(len(moments))
    assert np.all(np.abs(np.mean(moments, axis=0) - deposits.visible_mev @ deposits.start_m) < 4 * error)


def test_packaged_events_fill_the_volume_and_have_the_papers_lepton_angle():
    truth = truth_of(EventSource(SourceSettings(), JUNO), 3000)
    volume_share = (np.linalg.norm(truth["vertex_m"], axis=1) / 17.7) ** 3
    assert np.quantile(volume_share, [0.1, 0.5, 0.9, 1]) == pytest.approx([0.1, 0.5, 0.9, 1], abs=0.03)
    # More come from the west, and so fly towards +y.
    assert truth["direction"].mean(axis=0) == pytest.approx([0, 0.09, 0.03], abs=0.04)
    muons = np.abs(truth["nu_pdg"]) == 14
    angles = opening_angle_deg(truth["direction"], truth["lepton_direction"])
    assert quantile68(angles[muons], truth["weight"][muons]) == pytest.approx(31.0, abs=2)
    assert truth["contained"][muons].mean() < truth["contained"][~muons].mean() < 0.95


def test_an_event_depends_on_its_seed_and_index_alone():
    first, second = EventSource(SourceSettings(), JUNO), EventSource(SourceSettings(), JUNO)
    first.event(5, 0)
    assert np.array_equal(first.event(5, 7).deposits.end_m, second.event(5, 7).deposits.end_m)
    turned, original = first.event(5, 7 + first.size).truth, first.event(5, 7).truth
    assert turned["generator_event"] == original["generator_event"]
    assert opening_angle_deg(turned["direction"], original["direction"]) > 1


def test_defective_events_are_skipped_and_counted():
    source = EventSource(SourceSettings(events=DATA / "genie_gst.root"), JUNO)
    assert (source.size, source.defective) == (197, {"a lepton and no hadrons": 3})
    truth = truth_of(source, 197)
    assert truth["generator_row"].tolist() == [row for row in range(200) if row not in (83, 115, 137)]
    assert np.all(truth["weight"] == 1)


def test_neutrinos_that_have_directions_keep_them(tmp_path):
    with uproot.open(DATA / "genie_gst.root") as file:
        names = ["neu", "fspl", "pdgf", "wght"] + [a + b for a in ("px", "py", "pz", "E") for b in "vlf"]
        branches = file["gst"].arrays(names, entry_stop=20, how=dict)
    for kind in "vlf":
        branches[f"px{kind}"], branches[f"pz{kind}"] = branches[f"pz{kind}"], -branches[f"px{kind}"]
    with uproot.recreate(tmp_path / "beam.root") as file:
        file.mktree("gst", branches)
    truth = truth_of(EventSource(SourceSettings(events=tmp_path / "beam.root"), JUNO), 20)
    assert truth["direction"] == pytest.approx(np.tile([1, 0, 0], (20, 1)))
    assert np.median(truth["lepton_direction"][:, 0]) > 0.7


def test_neutral_current_events(shared):
    truth = truth_of(
        EventSource(SourceSettings(events=shared / "generators" / "nuwro_nc.parquet"), JUNO), 300
    )
    assert not truth["charged_current"].any()
    assert np.array_equal(truth["lepton_pdg"], truth["nu_pdg"])


def test_an_unknown_particle_makes_its_event_defective(tmp_path):
    rows = pq.read_table(PACKAGED_EVENTS)[:3].to_pylist()
    rows[1]["pdg"][-1] = 5122
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "events.parquet")
    source = EventSource(SourceSettings(events=tmp_path / "events.parquet"), JUNO)
    assert (source.size, source.defective) == (2, {"unknown particle 5122": 1})


def test_a_through_going_muon_crosses_the_whole_scintillator():
    gun = GunSettings(kinetic_gev=200, vertex_m=(10, 0, 0), direction=(0, 0, -2), through_going=True)
    event = EventSource(SourceSettings(gun=gun), JUNO).event(0, 0)
    half_chord = np.sqrt(17.7**2 - 10**2)
    heights = event.deposits.end_m[:, 2]
    assert (heights.min(), heights.max()) == pytest.approx((-half_chord, half_chord), abs=0.7)
    assert event.truth["visible_mev"] > 170 * 2 * half_chord
    assert not event.truth["contained"]


@pytest.mark.parametrize(
    ("gun", "message"),
    [
        ({"particle": "muon"}, "use one of"),
        ({"direction": (0, 0, 0)}, "direction"),
        ({"vertex_m": (0, 0, 5000)}, "metres"),
    ],
)
def test_a_bad_gun_is_refused(gun, message):
    with pytest.raises(InputError, match=message):
        EventSource(SourceSettings.parse({"gun": gun}), JUNO)
