"""ROOT tables. TTree and RNTuple are read; a TTree is written, with the provenance as a string beside it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from nuscint.errors import InputError
from nuscint.io.provenance import PROVENANCE_KEY
from nuscint.io.tables.stored import choose_tree, even_blocks

TREE_NAME = "events"
_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


def _open(path: Path) -> Any:
    # Given a string, uproot would take a colon in the name for the start of a tree's name.
    # A memory map would count toward the job's memory, which a batch system limits.
    file = uproot.open(
        {path: None}, handler=uproot.MultithreadedFileSource, use_threads=False, array_cache=None
    )
    if file.file.fEND > path.stat().st_size:
        file.close()
        raise InputError(f"{path}: the file is truncated. Copy or write it again.")
    return file


@contextmanager
def _fast_inflating() -> Iterator[None]:
    """The choice is global, and would change how the user's own code compresses."""
    chosen, uproot.ZLIB.library = uproot.ZLIB.library, "isal"
    try:
        yield
    finally:
        uproot.ZLIB.library = chosen


class _Tree:
    def __init__(self, tree: Any):
        self._tree = tree
        # For each column its branch, and its leaf if the branch is a record.
        self._places: dict[str, tuple[Any, str | None]] = {}
        branches = tree.items()
        uses = Counter(path.rpartition("/")[2] for path, _ in branches)
        for path, branch in branches:
            name = short if uses[short := path.rpartition("/")[2]] == 1 else path
            reading = getattr(branch, "interpretation", None)
            if isinstance(reading, uproot.AsDtype) and (leaves := reading.from_dtype.names):
                self._places |= {f"{name}.{leaf}": (branch, leaf) for leaf in leaves}
            else:
                self._places[name] = branch, None

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [
            (name, branch.interpretation.to_dtype[leaf].name if leaf else branch.typename)
            for name, (branch, leaf) in self._places.items()
        ]

    def blocks(self, rows: int) -> list[int]:
        return even_blocks(self._tree.num_entries, rows)

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        for start, stop in pairwise(self._cuts(columns, chunk_rows, rows)):
            table = {}
            for name in columns:
                branch, leaf = self._places[name]
                with _fast_inflating():
                    cells = branch.array(entry_start=start, entry_stop=stop)
                table[name] = ak.to_arrow(cells[leaf] if leaf else cells, extensionarray=False)
            yield pa.table(table)

    def _cuts(self, columns: Mapping[str, object], step: int, rows: range) -> list[int]:
        """Reads end where the bulkiest branch's baskets do, or each would unpack them again."""
        stop = min(rows.stop, self._tree.num_entries)
        if isinstance(self._tree, uproot.TTree):
            branches = [self._places[name][0] for name in columns]
            edges = max(branches, key=lambda branch: branch.uncompressed_bytes).entry_offsets
        else:
            edges = [cluster.num_first_entry for cluster in self._tree.cluster_summaries]
        cuts = [min(rows.start, stop)]
        for edge in edges:
            if cuts[-1] + step <= edge < stop:
                cuts.append(edge)
        return [*cuts, stop]


def tree_names(path: Path) -> list[str]:
    with _open(path) as file:
        return list(file.keys(filter_classname=_TABLE_CLASSES, cycle=False))


@contextmanager
def open_table(path: Path, expected: frozenset[str], tree: str | None) -> Iterator[_Tree]:
    with _open(path) as file:
        trees: dict[str, list[str]] = {
            name: [] if tree else file[name].keys(full_paths=False)
            for name in file.keys(filter_classname=_TABLE_CLASSES, cycle=False)
        }
        yield _Tree(file[choose_tree(path, trees, expected, tree)])


def read_provenance(path: Path) -> str | None:
    with _open(path) as file:
        return (
            str(file[PROVENANCE_KEY])
            if file.keys(filter_name=PROVENANCE_KEY, filter_classname="TObjString")
            else None
        )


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
