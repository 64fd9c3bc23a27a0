"""What every format offers a reader."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from nuscint.errors import InputError

ALL_ROWS = range(2**62)


class Stored(Protocol):
    """One open table."""

    @property
    def columns(self) -> list[tuple[str, str]]:
        """Each column's name, and its type in the format's own words."""

    def blocks(self, rows: int) -> list[int]:
        """The lengths of the stretches at whose starts reading can begin cheaply; `rows` where it can anywhere."""

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        """The columns in the order asked, in at least one table. Tables may be longer than `chunk_rows`."""


def even_blocks(total: int, rows: int) -> list[int]:
    return [min(rows, total - start) for start in range(0, total, rows)]


def stretches(rows: range, total: int, step: int) -> Iterator[tuple[int, int]]:
    """Starts and stops that cover those of `rows` that exist; one empty stretch if none does."""
    stop = min(rows.stop, total)
    for start in range(rows.start, stop, step) or [stop]:
        yield start, min(start + step, stop)


def choose_tree(
    path: Path, trees: Mapping[str, Iterable[str]], expected: frozenset[str], tree: str | None
) -> str:
    """`tree`, or else the one that has most of the `expected` columns."""
    if not trees:
        raise InputError(f"{path}: it holds no table. Check that this is the right file.")
    if tree is not None:
        if (name := tree.strip("/") or "/") not in trees:
            raise InputError(
                f"{path}: no tree {tree}; it has {', '.join(list(trees)[:30])}. Correct the column map."
            )
        return name
    hits = {name: len(expected & {column.strip().lower() for column in trees[name]}) for name in trees}
    best = [name for name in hits if hits[name] == max(hits.values())]
    if len(best) > 1 and (hits[best[0]] > 0 or not expected):
        raise InputError(
            f"{path}: the trees {', '.join(best[:30])} all fit. Name one as `tree` in a column map."
        )
    return best[0]
