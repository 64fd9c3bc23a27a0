"""Train a fully connected network on pairs, and fold it into a `Dense` scorer."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import nn

from nuscint.learning.settings import Epoch
from nuscint.learning.trainer import Arrays, Batch, fit
from nuscint.selection.pairs import Columns, Examples
from nuscint.selection.recipes import NetworkRecipe
from nuscint.selection.scorers.dense import Dense, Encoding

_ACTIVATIONS = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "silu": nn.SiLU,
    "prelu": nn.PReLU,
    "tanh": nn.Tanh,
}
_INITIALISERS: dict[str, Callable[[torch.Tensor], object]] = {
    "xavier_uniform": nn.init.xavier_uniform_,
    "xavier_normal": nn.init.xavier_normal_,
    "orthogonal": nn.init.orthogonal_,
    "normal": lambda weight: nn.init.normal_(weight, std=0.05),
    "uniform": lambda weight: nn.init.uniform_(weight, -0.05, 0.05),
}
_ENCODE_BLOCK = 1 << 16


def fit_network(
    training: Examples,
    validation: Examples,
    recipe: NetworkRecipe,
    checkpoint: Path | None = None,
    after_epoch: Callable[[list[Epoch]], None] | None = None,
) -> tuple[Dense, list[Epoch]]:
    encoding = _encoding(training, recipe)
    fitted, checked = _dataset(training, encoding), _dataset(validation, encoding)
    spread_out = fitted.arrays[0][:: max(len(fitted) // 200_000, 1)].astype(float)
    mean, spread = spread_out.mean(axis=0), spread_out.std(axis=0) + 1e-6
    if recipe.ramps:
        spread[:] = 0.5  # Ramps share one scale; those in a tail would otherwise be blown up.
    for dataset in (fitted, checked):
        features = dataset.arrays[0]
        features -= mean.astype(np.float32)
        features /= spread.astype(np.float32)
    torch.manual_seed(recipe.training.seed)
    network = build_network(len(mean), recipe)
    identity = f"{recipe.model_dump_json(exclude={'training'})} {len(fitted)} {mean.sum():.5g} "
    history = fit(
        network, _weighted_cross_entropy, fitted, checked, recipe.training, checkpoint, identity, after_epoch
    )
    return fold_network(network, encoding, mean, spread), history


def _encoding(training: Examples, recipe: NetworkRecipe) -> Encoding:
    knots = {}
    for name in recipe.inputs if recipe.ramps else ():
        ramps = 2 * recipe.ramps if name.endswith("_mev") else recipe.ramps  # Spectra have lines and edges.
        # Closer together in the tails, where few rows cover a wide range.
        levels = 0.5 - 0.5 * np.cos(np.linspace(0, np.pi, ramps + 1))
        values = np.r_[training.signal.columns[name], training.background.columns[name]]
        knots[name] = np.unique(
            np.quantile(values, 0.5 * (levels + np.linspace(0, 1, ramps + 1))).astype(np.float32)
        )
    return Encoding(recipe.inputs, {name: values for name, values in knots.items() if len(values) > 1})


def _dataset(examples: Examples, encoding: Encoding) -> Arrays:
    signal, background = examples.signal, examples.background
    features = np.empty((len(signal) + len(background), encoding.rows[encoding.inputs[-1]].stop), np.float32)
    _encode_into(features[: len(signal)], signal.columns, encoding)
    _encode_into(features[len(signal) :], background.columns, encoding)
    weight = np.concatenate([signal.weight, background.weight], dtype=np.float32)
    label = (np.arange(len(weight)) < len(signal)).astype(np.float32)
    return Arrays(features, label, weight / weight.mean())


def _encode_into(features: np.ndarray, columns: Columns, encoding: Encoding) -> None:
    for start in range(0, len(features), _ENCODE_BLOCK):
        rows = slice(start, start + _ENCODE_BLOCK)
        features[rows] = encoding.encode(columns, rows).T


def _weighted_cross_entropy(network: nn.Module, batch: Batch) -> torch.Tensor:
    features, label, weight = batch
    return nn.functional.binary_cross_entropy_with_logits(network(features)[:, 0], label, weight)


def build_network(features: int, recipe: NetworkRecipe) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise((features, *recipe.widths)):
        layers.append(nn.Linear(before, after))
        if recipe.batch_norm:
            layers.append(nn.BatchNorm1d(after))
        layers.append(_ACTIVATIONS[recipe.activation]())
    layers.append(nn.Linear(recipe.widths[-1], 1))
    for layer in layers:
        if isinstance(layer, nn.Linear):
            _INITIALISERS[recipe.initialisation](layer.weight)
    return nn.Sequential(*layers)


def fold_network(network: nn.Sequential, encoding: Encoding, mean: np.ndarray, spread: np.ndarray) -> Dense:
    """The same function, with the standardisation and the batch normalisation inside the weights."""
    weights, biases, slopes = [], [], []
    activation = "rectifier"
    for layer in network:
        state = {name: value.double().numpy() for name, value in layer.state_dict().items()}
        if isinstance(layer, nn.Linear):
            weights.append(state["weight"])
            biases.append(state["bias"])
        elif isinstance(layer, nn.BatchNorm1d):
            gain = state["weight"] / np.sqrt(state["running_var"] + layer.eps)
            weights[-1] = weights[-1] * gain[:, None]
            biases[-1] = (biases[-1] - state["running_mean"]) * gain + state["bias"]
        else:
            slopes.append(state["weight"].item() if state else getattr(layer, "negative_slope", 0.0))
            if isinstance(layer, nn.SiLU | nn.Tanh):
                activation = type(layer).__name__.lower()
    weights[0] = weights[0] / spread
    biases[0] = biases[0] - weights[0] @ mean
    return Dense(
        encoding,
        tuple(weight.astype(np.float32) for weight in weights),
        tuple(bias.astype(np.float32) for bias in biases),
        activation,
        tuple(slopes),
    )
