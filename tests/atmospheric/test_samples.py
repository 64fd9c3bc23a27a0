import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.sample_writer import SampleHeader, pack_rows, write_sample
from nuscint.io.samples import Sample

VALUES = st.floats(-1e6, 1e6, width=32, allow_subnormal=False) | st.just(np.nan)


@given(
    arrays(np.float32, st.tuples(st.integers(1, 70), st.integers(1, 5), st.just(6)), elements=VALUES),
    st.integers(1, 80),
)
def test_plain_hdf5_reads_back_what_was_written(tmp_path_factory, features, size):
    path = tmp_path_factory.mktemp("sample") / "sample.h5"
    flags = features[..., 0] > 0
    header = SampleHeader(Provenance.record("sample"), features.shape[1], rows_per_chunk=size)
    chunks = (
        pack_rows(7 * rows, features[rows], flags[rows], {"truth/vertex_m": np.outer(rows, [1, 1, 1])}, size)
        for rows in np.split(np.arange(len(features)), range(size, len(features), size))
    )
    write_sample(path, header, chunks)
    with h5py.File(path) as file:
        stored = file["features"][:]
        np.testing.assert_allclose(stored[..., [0, 2, 3, 4]], features[..., [0, 2, 3, 4]], rtol=0.002)
        np.testing.assert_allclose(stored[..., [1, 5]], features[..., [1, 5]], rtol=0, atol=1 / 32)
        assert np.array_equal(file["saturated"], flags)
        assert np.array_equal(file["event"], 7 * file["truth/vertex_m"][:, 2])
    with Sample(path) as sample:
        np.testing.assert_array_equal(np.concatenate([batch for _, batch in sample.batches(9)]), stored)


def foreign(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update({name.replace("__", "/"): values for name, values in datasets.items()})
    return path


def test_a_file_from_another_program_needs_only_features_and_a_named_detector(tmp_path):
    path = foreign(tmp_path / "own.h5", features=np.ones((2, 17612, 6)))
    with Sample(path) as sample, pytest.raises(InputError, match="--detector"):
        _ = sample.positions_m
    with Sample(path, "juno") as sample:
        assert sample.events.tolist() == [0, 1]
        assert sample.positions_m.shape == (17612, 3)
        assert sample.features().dtype == np.float32
        with pytest.raises(InputError, match="truth/direction"):
            sample.truth("direction")


def test_positions_in_millimetres_are_refused(tmp_path):
    positions_mm = 1e3 * layout_of(load_detector("juno").pmts).positions_m
    path = foreign(tmp_path / "own.h5", features=np.ones((1, 17612, 6)), pmts__position_m=positions_mm)
    with Sample(path, "juno") as sample, pytest.raises(InputError, match="in metres"):
        _ = sample.positions_m


@pytest.mark.parametrize(
    ("datasets", "word"),
    [
        ({"charge": np.ones(3)}, "no dataset `features`"),
        ({"features": np.ones((2, 6, 17612))}, "PMTs, 6"),
        ({"features": np.ones((2, 100, 6))}, "100 PMTs"),
        ({"features": np.ones((2, 17612, 6)), "event": [1, 2, 3]}, "`event`"),
    ],
)
def test_malformed_samples_are_refused(tmp_path, datasets, word):
    with pytest.raises(InputError, match=word):
        Sample(foreign(tmp_path / "own.h5", **datasets), "juno")
