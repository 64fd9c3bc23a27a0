"""The state of a training between epochs, in one safetensors file."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.learning.settings import Epoch

Weights = dict[str, torch.Tensor]


def save_checkpoint(
    path: Path,
    identity: str,
    network: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    best: Weights,
    history: list[Epoch],
) -> None:
    groups = {"network": network.state_dict(), "best": best, **optimizer.state_dict()["state"]}
    tensors = {
        f"{group}/{name}": value.contiguous()
        for group, values in groups.items()
        for name, value in values.items()
        if value is not None
    }
    metadata = {"identity": identity, "history": json.dumps([epoch.model_dump() for epoch in history])}
    with atomic_file(path) as staged:
        save_file(tensors, staged, metadata)


def restore_checkpoint(
    path: Path, identity: str, network: torch.nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[Weights, list[Epoch]]:
    """Load the network and the optimiser, and return the best weights so far and the history."""
    groups: dict[str, Weights] = {}
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata()
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/", 1)
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except SafetensorError:
        raise InputError(f"{path}: the checkpoint is damaged. Delete it to start again.") from None
    if metadata["identity"] != identity:
        raise InputError(
            f"{path}: this unfinished training had other settings or data. "
            "Repeat those to resume it, or delete the file to start again."
        )
    network.load_state_dict(groups.pop("network"))
    best = groups.pop("best")
    state = {int(index): values for index, values in groups.items()}
    optimizer.load_state_dict({"state": state, "param_groups": optimizer.state_dict()["param_groups"]})
    return best, [Epoch(**epoch) for epoch in json.loads(metadata["history"])]
