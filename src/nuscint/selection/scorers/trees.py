"""Boosted decision trees (XGBoost)."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from nuscint.selection.pairs import Columns, Examples
from nuscint.selection.scorers import Stored


def _matrix(columns: Columns, inputs: tuple[str, ...]) -> np.ndarray:
    return np.stack([columns[name] for name in inputs], axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Trees:
    kind: ClassVar[str] = "trees"
    inputs: tuple[str, ...]
    booster: Any

    def score(self, columns: Columns) -> np.ndarray:
        matrix = _matrix(columns, self.inputs)
        if len(matrix) == 0:
            return np.empty(0)
        return self.booster.inplace_predict(matrix, predict_type="margin").astype(float)

    def stored(self) -> Stored:
        return {"inputs": self.inputs}, {"booster": np.frombuffer(self.booster.save_raw("ubj"), np.uint8)}

    @classmethod
    def restored(cls, description: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        import xgboost

        return cls(tuple(description["inputs"]), xgboost.Booster(model_file=bytearray(arrays["booster"])))


def fit_trees(
    training: Examples,
    validation: Examples,
    inputs: tuple[str, ...],
    seed: int,
    *,
    depth: int = 4,
    learning_rate: float = 0.1,
    leaf_weight: float = 3.0,
    most_trees: int = 1500,
) -> Trees:
    """Grow trees until the validation loss stops falling. The defaults won a search on that loss."""
    import xgboost

    def matrix(examples: Examples, like: Any = None) -> Any:
        columns, label, weight = examples.flattened()
        return xgboost.QuantileDMatrix(
            _matrix(columns, inputs), label, weight=weight / np.median(weight), ref=like
        )

    grown_on = matrix(training)
    parameters = {
        "objective": "binary:logistic",
        "max_depth": depth,
        "eta": learning_rate,
        "min_child_weight": leaf_weight,
        "subsample": 0.7,
        "seed": seed,
    }
    watched = [(matrix(validation, grown_on), "validation")]
    booster = xgboost.train(
        parameters, grown_on, most_trees, evals=watched, early_stopping_rounds=30, verbose_eval=False
    )
    return Trees(inputs, booster[: booster.best_iteration + 1])
