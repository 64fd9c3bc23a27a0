"""The arrays of a RAT database table, such as PMTINFO. The format is JSON with comments and bare keys."""

import re
from pathlib import Path

import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import require_file

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|#[^\n]*|/\*.*?\*/', re.DOTALL)
_TABLE = re.compile(r"\{([^{}]*)\}")
_NAME = re.compile(r'\bname"?\s*:\s*"([^"]*)"')
_ARRAY = re.compile(r'(\w+)"?\s*:\s*\[([^\[\]]*)\]')


def read_ratdb(path: Path, name: str | None = None) -> dict[str, np.ndarray]:
    """The numeric arrays, as long as `x`, of the table `name`, or of the only one that has positions."""
    text = require_file(path).read_text(encoding="utf-8-sig", errors="replace")
    text = _COMMENT.sub(lambda match: match[1] or "", text)
    if text.count("{") != text.count("}"):
        raise InputError(f"{path}: a table is not closed; the file may be truncated. Copy it again.")
    tables = [
        ("".join(_NAME.findall(body)[:1]), arrays)
        for body in _TABLE.findall(text)
        if "x" in (arrays := dict(_ARRAY.findall(body)))
    ]
    chosen = [arrays for its_name, arrays in tables if name in (None, its_name)]
    if len(chosen) != 1:
        raise InputError(
            f"{path}: expected one table with an array `x`, and found {[its_name for its_name, _ in tables]}. "
            "Choose one by its name with `tree`."
        )
    cells = {key: array.replace(",", " ").split() for key, array in chosen[0].items()}
    arrays = {}
    for key, values in cells.items():
        if key in ("y", "z") and len(values) != len(cells["x"]):
            raise InputError(
                f"{path}: `x` has {len(cells['x'])} values and `{key}` {len(values)}. Mend the table."
            )
        if len(values) == len(cells["x"]) and not any(value.startswith('"') for value in values):
            arrays[key] = np.array([_number(value, path, key) for value in values])
    return arrays


def _number(text: str, path: Path, key: str) -> float:
    try:
        # Old tables mark a double as 1.5d or 1.5d3, and a float as 1.5f.
        return float({"true": 1, "false": 0}.get(text, text.rstrip("df").replace("d", "e")))
    except ValueError:
        raise InputError(
            f"{path}: `{key}` holds `{text[:20]}`, which is not a number. Mend the table."
        ) from None
