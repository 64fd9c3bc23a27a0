import numpy as np
import pytest

from nuscint import atmospheric, reactor
from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.samples import CHARGE, Sample
from nuscint.simulation.atmospheric import germanium
from nuscint.simulation.atmospheric.light.cherenkov import CherenkovLight
from nuscint.simulation.atmospheric.light.response import response_of
from nuscint.simulation.atmospheric.light.sources import straight_track

JUNO = load_detector("juno")


def described(folder, text):
    (folder / "mine.toml").write_text(text)
    return folder / "mine.toml"


def with_table(folder, positions_m, text=""):
    """JUNO's vessel and optics, whose light tables are packaged, with tubes of one type."""
    rows = np.column_stack([5000 - 3 * np.arange(len(positions_m)), positions_m])
    np.savetxt(
        folder / "pmts.csv", rows, ["%d", "%f", "%f", "%f"], ",", header="pmt_id,x_m,y_m,z_m", comments=""
    )
    start = 'extends = "juno"\nwithout = ["pmts.dynode"]\n[pmts]\ntable = "pmts.csv"\n'
    return described(folder, start + text)


def test_a_table_with_one_type_and_dead_tubes_is_simulated(run, tmp_path, monkeypatch):
    monkeypatch.setenv("NUSCINT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(germanium, "PE_PER_TUBE_IN_RUN", 150)
    monkeypatch.setattr(germanium, "FEWEST_EVENTS", 100)
    positions_m = layout_of(JUNO.pmts).positions_m[::40]
    text = "distinct_tubes = 30\ndead = [5000]\n[optics]\npe_per_mev_at_centre = 20\n"
    sample = tmp_path / "sample.h5"
    atmospheric.simulate(sample, n=3, detector=with_table(tmp_path, positions_m, text))
    (tmp_path / "pmts.csv").unlink()
    with Sample(sample) as opened:
        features, truth = opened.features(), opened.truth()
        np.testing.assert_allclose(opened.positions_m, positions_m[::-1], atol=1e-5)
    assert np.isnan(features[:, -1]).all()
    assert np.median(features[:, :-1, CHARGE].sum(axis=1) / truth["photoelectrons"]) == pytest.approx(
        1, abs=0.1
    )

    files = tmp_path / "waveforms.h5", tmp_path / "gains.h5"
    atmospheric.waveforms(sample, [1], files[0], calibration_output=files[1])
    np.testing.assert_allclose(atmospheric.feature_arrays(*files)[0][0], features[1], rtol=0.003, atol=0.04)
    # Other places for the same kind of tubes need no new calibration.
    atmospheric.simulate(tmp_path / "moved.h5", n=1, detector=with_table(tmp_path, -positions_m[5:], text))
    assert len(list((tmp_path / "cache").iterdir())) == 1


def test_cherenkov_light_that_meets_a_hole_is_lost(tmp_path):
    """It must not pile up on the tubes at the hole's edge."""
    rings = layout_of(JUNO.pmts).positions_m
    upper = np.flatnonzero(rings[:, 2] > 5)
    half = load_detector(with_table(tmp_path, rings[upper[::-1]]))
    share, track = response_of(JUNO).detectable_share(JUNO), straight_track((-8, 0, 0), (8, 0, 0), 1)
    whole, holed = (
        sum(
            CherenkovLight(each, share).directed_hits(track, np.random.default_rng(n)).counts
            for n in range(2)
        )
        for each in (JUNO, half)
    )
    edge = rings[upper, 2] < 5.6
    assert holed.sum() / whole[upper].sum() == pytest.approx(1, abs=0.03)
    assert holed[edge].sum() / whole[upper[edge]].sum() == pytest.approx(1, abs=0.15)


def test_the_simulation_says_that_it_needs_spheres(run, tmp_path):
    def refusal(detector):
        outcome = run("atmospheric", "simulate", "--detector", detector, "-o", tmp_path / "sample.h5")
        assert (outcome.code, list(tmp_path.glob("sample*"))) == (2, [])
        return outcome.err

    cylinder = 'extends = "juno"\n[vessel]\nshape = "cylinder"\nhalf_height_m = 10'
    assert "needs a spherical vessel" in refusal(described(tmp_path, cylinder))
    assert "within 2% of pmts.radius_m" in refusal(
        with_table(tmp_path, layout_of(JUNO.pmts).positions_m[::40] * 1.1)
    )


def test_selecting_needs_no_optics_and_says_what_else_is_missing(run, tmp_path):
    bare = JUNO.parse(
        {
            "name": "bare",
            "vessel": {"radius_m": 17.7},
            "response": {"threshold_mev": 0.7, "capture_time_us": 220},
        }
    )
    pair = {"time_ns": [0, 200_000, 10**10], "energy_mev": [4.0, 2.2, 1.0]} | {
        f"{axis}_m": [1.0] * 3 for axis in "xyz"
    }
    with pytest.raises(InputError, match="no `analysis`"):
        reactor.select(pair, detector=bare)
    assert reactor.select(pair, detector=bare.changed(analysis=JUNO.analysis)).summary["candidates"] == 1
    assert JUNO.fingerprint() == "sphere of 17.7 m with 17612 PMTs"
    assert not bare.same_as(load_detector("snoplus"))


def test_the_second_preset_keeps_none_of_junos_site():
    snoplus = load_detector("snoplus")
    assert snoplus.fingerprint() == "sphere of 6 m with 9362 PMTs"
    assert not snoplus.site.reactors.cores.keys() & JUNO.site.reactors.cores.keys()
    assert "steel" not in snoplus.site.radioactivity
    # SNO+ holds 780 tonnes.
    assert snoplus.vessel.volume_m3 * snoplus.scintillator.density_g_cm3 == pytest.approx(780, rel=0.01)


def test_one_reactor_can_be_changed_and_a_misspelt_part_cannot_be_dropped(tmp_path):
    changed = load_detector(
        described(tmp_path, 'extends = "juno"\n[site.reactors.cores]\ntaishan_1.power_gw = 1')
    )
    assert len(changed.site.reactors.cores) == 9
    with pytest.raises(InputError, match=r"pmts\.mpc"):
        load_detector(described(tmp_path, 'extends = "juno"\nwithout = ["pmts.mpc"]'))
