"""ROOT tables. TTree and RNTuple are read; a TTree is written, with the provenance as a string beside it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from nuscint.errors import InputError
from nuscint.io.provenance import PROVENANCE_KEY

TREE_NAME = "events"
_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


def _open(path: Path) -> Any:
    # Given a string, uproot would take a colon in the name for the start of a tree's name.
    file = uproot.open({path: None}, handler=uproot.MemmapSource, array_cache=None)
    if file.file.fEND > path.stat().st_size:
        file.close()
        raise InputError(f"{path}: the file is truncated. Copy or write it again.")
    return file


def _find_tree(file: Any, path: Path, expected: frozenset[str]) -> Any:
    names = file.keys(filter_classname=_TABLE_CLASSES, cycle=False)
    if not names:
        raise InputError(f"{path}: it holds no TTree or RNTuple. Check that this is the right file.")
    hits = {name: len(expected & {key.strip().lower() for key in file[name].keys()}) for name in names}  # noqa: SIM118
    best = [name for name in hits if hits[name] == max(hits.values())]
    if len(best) > 1 and (hits[best[0]] > 0 or not expected):
        raise InputError(
            f"{path}: the trees {', '.join(best)} all fit. Save the one you mean in its own file."
        )
    return file[best[0]]


def column_names(path: Path, expected: frozenset[str]) -> list[str]:
    with _open(path) as file:
        return list(_find_tree(file, path, expected).keys())


def read_provenance(path: Path) -> str | None:
    with _open(path) as file:
        return (
            str(file[PROVENANCE_KEY])
            if file.keys(filter_name=PROVENANCE_KEY, filter_classname="TObjString")
            else None
        )


def read_chunks(path: Path, columns: Mapping[str, type | None], chunk_rows: int) -> Iterator[pa.Table]:
    names = list(columns)
    with _open(path) as file:
        tree = _find_tree(file, path, frozenset(name.strip().lower() for name in names))
        # Small chunks are cut from larger reads, or each would unpack its baskets again.
        step = max(chunk_rows, 1 << 16)
        for start in range(0, max(tree.num_entries, 1), step):
            arrays = tree.arrays(filter_name=names.__contains__, entry_start=start, entry_stop=start + step)
            table = pa.table({name: ak.to_arrow(arrays[name], extensionarray=False) for name in names})
            for offset in range(0, max(len(table), 1), chunk_rows):
                yield table.slice(offset, chunk_rows)


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    text = {field.name for field in schema if pa.types.is_string(field.type)}
    types = {f.name: "string" if f.name in text else np.dtype(f.type.to_pandas_dtype()) for f in schema}
    with uproot.recreate(staged.open("w+b")) as file:
        file[PROVENANCE_KEY] = provenance
        tree = file.mktree(TREE_NAME, types)

        def append(table: pa.Table) -> None:
            tree.extend(
                {n: ak.Array(table[n].to_pylist()) if n in text else table[n].to_numpy() for n in types}
            )

        yield append
