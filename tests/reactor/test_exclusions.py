import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reactor_oracles as oracle
from hypothesis import given
from hypothesis import strategies as st

from nuscint import InputError, reactor
from nuscint.io.exclusions import Intervals, read_good_runs


def select(triggers, **options):
    return reactor.select(triggers, **({"detector": "juno", "model": "cuts"} | options))


def at(*microseconds):
    return oracle.EPOCH_NS + 1000 * np.array(microseconds)


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12))), st.integers(0, 55), st.integers(0, 9))
def test_intervals_equal_a_set_of_numbers(given, first, length):
    start, lengths = np.array(given, np.int64).reshape(-1, 2).T
    intervals = Intervals.merged(start, start + lengths)
    numbers = {number for low, size in given for number in range(low, low + size)}
    assert intervals.overlap(first, first + length) == len(numbers & {*range(first, first + length)})
    assert intervals.touch(np.array([first]), np.array([first + length]))[0] == bool(
        numbers & {*range(first, first + length + 1)}
    )


def test_intervals_and_muons_overlap_once_and_outlast_no_veto():
    rows = [
        (0, 1, -9),
        (1000, 900, 5),
        (9900, 3, 1),
        (10_100, 2.2, 1.2),
        (20_000, 3, 1),
        (20_200, 2.2, 1.2),
        (30_000, 1, 9),
    ]
    # In the muon's veto and beyond it; between a prompt and its delayed; past the end; in another run.
    intervals = {
        "run": [0, 0, 0, 1],
        "start_ns": at(2000, 10_000, 29_000, 0),
        "end_ns": at(4000, 10_050, 99_000, 99_000),
    }
    for veto, dead_us in ((True, 3000 + 50 + 1000), (False, 2000 + 50 + 1000)):
        result = select(oracle.few(*rows), veto_intervals=intervals, veto=veto)
        assert oracle.identities(result.pairs) == [(4, 5, 200_000)]
        assert result.summary["live_time_s"] == pytest.approx((30_000 - dead_us) / 1e6)
        assert list(result.summary["cut_flow"].values()) == [2, 2, 1, 1, 1]


def test_intervals_in_the_users_own_units_and_those_that_miss(tmp_path, caplog):
    triggers = oracle.few((0, 1, -9), (20_000, 3, 1), (20_200, 2.2, 1.2), (30_000, 1, 9))
    (tmp_path / "v.csv").write_text("when;length\n1700000000,019;1,5\n")
    section = {"start_ns": {"column": "when", "unit": "s"}, "duration_ns": {"column": "length", "unit": "ms"}}
    summary = select(triggers, veto_intervals=tmp_path / "v.csv", columns={"veto_intervals": section}).summary
    assert (summary["candidates"], summary["live_time_s"], caplog.text) == (0, 0.0285, "")
    assert select(triggers, veto_intervals={"start_ns": [5], "end_ns": [9]}).summary["candidates"] == 1
    assert "no veto interval meets the data" in caplog.text
    for faulty in ({"start_ns": [5, None], "end_ns": [9, 9]}, {"start_ns": [5, 9], "end_ns": [9, 5]}):
        with pytest.raises(InputError, match="data row 2"):
            select(triggers, veto_intervals=faulty)
    with pytest.raises(InputError, match="Name runID as `run`"):
        select(triggers, veto_intervals={"runID": [3], "start_ns": [5], "end_ns": [9]})
    (tmp_path / "v.csv").write_text("start_ns,end_ns\n5,9\n")
    with pytest.raises(InputError, match="replace an input"):
        select(triggers, output=tmp_path / "v.csv", veto_intervals=tmp_path / "v.csv")


def test_a_burst_is_refused_unless_an_interval_covers_it():
    triggers = oracle.stream(1, 60_000, 100)
    time = triggers["time_ns"]
    time[6000:56_000] = time[6000] + 10 * np.arange(50_000)
    time[56_000:] -= time[56_000] - time[55_999] - 10**7
    with pytest.raises(
        InputError, match=r"over 1000 triggers within 2\.2 ms end at data row 7001.*--veto-intervals"
    ):
        select(triggers)
    found = select(triggers, veto_intervals={"start_ns": time[[6000]], "end_ns": time[[55_999]] + 1})
    assert found.summary["pairs"] < 10**6
    assert (
        min(found.pairs["prompt_event"].to_pylist())
        < 6000
        < 56_000
        < max(found.pairs["prompt_event"].to_pylist())
    )


def evenly(seed, count, rate_hz, run):
    """Uncorrelated triggers throughout the scintillator, some of which look like captures."""
    rng = np.random.default_rng(seed)
    place = rng.normal(size=(3, count))
    place *= 17.7 * np.cbrt(rng.random(count)) / np.linalg.norm(place, axis=0)
    return pa.table(
        {
            "run": np.full(count, run),
            "time_ns": np.cumsum(rng.exponential(1e9 / rate_hz, count).astype(np.int64)),
        }
        | {"energy_mev": rng.choice([1.0, 2.2], count, p=[0.7, 0.3])}
        | dict(zip(("x_m", "y_m", "z_m"), place, strict=True))
    )


@pytest.mark.parametrize("case", ["unequal runs", "long intervals", "isolation"])
def test_off_time_windows_predict_the_candidates(juno, case):
    detector = juno.changed(analysis=juno.analysis.changed(cuts=juno.analysis.cuts.changed(distance_m=6.0)))
    tables, options = [evenly(1, 150_000, 800, 1)], {"veto": case == "isolation"}
    if case == "unequal runs":
        tables.append(evenly(2, 20_000, 30, 2))
    if case == "long intervals":
        options["veto_intervals"] = {
            "start_ns": np.arange(0, 200, 4) * 10**9,
            "duration_ns": [2 * 10**9] * 50,
        }
    summary = select(tables, detector=detector, **options).summary
    predicted = summary["accidentals_per_day"] * summary["live_time_s"] / 86400
    assert predicted == pytest.approx(summary["candidates"], abs=3 * np.sqrt(predicted))
    assert summary["candidates"] > 400
    assert (np.prod(list(summary["signal_survival"].values())) < 0.7) == (case != "unequal runs")


def test_only_good_runs_count_and_a_bad_one_may_be_broken(run, tmp_path):
    runs = [
        pa.table(oracle.stream(n, 300) | {"run": np.full(300, n), "event": np.arange(300)}) for n in (3, 4, 7)
    ]
    runs[1] = runs[1].take(np.arange(300)[::-1])
    pq.write_table(pa.concat_tables(runs), tmp_path / "a.parquet")
    (tmp_path / "good.txt").write_text("# physics runs\n1-3\n\n7  # short\n")
    options = ["--detector", "juno", "--model", "cuts", "--no-veto", "--json", "-o", tmp_path / "out.parquet"]
    options += ["--per-run", tmp_path / "runs.parquet"]
    summary = run(
        "reactor", "select", tmp_path / "a.parquet", "--good-runs", tmp_path / "good.txt", *options
    ).json
    expected = select(runs[::2], veto=False)
    assert pq.read_table(tmp_path / "out.parquet").equals(expected.pairs)
    assert (summary["runs"], summary["live_time_s"]) == (2, expected.summary["live_time_s"])
    assert summary["dropped"] == {"run not in the good-run list": 300}
    for row, own in zip(pq.read_table(tmp_path / "runs.parquet").to_pylist(), runs[::2], strict=True):
        triggers = {name: own[name].to_numpy() for name in own.column_names}
        assert (row["run"], row["candidates"]) == (triggers["run"][0], len(oracle.cut_pairs(triggers)))
        assert row["singles_hz"] == pytest.approx(300e9 / np.ptp(triggers["time_ns"]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffRun\r\n007\r\n\r\n3 - 4\r\n"),
        ("a.csv", "7\n3\n4"),
        ("a.csv", "Good runs\n\nhours;RUN\n1,5;3\n2;7\n1;4\n"),
    ],
)
def test_a_good_run_list_as_people_save_it(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert np.flatnonzero(read_good_runs(tmp_path / name).hold(np.arange(10))).tolist() == [3, 4, 7]


@pytest.mark.parametrize(
    ("text", "message"), [("3\n4 1\n", "line 2"), ("9-3", "line 1"), ("# none\n", "no run")]
)
def test_an_unclear_good_run_list_is_refused(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_good_runs(tmp_path / "a.txt")


def test_lists_of_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, folder = pa.table(oracle.stream(1, 400)), tmp_path / "data"
    folder.mkdir()
    pq.write_table(table[:200], folder / "a 1.parquet")
    pq.write_table(table[200:], folder / "b.parquet")
    shutil.copy(folder / "b.parquet", "copy.parquet")
    listing = folder / "files.txt"
    listing.write_bytes(
        "\ufeff# from the list's folder, and from here\r\na 1.parquet\r\n\r\ndata/b.parquet\r\n".encode()
    )
    assert select(listing).summary == select(table).summary
    for extra, message in (("data/b.parquet", "given twice"), ("copy.parquet", "a copy of")):
        with pytest.raises(InputError, match=message):
            select([listing, extra], sort=True)
    shutil.copy("copy.parquet", "b.parquet")
    for line, message in (("gone.root", "line 1 names gone.root"), ("b.parquet", "could mean")):
        listing.write_text(line)
        with pytest.raises(InputError, match=message):
            select(listing)
