"""A model on disk: a folder with `model.json` and `weights.safetensors`. Loading one runs no code."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory
from nuscint.io.provenance import Provenance

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True)
class Bundle:
    """`provenance.kind` names the job; `description` is whatever that job needs to rebuild the model."""

    provenance: Provenance
    description: dict[str, Any]
    weights: dict[str, np.ndarray]


def is_built_in(model: object, names: Collection[str]) -> bool:
    """Whether `model` is one of the built-in `names`. It is an error if it could mean a model of the user's too."""
    if not (isinstance(model, str) and model in names):
        return False
    if Path(model, DESCRIPTION_FILE).exists():
        raise InputError(
            f"{model}: this is both a built-in model and a folder here. Write ./{model} for the folder, "
            "or rename the folder to use the built-in model."
        )
    return True


def save_bundle(bundle: Bundle, folder: str | Path, inputs: Iterable[object] = ()) -> None:
    weights = safetensors.numpy.save({name: np.asarray(v, order="C") for name, v in bundle.weights.items()})
    document = {
        "model": bundle.description,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "provenance": bundle.provenance.model_dump(mode="json"),
    }
    with atomic_directory(folder, inputs) as staged:
        (staged / WEIGHTS_FILE).write_bytes(weights)
        (staged / DESCRIPTION_FILE).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")


def load_bundle(folder: str | Path, kind: str | None = None) -> Bundle:
    folder = Path(folder)
    try:
        document = json.loads((folder / DESCRIPTION_FILE).read_bytes())
        provenance = Provenance.from_json(json.dumps(document["provenance"]), folder)
        description, checksum = document["model"], document["weights_sha256"]
        weights = (folder / WEIGHTS_FILE).read_bytes()
    except InputError:
        raise
    except OSError:
        raise InputError(
            f"{folder}: no such model. Give a built-in name, or a folder with "
            f"{DESCRIPTION_FILE} and {WEIGHTS_FILE}."
        ) from None
    except ValueError, KeyError, TypeError:
        raise InputError(f"{folder / DESCRIPTION_FILE}: truncated or damaged. Copy it again.") from None
    if kind not in (None, provenance.kind):
        raise InputError(f"{folder}: this is a {provenance.kind}; the command needs a {kind}.")
    if hashlib.sha256(weights).hexdigest() != checksum:
        raise InputError(f"{folder / WEIGHTS_FILE}: truncated, or from another model. Copy it again.")
    return Bundle(provenance, description, safetensors.numpy.load(weights))
