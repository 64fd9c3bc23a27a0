"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import torch
from lightning_fabric import Fabric

from nuscint.errors import InputError
from nuscint.learning.checkpoint import Weights, restore_checkpoint, save_checkpoint
from nuscint.learning.settings import Epoch, TrainingSettings, epochs_since_best
from nuscint.progress import log, track

Batch = tuple[torch.Tensor, ...]
# The mean loss of the network on one batch.
Loss = Callable[[torch.nn.Module, Batch], torch.Tensor]

_VALIDATION_BATCH_FACTOR = 4


class Dataset(Protocol):
    def __len__(self) -> int: ...

    def batches(self, size: int, rng: np.random.Generator | None) -> Iterator[Batch]:
        """One pass over the rows: shuffled (and augmented) with `rng`, in order without."""


class Arrays:
    """A dataset of arrays that share their first axis. They may be memory-mapped."""

    def __init__(self, *arrays: np.ndarray):
        self.arrays = arrays

    def __len__(self) -> int:
        return len(self.arrays[0])

    def batches(self, size: int, rng: np.random.Generator | None) -> Iterator[Batch]:
        order = np.arange(len(self)) if rng is None else rng.permutation(len(self))
        # Even batches: batch normalisation fails on a last batch of one row.
        for rows in np.array_split(order, math.ceil(len(self) / size)):
            yield tuple(torch.from_numpy(array.take(rows, axis=0)) for array in self.arrays)


class DivergedError(InputError):
    """The loss is no longer a number."""


def fit(
    network: torch.nn.Module,
    loss: Loss,
    training: Dataset,
    validation: Dataset,
    settings: TrainingSettings,
    checkpoint: Path | None = None,
    identity: str = "",
    after_epoch: Callable[[list[Epoch]], None] | None = None,
) -> list[Epoch]:
    """Train `network`, and leave it on the CPU with the weights of its best validation epoch.

    With `checkpoint`, an interrupted run resumes from its last epoch and ends as it would have.
    `identity` describes the data, so that a checkpoint of other data is refused. Several devices need
    a checkpoint, and arguments that can be pickled.
    """
    precision: Literal["bf16-mixed", "32-true"] = "bf16-mixed" if settings.bfloat16 else "32-true"
    arguments = network, loss, training, validation, settings, checkpoint, identity
    if settings.devices > 1:
        assert checkpoint is not None
        several = Fabric(
            accelerator=settings.device, strategy="ddp_spawn", devices=settings.devices, precision=precision
        )
        several.launch(_fit_on, *arguments, None)  # type: ignore[arg-type]
        # What follows finds the finished training in the checkpoint.
    return _fit_on(
        Fabric(accelerator=settings.device, devices=1, precision=precision), *arguments, after_epoch
    )


def _fit_on(
    fabric: Fabric,
    network: torch.nn.Module,
    loss: Loss,
    training: Dataset,
    validation: Dataset,
    settings: TrainingSettings,
    checkpoint: Path | None,
    identity: str,
    after_epoch: Callable[[list[Epoch]], None] | None,
) -> list[Epoch]:
    fabric.to_device(network)
    optimizer = _optimizer(network, settings)
    # Without a cosine schedule the number of epochs is only a cap, which a resumed run may raise.
    identity += settings.model_dump_json(
        exclude={"device", "devices", "bfloat16"} | ({"epochs"} if settings.schedule != "cosine" else set())
    )
    best: Weights = {}
    history: list[Epoch] = []
    if checkpoint is not None and checkpoint.exists():
        best, history = restore_checkpoint(checkpoint, identity, network, optimizer)
        log.info("resuming after epoch %d", len(history))

    first_epoch, shared = len(history), fabric.setup_module(network) if fabric.world_size > 1 else network
    for _ in track(range(first_epoch, settings.epochs), "training, epochs"):
        if history and settings.patience and epochs_since_best(history) >= settings.patience:
            break
        epoch = _run_epoch(fabric, shared, loss, optimizer, training, validation, settings, history)
        history.append(fabric.broadcast(epoch))
        if epochs_since_best(history) == 0:
            best = {name: value.detach().cpu().clone() for name, value in network.state_dict().items()}
        if checkpoint is not None and fabric.is_global_zero:
            save_checkpoint(checkpoint, identity, network, optimizer, best, history)
        if after_epoch is not None:
            after_epoch(history)
    network.cpu().load_state_dict(best)
    network.eval()
    return history


def _run_epoch(
    fabric: Fabric,
    network: torch.nn.Module,
    loss: Loss,
    optimizer: torch.optim.Optimizer,
    training: Dataset,
    validation: Dataset,
    settings: TrainingSettings,
    history: list[Epoch],
) -> Epoch:
    start, cpu_start = time.perf_counter(), time.process_time()
    rng = np.random.default_rng([settings.seed, len(history)])
    torch.manual_seed(int(rng.integers(2**63)))
    network.train()
    total, rows = torch.zeros((), device=fabric.device, dtype=torch.float32), 0
    steps = math.ceil(len(training) / settings.batch_size)
    for batch in track(
        training.batches(settings.batch_size, rng), f"epoch {len(history) + 1}, batches", steps
    ):
        rate = settings.rate_at(len(history) + rows / len(training), history)
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.zero_grad()
        own_rows = slice(fabric.global_rank, None, fabric.world_size)
        with fabric.autocast():
            value = loss(
                network, tuple(part[own_rows].to(fabric.device, non_blocking=True) for part in batch)
            )
        value.backward()
        if settings.gradient_clip:
            torch.nn.utils.clip_grad_norm_(network.parameters(), settings.gradient_clip)
        optimizer.step()
        total += value.detach() * len(batch[0])
        rows += len(batch[0])

    network.eval()
    with torch.no_grad(), fabric.autocast():
        validation_loss = sum(
            float(loss(network, fabric.to_device(batch))) * len(batch[0])
            for batch in validation.batches(settings.batch_size * _VALIDATION_BATCH_FACTOR, None)
        ) / len(validation)
    if not math.isfinite(validation_loss + float(total)):
        raise DivergedError(f"Training diverged in epoch {len(history) + 1}. Lower the learning rate.")
    return Epoch(
        training_loss=float(total) / rows,
        validation_loss=validation_loss,
        learning_rate=rate,
        seconds=time.perf_counter() - start,
        cpu_seconds=time.process_time() - cpu_start,
    )


def _optimizer(network: torch.nn.Module, settings: TrainingSettings) -> torch.optim.Optimizer:
    parameters, rate, decay = network.parameters(), settings.learning_rate, settings.weight_decay
    if settings.optimizer == "sgd":
        return torch.optim.SGD(parameters, rate, momentum=0.9, weight_decay=decay)
    if settings.optimizer == "rmsprop":
        return torch.optim.RMSprop(parameters, rate, weight_decay=decay)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)
