"""Events with known answers, kept on disk and ready to learn from."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from nuscint.direction.truth import FLAVOURS, flavour_of

Inputs = tuple[np.ndarray, ...]


class Targets(NamedTuple):
    """Events along the first axis. What a sample's truth lacks is NaN."""

    direction: Any
    vertex_m: Any
    log_energy: Any
    flavour: Any  # an index into `FLAVOURS`
    weight: Any
    # 0 for neutral current, whose outgoing neutrino hides the direction and the energy.
    is_measurable: Any

    @classmethod
    def of(cls, truth: Mapping[str, np.ndarray]) -> Self:
        unknown, flavour = np.full(truth["direction"].shape, np.nan), flavour_of(truth)
        energy_gev = truth.get("energy_gev", unknown[:, 0])
        return cls(
            truth["direction"],
            truth.get("vertex_m", unknown),
            np.log(np.where(energy_gev > 0, energy_gev, np.nan)),
            np.where(flavour >= 0, flavour, np.nan),
            truth["weight"],
            flavour != FLAVOURS.index("neutral"),
        )

    def take(self, rows: Any) -> Targets:
        return Targets(*(part[rows] for part in self))


@dataclass(frozen=True)
class Examples:
    """Each of `files` has an input's shape, (events, copies, ...). Copies after the first are varied."""

    files: Mapping[Path, tuple[int, ...]]
    targets: Targets

    def __len__(self) -> int:
        return len(self.targets.direction)

    def inputs(self, rows: Any, copy: Any = 0) -> Inputs:
        return tuple(
            np.array(np.memmap(path, np.float32, "r", shape=shape)[rows, copy])
            for path, shape in self.files.items()
        )

    def chunks(self, size: int, rng: np.random.Generator | None = None) -> Iterator[tuple[Inputs, Targets]]:
        """One pass: in order, or with `rng` shuffled, and with one of each event's copies."""
        order, copies = np.arange(len(self)), np.zeros(len(self), int)
        if rng is not None:
            copies_of_each = next(iter(self.files.values()))[1]
            order, copies = rng.permutation(order), rng.integers(copies_of_each, size=len(self))
        # Even chunks: batch normalisation fails on a last batch of one row.
        for rows in np.array_split(order, math.ceil(len(self) / size)):
            yield self.inputs(rows, copies[rows]), self.targets.take(rows)


class ExampleStore:
    """Collects examples in files under `folder`, so that they may outgrow the memory."""

    def __init__(self, folder: Path):
        folder.mkdir()
        self._folder = folder
        self._shapes: dict[Path, tuple[int, ...]] = {}
        self._targets: list[Targets] = []
        self.count = self.measurable_count = 0

    def add(self, copies: Sequence[Inputs], targets: Targets) -> None:
        self.count += len(targets.direction)
        self.measurable_count += int(targets.is_measurable.sum())
        self._targets.append(targets)
        for number, versions in enumerate(zip(*copies, strict=True)):
            path, values = self._folder / str(number), np.stack(versions, axis=1, dtype=np.float32)
            self._shapes[path] = (self.count, *values.shape[1:])
            with path.open("ab") as file:
                file.write(values.tobytes())

    def examples(self) -> Examples:
        parts = zip(*self._targets, strict=True)
        return Examples(self._shapes, Targets(*(np.concatenate(part, dtype=np.float32) for part in parts)))
