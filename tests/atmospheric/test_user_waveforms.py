import tomllib
from dataclasses import replace

import h5py
import numpy as np
import pytest
from pulse_bench import Bench, save_waveforms
from signal_files import IDS, sample_contents, write_detector, write_fired, write_root

from nuscint import atmospheric
from nuscint.atmospheric import extraction
from nuscint.errors import InputError
from nuscint.io import event_rows, sample_parts
from nuscint.io.calibration import write_calibration
from nuscint.io.event_map import WaveformMap
from nuscint.io.event_map_proposal import propose_event_map
from nuscint.io.mapped_waveforms import scan_waveforms
from nuscint.io.provenance import Provenance
from nuscint.io.samples import CHARGE, FIRST_HIT, PEAK, Sample
from nuscint.io.waveforms import Waveforms
from nuscint.waveform.features import FeatureExtractor

BENCH = Bench(heights=tuple(np.linspace(40, 75, len(IDS))))
RNG = np.random.default_rng(0)
FAINT_PE = RNG.poisson(0.3, (2000, len(IDS)))
FAINT = BENCH.record(FAINT_PE, (0, 560), RNG)
TRUE_PE = RNG.integers(1, 30, (40, len(IDS))) * (RNG.random((40, len(IDS))) < 0.7)
COUNTS, FIRED, EVENTS = BENCH.record(TRUE_PE, (150, 200), RNG), TRUE_PE > 0, 1000 - 7 * np.arange(40)


def mapped(keys, **more):
    return {"waveforms": keys | BENCH.attributes | more}


@pytest.fixture(scope="module")
def calibration():
    return atmospheric.calibrate(Waveforms(FAINT, **BENCH.attributes, pmt_ids=IDS))


@pytest.fixture(scope="module")
def whole(calibration):
    return atmospheric.feature_arrays(Waveforms(COUNTS, **BENCH.attributes), calibration)[0]


@pytest.mark.parametrize("layout", ["mktree", "mkrntuple", "compound", "joined"])
def test_fired_channels_get_the_features_of_whole_events(tmp_path, calibration, whole, layout, monkeypatch):
    monkeypatch.setattr(event_rows, "BYTES_PER_READ", 9000)
    monkeypatch.setattr(extraction, "CELLS_PER_CHUNK", 3 * len(IDS))
    path, keys = write_fired(tmp_path / "run", layout, EVENTS, COUNTS, FIRED)
    features, _ = atmospheric.feature_arrays(path, calibration, columns=mapped(keys))
    np.testing.assert_array_equal(features[FIRED], whole[FIRED])
    assert (features[~FIRED][:, [CHARGE, PEAK]] == 0).all()
    assert np.isnan(features[~FIRED, FIRST_HIT]).all()
    if layout != "joined":
        assert keys.items() <= tomllib.loads(propose_event_map(path))["waveforms"].items()


def test_fired_channels_alone_give_the_gains(tmp_path, calibration):
    """As a digitiser that keeps a trace once it falls 12 counts. The last tube never answers."""
    fired = np.median(FAINT, axis=2) - FAINT.min(axis=2) > 12
    fired[:, -1] = False
    path, keys = write_fired(tmp_path / "led", "mktree", np.arange(len(FAINT)), FAINT, fired)
    with pytest.raises(InputError, match="give `triggers`"):
        atmospheric.calibrate(path, columns=mapped(keys))
    atmospheric.calibrate(path, tmp_path / "gains.h5", columns=mapped(keys, triggers=len(FAINT)))

    run, keys = write_fired(tmp_path / "run", "mktree", EVENTS, COUNTS, FIRED)
    features, _ = atmospheric.feature_arrays(
        run, tmp_path / "gains.h5", columns=mapped(keys), detector=write_detector(tmp_path)
    )
    np.testing.assert_allclose(features[:, :-1, CHARGE].sum(axis=0), TRUE_PE[:, :-1].sum(axis=0), rtol=0.08)
    assert np.isnan(features[:, -1]).all()


def test_a_sample_has_the_tables_tubes_whatever_the_order_of_the_channels(run, tmp_path, whole):
    order = np.random.default_rng(1).permutation(len(IDS))
    for name, counts, tubes in (("led.h5", FAINT, order[::-1]), ("run.h5", COUNTS, order)):
        with h5py.File(save_waveforms(tmp_path / name, counts[:, tubes], **BENCH.attributes), "a") as file:
            file["pmt_id"] = IDS[tubes]
    assert run("atmospheric", "calibrate", tmp_path / "led.h5", "-o", tmp_path / "gains.h5").code == 0
    options = ("--calibration", tmp_path / "gains.h5", "--detector", write_detector(tmp_path, dead=[8]))
    summary = run(
        "atmospheric", "features", tmp_path / "run.h5", *options, "-o", tmp_path / "sample.h5", "--json"
    ).json
    assert summary["dead_channels"] == 1
    with Sample(tmp_path / "sample.h5") as sample:
        assert sample.positions_m[:2].tolist() == [[-4, -4, -4], [-4, -4, 4]]
        assert np.isnan(sample.features()[:, IDS == 8]).all()
        np.testing.assert_allclose(
            sample.features()[:, IDS != 8, CHARGE], whole[:, IDS != 8, CHARGE], atol=0.15
        )


def test_channels_with_no_ids_take_those_of_a_detector_that_is_named_later(tmp_path, calibration):
    unnamed = replace(calibration, pmt_ids=None)
    atmospheric.features(Waveforms(COUNTS, **BENCH.attributes), unnamed, tmp_path / "sample.h5")
    with Sample(tmp_path / "sample.h5", write_detector(tmp_path, dead=[8])) as sample:
        assert sample.positions_m[1].tolist() == [-4, -4, 4]
        assert np.isnan(sample.features()[..., CHARGE]).all(axis=0).tolist() == (IDS == 8).tolist()


def test_a_column_for_each_channel_or_one_for_all(tmp_path, calibration, whole):
    branches = {f"wf{tube}": COUNTS[:, tube].astype(np.float32) for tube in range(len(IDS))}
    with h5py.File(tmp_path / "run.h5", "w") as file:
        file["raw/adc"] = COUNTS
    for path, keys in (
        (
            write_root(tmp_path / "run.root", t1=branches),
            {"samples": list(branches)[::-1], "pmt": IDS[::-1].tolist()},
        ),
        (tmp_path / "run.h5", {"samples": "adc"}),
    ):
        np.testing.assert_array_equal(
            atmospheric.feature_arrays(path, calibration, columns=mapped(keys))[0], whole
        )


def test_starts_and_delays_shift_the_times(tmp_path, calibration, whole):
    (tmp_path / "cables.csv").write_text("pmt,ps\n" + "".join(f"{pmt},{1000 * pmt}\n" for pmt in IDS[::-1]))
    delays = {"file": tmp_path / "cables.csv", "pmt": "pmt", "delay": "ps", "time_unit": "ps"}
    columns = {"id": np.tile(IDS, 40), "t0": np.tile(np.arange(8.0), 40), "event": np.repeat(EVENTS, 8)}
    path = write_root(tmp_path / "run.root", t=columns | {"wf": COUNTS.reshape(320, -1)})
    keys = mapped({"event": "event", "pmt": "id", "samples": "wf", "start": "t0", "time_unit": "us"})
    features, _ = atmospheric.feature_arrays(path, calibration, columns=keys | {"delays": delays})
    np.testing.assert_allclose(
        features[..., FIRST_HIT], whole[..., FIRST_HIT] + 1000 * np.arange(8) - IDS, atol=1e-3
    )


def flat_file(folder, evid=(0, 0, 1, 1), pmt=(3, 5, 3, 5), traces=COUNTS[:4, 0]):
    return write_root(folder / "bad.root", t={"evid": np.array(evid), "pmt": np.array(pmt), "wf": traces})


@pytest.mark.parametrize(
    ("file", "keys", "word"),
    [
        ({"evid": (0, 1, 0, 1)}, {}, "Sort the table by `evid`"),
        ({"pmt": (3, 5, 3, 3)}, {}, "event 1 has several traces of the PMT 3"),
        ({"pmt": (3, 5, 3, 6)}, {}, "signals of the PMT 6"),
        ({"evid": (-1, -1, -1, -1)}, {}, "no event has triggered"),
        ({"traces": COUNTS[:4, 0] * 1e-4}, {}, "not volts"),
        (
            {"traces": [*COUNTS[:3, 0].tolist(), COUNTS[3, 0, :-1].tolist()]},
            {},
            "in event 1, `wf` does not hold 300",
        ),
        ({}, {"event": None}, "Name its number with `event`"),
        ({}, {"samples": "pmt"}, "at least 80"),
        ({}, {"samples": "adc"}, "no column adc"),
        ({}, {"sample_ns": 2e-9}, "sample_ns"),
        ({}, {"polarity": None}, "polarity"),
        ({}, {"start": "evid"}, "`start` needs `time_unit`"),
    ],
)
def test_bad_files_and_maps_are_refused(tmp_path, calibration, file, keys, word):
    path = flat_file(tmp_path, **file)
    columns = mapped({"event": "evid", "pmt": "pmt", "samples": "wf"}, **keys)
    with pytest.raises(InputError, match=word):
        atmospheric.features(path, calibration, tmp_path / "sample.h5", columns=columns)
    assert list(tmp_path.iterdir()) == [path]


def test_channels_that_are_no_pmts_are_left_out(tmp_path, calibration):
    path = flat_file(tmp_path, evid=(0, 0, -1, 1), pmt=(-1, 5, 3, 6))
    columns = mapped({"event": "evid", "pmt": "pmt", "samples": "wf"}, other_pmts="drop")
    summary = atmospheric.features(path, calibration, tmp_path / "sample.h5", columns=columns)
    assert (summary["events"], summary["untriggered_events"], summary["dropped"]) == (2, 1, {"other PMT": 1})


@pytest.fixture
def job(tmp_path, calibration, monkeypatch):
    """Of many small parts."""
    monkeypatch.setattr(extraction, "CELLS_PER_CHUNK", 3 * len(IDS))
    monkeypatch.setattr(extraction, "CELLS_PER_TASK", 6 * len(IDS))
    monkeypatch.setattr(sample_parts, "CHUNKS_PER_PART", 2)
    monkeypatch.setattr(event_rows, "BYTES_PER_READ", 3000)
    path, keys = write_fired(tmp_path / "run", "compound", EVENTS, COUNTS, FIRED)
    atmospheric.calibrate(
        save_waveforms(tmp_path / "led.h5", FAINT[:600], **BENCH.attributes), tmp_path / "gains.h5"
    )
    (tmp_path / "truth.csv").write_text(
        "event,dir_x,dir_y,dir_z\n" + "".join(f"{n},{n},1,0\n" for n in EVENTS[::-1])
    )
    options = {"columns": mapped(keys), "truth": tmp_path / "truth.csv", "threads": 1}
    return lambda name, **more: atmospheric.features(
        path, tmp_path / "gains.h5", tmp_path / name, **options, **more
    )


def test_a_rerun_skips_finished_work_unless_an_input_has_changed(job, tmp_path, monkeypatch):
    job("whole.h5")
    original, calls = FeatureExtractor.__call__, []

    def interrupted(extractor, traces):
        calls.append(len(traces.channels))
        if sum(calls) > FIRED[:20].sum():
            raise KeyboardInterrupt
        return original(extractor, traces)

    with monkeypatch.context() as patch:
        patch.setattr(FeatureExtractor, "__call__", interrupted)
        with pytest.raises(KeyboardInterrupt):
            job("sample.h5")
    assert not (tmp_path / "sample.h5").exists()
    assert job("sample.h5")["resumed_after"] == 18
    np.testing.assert_equal(sample_contents(tmp_path / "sample.h5"), sample_contents(tmp_path / "whole.h5"))
    assert job("sample.h5")["resumed_after"] == 40
    (tmp_path / "truth.csv").write_text((tmp_path / "truth.csv").read_text().replace(",1,0", ",0,1"))
    assert job("sample.h5")["resumed_after"] == 0


def test_a_job_resumes_where_only_events_without_traces_are_left(tmp_path, calibration, monkeypatch):
    monkeypatch.setattr(extraction, "CELLS_PER_CHUNK", 3 * len(IDS))
    monkeypatch.setattr(sample_parts, "CHUNKS_PER_PART", 1)
    fired = FIRED[:12] & (np.arange(12) < 6)[:, None]
    path, keys = write_fired(tmp_path / "run", "joined", EVENTS[:12], COUNTS[:12], fired)
    gains = tmp_path / "gains.h5"
    write_calibration(gains, calibration, Provenance.record("calibration"))
    pack_rows = extraction.pack_rows

    def interrupted(events, *rest):
        if events[0] == EVENTS[6]:
            raise KeyboardInterrupt
        return pack_rows(events, *rest)

    def job(name):
        return atmospheric.features(path, gains, tmp_path / name, columns=mapped(keys))

    job("whole.h5")
    with monkeypatch.context() as patch:
        patch.setattr(extraction, "pack_rows", interrupted)
        with pytest.raises(KeyboardInterrupt):
            job("sample.h5")
    assert job("sample.h5")["resumed_after"] == 6
    np.testing.assert_equal(sample_contents(tmp_path / "sample.h5"), sample_contents(tmp_path / "whole.h5"))


def test_recorded_led_pulses_go_from_the_proposed_map_to_a_sample(run, shared, tmp_path):
    led, columns = shared / "users/no-licence/pmt_led_waveforms.root", tmp_path / "map.toml"
    columns.write_text(propose_event_map(led))
    command = ("atmospheric", "calibrate", led, "--columns", columns, "-o", tmp_path / "gains.h5")
    assert "sample_ns" in run(*command).err
    columns.write_text(columns.read_text() + "sample_ns = 2\npolarity = -1\n")
    assert run(*command).code == 0
    features, _ = atmospheric.feature_arrays(led, tmp_path / "gains.h5", columns=columns)
    # From the share of traces that never fall 30 counts.
    np.testing.assert_allclose(features[..., CHARGE].mean(axis=0), [0.85, 2.34], rtol=0.1)


def test_legends_channels_are_read_from_their_groups(shared):
    path, names = (
        shared / "users/no-licence/legend_sipm_waveforms.lh5",
        [f"ch{n}/raw/waveform/values" for n in range(6)],
    )
    source = scan_waveforms(path, WaveformMap(tree="/", samples=names, sample_ns=16, polarity=1))
    with h5py.File(path) as file:
        expected = np.stack([file[name][:] for name in names], axis=1)
    np.testing.assert_array_equal(
        np.concatenate([each.counts for each in source.batches()]), expected.reshape(60, -1)
    )
