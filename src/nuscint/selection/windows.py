"""Give each stretch of a stream the past and the future that its pairs and vetoes depend on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from nuscint.io.triggers import Chunk, Muons, Triggers


@dataclass(frozen=True)
class Window:
    """Triggers of one run. Each trigger of the stream is in the `core` of exactly one window."""

    run: int
    triggers: Triggers
    muons: Muons
    core: range
    # The number, within the run, of the first trigger of the core.
    ordinal: int
    run_start_ns: int
    # The end of the run, or else a time beyond all that the core depends on.
    horizon_ns: int
    # Muons that no earlier window had.
    new_muons: Muons
    ends_run: bool


def windows(chunks: Iterable[Chunk], before_ns: int, after_ns: int) -> Iterator[Window]:
    """Every core trigger comes with all else from `before_ns` before it to `after_ns` after it.

    From here on, what follows a pause counts as a run of its own.
    """
    buffer: _RunBuffer | None = None
    for chunk in chunks:
        if buffer is not None and (buffer.run, buffer.pauses_before) == (chunk.run, chunk.pauses_before):
            buffer.add(chunk)
        else:
            if buffer is not None:
                yield buffer.release(None, before_ns)
            buffer = _RunBuffer(chunk)
        if buffer.is_ready(after_ns):
            yield buffer.release(after_ns, before_ns)
    if buffer is not None:
        yield buffer.release(None, before_ns)


class _RunBuffer:
    def __init__(self, chunk: Chunk):
        self.run, self.start_ns, self.last_ns = chunk.run, chunk.first_ns, chunk.last_ns
        self.pauses_before = chunk.pauses_before
        self.triggers, self.muons, self.new_muons = chunk.triggers, chunk.muons, chunk.muons
        # Triggers of the buffer, and of the run, that have been in a core.
        self.released_here = self.released = 0

    def add(self, chunk: Chunk) -> None:
        self.triggers = self.triggers.followed_by(chunk.triggers)
        self.muons = self.muons.followed_by(chunk.muons)
        self.new_muons = self.new_muons.followed_by(chunk.muons)
        self.last_ns = chunk.last_ns

    def is_ready(self, after_ns: int) -> bool:
        """Wait for a core as long as its margin, or tiny chunks would each redo the margin's work."""
        waiting = self.triggers.time_ns[self.released_here :]
        return len(waiting) > 0 and int(waiting[0]) + 2 * after_ns < self.last_ns

    def release(self, after_ns: int | None, before_ns: int) -> Window:
        """With no `after_ns` the run has ended, and all its triggers go."""
        edge_ns = self.last_ns + 1 if after_ns is None else self.last_ns - after_ns
        core = range(self.released_here, int(np.searchsorted(self.triggers.time_ns, edge_ns)))
        window = Window(
            self.run,
            self.triggers,
            self.muons,
            core,
            self.released,
            self.start_ns,
            self.last_ns,
            self.new_muons,
            after_ns is None,
        )
        self.triggers, self.muons = (
            self.triggers.since(edge_ns - before_ns),
            self.muons.since(edge_ns - before_ns),
        )
        self.new_muons = self.new_muons[:0]
        self.released_here = core.stop - (len(window.triggers) - len(self.triggers))
        self.released += len(core)
        return window
