"""Parquet tables; the provenance is in the schema's metadata."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nuscint.io.provenance import PROVENANCE_KEY


def column_names(path: Path, expected: frozenset[str]) -> list[str]:
    return list(pq.read_schema(path).names)


def read_provenance(path: Path) -> bytes | None:
    return (pq.read_schema(path).metadata or {}).get(PROVENANCE_KEY.encode())


def read_chunks(path: Path, columns: Mapping[str, type | None], chunk_rows: int) -> Iterator[pa.Table]:
    # Pre-buffering would keep the whole file in memory.
    with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
        if file.metadata.num_rows == 0:
            yield file.schema_arrow.empty_table().select(list(columns))
            return
        for batch in file.iter_batches(chunk_rows, columns=list(columns)):
            yield pa.table(batch).select(list(columns))


@contextmanager
def writer(staged: Path, path: Path, schema: pa.Schema, provenance: str) -> Iterator[Callable[..., None]]:
    text_columns = [field.name for field in schema if pa.types.is_string(field.type)]
    schema = schema.with_metadata({PROVENANCE_KEY: provenance})
    with pq.ParquetWriter(staged, schema, use_dictionary=text_columns, write_page_checksum=True) as file:
        yield file.write_table
