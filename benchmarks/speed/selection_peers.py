"""The standard cuts in DuckDB, Polars and NumPy. Each writes the pairs' two event numbers and returns them.

They take one run, in order of time. They check no row, and measure no accidentals or live time.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import TRIGGER_COLUMNS

Work = Callable[[], Any]
NEEDED = [name for name in TRIGGER_COLUMNS if name != "run"]
RADIUS_M, DISTANCE_M, DELAY_NS = 17.2, 1.5, 1_000_000


def _is_prompt(energy: Any) -> Any:
    return (energy > 0.7) & (energy < 12)


def _is_delayed(energy: Any) -> Any:
    return ((energy > 1.9) & (energy < 2.5)) | ((energy > 4.4) & (energy < 5.5))


def _threads() -> int:
    return int(os.environ.get("NUSCINT_THREADS", 1))


def with_duckdb(path: Path) -> Work:
    import duckdb

    # A join on equal buckets of time is far faster than one on a range.
    query = f"""
        CREATE OR REPLACE TEMP TABLE pairs AS
        WITH inside AS MATERIALIZED (
            SELECT event, time_ns AS t, energy_mev AS e, x_m AS x, y_m AS y, z_m AS z FROM '{path}'
            WHERE NOT is_muon AND x * x + y * y + z * z <= {RADIUS_M**2}::DOUBLE AND e > 0.7 AND e < 12
        ), delayed AS (
            SELECT *, t // {DELAY_NS} - unnest([0, 1]) AS bucket FROM inside
            WHERE e > 1.9 AND e < 2.5 OR e > 4.4 AND e < 5.5
        )
        SELECT p.event AS prompt, d.event AS delayed FROM inside p JOIN delayed d ON p.t // {DELAY_NS} = d.bucket
        WHERE p.event < d.event AND d.t - p.t < {DELAY_NS}
            AND (p.x - d.x) * (p.x - d.x) + (p.y - d.y) * (p.y - d.y) + (p.z - d.z) * (p.z - d.z)
                < {DISTANCE_M**2}::DOUBLE;
        COPY pairs TO 'pairs.parquet'; FROM pairs"""
    connection = duckdb.connect(config={"threads": _threads(), "preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    return lambda: tuple(connection.execute(query).fetchnumpy().values())


def _scan(path: Path) -> Any:
    import polars as pl

    return (pl.scan_csv if path.suffix == ".csv" else pl.scan_parquet)(path).select(NEEDED)


def with_polars(path: Path) -> Work:
    import polars as pl

    energy, axes = pl.col("energy_mev"), ["x_m", "y_m", "z_m"]
    is_inside = sum(pl.col(axis) ** 2 for axis in axes) <= RADIUS_M**2

    def work() -> Any:
        prompts = (
            _scan(path).filter(~pl.col("is_muon"), _is_prompt(energy), is_inside).collect(engine="streaming")
        )
        delayed = prompts.with_row_index().filter(_is_delayed(energy))
        first = prompts["time_ns"].search_sorted(delayed["time_ns"] - DELAY_NS, side="right")
        delayed = delayed.with_columns(first=first).filter(pl.col("first") < pl.col("index"))
        delayed = delayed.with_columns(partner=pl.int_ranges("first", "index")).explode("partner")
        prompt = prompts[delayed["partner"]]
        is_near = sum((prompt[axis] - delayed[axis]) ** 2 for axis in axes) < DISTANCE_M**2
        pairs = pl.DataFrame({"prompt": prompt["event"], "delayed": delayed["event"]}).filter(is_near)
        pairs.write_parquet("pairs.parquet")
        return tuple(column.to_numpy() for column in pairs)

    return work


def _root_chunks(path: Path) -> Any:
    from concurrent.futures import ThreadPoolExecutor

    import uproot

    uproot.ZLIB.library = "isal"
    with ThreadPoolExecutor(_threads()) as pool, uproot.open(path, array_cache=None) as file:
        yield from file["events"].iterate(
            NEEDED, step_size=1 << 21, library="np", decompression_executor=pool
        )


def with_uproot(path: Path) -> Work:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def inside(chunk: dict[str, np.ndarray]) -> list[np.ndarray]:
        squared = chunk["x_m"] ** 2 + chunk["y_m"] ** 2 + chunk["z_m"] ** 2
        rows = np.flatnonzero(~chunk["is_muon"] & _is_prompt(chunk["energy_mev"]) & (squared <= RADIUS_M**2))
        return [chunk[name][rows] for name in NEEDED[:-1]]

    def work() -> Any:
        time, event, energy, *axes = map(np.concatenate, zip(*map(inside, _root_chunks(path)), strict=True))
        delayed = np.flatnonzero(_is_delayed(energy))
        counts = delayed - np.searchsorted(time, time[delayed] - DELAY_NS, side="right")
        delayed = delayed.repeat(counts)
        prompt = delayed + np.arange(len(delayed)) - np.cumsum(counts).repeat(counts)
        is_near = sum((axis[prompt] - axis[delayed]) ** 2 for axis in axes) < DISTANCE_M**2
        pairs = event[prompt[is_near]], event[delayed[is_near]]
        pq.write_table(pa.table(pairs, ["prompt", "delayed"]), "pairs.parquet")
        return pairs

    return work


def reading(path: Path) -> Work:
    """Every value of the needed columns, by the fastest reader."""
    if path.suffix == ".root":
        return lambda: sum(1 for _ in _root_chunks(path))
    return lambda: _scan(path).max().collect(engine="streaming").row(0)
