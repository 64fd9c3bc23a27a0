import tomllib
from decimal import Decimal
from fractions import Fraction

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pytest
import reactor_files as files
import reactor_oracles as oracle
import uproot
from hypothesis import given
from hypothesis import strategies as st

from nuscint import InputError, reactor
from nuscint.io.maps import load_column_map, open_mapped
from nuscint.io.maps.rules import Rule
from nuscint.io.numbers import as_clock
from nuscint.io.tables import read_provenance

TRIGGERS = files.on_a_grid(1)
EXPECTED = oracle.identities(oracle.cut_pairs(TRIGGERS))
THEIRS = {
    "Sec": TRIGGERS["time_ns"] // 10**9 + 1_700_000_000,
    "NanoSec": (TRIGGERS["time_ns"] % 10**9).astype(np.int32),
    "E (keV)": 1000 * TRIGGERS["energy_mev"],
    "X": np.rint(1000 * TRIGGERS["x_m"]) / 10,
    "Y": np.rint(1000 * TRIGGERS["y_m"]),
    "Z": np.rint(1000 * TRIGGERS["z_m"]) + 250,
}
MAP = {
    "time_ns": [{"column": "Sec", "unit": "s"}, {"column": "NanoSec", "unit": "ns"}],
    "energy_mev": {"column": "E (keV)", "unit": "keV"},
    "x_m": {"column": "X", "unit": "cm"},
    "y_m": {"column": "Y", "unit": "mm"},
    "z_m": {"column": "Z", "unit": "mm", "origin": 250},
}


def select(source, columns, **options):
    columns = {"triggers": columns} if isinstance(columns, dict) else columns
    return reactor.select(
        source, columns=columns, **({"detector": "juno", "model": "cuts", "veto": False} | options)
    )


def without(rows):
    return [pair for pair in EXPECTED if not set(pair[:2]) & set(rows)]


def stored(kind, folder):
    path = folder / kind
    if kind.endswith(".root"):
        with uproot.recreate(path) as file:
            (file.mkrntuple if "rntuple" in kind else file.mktree)("reco/events", THEIRS)
            file.mktree("log", {"Sec": np.arange(3)})
    elif kind.endswith(".h5"):
        with h5py.File(path, "w") as file:
            if "compound" in kind:
                file["reco/events"] = pd.DataFrame(THEIRS).to_records(index=False)
            else:
                file.update(
                    {
                        f"reco/{name}": values.astype(values.dtype.newbyteorder(">"))
                        for name, values in THEIRS.items()
                    }
                )
    elif kind.endswith(".csv"):
        path.write_text(
            "Export of run 7\n\n" + pd.DataFrame(THEIRS).to_csv(sep=";", decimal=",", index=False)
        )
    elif kind.endswith(".parquet"):
        pd.DataFrame(THEIRS).to_parquet(path)
    elif kind.endswith(".arrow"):
        pyarrow.feather.write_feather(pa.table(THEIRS), path, chunksize=250)
    else:
        return {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table, "dict": dict}[kind](THEIRS)
    return path


@pytest.mark.parametrize(
    "kind",
    [
        *("tree.root", "rntuple.root", "group.h5", "compound.h5", "a.csv", "a.parquet", "a.arrow"),
        *("pandas", "polars", "arrow", "dict"),
    ],
)
def test_every_format_gives_the_brute_force_pairs_through_one_map(tmp_path, kind):
    pairs = select(stored(kind, tmp_path), MAP, chunk_rows=170).pairs
    assert oracle.identities(pairs) == EXPECTED
    prompts = [prompt for prompt, _, _ in EXPECTED]
    assert pairs["prompt_time_ns"].to_pylist() == (TRIGGERS["time_ns"][prompts] + 17 * 10**17).tolist()
    assert pairs["r_prompt_m"].to_numpy() == pytest.approx(
        np.linalg.norm([TRIGGERS[f"{axis}_m"][prompts] for axis in "xyz"], axis=0)
    )


def test_the_traps_of_ratpac(tmp_path):
    branches = files.ratpac(TRIGGERS)
    origin, far, unfitted, dirty = (pair[0] for pair in EXPECTED[:12:3])
    for axis in "xyz":
        branches[f"{axis}_quadfitter"][[origin, origin + 1]] = 0
        branches[f"{axis}_quadfitter"][[far, far + 1]] = -9999
    branches["validposition_quadfitter"][unfitted], branches["event_cleaning_word"][dirty] = False, 2**63
    # An untriggered row after every trigger, with its fit and its flags.
    branches = {name: np.repeat(values, 2) for name, values in branches.items()}
    branches["evid"][1::2] = -1
    path = files.write_root(tmp_path / "a.root", output=branches, meta={"runId": np.int32([42])})
    result = select(path, "ratpac")
    assert oracle.identities(result.pairs) == without([origin, origin + 1, far, far + 1, unfitted, dirty])
    assert set(result.pairs["run"].to_pylist()) == {42}
    assert result.summary["dropped"] == {
        "not a trigger: fails evid >= 0": 600,
        "failed vertex fit": 4,
        "fails validposition_quadfitter": 1,
        "fails event_cleaning_word == 0": 1,
    }


def test_the_traps_of_snoplus(tmp_path):
    branches = files.snoplus(TRIGGERS)
    untriggered, water, flasher, unapplied, other_bit = (pair[0] for pair in EXPECTED[:15:3])
    for name in ("clockCount50", "posx", "posy", "posz", "energy", "runID"):
        branches[name][untriggered] = 0
    branches["evIndex"][untriggered], branches["scintFit"][water] = -1, False
    branches["dcFlagged"][[flasher, unapplied]] ^= np.uint64(1 << 45)
    branches["dcApplied"][unapplied] ^= np.uint64(1 << 45)
    branches["dcFlagged"][other_bit] ^= np.uint64(1)
    result = select(files.write_root(tmp_path / "a.root", output=branches), "snoplus")
    assert oracle.identities(result.pairs) == without([untriggered, water, flasher])


@pytest.mark.parametrize(("branch", "value"), [("nhitsCleaned", 9000), ("dcFlagged", 2**64 - 1 - 0x80)])
def test_a_snoplus_muon_vetoes_though_its_fit_failed(branch, value):
    triggers = oracle.few((0, 0, 0), (100, 3, 1), (300, 2.2, 1.2), (9000, 3, 1), (9200, 2.2, 1.2))
    branches = files.snoplus(triggers)
    branches["fitValid"][0], branches["energy"][1:3], branches[branch][0] = False, (1.5, 2.2), value
    summary = select(branches, "snoplus", veto=True).summary
    assert (summary["muons"], summary["cut_flow"]["model"], summary["dropped"]) == (1, 2, {})
    assert summary["live_time_s"] == pytest.approx(0.0072)


def test_a_real_snoplus_file_of_untriggered_rows_says_why_it_has_no_pairs(run, tmp_path, shared):
    path = shared / "users" / "no-licence" / "snoplus_untriggered.ntuple.root"
    outcome = run(
        "reactor",
        "select",
        path,
        "--columns",
        "snoplus",
        "--detector",
        "juno",
        "-o",
        tmp_path / "a.root",
        "--json",
    )
    assert (outcome.json["pairs"], outcome.json["dropped"]) == (0, {"not a trigger: fails evIndex >= 0": 10})
    assert "10 of 10 rows were dropped" in outcome.err
    assert read_provenance(tmp_path / "a.root").settings["columns"]["triggers"]["triggered"] == [
        "evIndex >= 0"
    ]


def test_a_real_file_with_nested_trees_and_a_split_clock(shared):
    path = shared / "users" / "open" / "uproot-issue475.root"
    section = {
        "tree": "Event/Elec/ElecEvent",
        "friends": ["Meta/navigator", "Event/Sim/SimEvent"],
        "time_ns": [
            {"column": "m_TimeStamp.fSec", "unit": "s"},
            {"column": "m_TimeStamp.fNanoSec", "unit": "ns"},
        ],
        "energy_mev": {"column": "fEnergy", "unit": "MeV"},
    } | {f"{axis}_m": {"column": f"fGen{axis.upper()}", "unit": "mm"} for axis in "xyz"}
    with open_mapped(path, load_column_map({"triggers": section}).triggers) as mapped:
        (table,) = mapped.chunks()
    with uproot.open(path) as file:
        clock = [
            file["Meta/navigator"][f"m_TimeStamp.{part}"].array().tolist() for part in ("fSec", "fNanoSec")
        ]
        assert table["time_ns"].to_pylist() == [s * 10**9 + ns for s, ns in zip(*clock, strict=True)]
        assert table["z_m"].to_pylist() == [
            z / 1000 for z in file["Event/Sim/SimEvent"]["fGenZ"].array().tolist()
        ]
    assert select(path, section, sort=True).summary["triggers"] == 10


def test_elements_of_arrays_and_vectors(tmp_path):
    empty = EXPECTED[0][0]
    branches = {
        "time_ns": TRIGGERS["time_ns"],
        "pos": np.column_stack([TRIGGERS[f"{axis}_m"] for axis in "xyz"]),
        "fits": ak.Array([[] if row == empty else [e, 0.0] for row, e in enumerate(TRIGGERS["energy_mev"])]),
    }
    path = files.write_root(tmp_path / "a.root", t=branches)
    section = {f"{axis}_m": {"column": f"pos[{index}]", "unit": "m"} for index, axis in enumerate("xyz")}
    result = select(path, section | {"energy_mev": {"column": "fits[0]", "unit": "MeV"}})
    assert oracle.identities(result.pairs) == without([empty])
    assert result.summary["dropped"] == {"blank or invalid energy": 1}
    with pytest.raises(InputError, match=r"such as fits\[0\]"):
        select(path, section | {"energy_mev": {"column": "fits", "unit": "MeV"}})


def test_a_new_origin_does_not_hide_a_failed_fit():
    theirs = {name: values.copy() for name, values in THEIRS.items()}
    for name in "XYZ":
        theirs[name][[10, 11]], theirs[name][[20, 21]] = 0, 77
    summary = select(theirs, MAP | {"failed_fit": [0, 77]}).summary
    assert summary["dropped"] == {"failed vertex fit": 4}


def test_an_energy_scale_for_hits():
    hits = np.rint(200 * TRIGGERS["energy_mev"]).astype(np.int32)
    section = {"energy_mev": {"column": "nhits", "unit": "MeV", "scale": 0.005}}
    found = select(TRIGGERS | {"nhits": hits}, section).pairs
    assert oracle.identities(found) == oracle.identities(
        oracle.cut_pairs(TRIGGERS | {"energy_mev": hits / 200})
    )


@given(st.lists(st.integers(0, 2**64 - 1), min_size=1), st.sampled_from(["1", "20", "6.25", "50/3", "0.001"]))
def test_ticks_become_the_nearest_nanosecond(ticks, tick_ns):
    tick = Fraction(tick_ns)
    times, present = as_clock(pa.table({"t": pa.array(ticks, pa.uint64())}), "t", "", tick)
    for count, time, kept in zip(ticks, times.tolist(), present, strict=True):
        assert kept == (max(count * tick, count) <= 2**63 - 2**40)
        assert not kept or abs(time - count * tick) <= Fraction(1, 2)


def test_seconds_with_a_fraction_keep_every_digit_of_a_csv(tmp_path):
    seconds = [f"{Decimal(int(time) + 17 * 10**17 + 1).scaleb(-9)}" for time in TRIGGERS["time_ns"]]
    seconds[EXPECTED[0][0]] = ""
    pd.DataFrame(TRIGGERS | {"time_ns": seconds}).to_csv(tmp_path / "a.csv", index=False)
    pairs = select(tmp_path / "a.csv", {"time_ns": {"column": "time_ns", "unit": "s"}}).pairs
    assert oracle.identities(pairs) == without(EXPECTED[0][:1])
    assert {time % 20 for time in pairs["prompt_time_ns"].to_pylist()} == {1}


def test_seconds_in_floating_point():
    section = {"time_ns": {"column": "t", "unit": "s"}}
    seconds = (TRIGGERS["time_ns"] - TRIGGERS["time_ns"][0]) / 1e9
    assert oracle.identities(select(TRIGGERS | {"t": seconds}, section).pairs) == EXPECTED
    unix = select(TRIGGERS | {"t": seconds + 1.7e9}, section).pairs["dt_ns"].to_numpy()
    assert unix == pytest.approx([dt for _, _, dt in EXPECTED], abs=240)
    with pytest.raises(InputError, match="t is stored as float32"):
        select(TRIGGERS | {"t": seconds.astype(np.float32)}, section)
    with pytest.raises(InputError, match="t is stored as float64"):
        select(
            TRIGGERS | {"t": 19_000 + seconds / 86400 + 10**5}, {"time_ns": {"column": "t", "unit": "days"}}
        )
    with pytest.raises(InputError, match="too coarse"):
        select(pa.table(TRIGGERS | {"t": np.arange(600) // 5})[:40], section)


@given(st.integers(0, 2**64 - 1), st.integers(0, 2**64 - 1))
def test_masks_hold_all_64_bits(word, mask):
    rule = Rule.parse(f"(word & {mask:#x}) == {word & mask}")
    words = np.array([word, word ^ 2**63, word ^ 1], np.uint64)
    expected = [True, not mask >> 63, not mask & 1]
    for column in (
        words,
        words.view(np.int64),
        pa.array(map(Decimal, words.tolist()), pa.decimal128(32, 12)),
    ):
        assert rule.holds(pa.table({"word": column}), "").tolist() == expected


def test_rules_on_a_csv(tmp_path):
    rows = ["True,0x8000000000000001,1e-30", "false,1,1", "1,18446744073709551614,1", "1,1,0", ",1,1", "1,,1"]
    lines = [f"{10**7 * index},2,1,2,3,{row}" for index, row in enumerate(rows)]
    (tmp_path / "a.csv").write_text("\n".join(["time_ns,energy_mev,x_m,y_m,z_m,ok,word,chi2", *lines]))
    summary = select(tmp_path / "a.csv", {"valid": ["ok", "word & 1 == 1", "chi2 > 0"]}).summary
    assert summary["dropped"] == {"fails ok": 2, "fails word & 1 == 1": 2, "fails chi2 > 0": 1}


@pytest.mark.parametrize(
    ("rule", "runs"), [({"in_file_name": r"_r(\d+)"}, {17, 3}), ({"per_file": True}, {0, 1})]
)
def test_run_numbers_for_files_that_have_none(tmp_path, rule, runs):
    paths = [files.write_root(tmp_path / f"mc2_r{n:03}.root", t=files.on_a_grid(n)) for n in (17, 3)]
    with pytest.raises(InputError, match="runs backwards"):
        select(paths, None)
    assert set(select(paths, {"run": rule}).pairs["run"].to_pylist()) == runs


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[triggers]\nx_m = "X"', "units are never guessed"),
        (
            '[triggers]\nx_m = { column = "X", unit = "?" }',
            "x_m.unit: Value error, state the unit, as one of m, cm, mm",
        ),
        ('[triggers]\ntime_ns = { column = "t", unit = "ticks" }', "tick_ns"),
        ('[triggers]\nenergy = { column = "E", unit = "MeV" }', "triggers.energy"),
        ('[triggers]\nvalid = ["a > 0 && b > 0"]', "one condition to a rule"),
        ('[triggers]\nvalid = ["a = 1"]', "cannot read the rule"),
        ('[triggers]\nvalid = ["fit_ok"]', "no column fit_ok"),
        ('[triggers]\nrun = ""', "no column ;"),
        ('[triggers]\ntree = "output"', "no tree output; it has t"),
        ('[triggers]\nfriends = ["short"]\nrun = "run"', "has 2 rows"),
        ("[triggers]\nrun = { in_file_name = 'run(\\d+)' }", "finds no run number"),
        ('[triggers]\nx_m = { column = "x_m", unit = "m", scale = 1000 }', "most vertices"),
        ('tree = "t"', "under [triggers]"),
    ],
)
def test_a_faulty_map_is_refused_with_its_place(run, tmp_path, text, message):
    path = files.write_root(tmp_path / "a.root", t=TRIGGERS, short={"run": np.arange(2)})
    (tmp_path / "map.toml").write_text(text)
    outcome = run(
        "reactor",
        "select",
        path,
        "--columns",
        tmp_path / "map.toml",
        "--detector",
        "juno",
        "-o",
        tmp_path / "out.csv",
    )
    assert (outcome.code, outcome.err.count("\n"), (tmp_path / "out.csv").exists()) == (2, 1, False)
    assert message in outcome.err


@pytest.mark.parametrize("layout", ["snoplus", "ratpac", "stated units"])
def test_the_map_from_inspect_works_as_it_is(run, tmp_path, layout):
    trees = {
        "snoplus": {"output": files.snoplus(TRIGGERS)},
        "ratpac": {"output": files.ratpac(TRIGGERS, "fitcentroid"), "meta": {"runId": np.int32([1])}},
        "stated units": {
            "reco": {"sec": THEIRS["Sec"], "nsec": THEIRS["NanoSec"], "E_keV": THEIRS["E (keV)"]}
            | files.millimetres(TRIGGERS, "recx_mm", "recy_mm", "recz_mm")
        },
    }[layout]
    path = files.write_root(tmp_path / "a.root", **trees)
    assert run("inspect", path, "-o", tmp_path / "map.toml").code == 0
    assert oracle.identities(select(path, tmp_path / "map.toml").pairs) == EXPECTED


def test_inspect_guesses_no_unit_and_keeps_an_edited_map(run, tmp_path):
    table = {
        "times": TRIGGERS["time_ns"],
        'say "hi"\n\x1b[2J': TRIGGERS["x_m"],
        "Energy": TRIGGERS["energy_mev"],
    }
    pd.DataFrame(table | files.millimetres(TRIGGERS, "x", "y", "z")).to_parquet(tmp_path / "a.parquet")
    outcome = run("inspect", tmp_path / "a.parquet", "-o", tmp_path / "map.toml")
    section = tomllib.loads((tmp_path / "map.toml").read_text())["triggers"]
    assert [tuple(value.values()) for value in section.values()] == [
        (name, "?") for name in ("times", "Energy", *"xyz")
    ]
    assert "\x1b" not in outcome.out
    (tmp_path / "map.toml").write_text("mine")
    assert run("inspect", tmp_path / "a.parquet", "-o", tmp_path / "map.toml").code == 2
    assert (tmp_path / "map.toml").read_text() == "mine"
