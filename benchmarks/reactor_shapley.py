"""Exact Shapley values beside shap's exact explainer, on the same model, pairs and reference.

Usage: python benchmarks/reactor_shapley.py
"""

import time

import numpy as np
import shap

from nuscint import reactor
from nuscint.explanation.shapley import shapley_values
from nuscint.reactor import samples


def compare(name: str, count: int) -> None:
    selector = reactor.load_selector(name)
    pairs = samples.balanced_examples(
        samples.random_stream("test", 77), selector.detector, count
    ).flattened()[0]
    reference = selector.samples["balanced"]

    def matrix(columns: dict[str, np.ndarray]) -> np.ndarray:
        return np.column_stack([columns[column] for column in selector.inputs])

    def model(rows: np.ndarray) -> np.ndarray:
        return selector.score(dict(zip(selector.inputs, np.ascontiguousarray(rows.T), strict=True)))

    peer = shap.explainers.Exact(
        model, shap.maskers.Independent(matrix(reference), max_samples=len(matrix(reference)))
    )
    peer(matrix(pairs)[:2], silent=True)  # Compiles its kernels.
    start = time.perf_counter()
    theirs = peer(matrix(pairs), silent=True)
    middle = time.perf_counter()
    ours = shapley_values(selector, pairs, reference)
    end = time.perf_counter()
    print(
        f"{name}: {count} pairs, ms a pair: shap {1e3 * (middle - start) / count:.2f}, "
        f"nuscint {1e3 * (end - middle) / count:.2f}, ratio {(middle - start) / (end - middle):.1f}; "
        f"largest difference {np.abs(ours.values - theirs.values).max():.1e}"
    )


if __name__ == "__main__":
    compare("default", 2000)
    compare("fcnn", 30)
