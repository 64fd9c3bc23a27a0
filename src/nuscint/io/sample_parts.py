"""A long job's sample, stored piece by piece, so that the job can be taken up again."""

import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched
from pathlib import Path

from nuscint.errors import InputError
from nuscint.io.hdf5 import datasets_under, open_hdf5, stored_provenance
from nuscint.io.sample_writer import PackedRows, SampleHeader, write_sample
from nuscint.progress import log

CHUNKS_PER_PART = 64


class SampleParts:
    """The finished pieces are kept in `<path>.parts` until they are joined.

    Each piece is a whole sample of its own, so a job that is killed loses at most one. Pieces, or a
    `complete` sample, are reused only by a job with the same provenance.
    """

    def __init__(self, path: str | Path, header: SampleHeader) -> None:
        self.path = Path(path)
        if self.path.is_dir():
            raise InputError(f"{path}: this is a folder. Give a file name for the output.")
        self.header = header
        self.folder = self.path.with_name(f"{self.path.name}.parts")
        self._parts: list[Path] = []
        self.rows = self._rows_of(self.path) or 0
        self.complete = self.rows > 0
        while not self.complete and (part := self._next_part()).exists():
            if (rows := self._rows_of(part)) is None:
                raise InputError(
                    f"{self.folder}: left by an interrupted job with other settings. "
                    "Repeat that job, delete the folder, or choose another output."
                )
            self.rows += rows
            self._parts.append(part)
        self.resumed = self.rows
        if self.complete:
            log.info(
                "%s is already complete, from the same inputs and settings. Delete it to make it anew.", path
            )
        elif self.rows:
            log.info("Resuming after %d events, from %s", self.rows, self.folder)

    def _rows_of(self, path: Path) -> int | None:
        """None unless this very job wrote the file."""
        try:
            with open_hdf5(path) as file:
                stored = stored_provenance(file)
                same = stored is not None and stored.to_json() == self.header.provenance.to_json()
                return len(file["event"]) if same else None
        except InputError:
            return None

    def _next_part(self) -> Path:
        return self.folder / f"{self.rows:09d}.part"

    def finish(self, remaining: Iterable[PackedRows]) -> None:
        """Store the events that follow the first `rows`, piece by piece, and then join the pieces."""
        # The table of PMTs is as large as three events, so only the joined file gets it.
        bare = replace(self.header, positions_m=None, types=None, pmt_ids=None)
        for chunks in batched(remaining, CHUNKS_PER_PART, strict=False):
            part = self._next_part()
            write_sample(part, bare, chunks)
            self._parts.append(part)
            self.rows += sum(len(chunk.events) for chunk in chunks)
        write_sample(self.path, self.header, self._chunks())
        self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _chunks(self) -> Iterator[PackedRows]:
        size = self.header.rows_per_chunk
        for part in self._parts:
            with open_hdf5(part) as file:
                features, saturated, events = file["features"].id, file["saturated"].id, file["event"][:]
                columns = {name: file[name][:] for name in datasets_under(file, "truth", "totals")}
                for row in range(0, len(events), size):
                    yield PackedRows(
                        events[row : row + size],
                        features.read_direct_chunk((row, 0, 0))[1],
                        saturated.read_direct_chunk((row, 0))[1],
                        {name: values[row : row + size] for name, values in columns.items()},
                    )
