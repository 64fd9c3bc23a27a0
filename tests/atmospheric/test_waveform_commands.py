import h5py
import numpy as np
import pytest
from pulse_bench import Bench, save_waveforms

from nuscint.io import waveforms as waveform_files
from nuscint.io.samples import Sample

BENCH = Bench()
GOOD = BENCH.attributes
COUNTS = BENCH.low_light(1.0, np.random.default_rng(0), events=600)


@pytest.fixture
def files(tmp_path, run):
    waveforms = save_waveforms(tmp_path / "waveforms.h5", COUNTS, **GOOD)
    summary = run("atmospheric", "calibrate", waveforms, "-o", tmp_path / "calibration.h5", "--json").json
    assert summary["median_pe_per_trace"] == pytest.approx(1, rel=0.15)
    return waveforms, tmp_path / "calibration.h5"


def assert_refused(run, folder, arguments, *words):
    before = set(folder.iterdir())
    outcome = run("atmospheric", *arguments, "-o", folder / "out.h5")
    assert outcome.code == 2
    assert "Traceback" not in outcome.err
    assert all(word in outcome.err for word in words), outcome.err
    assert set(folder.iterdir()) == before


def test_features_keep_event_ids_and_depend_on_no_batching(run, files, tmp_path, monkeypatch):
    waveforms, calibration = files
    with h5py.File(waveforms, "a") as file:
        file["event"] = 2**60 + 3 * np.arange(600)
    results = []
    for samples_per_batch, threads in ((10**6, 1), (300, 3), (7 * 600, 2)):
        (tmp_path / "sample.h5").unlink(missing_ok=True)
        monkeypatch.setattr(waveform_files, "SAMPLES_PER_BATCH", samples_per_batch)
        arguments = (
            waveforms,
            "--calibration",
            calibration,
            "-o",
            tmp_path / "sample.h5",
            "--threads",
            threads,
        )
        assert run("atmospheric", "features", *arguments, "--json").json["events"] == 600
        with Sample(tmp_path / "sample.h5") as sample:
            assert sample.events.tolist() == [2**60 + 3 * row for row in range(600)]
            assert not sample.has_truth
            results.append(sample.features())
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


@pytest.mark.parametrize(
    ("counts", "attributes", "word"),
    [
        (COUNTS, {"polarity": -1}, "sample_ns"),
        (COUNTS, {"sample_ns": 2}, "polarity"),
        (COUNTS, GOOD | {"sample_ns": 2e-9}, "nanoseconds"),
        (COUNTS, GOOD | {"sample_ns": 2000}, "nanoseconds"),
        (COUNTS, GOOD | {"sample_ns": "2 ns"}, "one number"),
        (COUNTS, GOOD | {"polarity": 0}, "polarity"),
        (COUNTS, GOOD | {"polarity": 1}, "Change its sign"),
        (COUNTS * 1e-4, GOOD, "volts"),
        (COUNTS[:, 0], GOOD, "(events, channels, samples)"),
        (COUNTS[:0], GOOD, "(events, channels, samples)"),
        (COUNTS.transpose(0, 2, 1), GOOD, "axes"),
        (COUNTS[:20], GOOD, "no channel can be calibrated"),
        (COUNTS * 0, GOOD, "no channel can be calibrated"),
        (BENCH.fixed(0, (0, 0), np.random.default_rng(1)), GOOD, "no channel can be calibrated"),
        (BENCH.fixed(20, (200, 300), np.random.default_rng(1)), GOOD, "no channel can be calibrated"),
    ],
)
def test_bad_waveforms_are_refused(run, tmp_path, counts, attributes, word):
    waveforms = save_waveforms(tmp_path / "bad.h5", counts, **attributes)
    assert_refused(run, tmp_path, ("calibrate", waveforms), "bad.h5", word)


def test_missing_truncated_and_swapped_files_are_refused(run, files, tmp_path):
    waveforms, calibration = files
    for name, original in (("cut.h5", waveforms), ("cut-calibration.h5", calibration)):
        (tmp_path / name).write_bytes(original.read_bytes()[: original.stat().st_size // 2])
    for first, second, words in (
        (tmp_path / "none.h5", calibration, ("none.h5", "no such file")),
        (waveforms, tmp_path / "none.h5", ("none.h5", "no such file")),
        (tmp_path / "cut.h5", calibration, ("cut.h5", "truncated")),
        (waveforms, tmp_path / "cut-calibration.h5", ("cut-calibration.h5", "truncated")),
        (calibration, calibration, ("calibration.h5", "no dataset `waveforms`")),
        (waveforms, waveforms, ("waveforms.h5", "not a calibration")),
    ):
        assert_refused(run, tmp_path, ("features", first, "--calibration", second), *words)


def test_a_calibration_or_detector_that_does_not_match_is_refused(run, files, tmp_path):
    waveforms, calibration = files
    for counts, attributes in ((COUNTS[:, :1], GOOD), (COUNTS, GOOD | {"sample_ns": 1})):
        other = save_waveforms(tmp_path / "other.h5", counts, **attributes)
        assert_refused(
            run, tmp_path, ("features", other, "--calibration", calibration), "other.h5", "same readout"
        )
    assert_refused(
        run, tmp_path, ("features", waveforms, "--calibration", calibration, "--detector", "juno"), "17612"
    )


def test_features_refuse_the_wrong_polarity(run, files, tmp_path):
    other = save_waveforms(tmp_path / "other.h5", COUNTS, **GOOD | {"polarity": 1})
    assert_refused(
        run, tmp_path, ("features", other, "--calibration", files[1]), "other.h5", "Change its sign"
    )


def test_damage_in_the_middle_of_a_file_leaves_no_output(run, files, tmp_path):
    damaged = tmp_path / "damaged.h5"
    with h5py.File(damaged, "w") as file:
        file.create_dataset("waveforms", data=COUNTS, chunks=(50, 2, 300), compression="gzip").attrs.update(
            GOOD
        )
    with damaged.open("r+b") as file:
        file.seek(damaged.stat().st_size * 3 // 4)
        file.write(bytes(2000))
    assert_refused(run, tmp_path, ("features", damaged, "--calibration", files[1]), "damaged.h5", "damaged")


def test_an_output_never_replaces_an_input(run, files):
    waveforms, calibration = files
    before = waveforms.read_bytes(), calibration.read_bytes()
    assert run("atmospheric", "calibrate", waveforms, "-o", waveforms).code == 2
    assert (
        run("atmospheric", "features", waveforms, "--calibration", calibration, "-o", calibration).code == 2
    )
    assert (waveforms.read_bytes(), calibration.read_bytes()) == before
