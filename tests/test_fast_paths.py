"""Each fast path against the plain way to the same answer."""

import threading

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nuscint.io.hdf5_chunks import read_rows
from nuscint.io.tables import read_table
from nuscint.selection.scorers.dense import Dense, Encoding
from nuscint.threads import read_ahead, thread_limit


@given(
    seed=st.integers(0, 1000),
    widths=st.lists(st.integers(1, 70), min_size=1, max_size=3),
    count=st.integers(0, 40),
    slope=st.sampled_from([0.0, 0.01, -0.3, 1.5]),
)
def test_the_ramp_kernel_scores_as_matrices_do(seed, widths, count, slope):
    rng = np.random.default_rng(seed)
    knots = {name: np.unique(rng.normal(size=rng.integers(2, 25)).astype(np.float32)) for name in "abc"}
    sizes = [sum(len(own) - 1 for own in knots.values()), *widths, 1]
    weights = [rng.normal(0, 0.3, size).astype(np.float32) for size in zip(sizes[1:], sizes, strict=False)]
    biases = [rng.normal(size=size).astype(np.float32) for size in sizes[1:]]
    network = Dense(Encoding(tuple(knots), knots), weights, biases, "rectifier", (slope,) * len(widths))
    odd = [np.nan, np.inf, -np.inf]
    columns = {
        name: rng.choice([*own, *odd, *rng.normal(0, 2, 40).astype(np.float32)], count)
        for name, own in knots.items()
    }

    ramps = [(columns[name] - own[:-1, None]) / np.diff(own)[:, None] for name, own in knots.items()]
    hidden = np.concatenate(ramps).clip(0, 1)
    for weight, bias in zip(weights, biases, strict=True):
        sums = weight @ hidden + bias[:, None]
        hidden = np.where(sums > 0, sums, slope * sums)
    assert network.has_kernel
    np.testing.assert_allclose(network.score(columns), sums[0], rtol=1e-4, atol=1e-4)

    some, others = rng.normal(size=count + 1), rng.normal(size=(2, 7))
    mixed = {"a": some.repeat(7), "b": np.tile(others[0], len(some)), "c": np.tile(others[1], len(some))}
    terms = network.contribution("a", some), sum(map(network.contribution, "bc", others, strict=True))
    np.testing.assert_allclose(network.crossed_scores(*terms).ravel(), network.score(mixed), atol=1e-3)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
def test_rows_are_unpacked_as_the_library_does(tmp_path, dtype):
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        options = {"chunks": (1, 5, 6), "shuffle": True, "compression": "gzip", "fillvalue": 7}
        rows = file.create_dataset("rows", (9, 5, 6), dtype, **options)
        rows[:6] = np.random.default_rng(0).normal(size=(6, 5, 6))
        rows.id.write_direct_chunk((6, 0, 0), np.arange(30).astype(dtype).tobytes(), filter_mask=0b11)
    with h5py.File(tmp_path / "rows.h5") as file:
        for start, stop in ((0, 6), (2, 3), (4, 4), (5, 7), (7, 20), (0, None)):
            np.testing.assert_array_equal(read_rows(file["rows"], start, stop), file["rows"][start:stop])


@pytest.mark.parametrize(("untidy", "values"), [(",", []), ("7,oops", [(7, None)]), ("7,", [(7, None)])])
@pytest.mark.parametrize("at", [0, 300])
def test_no_csv_row_is_lost_or_repeated_around_an_untidy_one(tmp_path, monkeypatch, untidy, values, at):
    monkeypatch.setattr("nuscint.io.tables.csv._BLOCK_BYTES", 100)
    (path := tmp_path / "rows.csv").write_text(
        "\n".join(["A title", "", "n,x", *(f"{n},1" for n in range(at)), "", untidy, "-1,2.5"])
    )
    table = read_table(path, {"n": int, "x": float})
    np.testing.assert_array_equal(table["n"][:at], np.arange(at))
    assert [tuple(row.values()) for row in table[at:].to_pylist()] == [*values, (-1, 2.5)]


@pytest.mark.parametrize("threads", [1, 2])
def test_reading_ahead_keeps_order_errors_and_the_limit_on_threads(threads):
    def items():
        yield from ((number, threading.get_ident()) for number in range(3))
        raise KeyError("late")

    seen = []
    with thread_limit(threads), pytest.raises(KeyError, match="late"):
        seen.extend(read_ahead(items()))
    assert [(number, maker == threading.get_ident()) for number, maker in seen] == [
        (number, threads == 1) for number in range(3)
    ]
