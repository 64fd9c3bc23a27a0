"""A selector: a scorer with its threshold and its detector. This is what a reactor model's folder holds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import Detector, load_detector
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.learning.bundle import Bundle, is_built_in, load_bundle, save_bundle
from nuscint.selection.pairs import ALL_INPUTS, Columns, take
from nuscint.selection.scorers import Scorer
from nuscint.selection.scorers.box import Box
from nuscint.selection.scorers.dense import Dense
from nuscint.selection.scorers.inequalities import Inequalities
from nuscint.selection.scorers.likelihood import Likelihood
from nuscint.selection.scorers.trees import Trees

KIND = "reactor model"
BUILT_IN = Path(__file__).parent / "models"
# Taken off the score for each energy outside the range that the model was trained on.
OUT_OF_RANGE_PENALTY = 100.0
# Far more than rounding can move a score.
_DOUBTFUL_SCORE = 0.01

_SCORERS: dict[str, Any] = {scorer.kind: scorer for scorer in (Box, Dense, Inequalities, Likelihood, Trees)}


@dataclass(frozen=True)
class Selector:
    scorer: Scorer
    detector: Detector
    threshold: float = 0.0
    energy_range_mev: tuple[float, float] | None = None
    # Prompt energies, and what is added to the score there to make the efficiency flat.
    levelling: np.ndarray | None = None
    # Labelled pairs kept for explanations; see `working_point.explanatory_samples`.
    samples: dict[str, Columns] = field(default_factory=dict)
    # How it was trained, and what it did on validation data.
    record: dict[str, Any] = field(default_factory=dict)
    provenance: Provenance | None = None
    name: str = "model"

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.scorer.inputs

    @property
    def has_fixed_threshold(self) -> bool:
        return isinstance(self.scorer, Box | Inequalities)

    @property
    def reach_m(self) -> float:
        """No pair farther apart is selected, which saves scoring 99 % of them."""
        return self.scorer.cuts.distance_m if isinstance(self.scorer, Box) else self.detector.analysis.reach_m

    def adjustment(self, name: str, values: np.ndarray) -> np.ndarray:
        """What one input adds to the scorer's logit."""
        added = np.zeros(len(values))
        if self.energy_range_mev is not None and name.endswith("_mev"):
            low, high = self.energy_range_mev
            added -= OUT_OF_RANGE_PENALTY * ((values < low) | (values > high))
        if self.levelling is not None and name == "e_prompt_mev":
            added += np.interp(values, *self.levelling)
        return added

    def score(self, columns: Columns) -> np.ndarray:
        score = self.scorer.score(columns)
        for name in ("e_prompt_mev", "e_delayed_mev"):
            score += self.adjustment(name, columns[name])
        return score

    def score_within_reach(self, columns: Columns) -> np.ndarray:
        """As `score`, but minus infinity for the pairs that no threshold would select."""
        window_ns = self.detector.analysis.window_ns
        rows = np.flatnonzero((columns["dr_m"] <= self.reach_m) & (columns["dt_ns"] <= window_ns))
        score = np.full(len(columns["dr_m"]), -np.inf)
        score[rows] = self.score(take({name: columns[name] for name in self.inputs}, rows))
        return score

    def accepts(self, columns: Columns) -> np.ndarray:
        return self.score_within_reach(columns) > self.threshold

    def repeatable_score(self, columns: Columns) -> np.ndarray:
        """As `score`, but its last digit depends neither on a pair's place in its batch nor on the processor."""
        if not isinstance(self.scorer, Dense):
            return self.score(columns)
        precise = replace(self.scorer, weights=tuple(weight.astype(float) for weight in self.scorer.weights))
        return replace(self, scorer=precise).score(columns).astype(np.float32).astype(float)

    def decides(self, columns: Columns) -> np.ndarray:
        """As `accepts`, but by the repeatable score. `columns` must not hold delays beyond the window."""
        score = self.score(columns)
        if len(doubtful := np.flatnonzero(np.abs(score - self.threshold) < _DOUBTFUL_SCORE)):
            score[doubtful] = self.repeatable_score(take(columns, doubtful))
        return (score > self.threshold) & (columns["dr_m"] <= self.reach_m)


ModelLike = Selector | str | Path


def standard_cuts(detector: Detector) -> Selector:
    return Selector(Box(detector.analysis.cuts), detector, name="cuts")


def load_selector(
    model: ModelLike, detector: Detector | None = None, allow_other_detector: bool = False
) -> Selector:
    """A built-in name or a folder, checked against `detector` if one is given. `cuts` are that detector's."""
    if is_built_in(model, ["cuts"]):
        return standard_cuts(detector or load_detector("juno"))
    selector = model if isinstance(model, Selector) else _read(model)
    if detector is not None and not allow_other_detector:
        selector.detector.require_same(detector, f"The model {selector.name}")
    return selector


def _read(model: str | Path) -> Selector:
    built_in = is_built_in(model, [folder.name for folder in BUILT_IN.iterdir()])
    bundle = load_bundle(BUILT_IN / model if built_in else model, KIND)
    description, arrays = bundle.description, bundle.weights
    try:
        energy_range, sample_columns = description["energy_range_mev"], description.get("samples", ALL_INPUTS)
        return Selector(
            scorer=_SCORERS[description["kind"]].restored(description["scorer"], arrays),
            detector=Detector.parse(dict(bundle.provenance.detector or {}), model),
            threshold=float(description["threshold"]),
            energy_range_mev=energy_range and tuple(energy_range),
            levelling=arrays.get("levelling"),
            samples={
                key.removeprefix("sample."): dict(zip(sample_columns, values, strict=True))
                for key, values in arrays.items()
                if key.startswith("sample.")
            },
            record=description["record"],
            provenance=bundle.provenance,
            name=Path(model).resolve().name,
        )
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{model}: its description lacks or misstates {error}. Copy the model again."
        ) from None


def bundle_of(selector: Selector) -> Bundle:
    scorer, arrays = selector.scorer.stored()
    # A user's pair tables may have no angles.
    names = [name for name in ALL_INPUTS if all(name in columns for columns in selector.samples.values())]
    for kind, columns in selector.samples.items():
        arrays[f"sample.{kind}"] = np.stack([columns[name] for name in names], dtype=np.float32)
    if selector.levelling is not None:
        arrays["levelling"] = selector.levelling
    description = {
        "kind": selector.scorer.kind,
        "threshold": selector.threshold,
        "energy_range_mev": selector.energy_range_mev,
        "scorer": scorer,
        "samples": names,
        "record": selector.record,
    }
    return Bundle(
        selector.provenance or Provenance.record(KIND, detector=selector.detector), description, arrays
    )


def save_selector(selector: Selector, folder: str | Path) -> None:
    save_bundle(bundle_of(selector), folder)
