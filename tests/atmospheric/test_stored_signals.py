import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from nuscint import atmospheric
from nuscint.io.provenance import FORMAT_VERSION
from nuscint.io.samples import CHARGE, FIRST_HIT, Sample

STORED = Path(__file__).parents[1] / "stored" / "signals-1"
# They arrive between 120 and 140 ns. The third tube is dead.
PHOTOELECTRONS = np.array([[12, 0, np.nan, 30, 3, 18, 9, 25], [5, 22, np.nan, 0, 40, 8, 16, 11]])


def test_a_sample_of_format_1_reads_as_it_was_written():
    with Sample(STORED / "sample.h5") as sample:
        assert sample.events.tolist() == [7, 2**40]
        assert sample.detector.fingerprint() == "sphere of 3 m with 8 PMTs"
        assert sample.positions_m[1].tolist() == [-4, -4, 4]
        assert sample.truth()["direction"].tolist() == [[0, 0, -1], [0.6, 0, 0.8]]
        features = sample.features()
    np.testing.assert_allclose(features[..., CHARGE], PHOTOELECTRONS, rtol=0.15, atol=1.5)
    assert np.abs(features[PHOTOELECTRONS > 0, FIRST_HIT] - 125).max() < 12


def test_waveforms_and_a_calibration_of_format_1_still_give_that_sample():
    features, _ = atmospheric.feature_arrays(STORED / "waveforms.h5", STORED / "calibration.h5")
    with Sample(STORED / "sample.h5") as sample:
        np.testing.assert_allclose(features[..., [1, 5]], sample.features()[..., [1, 5]], atol=0.04)
        np.testing.assert_allclose(
            features[..., [0, 2, 3, 4]], sample.features()[..., [0, 2, 3, 4]], 0.003, 1e-3
        )


@pytest.mark.parametrize("name", ["waveforms.h5", "calibration.h5", "sample.h5"])
def test_a_newer_format_is_refused(run, tmp_path, name):
    folder = shutil.copytree(STORED, tmp_path / "files", copy_function=shutil.copyfile)
    with h5py.File(folder / name, "a") as file:
        record = json.loads(file.attrs["nuscint"])
        file.attrs["nuscint"] = json.dumps(record | {"format_version": FORMAT_VERSION + 1, "unknown": 1})
    if name == "sample.h5":
        outcome = run(
            "atmospheric", "reconstruct", folder / name, "--model", "classical", "-o", tmp_path / "out.csv"
        )
    else:
        inputs = (folder / "waveforms.h5", "--calibration", folder / "calibration.h5")
        outcome = run("atmospheric", "features", *inputs, "-o", tmp_path / "out.h5")
    assert outcome.code == 2
    assert name in outcome.err
    assert "Upgrade nuscint" in outcome.err
