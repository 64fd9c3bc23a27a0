"""A verb's summary as strict JSON."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nuscint.io.provenance import Provenance


def plain(value: Any) -> Any:
    """Only what strict JSON can hold: NaN becomes null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_summary(folder: Path, summary: Mapping[str, Any], provenance: Provenance) -> None:
    """Write `summary.json` into a staged output folder."""
    document = plain({name: value for name, value in summary.items() if name != "output"})
    document["provenance"] = provenance.model_dump(mode="json")
    (folder / "summary.json").write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
