"""Parquet tables; the provenance is in the schema's metadata."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nuscint.io.provenance import PROVENANCE_KEY


@dataclass(frozen=True)
class _File:
    file: pq.ParquetFile

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(field.name, str(field.type)) for field in self.file.schema_arrow]

    def blocks(self, rows: int) -> list[int]:
        return [self.file.metadata.row_group(group).num_rows for group in range(self.file.num_row_groups)]

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        names, edges = list(columns), np.cumsum([0, *self.blocks(chunk_rows)])
        yield self.file.schema_arrow.empty_table().select(names)
        wanted = np.flatnonzero((edges[1:] > rows.start) & (edges[:-1] < rows.stop))
        # The last group is apart if it is wanted only in part, so that no more of it is decoded.
        for groups in filter(len, np.split(wanted, [np.count_nonzero(edges[wanted + 1] <= rows.stop)])):
            first = int(edges[groups[0]])
            for batch in self.file.iter_batches(min(chunk_rows, rows.stop - first), groups.tolist(), names):
                yield pa.table(batch).select(names)[max(rows.start - first, 0) : rows.stop - first]
                if (first := first + len(batch)) >= rows.stop:
                    return


@contextmanager
def open_table(path: Path, expected: frozenset[str], tree: str | None) -> Iterator[_File]:
    # Pre-buffering would keep the whole file in memory.
    with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
        yield _File(file)


def read_provenance(path: Path) -> bytes | None:
    return (pq.read_schema(path).metadata or {}).get(PROVENANCE_KEY.encode())


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    text_columns = [field.name for field in schema if pa.types.is_string(field.type)]
    schema = schema.with_metadata({PROVENANCE_KEY: provenance})
    with pq.ParquetWriter(staged, schema, use_dictionary=text_columns, write_page_checksum=True) as file:
        yield file.write_table
