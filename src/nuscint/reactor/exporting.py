"""The verb `export`, for pair networks."""

from pathlib import Path
from typing import Any

import numpy as np

from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.learning.export import onnx_bytes, write_export
from nuscint.selection.pairs import Columns, stack
from nuscint.selection.portable import Portable
from nuscint.selection.selector import ModelLike, Selector, load_selector

_REFERENCE_PAIRS, _SELF_TEST_PAIRS = 1000, 20


def export(model: ModelLike, output: str | Path) -> dict[str, Any]:
    """Write a pair network as ONNX (`.onnx`) or as a C++ header (`.h`), with reference pairs and scores beside it."""
    suffix = Path(output).suffix.lower()
    if suffix not in (".onnx", ".h", ".hh", ".hpp"):
        raise InputError(f"{output}: the suffix gives the format. End the name in .onnx, or in .h for C++.")
    selector = load_selector(model)
    portable = Portable.of(selector)
    columns = _reference_pairs(selector)
    pairs, scores = np.column_stack(list(columns.values())), selector.score(columns).astype(np.float32)
    settings = {"model": selector.name, "inputs": selector.inputs, "threshold": selector.threshold}
    provenance = Provenance.record("exported reactor model", settings=settings, detector=selector.detector)
    if suffix == ".onnx":
        from nuscint.selection.portable.graph import onnx_model

        notes = {"pairs": ",".join(selector.inputs), "threshold": repr(selector.threshold)}
        content = onnx_bytes(onnx_model(portable), provenance, notes)
    else:
        from nuscint.selection.portable.header import cpp_header

        few = slice(_SELF_TEST_PAIRS)
        content = cpp_header(portable, Path(output).stem, pairs[few], scores[few]).encode()
    outputs = {"score": scores, "selected": selector.accepts(columns)}
    written = write_export(output, content, {"pairs": pairs}, outputs, provenance)
    return {"model": selector.name, "columns": selector.inputs, "threshold": selector.threshold} | written


def _reference_pairs(selector: Selector) -> Columns:
    """Pairs of every kind that the model keeps. The first few are altered to lie beyond each of its limits."""
    kinds = [
        {name: pairs[name][:_REFERENCE_PAIRS] for name in selector.inputs}
        for pairs in selector.samples.values()
    ]
    kept = stack(kinds)
    rows = np.resize(np.random.default_rng(0).permutation(len(kept["dr_m"])), _REFERENCE_PAIRS)
    columns = {name: values[rows].astype(np.float32) for name, values in kept.items()}
    analysis = selector.detector.analysis
    columns["e_prompt_mev"][1] = 2 * analysis.cuts.prompt_mev[1]
    columns["e_delayed_mev"][2] = 0.5 * selector.detector.response.threshold_mev
    columns["dr_m"][3], columns["dt_ns"][4] = 1.1 * analysis.reach_m, 1.1 * analysis.window_ns
    return columns
