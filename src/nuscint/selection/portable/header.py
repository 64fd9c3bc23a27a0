"""A pair network as a C++ header that needs only the standard library."""

import re
import textwrap
from pathlib import Path

import numpy as np
from jinja2 import Environment, StrictUndefined

from nuscint import __version__
from nuscint.selection.portable import Portable
from nuscint.selection.selector import OUT_OF_RANGE_PENALTY

_TEMPLATE = Path(__file__).with_name("header.h.jinja")


def cpp_header(model: Portable, name: str, pairs: np.ndarray, scores: np.ndarray) -> str:
    """Its namespace is made from `name`. `pairs` and their `scores` go into its self-test."""
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
    environment.filters |= {"number": _number, "array": _array}
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        model=model,
        selector=model.selector,
        network=model.network,
        namespace="nuscint_" + re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_"),
        # Whatever a detector is called, its name must stay inside the comment.
        detector=re.sub(r"[^A-Za-z0-9 .,+-]", "_", model.selector.detector.name),
        version=__version__,
        penalty=OUT_OF_RANGE_PENALTY,
        pairs=pairs.tolist(),
        scores=scores,
    )


def _number(value: float) -> str:
    return np.format_float_scientific(np.float32(value), trim="0") + "f"


def _array(values: np.ndarray) -> str:
    flat = np.ravel(values)
    text = ", ".join(map(_number, flat) if flat.dtype.kind == "f" else map(str, flat.astype(int)))
    lines = textwrap.wrap(
        text, 110, initial_indent=" " * 6, subsequent_indent=" " * 6, break_on_hyphens=False
    )
    return "{\n" + "\n".join(lines) + "}"
