import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import reactor_oracles as oracle

from nuscint import InputError, reactor
from nuscint.io.provenance import Provenance
from nuscint.io.tables import write_table

TRIGGERS = oracle.stream(1, 3000, 60)
TIME = TRIGGERS["time_ns"]
FAULTS = {
    "no column energy_mev": {"energy_mev": None, "energy_kev": TRIGGERS["energy_mev"]},
    "metres (not mm or cm)": {name: 1000 * TRIGGERS[name] for name in ("x_m", "y_m", "z_m")},
    "to MeV": {"energy_mev": 1000 * TRIGGERS["energy_mev"]},
    "median of energy_mev": {"energy_mev": TRIGGERS["energy_mev"] / 1000},
    "float32": {"time_ns": (TIME - TIME[0]).astype(np.float32)},
    "float64": {"time_ns": TIME.astype(float)},
    "whole ns": {"time_ns": TIME // 1000},
    "is in ns": {"time_ns": (TIME - TIME[0]) / 1e9},
    "too coarse": {"time_ns": TIME // 10**6 * 10**6},
    "steps of 1000000 ns": {"time_ns": (TIME - TIME[0]) // 1000 * 10**6},
    "backwards by 5 ns in data row 2001": {
        "time_ns": np.where(np.arange(3000) == 2000, TIME[1999] - 5, TIME)
    },
    "run 1 starts again": {"run": np.repeat([1, 2, 1], 1000)},
    "holds string": {"x_m": TRIGGERS["x_m"].astype(str)},
    "a track needs all": {"track_dir_x": TRIGGERS["x_m"]},
}


def assert_refused(outcome, folder, inputs, *words):
    assert outcome.code == 2
    assert outcome.out == ""
    assert outcome.err.count("\n") == 1
    assert all(word in outcome.err for word in words), outcome.err
    assert {path.name for path in folder.iterdir()} == set(inputs)


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_file_is_refused_with_its_cause(run, tmp_path, message):
    columns = {name: values for name, values in (TRIGGERS | FAULTS[message]).items() if values is not None}
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    outcome = run(
        "reactor", "select", tmp_path / "in.parquet", "--detector", "juno", "-o", tmp_path / "out.csv"
    )
    assert_refused(outcome, tmp_path, ["in.parquet"], "in.parquet", message)


@pytest.mark.parametrize("suffix", [".parquet", ".root", ".h5", ".csv"])
def test_a_truncated_file_is_refused(run, tmp_path, juno, suffix):
    path = tmp_path / f"in{suffix}"
    write_table(path, TRIGGERS, Provenance.record("triggers", detector=juno))
    content = path.read_bytes()
    path.write_bytes(
        content[: content.index(b",", len(content) // 2) if suffix == ".csv" else len(content) // 2]
    )
    inputs = [file.name for file in tmp_path.iterdir()]
    assert_refused(
        run("reactor", "select", path, "-o", tmp_path / "out.root"), tmp_path, inputs, path.name, "truncated"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv", "--detector", "juno", "-o", "out.csv"], "no such file"),
        (["in.parquet", "-o", "out.csv"], "--detector"),
        (["in.parquet", "--detector", "kamland", "-o", "out.csv"], "no such detector"),
        (["in.parquet", "--detector", "juno", "-o", "out.txt"], "suffix"),
        (["in.parquet", "--detector", "juno", "-o", "in.parquet"], "replace an input"),
        (["in.parquet", "./in.parquet", "--detector", "juno", "-o", "out.csv"], "given twice"),
        (["in.parquet", "--detector", "juno", "--model", "gone", "-o", "out.csv"], "no such model"),
        (["in.parquet", "--detector", "wide.toml", "-o", "out.csv"], "--allow-other-detector"),
    ],
)
def test_wrong_arguments(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    pq.write_table(pa.table(TRIGGERS), "in.parquet")
    (tmp_path / "wide.toml").write_text('extends = "juno"\nname = "wide"\n[vessel]\nradius_m = 17.9\n')
    assert_refused(run("reactor", "select", *arguments), tmp_path, ["in.parquet", "wide.toml"], message)
    assert pq.read_table("in.parquet").num_rows == 3000


def test_unusable_rows_are_dropped_and_counted():
    good = [(10_000, 3, 1), (10_200, 2.2, 1.2), (20_000, 2.2, 18.5)]
    triggers = oracle.few(*[(200 * index, 2.2, 1) for index in range(9)], *good, good[-1])
    for rows, value in (([0, 1], 0.0), ([2, 3], np.float32(-9.999)), ([4], -9999.0), ([5], np.nan)):
        for axis in "xyz":
            triggers[f"{axis}_m"][rows] = value
    triggers["x_m"][6], triggers["energy_mev"][7:9] = 18.8, (np.nan, -1)
    result = reactor.select(triggers, detector="juno", model="cuts", all_pairs=True, chunk_rows=4)
    assert oracle.identities(result.pairs) == [(9, 10, 200_000)]
    assert result.summary["dropped"] == {
        "failed vertex fit": 5,
        "blank or invalid position": 1,
        "outside the vessel": 1,
        "blank or invalid energy": 2,
        "repeats the row before": 1,
    }


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("-", "\N{MINUS SIGN}"),
        lambda text: text.replace("\n", "\r\n", 9).replace("\n", "\n  \n", 2),
        lambda text: text.replace(",", ", ").upper(),
        lambda text: "Run 5, exported today,,,\n\n" + text.replace("\n", "\n,,,,\n\n", 3) + "\n\n",
    ],
)
def test_a_csv_as_people_save_it(tmp_path, resave):
    triggers = oracle.stream(1, 300)
    pyarrow.csv.write_csv(pa.table(triggers), tmp_path / "clean.csv")
    (tmp_path / "saved [1].csv").write_bytes(resave((tmp_path / "clean.csv").read_text()).encode())
    clean, saved = (
        reactor.select(tmp_path / name, detector="juno", all_pairs=True)
        for name in ("clean.csv", "saved [1].csv")
    )
    assert saved.summary == clean.summary
    assert saved.pairs.equals(clean.pairs)


@pytest.mark.parametrize("row", ["5,1,2,1,2,3\n", "5,1,2,3\n", "5,1"])
def test_a_csv_row_of_the_wrong_length_is_refused(tmp_path, row):
    (tmp_path / "a.csv").write_text("time_ns,energy_mev,x_m,y_m,z_m\n1,1,1,2,3\n" + row)
    with pytest.raises(InputError, match="starts with 5 does not have the 5 cells"):
        reactor.select(tmp_path / "a.csv", detector="juno", model="cuts")


def test_a_point_between_thousands_is_not_rounded_away(tmp_path):
    (tmp_path / "a.csv").write_text("time_ns;event;energy_mev;x_m;y_m;z_m\n1;999;1;1;2;3\n2;1.009;1;1;2;3\n")
    with pytest.raises(InputError, match=r"1\.009 should be a whole number"):
        reactor.select(tmp_path / "a.csv", detector="juno", model="cuts")


def test_one_blank_time_costs_the_others_no_digit(tmp_path):
    triggers = oracle.stream(1, 300)
    pyarrow.csv.write_csv(
        pa.table(triggers | {"time_ns": pa.array(triggers["time_ns"], mask=np.arange(300) == 100)}),
        tmp_path / "a.csv",
    )
    result = reactor.select(tmp_path / "a.csv", detector="juno", model="cuts", veto=False)
    assert result.summary["dropped"] == {"blank or invalid time": 1}
    assert oracle.identities(result.pairs) == [
        pair for pair in oracle.identities(oracle.cut_pairs(triggers)) if 100 not in pair[:2]
    ]


@pytest.mark.parametrize("suffix", [".parquet", ".root", ".h5", ".csv"])
def test_no_triggers_give_an_empty_table(run, tmp_path, juno, suffix):
    path = tmp_path / f"in{suffix}"
    write_table(path, pa.table(TRIGGERS)[:0], Provenance.record("triggers", detector=juno))
    summary = run("reactor", "select", path, "-o", tmp_path / f"out{suffix}", "--json").json
    assert (summary["triggers"], summary["live_time_s"], summary["accidentals_per_day"]) == (0, 0, None)
    assert len(reactor.explain(tmp_path / f"out{suffix}").table) == 0
