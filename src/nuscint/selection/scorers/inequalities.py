"""A few readable inequalities, all of which a pair must meet."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.selection.pairs import SYMMETRIC_INPUTS, Columns
from nuscint.selection.scorers import Stored
from nuscint.settings import Settings


class Term(Settings):
    """`factor` times a function of one input: the input itself, or a hinge or a fold at `pivot`."""

    input: str
    factor: float
    shape: str = "plain"  # or "above": max(x - pivot, 0); "below": max(pivot - x, 0); "fold": |x - pivot|
    pivot: float = 0.0

    def formula(self) -> str:
        name, pivot = self.input, f"{self.pivot:g}"
        function = {
            "plain": name,
            "above": f"TMath::Max({name} - {pivot}, 0.)",
            "below": f"TMath::Max({pivot} - {name}, 0.)",
            "fold": f"TMath::Abs({name} - {pivot})",
        }[self.shape]
        return function if abs(self.factor) == 1 else f"{abs(self.factor):g}*{function}"


def shaped(offset: Any, shape: str) -> Any:
    """A term's function of (input - pivot), for NumPy arrays and PyTorch tensors alike."""
    if shape == "plain":
        return offset
    return abs(offset) if shape == "fold" else (offset if shape == "above" else -offset).clip(min=0)


class Inequality(Settings):
    """The terms must add up to less than `limit`. `steepness` turns the margin into a logit."""

    terms: tuple[Term, ...]
    limit: float
    steepness: float = 1.0

    def margin(self, columns: Columns) -> np.ndarray:
        total = sum(t.factor * shaped(columns[t.input].astype(float) - t.pivot, t.shape) for t in self.terms)
        return np.asarray(self.steepness * (self.limit - total))

    def formula(self) -> str:
        flip = -1 if self.terms[0].factor < 0 else 1
        text = "".join(f" {'+' if flip * term.factor > 0 else '-'} {term.formula()}" for term in self.terms)
        return f"{text[3:]} {'<' if flip > 0 else '>'} {flip * self.limit:g}"


@dataclass(frozen=True)
class Inequalities:
    """The score is the smallest margin, so it is positive exactly where the formula holds."""

    kind: ClassVar[str] = "inequalities"
    inputs: ClassVar[tuple[str, ...]] = SYMMETRIC_INPUTS
    rules: tuple[Inequality, ...]

    def score(self, columns: Columns) -> np.ndarray:
        return np.minimum.reduce([rule.margin(columns) for rule in self.rules])

    def formula(self) -> str:
        """For TTree::Draw, TCut and RDataFrame::Filter."""
        return " && ".join(f"({rule.formula()})" for rule in self.rules)

    def stored(self) -> Stored:
        return {"rules": [rule.model_dump() for rule in self.rules]}, {}

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        return cls(tuple(Inequality.parse(rule) for rule in description["rules"]))
