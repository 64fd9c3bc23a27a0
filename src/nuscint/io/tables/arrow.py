"""Arrow tables, in memory or in a file. The provenance is in the schema's metadata."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from nuscint.io.provenance import PROVENANCE_KEY


@dataclass(frozen=True)
class InMemory:
    table: pa.Table

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(field.name, str(field.type)) for field in self.table.schema]

    def blocks(self, rows: int) -> list[int]:
        return [len(self.table)]

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        yield self.table.select(list(columns))[rows.start : rows.stop]


@dataclass(frozen=True)
class _File:
    reader: pa.ipc.RecordBatchFileReader

    @property
    def columns(self) -> list[tuple[str, str]]:
        return InMemory(self.reader.schema.empty_table()).columns

    def _batches(self) -> Iterator[pa.RecordBatch]:
        return map(self.reader.get_batch, range(self.reader.num_record_batches))

    def blocks(self, rows: int) -> list[int]:
        return [len(batch) for batch in self._batches()]

    def read(self, columns: Mapping[str, type | None], chunk_rows: int, rows: range) -> Iterator[pa.Table]:
        yield self.reader.schema.empty_table().select(list(columns))
        first = 0
        for batch in self._batches():
            yield pa.table(batch.select(list(columns))[max(rows.start - first, 0) : rows.stop - first])
            if (first := first + len(batch)) >= rows.stop:
                return


@contextmanager
def open_table(path: Path, expected: frozenset[str], tree: str | None) -> Iterator[_File]:
    with pa.OSFile(str(path)) as file:
        yield _File(pa.ipc.open_file(file))


def read_provenance(path: Path) -> bytes | None:
    with open_table(path, frozenset(), None) as file:
        return (file.reader.schema.metadata or {}).get(PROVENANCE_KEY.encode())


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    schema = schema.with_metadata({PROVENANCE_KEY: provenance})
    with pa.OSFile(str(staged), "wb") as sink, pa.ipc.new_file(sink, schema) as file:
        yield file.write_table
