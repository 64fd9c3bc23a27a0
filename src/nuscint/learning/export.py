"""Write a model for another framework, with inputs and the outputs that it must give for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5_writing import new_hdf5
from nuscint.io.provenance import PROVENANCE_KEY, Provenance

if TYPE_CHECKING:
    import onnx

Arrays = Mapping[str, np.ndarray]


def onnx_bytes(model: onnx.ModelProto, provenance: Provenance, notes: Mapping[str, str]) -> bytes:
    """One checked file, whose metadata are the provenance and `notes`."""
    import onnx

    onnx.helper.set_model_props(model, {**notes, PROVENANCE_KEY: provenance.to_json()})
    onnx.checker.check_model(model)
    return model.SerializeToString()


def write_export(
    output: str | Path, content: bytes, inputs: Arrays, outputs: Arrays, provenance: Provenance
) -> dict[str, Any]:
    """Write `content`, and beside it `<output>.reference.h5`. Returns the common part of a summary.

    `inputs` and `outputs` go by the exported model's own names. Python must have computed the outputs.
    """
    reference = Path(f"{output}.reference.h5")
    groups = {"inputs": inputs, "outputs": outputs}
    with atomic_file(output) as staged, atomic_file(reference) as staged_reference:
        staged.write_bytes(content)
        with new_hdf5(staged_reference) as (file, _):
            file.attrs[PROVENANCE_KEY] = provenance.to_json()
            for group, arrays in groups.items():
                for name, values in arrays.items():
                    file[f"{group}/{name}"] = values
    shapes = {
        group: {name: f"{values.dtype} {list(values.shape)}" for name, values in arrays.items()}
        for group, arrays in groups.items()
    }
    return {"output": output, "reference": reference, **shapes}
