import os
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reactor_oracles as oracle
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from nuscint import InputError, parallel, reactor
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableWriter, read_table
from nuscint.reactor import sharding, simulating
from nuscint.simulation.reactor import stream
from nuscint.threads import default_threads

SUFFIXES = [".parquet", ".root", ".h5", ".csv", ".arrow"]


def eventful(seed):
    """Three runs, with muons, a pause, a stretch of blank rows that makes another, and a repeated row."""
    triggers = oracle.stream(seed, 9000, 60, muon_share=0.004)
    triggers["run"] = np.repeat([5, 9, 2], [5500, 700, 2800])
    triggers["time_ns"][3000:] += 10**11
    triggers["energy_mev"][4000:4300] = np.nan
    return pa.table(triggers).take(np.sort(np.r_[np.arange(9000), 1999]))


def cut_into_files(table, edges, folder, suffixes):
    paths = [folder / f"{index}{suffixes[index % len(suffixes)]}" for index in range(len(edges) + 1)]
    for path, start, stop in zip(paths, [0, *edges], [*edges, len(table)], strict=True):
        with TableWriter(path, Provenance.record("triggers")) as writer:
            for first in range(start, max(stop, start + 1), 300):
                writer.write(table[first : min(first + 300, stop)])
    return paths


def same(one, other):
    assert one.summary | {"output": None} == other.summary | {"output": None}
    tables = [read_table(r.summary["output"]) if r.pairs is None else r.pairs for r in (one, other)]
    assert tables[0].equals(tables[1])
    assert one.runs.equals(other.runs)


@pytest.fixture
def always_in_parts(monkeypatch):
    monkeypatch.setattr(sharding, "_RESUMABLE_BYTES", 0)


@settings(
    max_examples=4, phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    edges=st.lists(st.integers(0, 9000), min_size=1, max_size=4).map(sorted),
    suffixes=st.permutations(SUFFIXES),
    chunk_rows=st.integers(400, 1100),
    good_runs=st.sampled_from([None, [5, 2]]),
    veto=st.booleans(),
)
def test_shards_add_up_to_one_pass(
    always_in_parts, tmp_path_factory, edges, suffixes, chunk_rows, good_runs, veto
):
    table, folder = eventful(1), tmp_path_factory.mktemp("shards")
    time_ns = table["time_ns"].to_numpy()
    intervals = {"start_ns": time_ns[[700, 6500]], "end_ns": time_ns[[1400, 6503]]}
    options = {
        "detector": "juno",
        "model": "cuts",
        "veto": veto,
        "good_runs": good_runs,
        "veto_intervals": intervals,
    }
    paths = cut_into_files(table, edges, folder, suffixes)
    whole = reactor.select(table, **options)
    assert (whole.summary["pauses"], whole.summary["off_time_pairs"] > 100) == (2, True)
    same(whole, reactor.select(paths, folder / "out.parquet", chunk_rows=chunk_rows, **options))
    assert not list(folder.glob(".*"))


def test_a_networks_scores_do_not_depend_on_the_shards(always_in_parts, tmp_path):
    table, options = eventful(2)[:2500], {"detector": "juno", "all_pairs": True}
    paths = cut_into_files(table, [1000], tmp_path, [".parquet"])
    same(
        reactor.select(table, **options),
        reactor.select(paths, tmp_path / "o.arrow", chunk_rows=300, **options),
    )


@pytest.mark.parametrize(
    ("column", "rows", "change", "message"),
    [
        ("run", slice(8000, None), 3, "run 5 starts again in data row 1001"),
        ("time_ns", slice(7000, None), -(10**11), "runs backwards by .* in data row 1 of run 2"),
        ("x_m", slice(7000, None), 5000, "most vertices"),
    ],
)
def test_shards_refuse_what_one_pass_refuses(always_in_parts, tmp_path, column, rows, change, message):
    columns = {name: np.array(values) for name, values in eventful(1).to_pydict().items()}
    columns[column][rows] += change
    paths = cut_into_files(pa.table(columns), [7000], tmp_path, [".parquet"])
    for output in (None, tmp_path / "out.parquet"):
        with pytest.raises(InputError, match=f"1.parquet.*{message}"):
            reactor.select(paths, output, detector="juno", model="cuts", chunk_rows=500)
    assert sorted(tmp_path.iterdir()) == paths


def test_a_rerun_does_only_the_rest_unless_an_input_changed(always_in_parts, tmp_path, monkeypatch):
    paths = cut_into_files(eventful(1), [4000], tmp_path, [".parquet"])
    count_shard, made, dies_after = sharding._count_shard, [], [3]

    def mortal(work, plan, stem):
        if len(made) == dies_after[0]:
            raise KeyboardInterrupt
        made.append(plan.core.start)
        return count_shard(work, plan, stem)

    def select(**options):
        return reactor.select(
            paths, tmp_path / "out.csv", detector="juno", model="cuts", chunk_rows=900, **options
        )

    monkeypatch.setattr(sharding, "_count_shard", mortal)
    for options in ({}, {"veto": False}, {"good_runs": [5]}, {}):
        made.clear()
        os.utime(paths[1], ns=(0, paths[1].stat().st_mtime_ns + (not options)))
        with pytest.raises(KeyboardInterrupt):
            select(**options)
        assert (made[0], (tmp_path / "out.csv").exists()) == (0, False)
    dies_after[0] = None
    summary = select().summary
    assert len(made) == len(set(made)) == 5
    assert summary | {"output": None} == reactor.select(paths, detector="juno", model="cuts").summary
    assert not list(tmp_path.glob(".*"))


@pytest.fixture(scope="module")
def quick(juno):
    """One source, whose library is soon made, and so many muons that their neutrons cross every block's edge."""
    site = juno.site
    source = site.radioactivity["scintillator"].changed(rate_hz=5000.0, activities={"Kr85": 1.0, "B12": 0.1})
    muons = site.muons.changed(rate_hz=2000.0, neutrons_per_muon=0.5)
    return juno.changed(site=site.changed(radioactivity={"scintillator": source}, muons=muons))


def test_simulated_parts_and_files_are_the_one_stream(quick, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(stream, "_TRIGGERS_PER_BLOCK", 100)
    hours = 1 / 3600
    whole = reactor.simulate(hours, seed=3, detector=quick)
    result = reactor.simulate(hours, tmp_path / "run.parquet", seed=3, detector=quick, files=40)
    tables = [pq.read_table(path) for path in result.summary["output"]]
    origins = [set(table["truth_origin_ns"].to_pylist()) - {-1} for table in tables]
    assert any(before & after for before, after in pairwise(origins))
    assert pa.concat_tables(tables).to_pandas().equals(whole.triggers.drop_columns("event").to_pandas())
    assert result.summary | {"output": None} == whole.summary

    result.summary["output"][7].unlink()
    caplog.set_level("INFO", "nuscint")
    assert reactor.simulate(hours, tmp_path / "run.parquet", seed=3, detector=quick, files=40) == result
    assert "39 of 40 files were finished" in caplog.text
    other = reactor.simulate(hours, tmp_path / "run.parquet", seed=4, detector=quick, files=40)
    assert other.summary["triggers"] != result.summary["triggers"]


@pytest.fixture(scope="module")
def cluster():
    """A real scheduler, and two workers in processes of their own, all on loopback."""
    pytest.importorskip("distributed")
    with parallel._local_cluster(2) as started:
        yield started


def test_a_real_cluster_gives_the_single_process_results_though_a_worker_is_killed(
    cluster, run, tmp_path, quick, monkeypatch
):
    def work(task):
        if task == 2:
            raise InputError("a.root: it is bad.")
        return task, os.getpid(), default_threads(), pa.cpu_count()

    address = cluster.scheduler_address
    with parallel.open_farm(scheduler=address, threads=3) as farm:
        results = farm.map(work, range(9))
        first, second = next(results), next(results)
        with pytest.raises(InputError, match=r"^a\.root: it is bad\.$"):
            next(results)
        # Workers cannot import this module, as those of another environment cannot import nuscint.
        with pytest.raises(ChildProcessError, match="No module named"):
            next(farm.map(eventful, [1]))
    assert (first[0], second[0], first[2:], first[1] != os.getpid()) == (0, 1, (3, 3), True)

    paths = cut_into_files(eventful(3), [2000, 2001, 6000], tmp_path, [".parquet", ".arrow"])
    alone = reactor.select(paths, detector="juno", all_pairs=True)
    victim, killed = next(iter(cluster.workers.values())), []

    def kill_once_under_way():
        while not (tmp_path / "out.root").exists():
            busy = cluster.scheduler.workers[victim.worker_address].processing
            if busy and list(tmp_path.glob(".out.root.parts/*.json")):
                os.kill(victim.pid, signal.SIGKILL)
                killed.append(victim.pid)
                return
            time.sleep(0.002)

    threading.Thread(target=kill_once_under_way, daemon=True).start()
    options = ["--detector", "juno", "--all-pairs", "--chunk-rows", "500", "--json"]
    summary = run(
        "reactor", "select", *paths, "--scheduler", address, "-o", tmp_path / "out.root", *options
    ).json
    assert killed
    assert summary | {"output": None} == alone.summary
    assert read_table(tmp_path / "out.root").to_pydict() == alone.pairs.to_pydict()

    monkeypatch.setattr(simulating, "_SMALLEST_PART", 2e5)
    monkeypatch.setenv("NUSCINT_CACHE", str(tmp_path))
    shared, single = (reactor.simulate(0.015, seed=1, detector=quick, scheduler=s) for s in (cluster, None))
    assert shared.summary == single.summary
    assert shared.triggers.to_pandas().equals(single.triggers.to_pandas())
    assert not list(tmp_path.glob(".*"))


def test_workers_start_here_and_their_refusal_is_one_message(run, tmp_path):
    pytest.importorskip("distributed")
    (path,) = cut_into_files(eventful(1).drop_columns("x_m")[:9], [], tmp_path, [".parquet"])
    outcome = run(
        "reactor", "select", path, "--detector", "juno", "--workers", "1", "-o", tmp_path / "out.csv"
    )
    assert (outcome.code, outcome.err.count("\n"), "no column x_m" in outcome.err) == (2, 1, True)
    assert list(tmp_path.iterdir()) == [path]


def test_wrong_farm_options(monkeypatch):
    with pytest.raises(InputError, match="not both"), parallel.open_farm(2, "tcp://127.0.0.1:1"):
        pass
    monkeypatch.setattr(parallel, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="extra `dask`"), parallel.open_farm(2):
        pass


def test_a_thread_limit_ends_with_the_work():
    def limits():
        return default_threads(), pa.cpu_count(), os.environ.get("MKL_NUM_THREADS")

    before = limits()
    with parallel.open_farm(threads=5):
        assert limits() == (5, 5, "5")
    assert limits() == before


# A limit on the size of files stands in for a full disk. The last call is ended as a batch system would end it.
FULL_DISK = """
import os, resource, signal, sys
from nuscint.cli import main
from nuscint.io.tables import TableWriter

def select(output):
    try:
        main(["reactor", "select", "0.parquet", "--detector", "juno", "--model", "cuts", "--all-pairs", "-o", output])
    except SystemExit as stop:
        print(stop.code)

select("warm.parquet")
os.remove("warm.parquet")
_, most = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, most))
for suffix in sys.argv[1:]:
    select("out" + suffix)
TableWriter.write = lambda *arguments: os.kill(os.getpid(), signal.SIGTERM)
select("out.parquet")
"""


def test_a_full_disk_or_an_ended_job_leaves_nothing(tmp_path):
    paths = cut_into_files(eventful(1), [], tmp_path, [".parquet"])
    command = [sys.executable, "-c", FULL_DISK, *SUFFIXES]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split()[-7:] == ["0", *["2"] * 5, "143"]
    errors = [line for line in done.stderr.splitlines() if not line.startswith("selecting")]
    assert [line.split(": ")[1] for line in errors] == [f"out{suffix}" for suffix in SUFFIXES]
    assert list(tmp_path.iterdir()) == paths
