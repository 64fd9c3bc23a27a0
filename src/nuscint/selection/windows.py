"""Give each stretch of a stream the past and the future that its pairs and vetoes depend on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nuscint.io.exclusions import Intervals
from nuscint.io.tables.stored import ALL_ROWS
from nuscint.io.triggers import Chunk, Muons, Triggers


@dataclass(frozen=True)
class Window:
    """Triggers of one run. Each trigger of the stream is in the `core` of exactly one window."""

    run: int
    triggers: Triggers
    muons: Muons
    core: range
    # The end of the run, or else a time beyond all that the core depends on.
    horizon_ns: int
    # The user's veto intervals.
    intervals: Intervals


def windows(
    chunks: Iterable[Chunk], before_ns: int, after_ns: int, rows: range = ALL_ROWS
) -> Iterator[Window]:
    """Every trigger in `rows` comes with all else from `before_ns` before it to `after_ns` after it.

    From here on, what follows a pause counts as a run of its own.
    """
    buffer: _RunBuffer | None = None
    for chunk in chunks:
        if buffer is not None and buffer.stretch == chunk.stretch:
            buffer.add(chunk)
        else:
            if buffer is not None:
                yield from buffer.release(None, before_ns, rows)
            buffer = _RunBuffer(chunk)
        if buffer.is_ready(after_ns):
            yield from buffer.release(after_ns, before_ns, rows)
    if buffer is not None:
        yield from buffer.release(None, before_ns, rows)


class _RunBuffer:
    def __init__(self, chunk: Chunk):
        self.run, self.stretch, self.intervals = chunk.run, chunk.stretch, chunk.intervals
        self.triggers, self.muons, self.last_ns = chunk.triggers, chunk.muons, chunk.last_ns
        # Triggers of the buffer that have been in a core.
        self.released = 0

    def add(self, chunk: Chunk) -> None:
        self.triggers = self.triggers.followed_by(chunk.triggers)
        self.muons = self.muons.followed_by(chunk.muons)
        self.last_ns = chunk.last_ns

    def is_ready(self, after_ns: int) -> bool:
        """Wait for a core as long as its margin, or tiny chunks would each redo the margin's work."""
        waiting = self.triggers.time_ns[self.released :]
        return len(waiting) > 0 and int(waiting[0]) + 2 * after_ns < self.last_ns

    def release(self, after_ns: int | None, before_ns: int, rows: range) -> Iterator[Window]:
        """With no `after_ns` the run has ended, and all its triggers go."""
        triggers = self.triggers
        edge_ns = self.last_ns + 1 if after_ns is None else self.last_ns - after_ns
        stop = int(np.searchsorted(triggers.time_ns, edge_ns))
        core = range(*np.searchsorted(triggers.row, (rows.start, rows.stop)).clip(self.released, stop))
        if core:
            yield Window(self.run, triggers, self.muons, core, self.last_ns, self.intervals)
        self.triggers, self.muons = triggers.since(edge_ns - before_ns), self.muons.since(edge_ns - before_ns)
        self.released = stop - (len(triggers) - len(self.triggers))
