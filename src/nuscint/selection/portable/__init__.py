"""A pair network for other frameworks: from a pair's raw columns to its score and the decision."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nuscint.errors import InputError
from nuscint.selection.scorers.dense import Dense
from nuscint.selection.selector import Selector


@dataclass(frozen=True)
class Ramps:
    """Each is (input^power - low) / width, held between 0 and 1 if it is `bounded`."""

    source: np.ndarray
    cubed: np.ndarray
    low: np.ndarray
    width: np.ndarray
    bounded: np.ndarray

    @classmethod
    def of(cls, inputs: tuple[str, ...], knots: dict[str, np.ndarray], names: tuple[str, ...]) -> Self:
        """The features of `names`, as `Encoding` makes them."""
        rows = []
        for name in names:
            edges = knots.get(name, np.array([0, 1], np.float32))
            cubed = name not in knots and name.startswith("r_")
            steps = zip(edges[:-1], np.diff(edges), strict=True)
            rows += [(inputs.index(name), cubed, low, width, name in knots) for low, width in steps]
        types = np.int64, bool, np.float32, np.float32, bool
        return cls(
            *(np.array(column, kind) for column, kind in zip(zip(*rows, strict=True), types, strict=True))
        )


@dataclass(frozen=True)
class Portable:
    """A selector in the terms that both exports share."""

    selector: Selector
    network: Dense
    features: Ramps
    # What makes the efficiency flat, if anything: a constant, and a step along each of some ramps.
    levelling: tuple[float, Ramps, np.ndarray] | None

    @classmethod
    def of(cls, selector: Selector) -> Self:
        network, inputs = selector.scorer, selector.inputs
        if not isinstance(network, Dense):
            formula = " Its formula for ROOT is in its model.json." * ("formula" in selector.record)
            raise InputError(
                f"{selector.name}: only networks are exported, and this model is of the kind '{network.kind}'. "
                f"Give `default`, `fcnn` or a network from `train`.{formula}"
            )
        levelling = None
        if selector.levelling is not None:
            energy, added = selector.levelling
            apart = np.r_[True, np.diff(energy.astype(np.float32)) > 0]
            ramps = Ramps.of(inputs, {"e_prompt_mev": energy[apart].astype(np.float32)}, ("e_prompt_mev",))
            levelling = float(added[0]), ramps, np.diff(added[apart]).astype(np.float32)
        return cls(selector, network, Ramps.of(inputs, network.encoding.knots, inputs), levelling)

    @property
    def energies(self) -> list[int]:
        """The inputs that cost a penalty outside the range of training."""
        inputs = self.selector.inputs if self.selector.energy_range_mev else ()
        return [index for index, name in enumerate(inputs) if name.endswith("_mev")]

    @property
    def limits(self) -> dict[int, float]:
        """No pair is selected whose input, by its index, is over its limit."""
        selector = self.selector
        limits = {"dr_m": selector.reach_m, "dt_ns": selector.detector.analysis.window_ns}
        return {selector.inputs.index(name): float(limit) for name, limit in limits.items()}
