"""Conditions on a row, such as `fitValid`, `not isCal`, `evIndex >= 0` and `word & 0x80 == 0`."""

import operator
import re
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa

from nuscint.io.numbers import as_floats, as_integers

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
}
_FORMS = "write NAME, not NAME, NAME > NUMBER or NAME & MASK == NUMBER, one condition to a rule"

# A column's name, or a number.
Term = str | int | float


@dataclass(frozen=True)
class Rule:
    """Two sides that are compared. The terms of a side are joined by a bitwise and."""

    left: tuple[Term, ...]
    comparison: str
    right: tuple[Term, ...]
    is_flag: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = re.split(f"({'|'.join(_COMPARISONS)})", text)
        if len(parts) == 1:
            name, negated = re.subn(r"^\s*(not\s|!)", "", text)
            rule = cls(_side(name), "==" if negated else "!=", (0,), is_flag=True)
        elif len(parts) == 3:
            rule = cls(_side(parts[0]), parts[1], _side(parts[2]))
        if len(parts) > 3 or not rule.columns or re.search(r"&&|\||\s(and|or)\s", text):
            raise ValueError(f"cannot read the rule '{text}': {_FORMS}")
        terms = (*rule.left, *rule.right)
        if "" in terms or any(isinstance(term, str) and "=" in term for term in terms):
            raise ValueError(f"cannot read the rule '{text}': {_FORMS}")
        if rule.is_mask and not all(
            isinstance(t, str) or (isinstance(t, int) and 0 <= t < 2**64) for t in terms
        ):
            raise ValueError(f"the numbers in '{text}' must be whole, from 0 to 0xFFFFFFFFFFFFFFFF")
        return rule

    @property
    def is_mask(self) -> bool:
        return len(self.left) > 1 or len(self.right) > 1

    @property
    def columns(self) -> dict[str, type]:
        """With how to read each from text."""
        kind = Decimal if self.is_mask else bool if self.is_flag else float
        return {term: kind for term in (*self.left, *self.right) if isinstance(term, str)}

    def holds(self, table: pa.Table, origin: str) -> np.ndarray:
        """It does not hold for a blank."""
        values, present = {}, np.ones(len(table), bool)
        for name in self.columns:
            kind = table[name].type
            if self.is_mask or pa.types.is_integer(kind):
                whole, given = as_integers(table, name, origin)
                values[name] = whole.view(np.uint64) if self.is_mask or kind == pa.uint64() else whole
            else:
                values[name] = as_floats(table, name, origin)
                given = ~np.isnan(values[name])
            present &= given
        left, right = (
            reduce(operator.and_, [values[term] if isinstance(term, str) else term for term in side])
            for side in (self.left, self.right)
        )
        return np.asarray(present & _COMPARISONS[self.comparison](left, right))


def _side(text: str) -> tuple[Term, ...]:
    text = text.strip()
    # Brackets change nothing here, but C++ needs them around a mask, and rules get copied from there.
    return tuple(_term(term.strip(" ()") if "&" in text else term) for term in text.split("&"))


def _term(text: str) -> Term:
    if re.fullmatch(r"0[xb][0-9a-f]+", text, re.IGNORECASE):
        return int(text, 0)
    if re.fullmatch(r"[-+]?\d+", text):
        return int(text)
    return float(text) if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) else text
