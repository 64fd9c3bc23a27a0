"""The columns that describe a pair of triggers, and samples of pairs with weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nuscint.detector.target import Vessel

Columns = dict[str, np.ndarray]

ALL_INPUTS = (
    "e_prompt_mev",
    "e_delayed_mev",
    "r_prompt_m",
    "r_delayed_m",
    "cos_theta_prompt",
    "cos_theta_delayed",
    "phi_prompt",
    "phi_delayed",
    "dr_m",
    "dt_ns",
)
# Without the angles, which would tie a model to an assumed pattern of the supports.
SYMMETRIC_INPUTS = tuple(name for name in ALL_INPUTS if not name.startswith(("cos_theta", "phi")))


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def pair_columns(
    energies: tuple[np.ndarray, np.ndarray],
    positions: tuple[np.ndarray, np.ndarray],
    delay_ns: np.ndarray,
    names: Iterable[str] = ALL_INPUTS,
    vessel: Vessel | None = None,
) -> Columns:
    """`energies` and `positions` hold the prompt's, then the delayed's. With no `vessel`, radii are a sphere's."""
    prompt, delayed = positions
    radius = length if vessel is None else vessel.radius_at
    recipes: dict[str, Callable[[], np.ndarray]] = {
        "e_prompt_mev": lambda: energies[0],
        "e_delayed_mev": lambda: energies[1],
        "r_prompt_m": lambda: radius(prompt),
        "r_delayed_m": lambda: radius(delayed),
        "cos_theta_prompt": lambda: prompt[:, 2] / np.maximum(length(prompt), 1e-30),
        "cos_theta_delayed": lambda: delayed[:, 2] / np.maximum(length(delayed), 1e-30),
        "phi_prompt": lambda: np.arctan2(prompt[:, 1], prompt[:, 0]),
        "phi_delayed": lambda: np.arctan2(delayed[:, 1], delayed[:, 0]),
        "dr_m": lambda: length(delayed - prompt),
        "dt_ns": lambda: delay_ns,
    }
    return {name: recipes[name]() for name in names}


def take(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def stack(parts: Sequence[Columns]) -> Columns:
    """The columns that all parts have."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    return {name: np.concatenate([part[name] for part in parts]) for name in names}


@dataclass(frozen=True)
class WeightedPairs:
    """Pairs, each standing for `weight` such pairs a day."""

    columns: Columns
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return type(self)(take(self.columns, rows), self.weight[rows])

    def scaled(self, factor: np.ndarray | float) -> Self:
        return type(self)(self.columns, self.weight * factor)

    def rate(self, selected: np.ndarray) -> float:
        return float(self.weight[selected].sum())

    def share(self, selected: np.ndarray) -> float:
        """Pairs that have no rate, as when a process is turned off, count alike."""
        weights = self.weight if self.weight.any() else None
        return float(np.average(selected, weights=weights)) if len(self) else 0.0

    @classmethod
    def of(cls, columns: Columns, weight: np.ndarray | float) -> Self:
        """Samples are large, so they are kept in single precision."""
        single = {name: values.astype(np.float32, copy=False) for name, values in columns.items()}
        return cls(single, np.full(len(single["dt_ns"]), weight, dtype=float))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(stack([part.columns for part in parts]), np.concatenate([part.weight for part in parts]))

    @classmethod
    def averaged(cls, parts: Sequence[Self]) -> Self:
        """Several samples of the same rate, as one."""
        return cls.joined(parts).scaled(1 / len(parts))


@dataclass(frozen=True)
class Examples:
    """Signal and the background that it must be told from."""

    signal: WeightedPairs
    background: WeightedPairs

    def flattened(self) -> tuple[Columns, np.ndarray, np.ndarray]:
        """Columns, labels (1 for signal) and weights."""
        both = WeightedPairs.joined([self.signal, self.background])
        return both.columns, (np.arange(len(both)) < len(self.signal)).astype(np.float32), both.weight
