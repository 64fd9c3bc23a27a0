"""A network of rectifiers on ramps, as one compiled kernel: several times as fast as NumPy's passes.

A weighted sum of an input's ramps is a broken line, so the first layer is read from a table of its corners.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nuscint.simd import LANES, aligned_zeros, kernel, larger, load, smaller, splat, store, total


class RampNetwork(NamedTuple):
    """Every layer is padded with zeros to one width."""

    # Input i has the ramps from `first_ramp[i]` up to `first_ramp[i + 1]`.
    first_ramp: np.ndarray
    ramp_start: np.ndarray
    ramp_scale: np.ndarray
    # (ramps, 2, width): the input's term in the first layer at each ramp's start, and its rise over the ramp.
    corners: np.ndarray
    # Of each layer but the last, the units and the slope below zero; and (layers, width) of all.
    units: np.ndarray
    slopes: np.ndarray
    biases: np.ndarray
    # (layers after the first, width in, width out), but the last layer's one output lies along a row.
    weights: np.ndarray


def ramp_network(
    knots: Sequence[np.ndarray],
    weights: Sequence[np.ndarray],
    biases: Sequence[np.ndarray],
    slopes: Sequence[float],
) -> RampNetwork:
    first_ramp, units = np.cumsum([0, *(len(own) - 1 for own in knots)]), [len(bias) for bias in biases[:-1]]
    width = _padded(max(units))
    network = RampNetwork(
        first_ramp,
        np.concatenate([own[:-1] for own in knots], dtype=np.float32),
        1 / np.concatenate([np.diff(own) for own in knots], dtype=np.float32),
        aligned_zeros(first_ramp[-1], 2, width),
        np.array(units),
        np.array(slopes, np.float32),
        aligned_zeros(len(biases), width),
        aligned_zeros(len(units), width, width),
    )
    rises = np.split(weights[0].T.astype(float), first_ramp[1:-1])
    network.corners[:, 0, : units[0]] = np.concatenate([own.cumsum(axis=0) - own for own in rises])
    network.corners[:, 1, : units[0]] = weights[0].T
    for layer, bias in enumerate(biases):
        network.biases[layer, : len(bias)] = bias
    for layer, weight in enumerate([*(weight.T for weight in weights[1:-1]), weights[-1]]):
        network.weights[layer, : weight.shape[0], : weight.shape[1]] = weight
    return network


def ramp_scores(network: RampNetwork, inputs: Sequence[np.ndarray]) -> np.ndarray:
    count = len(inputs[0])
    values = np.zeros((len(inputs), _padded(count)), np.float32)
    for row, column in zip(values, inputs, strict=True):
        row[:count] = column
    blank = np.isnan(values)
    values[blank] = 0
    scores = np.empty(values.shape[1])
    _score(network, values, aligned_zeros(len(inputs), LANES), _workspace(network), scores)
    scores[blank.any(axis=0)] = np.nan
    return scores[:count]


def crossed_scores(network: RampNetwork, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of every sum of one of `rows` and one of `columns`, which are terms of the first layer: (units, count)."""
    width = network.biases.shape[1]
    padded = aligned_zeros(rows.shape[1], width), aligned_zeros(columns.shape[1], width)
    for target, terms in zip(padded, (rows, columns), strict=True):
        target[:, : len(terms)] = terms.T
    count = rows.shape[1] * columns.shape[1]
    scores = np.empty(_padded(count))
    _score_crossed(network, *padded, _workspace(network), scores)
    return scores[:count].reshape(rows.shape[1], columns.shape[1])


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _workspace(network: RampNetwork) -> np.ndarray:
    """Each hidden layer's values for 16 pairs."""
    return aligned_zeros(len(network.units), LANES, network.biases.shape[1])


@kernel
def _score(
    network: RampNetwork, values: np.ndarray, places: np.ndarray, hidden: np.ndarray, scores: np.ndarray
) -> None:
    for first in range(0, len(scores), LANES):
        _find_places(network, values, first, places)
        _first_layer(network, places, hidden)
        _finish(network, hidden, scores[first:])


@kernel
def _score_crossed(
    network: RampNetwork, rows: np.ndarray, columns: np.ndarray, hidden: np.ndarray, scores: np.ndarray
) -> None:
    row, column, width = 0, 0, hidden.shape[2]
    for first in range(0, len(scores), LANES):
        for pair in range(LANES):
            for unit in range(0, network.units[0], LANES):
                sums = load(rows, row * width + unit) + load(columns, column * width + unit)
                store(hidden, pair * width + unit, sums)
            column += 1
            if column == len(columns):
                row, column = min(row + 1, len(rows) - 1), 0
        _finish(network, hidden, scores[first:])


@kernel
def _finish(network: RampNetwork, hidden: np.ndarray, scores: np.ndarray) -> None:
    """From the first layer's sums to 16 scores."""
    last, width = len(network.units) - 1, hidden.shape[2]
    _rectify(network, 0, hidden)
    for layer in range(1, last + 1):
        _later_layer(network, layer, hidden)
        _rectify(network, layer, hidden)
    for pair in range(LANES):
        sums = splat(0)
        for unit in range(0, network.units[last], LANES):
            weights = load(network.weights, last * width * width + unit)
            sums += weights * load(hidden, (last * LANES + pair) * width + unit)
        scores[pair] = total(sums) + network.biases[last + 1, 0]


@kernel
def _find_places(network: RampNetwork, values: np.ndarray, first: int, places: np.ndarray) -> None:
    """The sum of an input's ramps says how far along them a value lies."""
    for row in range(len(values)):
        value, place = load(values, row * values.shape[1] + first), splat(0)
        for ramp in range(network.first_ramp[row], network.first_ramp[row + 1]):
            share = (value - splat(network.ramp_start[ramp])) * splat(network.ramp_scale[ramp])
            place += smaller(larger(share, splat(0)), splat(1))
        store(places, row * LANES, place)


@kernel
def _first_layer(network: RampNetwork, places: np.ndarray, hidden: np.ndarray) -> None:
    width = hidden.shape[2]
    for pair in range(LANES):
        for unit in range(0, network.units[0], LANES):
            store(hidden, pair * width + unit, load(network.biases, unit))
    for row in range(len(places)):
        first, last = network.first_ramp[row], network.first_ramp[row + 1] - network.first_ramp[row] - 1
        for pair in range(LANES):
            ramp = min(np.int64(places[row, pair]), last)
            share, corner = splat(places[row, pair] - np.float32(ramp)), 2 * (first + ramp) * width
            for unit in range(0, network.units[0], LANES):
                term = load(network.corners, corner + unit) + share * load(
                    network.corners, corner + width + unit
                )
                store(hidden, pair * width + unit, load(hidden, pair * width + unit) + term)


@kernel
def _later_layer(network: RampNetwork, layer: int, hidden: np.ndarray) -> None:
    """Four pairs at a time, so that each weight is loaded once for many sums."""
    width, given = hidden.shape[2], hidden[layer - 1]
    for unit in range(0, network.units[layer], LANES):
        for pair in range(0, LANES, 4):
            a = b = c = d = load(network.biases, layer * width + unit)
            for before in range(network.units[layer - 1]):
                weights = load(network.weights, ((layer - 1) * width + before) * width + unit)
                a += weights * splat(given[pair, before])
                b += weights * splat(given[pair + 1, before])
                c += weights * splat(given[pair + 2, before])
                d += weights * splat(given[pair + 3, before])
            for offset, sums in enumerate((a, b, c, d)):
                store(hidden, (layer * LANES + pair + offset) * width + unit, sums)


@kernel
def _rectify(network: RampNetwork, layer: int, hidden: np.ndarray) -> None:
    size, slope = LANES * hidden.shape[2], splat(network.slopes[layer])
    for at in range(layer * size, (layer + 1) * size, LANES):
        sums = load(hidden, at)
        store(hidden, at, larger(sums, splat(0)) + slope * smaller(sums, splat(0)))
