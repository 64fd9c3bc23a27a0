import subprocess
import sys
import tomllib

import awkward as ak
import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from signal_files import IDS, write_detector, write_root

from nuscint import atmospheric
from nuscint.atmospheric import extraction
from nuscint.detector import load_detector
from nuscint.errors import InputError
from nuscint.io import event_rows
from nuscint.io.event_map_proposal import propose_event_map
from nuscint.io.samples import CHARGE, FIRST_HIT, Sample

# As ratpac-two writes them: the second row did not trigger and repeats the first, and 9999 is no time.
RAT = {
    "evid": [0, -1, 1, 2],
    "digitPMTID": [[89, 3, 8], [89, 3, 8], [], [5, 5, -2]],
    "digitTime": [[-2.5, 9999.0, 4.0], [-2.5, 9999.0, 4.0], [], [30.0, 20.0, 1.0]],
    "digitCharge": [[3.2, 1.6, 1.6], [3.2, 1.6, 1.6], [], [1.6, 4.8, 9.0]],
    "mcu": [0.0, 0.0, 3.0, 0.0],
    "mcv": [0.0, 0.0, 0.0, 1.0],
    "mcw": [-1.0, 1.0, 4.0, 0.0],
    "mcke": [1500.0, 0.1, 2500.0, 900.0],
    "mcx": [1000.0, 0.0, 0.0, -500.0],
    "mcpdg": [14, 11, -14, 12],
}
RAT_MAP = """
[hits]
event = "evid"
pmt = "digitPMTID"
time = "digitTime"
time_unit = "ns"
invalid_times = [9999]
charge = "digitCharge"
charge_per_pe = 1.6

[truth]
event = "evid"
direction = ["mcu", "mcv", "mcw"]
points = "along-flight"
energy = "mcke"
energy_unit = "MeV"
vertex = ["mcx", "mcx", "mcx"]
length_unit = "mm"
pdg = "mcpdg"
"""
NAN = np.nan


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    return load_detector(write_detector(tmp_path_factory.mktemp("cube"), dead=[8]))


@pytest.mark.parametrize("kind", ["mktree", "mkrntuple"])
def test_a_rat_ntuple_becomes_a_sample_with_its_truth(run, tmp_path, kind):
    (tmp_path / "map.toml").write_text(RAT_MAP)
    path = write_root(
        tmp_path / "run.root", kind, output={name: ak.Array(cells) for name, cells in RAT.items()}
    )
    options = ("--columns", tmp_path / "map.toml", "--detector", write_detector(tmp_path, dead=[8]))
    summary = run("atmospheric", "features", path, *options, "-o", tmp_path / "sample.h5", "--json").json
    assert (summary["untriggered_events"], summary["dropped"]) == (
        1,
        {"no PMT": 1, "only its time, as listed in invalid_times": 1},
    )
    with Sample(tmp_path / "sample.h5") as sample:
        features, truth = sample.features(), sample.truth()
        assert sample.events.tolist() == [0, 1, 2]
    np.testing.assert_equal(
        features[:, [0, 1, 2, 7], CHARGE], [[1, 0, NAN, 2], [0, 0, NAN, 0], [0, 4, NAN, 0]]
    )
    np.testing.assert_equal(
        features[:, [0, 1, 2, 7], FIRST_HIT], [[NAN, NAN, NAN, -2.5], [NAN] * 4, [NAN, 20, NAN, NAN]]
    )
    assert np.isnan(features[..., 2:]).all()
    np.testing.assert_allclose(truth["direction"], [[0, 0, -1], [0.6, 0, 0.8], [0, 1, 0]])
    np.testing.assert_allclose(truth["energy_gev"], [1.5, 2.5, 0.9])
    assert (truth["vertex_m"][:, 0].tolist(), truth["nu_pdg"].tolist()) == ([1, 0, -0.5], [14, -14, 12])

    proposed = tomllib.loads(propose_event_map(path))["hits"]
    assert (proposed["time"], proposed["charge"]) == ("digitTime", "digitCharge")
    assert not proposed.keys() & {"time_unit", "charge_per_pe"}


@settings(max_examples=25)
@given(
    st.lists(
        st.lists(st.tuples(st.sampled_from(IDS.tolist()), st.integers(-50, 500)), max_size=12),
        min_size=1,
        max_size=9,
    ).filter(any),
    st.integers(1, 4),
    st.integers(1, 9),
)
def test_lists_and_long_tables_of_photoelectrons_agree_with_a_plain_loop(cube, events, per_chunk, per_read):
    expected = np.full((len(events), len(IDS), 2), [0, NAN])
    for row, hits in enumerate(events):
        for pmt, time in hits:
            cell = expected[row, IDS.tolist().index(pmt)]
            cell[:] = cell[0] + 1, np.fmin(cell[1], time)
    expected[:, IDS == 8] = NAN
    clock = 1_700_000_000_000_000_001
    lists = {
        "id": [[h[0] for h in hits] for hits in events],
        "t": [[clock + h[1] for h in hits] for hits in events],
    }
    long = {name: sum(cells, []) for name, cells in lists.items()}  # noqa: RUF017
    long["n"] = [row for row, hits in enumerate(events) for _ in hits]
    keys = {"pmt": "id", "time": "t", "time_unit": "ns", "trigger_time": "clock"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extraction, "CELLS_PER_CHUNK", per_chunk * len(IDS))
        patch.setattr(event_rows, "ROWS_PER_SCAN", per_read)
        for table, event, rows in ((lists, None, slice(None)), (long, "n", np.unique(long["n"]))):
            table = table | {"clock": [clock] * len(table["t"])}
            features, _ = atmospheric.feature_arrays(
                table, None, columns={"hits": keys | {"event": event}}, detector=cube
            )
            np.testing.assert_equal(features[..., :2], expected[rows])


def test_a_spreadsheet_with_the_usual_columns_needs_no_map(tmp_path, cube):
    text = "Run 7\nEvent;PMT_ID;Time_ns;Charge_PE\n4;3;10,5;1,25\n4;5;;2\n4;13;7;\n;;;\n9;3;1;1\n"
    (tmp_path / "hits.csv").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "truth.csv").write_text(
        "event;dir_x;dir_y;dir_z;energy_gev\n9;0;0;-1;2,5\n4;1;0;0;1\n5;0;1;0;3\n"
    )
    output = tmp_path / "sample.h5"
    summary = atmospheric.features(
        tmp_path / "hits.csv", None, output, detector=cube, truth=tmp_path / "truth.csv"
    )
    assert summary["dropped"] == {"blank or invalid charge": 1, "blank or invalid time": 1}
    with Sample(output) as sample:
        np.testing.assert_equal(sample.features()[0, [0, 1, 3], :2], [[1.25, 10.5], [0, NAN], [0, NAN]])
        assert sample.truth()["energy_gev"].tolist() == [1, 2.5]


@pytest.mark.parametrize(
    ("columns", "old", "new", "word"),
    [
        ({}, 'time_unit = "ns"', "", "`time` needs `time_unit`"),
        ({}, "charge_per_pe = 1.6", "", "`charge` needs `charge_per_pe`"),
        ({}, 'points = "along-flight"', "", "points"),
        ({}, '"ns"', '"ms"', "Check `time_unit`"),
        ({}, '"MeV"', '"GeV"', "Correct `energy_unit`"),
        ({}, '"mm"', '"m"', "Correct `length_unit`"),
        ({"digitPMTID": [[89, 3, 7], [], [], [5, 5, 5]]}, "", "", "signals of the PMT 7"),
        ({"digitTime": [[1.0], [], [], [1.0, 2.0, 3.0]]}, "", "", "in event 0, `digitTime` is not as long"),
        ({"mcw": [0.0, 0.0, 4.0, 0.0]}, "", "", "no length for event 0"),
        ({"mcu": [0.0, 0.0, -9999.0, 0.0]}, "", "", "`mcu` is blank or invalid for event 1"),
        ({"mcu": [[0.0]] * 4}, "", "", "particle = 0"),
        ({"evid": [0, -1, 1, 1]}, "", "", "event 1 comes twice"),
        ({}, '[truth]\nevent = "evid"', '[truth]\nevent = "mcpdg"', "no truth for event 0"),
    ],
)
def test_bad_hits_and_truth_are_refused(tmp_path, cube, columns, old, new, word):
    mapped = tomllib.loads(RAT_MAP.replace(old, new))
    with pytest.raises(InputError, match=word):
        atmospheric.features(RAT | columns, None, tmp_path / "sample.h5", columns=mapped, detector=cube)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("seconds", "sign", "word"), [(True, 1, "within 1 ns"), (False, -1, "sign")])
def test_seconds_given_as_nanoseconds_and_negative_charges_are_refused(seconds, sign, word):
    times = np.linspace(0, 100, 500) * (1e-9 if seconds else 1)
    hits = {"event": [0] * 500, "pmt_id": np.arange(500), "time_ns": times, "charge_pe": [sign] * 500}
    with pytest.raises(InputError, match=word):
        atmospheric.feature_arrays(hits, None, detector="juno")


def test_a_direction_given_by_its_source_is_turned_round(tmp_path, cube):
    """A neutrino from the zenith flies along -z."""
    hits = {"event": [0, 1], "pmt_id": [3, 3], "time_ns": [0, 0], "charge_pe": [1, 1]}
    columns = {"truth": {"angles": ["zenith", "azimuth"], "angle_unit": "deg", "points": "to-source"}}
    truth = {"zenith": [0, 90], "azimuth": [0, 90]}
    atmospheric.features(hits, None, tmp_path / "sample.h5", columns=columns, detector=cube, truth=truth)
    with Sample(tmp_path / "sample.h5") as sample:
        np.testing.assert_allclose(sample.truth()["direction"], [[0, 0, -1], [0, -1, 0]], atol=1e-12)


def test_liquidos_matrices(shared, tmp_path):
    path = shared / "users/open/liquido_20events.h5"
    (tmp_path / "detector.toml").write_text(
        "name = 'box'\n[vessel]\nshape = 'cylinder'\nradius_m = 1.7\nhalf_height_m = 2.6\nacrylic_thickness_m = 0.01\n"
        f"[pmts.table]\nfile = '{path}'\nid = 'SiPMID'\nposition = ['x', 'y', 'z']\nlength_unit = 'mm'\n"
    )
    columns = {
        "hits": {"event": "HitData[0]", "pmt": "HitData[1]", "time": "HitData[5]", "time_unit": "ns"},
        "truth": {
            "event": "TruthData[0]",
            "angles": ["TruthData[4]", "TruthData[5]"],
            "angle_unit": "rad",
            "points": "along-flight",
        },
    }
    atmospheric.features(
        path, None, tmp_path / "sample.h5", columns=columns, detector=tmp_path / "detector.toml"
    )
    with Sample(tmp_path / "sample.h5") as sample, h5py.File(path) as file:
        hits, features = file["HitData"][:], sample.features()
        np.testing.assert_array_equal(
            features[..., CHARGE].sum(axis=1), np.unique(hits[:, 0], return_counts=True)[1]
        )
        assert features[0, 6827, FIRST_HIT] == pytest.approx(
            hits[(hits[:, 0] == 1) & (hits[:, 1] == 6827), 5].min(), abs=0.04
        )
        np.testing.assert_allclose(
            sample.truth()["direction"][:, 2], np.cos(file["TruthData"][:, 4]), atol=1e-6
        )


def test_junos_simulated_muon_keeps_its_row_though_it_has_no_hits(shared, tmp_path):
    path = shared / "users/no-licence/juno_detsim_user_muon.root"
    proposal = propose_event_map(path).replace("# time_unit =", 'time_unit = "ns"')
    hits, truth = proposal.split("# [truth]")
    columns = tomllib.loads(hits + "[truth]" + truth.replace("\n# ", "\n"))
    summary = atmospheric.features(path, None, tmp_path / "sample.h5", columns=columns, detector="juno")
    assert (summary["events"], summary["mean_event_charge_pe"]) == (1, 0)
    with Sample(tmp_path / "sample.h5") as sample:
        assert sample.truth()["direction"][0, 2] < 0


FULL_DISK = """
import resource, sys
from nuscint.atmospheric import extraction
from nuscint.cli import main

resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
main(sys.argv[1:])
"""


def test_a_full_disk_leaves_no_sample_and_a_rerun_keeps_the_parts(run, tmp_path):
    """Each part fits, and the joined sample does not."""
    (tmp_path / "hits.csv").write_text(
        "event,pmt_id,time_ns,charge_pe\n" + "".join(f"{n},{n},5,1\n" for n in range(70))
    )
    command = [
        "atmospheric",
        "features",
        tmp_path / "hits.csv",
        "--detector",
        "juno",
        "-o",
        tmp_path / "sample.h5",
    ]
    done = subprocess.run([sys.executable, "-c", FULL_DISK, *command], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr, "sample.h5" in done.stderr) == (2, False, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hits.csv", "sample.h5.parts"]
    summary = run(*command, "--json").json
    assert (summary["resumed_after"], summary["mean_event_charge_pe"]) == (70, 1)
