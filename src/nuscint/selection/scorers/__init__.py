"""Functions from a pair's columns to a score. Scoring never loads PyTorch."""

from typing import Any, ClassVar, Protocol, Self

import numpy as np

from nuscint.selection.pairs import Columns

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]


class Scorer(Protocol):
    # Its name in `model.json`.
    kind: ClassVar[str]

    @property
    def inputs(self) -> tuple[str, ...]: ...

    def score(self, columns: Columns) -> np.ndarray:
        """A logit for each pair: the higher, the more like signal."""

    def stored(self) -> Stored:
        """A description fit for JSON, and arrays."""

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self: ...
