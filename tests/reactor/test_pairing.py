import math

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import reactor_oracles as oracle
import uproot
from hypothesis import given, settings
from hypothesis import strategies as st

from nuscint import reactor


def select(triggers, **options):
    return reactor.select(triggers, **({"detector": "juno", "model": "cuts", "veto": False} | options))


def write(triggers, path):
    """With each format's own library, not ours."""
    if path.suffix == ".root":
        with uproot.recreate(path) as file:
            (file.mkrntuple if "rntuple" in path.name else file.mktree)("triggers", triggers)
    elif path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(triggers), path)
    else:
        pq.write_table(pa.table(triggers), path, row_group_size=100)
    return path


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.root", "rntuple.root"])
@pytest.mark.parametrize("chunk_rows", [1, 7, 10**6])
def test_cuts_give_the_brute_force_pairs(tmp_path, name, chunk_rows):
    triggers = oracle.stream(1, 400)
    expected = oracle.identities(oracle.cut_pairs(triggers))
    result = select(write(triggers, tmp_path / name), chunk_rows=chunk_rows)
    assert len(expected) > 15
    assert oracle.identities(result.pairs) == expected
    assert result.summary["pairs"] == len(list(oracle.all_pairs(triggers)))


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6), rate_hz=st.sampled_from([50, 2000, 10_000]), chunk_rows=st.integers(1, 200)
)
def test_all_pairs_across_chunks_and_runs(seed, rate_hz, chunk_rows):
    first, second = oracle.stream(seed, 120, rate_hz), oracle.stream(seed + 1, 60, rate_hz)
    triggers = {name: np.r_[first[name], second[name]] for name in first} | {
        "run": np.repeat([7, 3], [120, 60])
    }
    result = select(triggers, all_pairs=True, chunk_rows=chunk_rows)
    assert oracle.identities(result.pairs) == oracle.identities(list(oracle.all_pairs(triggers)))
    assert oracle.identities(result.pairs.filter(result.pairs["selected"])) == oracle.identities(
        oracle.cut_pairs(triggers)
    )


def test_pair_columns_follow_their_definitions():
    triggers = oracle.stream(2, 200)
    table = select(triggers, all_pairs=True).pairs.to_pylist()
    for row, (prompt, delayed) in zip(table, oracle.all_pairs(triggers), strict=True):
        assert row["dr_m"] == pytest.approx(math.dist(prompt["at"], delayed["at"]))
        for role, trigger in (("prompt", prompt), ("delayed", delayed)):
            x, y, z = trigger["at"]
            assert row[f"e_{role}_mev"] == trigger["energy_mev"]
            assert row[f"r_{role}_m"] == pytest.approx(math.hypot(x, y, z))
            assert row[f"cos_theta_{role}"] == pytest.approx(z / math.hypot(x, y, z))
            assert row[f"phi_{role}"] == pytest.approx(math.atan2(y, x))


def test_the_last_nanosecond_counts():
    triggers = oracle.few((0, 3, 1), (0, 2.2, 1.1), (0, 2.2, 1.2), (0, 2.2, 1.3), (0, 2.2, 1.4))
    triggers["time_ns"] += [0, 999_999, 1_000_000, 2_200_000, 2_200_001]
    triggers["time_ns"] = triggers["time_ns"].astype(np.uint64)
    rows = [row for row in select(triggers, all_pairs=True).pairs.to_pylist() if row["prompt_event"] == 0]
    assert [(row["dt_ns"], row["selected"]) for row in rows] == [
        (999_999, True),
        (1_000_000, False),
        (2_200_000, False),
    ]


def test_more_pairs_than_one_batch_holds():
    triggers = oracle.stream(3, 16_000, 10_000)
    time = triggers["time_ns"]
    expected = int((np.searchsorted(time, time + 2_200_000, side="right") - np.arange(len(time)) - 1).sum())
    assert expected > 300_000
    assert len(set(oracle.identities(select(triggers, all_pairs=True).pairs))) == expected


@pytest.mark.parametrize(("seed", "chunk_rows"), [(1, 1), (2, 7)])
def test_vetoes_match_brute_force_and_ignore_chunks_and_file_edges(seed, chunk_rows):
    triggers = oracle.stream(seed, 4000, 300, muon_share=0.015)
    expected = oracle.identities(oracle.cut_pairs_after_vetoes(triggers))
    assert 10 < len(expected) < 0.8 * len(oracle.cut_pairs(triggers))
    whole = select(triggers, veto=True)
    assert oracle.identities(whole.pairs) == expected
    assert whole.summary["off_time_pairs"] > 100
    after_muon, after_prompt = np.flatnonzero(triggers["is_muon"])[3] + 1, expected[-1][0] + 1
    table = pa.table(triggers)
    files = [table[:after_muon], table[after_muon:after_prompt], table[after_prompt:]]
    for other in (select(triggers, veto=True, chunk_rows=chunk_rows), select(files, veto=True)):
        assert other.summary == whole.summary
        assert other.pairs.equals(whole.pairs)


def test_sort_is_explicit_and_keeps_event_numbers():
    triggers = oracle.stream(4, 400)
    order = np.random.default_rng(0).permutation(400)
    shuffled = {name: values[order] for name, values in triggers.items()}
    found = oracle.identities(select(shuffled, sort=True).pairs)
    assert [(order[p], order[d], dt) for p, d, dt in found] == oracle.identities(oracle.cut_pairs(triggers))
