import numpy as np
import pytest
import torch
from direction_helpers import flashes
from hypothesis import given
from hypothesis import strategies as st

from nuscint.direction.cells import CHANNELS, batch_cells
from nuscint.direction.cells.graph import CellGraph
from nuscint.direction.tubes import Tubes


def sphere(count, seed=0):
    positions = np.random.default_rng(seed).normal(size=(count, 3))
    positions *= 10 / np.linalg.norm(positions, axis=1, keepdims=True)
    return Tubes(positions.astype(np.float32), np.arange(count) % 3 > 0, 9.0, 5.15, 5.15)


def test_the_first_light_point_is_found_despite_dark_hits():
    tubes, vertices = sphere(3000), np.array([[0, 0, 0], [3, -4, 1], [0, 0.5, -8.5]])
    features = flashes(tubes.positions_m, vertices, np.zeros((3, 3)))
    features[:, ::10, 1] = np.random.default_rng(0).uniform(-100, 900, (3, 300))
    usable, cells = batch_cells(features, tubes)
    assert usable.all()
    assert 9 * cells.point == pytest.approx(vertices, abs=0.06)
    assert cells.weights.sum(axis=1) == pytest.approx(1)
    assert cells.scalar("charge") == pytest.approx(np.log(features[..., 0].sum(axis=1)), abs=1e-4)
    assert np.abs(np.median(cells.channels[..., CHANNELS.index("fast_first_hit")], axis=1)).max() < 0.05


@given(st.integers(1, 700), st.sampled_from([np.nan, np.inf, -np.inf, 0.0, -5.0, 1e30]))
def test_any_number_of_tubes_and_any_junk_give_finite_cells_that_match_the_graph(count, junk):
    tubes, rng = sphere(count), np.random.default_rng(count)
    features = flashes(tubes.positions_m, rng.uniform(-3, 3, (2, 3)), np.zeros((2, 3)))
    features[..., 2:] = rng.random((2, count, 4)) * [1, 1, 5, 200]
    features[rng.random(features.shape) < 0.03] = junk
    usable, cells = batch_cells(features, tubes)
    graph_usable, graph_cells = CellGraph(tubes)(torch.from_numpy(features))
    assert usable.tolist() == graph_usable.tolist()
    assert usable.all() or count < 50
    for ours, theirs in zip(cells, graph_cells, strict=True):
        assert np.isfinite(ours).all()
        # Rounding may move a tube on an edge to the next cell.
        assert np.sum(np.abs(ours - theirs.numpy()[usable]) > 2e-3) <= 0.02 * ours.size
