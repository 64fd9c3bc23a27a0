"""The paper's three networks, their pictures of an event, and the export of all networks."""

from dataclasses import replace

import h5py
import numpy as np
import onnxruntime
import pytest
import torch
from astropy_healpix import healpix_to_xyz
from direction_helpers import flashes, foreign_sample, found
from numpy.polynomial import chebyshev
from scipy.sparse import csr_array

from nuscint import atmospheric
from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of
from nuscint.direction import projections
from nuscint.direction.networks.deepsphere import Chebyshev, DeepSphere, Laplacian
from nuscint.direction.networks.paper import PaperNetwork
from nuscint.direction.resolution import opening_angle_deg
from nuscint.direction.tubes import Tubes
from nuscint.direction.variations import random_turns

JUNO = load_detector("juno")
LAYOUT = layout_of(JUNO.pmts)
TUBES = Tubes.of(JUNO, LAYOUT.positions_m, LAYOUT.types)
# The published sizes: about 20 million, about 60,000, and 1.47 million.
WEIGHTS = {"efficientnet": 20.2e6, "deepsphere": 60e3, "pointnet": 1.47e6}


def dense(graph):
    rows = np.arange(len(graph.columns)).repeat(9)
    return csr_array((graph.values.ravel(), (rows, graph.columns.ravel()))).toarray()


def test_every_tube_has_a_grid_cell_of_its_own_near_its_angles():
    rows, columns = np.divmod(cells := projections.grid_cells(LAYOUT.positions_m), 224)
    assert len(set(cells)) == 17_612
    x, y, z = LAYOUT.directions.T
    assert np.abs(rows + 0.5 - np.arccos(z) * 128 / np.pi).max() < 1.5
    assert np.abs(columns + 0.5 - np.arctan2(y, x) % (2 * np.pi) * 112 / np.pi).max() < 1.5


def test_junos_real_tubes_and_random_ones_share_no_cell(shared):
    real = np.loadtxt(
        shared / "atmospheric" / "juno_large_pmts.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3)
    )
    for positions in (real, np.random.default_rng(0).normal(size=(9000, 3))):
        cells = projections.grid_cells(positions)
        assert (len(set(cells)), cells.min() >= 0, cells.max() < 128 * 224) == (len(positions), True, True)


def test_healpix_has_north_at_plus_z_and_pools_neighbours():
    north, before, after = projections.healpix_pixels(
        np.array([[0, 0, 1], [1, -1e-9, 0.01], [1, 1e-9, 0.01]]), 32
    )
    centres = np.column_stack(healpix_to_xyz(np.arange(12_288), 32, order="nested"))
    assert centres[north, 2] == centres[:, 2].max()
    assert opening_angle_deg(centres[before], centres[after]) < 3
    pooled = centres.reshape(-1, 4, 3)
    assert opening_angle_deg(pooled[:, :, None], pooled[:, None]).max() < 4


def test_the_graph_is_symmetric_and_24_pixels_have_seven_neighbours():
    matrix = dense(projections.healpix_laplacian(4))
    assert matrix == pytest.approx(matrix.T)
    assert np.bincount(np.count_nonzero(matrix - np.diag(matrix.diagonal()), axis=1))[7:].tolist() == [
        24,
        168,
    ]
    assert np.linalg.eigvalsh(matrix)[[0, -1]] == pytest.approx([-1, 2 / 1.02 - 1], abs=2e-3)


def test_a_chebyshev_layer_and_its_gradient_are_the_spectral_filter():
    eigenvalues, modes = np.linalg.eigh(dense(projections.healpix_laplacian(2)))
    layer, signal = Chebyshev(1, 1), torch.randn(48, 2, 1, requires_grad=True)
    matrix = modes * chebyshev.chebval(eigenvalues, layer.mix.weight.detach().numpy().ravel()) @ modes.T
    filtered = layer(signal, Laplacian(2)) - layer.mix.bias
    filtered[5, 0, 0].backward()
    assert filtered.detach().numpy()[..., 0] == pytest.approx(
        matrix @ signal.detach().numpy()[..., 0], abs=1e-4
    )
    assert signal.grad[:, 0, 0].numpy() == pytest.approx(matrix[5], abs=1e-4)


def test_a_pixel_sums_charge_takes_the_earliest_hit_and_averages_the_rest():
    features = np.random.default_rng(0).random((17_612, 6), np.float32)
    features[::7] = np.nan
    pixels = DeepSphere(TUBES).project(torch.from_numpy(features[None]))[0].numpy()
    pixel_of = projections.healpix_pixels(LAYOUT.positions_m, 32)
    for pixel in pixel_of[1::70]:
        own = features[pixel_of == pixel]
        expected = [np.nansum(own[:, 0]), np.nanmin(own[:, 1]), *np.nanmean(own[:, 2:], axis=0)]
        assert pixels[pixel] == pytest.approx(expected)


def test_pointnet_reads_every_tube():
    points = LAYOUT.directions
    groups = projections.point_groups(points, points[projections.farthest_points(points, 512)], 0.2, 32)
    assert (len(groups), len(np.unique(groups))) == (512, 17_612)


class ChargeDipole(PaperNetwork):
    def vector(self, places):
        return places[..., 0] @ self.positions_m


def test_an_event_turned_for_training_is_answered_in_its_own_frame():
    flights = np.random.default_rng(0).normal(size=(40, 3))
    features = torch.from_numpy(flashes(LAYOUT.positions_m, np.zeros((40, 3)), flights / 3))
    network = ChargeDipole(TUBES)
    network.standardise_like(features)
    plain = network.eval()(features)["direction"].numpy()
    network.turns, network.turned_orders = map(torch.from_numpy, random_turns(TUBES))
    moved = opening_angle_deg(network.train()(features)["direction"].numpy(), plain)
    assert 0.05 < np.median(moved) < 10
    assert np.sum(np.linalg.det(network.turns) < 0) > 40


def test_events_are_not_turned_in_a_cylinder_or_a_dome():
    for positions in (LAYOUT.positions_m.clip(-12, 12), np.abs(LAYOUT.positions_m)):
        assert len(random_turns(replace(TUBES, positions_m=positions))[0]) == 0


def exported_columns(model, folder, features):
    """What ONNX Runtime gives for `features`, once it has matched the stored reference."""
    summary = atmospheric.export(model, folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    with h5py.File(summary["reference"]) as reference:
        for name, values in zip(
            names, session.run(None, {"features": reference["inputs/features"][:]}), strict=True
        ):
            assert values == pytest.approx(reference[f"outputs/{name}"][:], rel=0.01, abs=0.01, nan_ok=True)
            assert np.isnan(values).tolist() == [False, False, False, True]
    assert b"site-packages" not in (folder / "model.onnx").read_bytes()
    return [dict(zip(names, session.run(None, {"features": each}), strict=True)) for each in features]


def assert_same(columns, table):
    assert list(columns) == table.column_names[1:-1]
    for name, values in columns.items():
        assert values == pytest.approx(table[name].to_numpy(), rel=0.01, abs=0.01, nan_ok=True), name


@pytest.mark.parametrize("method", WEIGHTS)
def test_a_paper_network_trains_repeats_itself_and_exports(method, sample, few, tmp_path):
    features, positions, types = few
    with h5py.File(sample) as file:
        path = foreign_sample(
            tmp_path / "in.h5", features[:10], **{"truth/direction": file["truth/direction"][:10]}
        )
    atmospheric.train(path, tmp_path / "model", method=method, epochs=1, test_share=0, detector="juno")
    model = atmospheric.load_model(tmp_path / "model")
    assert sum(weights.numel() for weights in model.estimator.parameters()) == pytest.approx(
        WEIGHTS[method], rel=0.01
    )

    order = np.random.default_rng(0).permutation(len(types))
    together = atmospheric.reconstruct_features(features[:3], model=model)
    shuffled = found(features[2:3, order], model=model, positions_m=positions[order], types=types[order])
    assert shuffled[0] == pytest.approx([together[f"dir_{axis}"][2].as_py() for axis in "xyz"], abs=1e-4)
    # EfficientNet is torchvision's own graph, and takes a minute to export.
    if method != "efficientnet":
        assert_same(*exported_columns(model, tmp_path, [features[:3]]), together)


def test_the_exported_default_matches_python_for_one_event_and_for_many(few, tmp_path):
    batches = [few[0][:1], few[0]]
    # The export runs on the CPU, whichever device the model was loaded for.
    model = replace(atmospheric.load_model("default"), device="cuda")
    for features, columns in zip(batches, exported_columns(model, tmp_path, batches), strict=True):
        assert_same(columns, atmospheric.reconstruct_features(features))


def test_what_cannot_be_exported_is_refused(run, tmp_path):
    for model, name, cause in (("classical", "m.onnx", "no network"), ("default", "m.h", ".onnx")):
        outcome = run("export", model, "--job", "atmospheric", "-o", tmp_path / name)
        assert (outcome.code, cause in outcome.err, list(tmp_path.iterdir())) == (2, True, [])


def test_an_export_for_another_detector_suggests_no_option_that_it_lacks(run, tmp_path):
    outcome = run(
        "export", "default", "--job", "atmospheric", "--detector", "snoplus", "-o", tmp_path / "m.onnx"
    )
    assert (outcome.code, "9362 PMTs" in outcome.err, "--allow" in outcome.err) == (2, True, False)
