"""The verb `export`: a direction network as ONNX, from raw features to the columns of `reconstruct`."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nuscint.atmospheric.reconstruction import answer_columns
from nuscint.detector import DetectorLike, load_detector
from nuscint.detector.layout import layout_of
from nuscint.direction.models import DirectionModel, ModelLike, load_model
from nuscint.direction.networks.base import DirectionNetwork
from nuscint.direction.tubes import Tubes
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance
from nuscint.io.samples import FEATURES
from nuscint.learning.export import onnx_bytes, write_export


class _Exported(torch.nn.Module):
    def __init__(self, model: DirectionModel, network: DirectionNetwork, tubes: Tubes):
        super().__init__()
        self.model, self.body = model, network.from_features(tubes)
        self.blanks = torch.tensor(model.scope.blanked(np.ones(len(FEATURES), np.float32)))

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, ...]:
        estimates = self.body(features * self.blanks)
        columns = answer_columns(self.model.answers(torch, estimates)).values()
        return tuple(torch.where(estimates["usable"], values, torch.nan) for values in columns)


def export(model: ModelLike, output: str | Path, *, detector: DetectorLike | None = None) -> dict[str, Any]:
    """Write `output` and its reference inputs and outputs. The tubes are those of `detector`, or the model's."""
    model = load_model(model, "cpu")
    if Path(output).suffix.lower() != ".onnx":
        raise InputError(f"{output}: a direction network is exported as ONNX. End the name in .onnx.")
    if not isinstance(model.estimator, DirectionNetwork):
        raise InputError(f"{model.name} is no network. Export `default`, or a network from `train`.")
    target = model.detector if detector is None else load_detector(detector)
    model.detector.require_same(target, f"The model {model.name}", "Train a model for that detector.")
    layout = layout_of(target.pmts)
    tubes = Tubes.of(target, layout.positions_m, layout.types)
    features = reference_features(tubes)
    expected = answer_columns(model.predict(features, tubes))

    # The exporter reports on optional packages and on PyTorch's own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Exported(model, model.estimator.cpu(), tubes).eval(),
            (torch.from_numpy(features),),
            input_names=["features"],
            output_names=list(expected),
            dynamic_shapes=[{0: "events"}],
            # A runtime simplifies the graph as it loads it, in a fraction of the time.
            optimize=False,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        # These hold stack traces, with the paths of this installation.
        node.ClearField("metadata_props")
    provenance = Provenance.record(
        "exported direction model", settings={"model": model.name}, detector=target
    )
    notes = {
        "features": f"(events, PMTs by rising id, 6): {', '.join(FEATURES)}; NaN where there is no answer"
    }
    outputs = {name: values.astype(np.float32) for name, values in expected.items()}
    return write_export(
        output, onnx_bytes(graph, provenance, notes), {"features": features}, outputs, provenance
    )


def reference_features(tubes: Tubes, events: int = 4, seed: int = 0) -> np.ndarray:
    """Rough flashes of light with a direction, to test an installation on. The last event is dark, so unusable."""
    rng = np.random.default_rng(seed)
    vertex, flight = (
        rng.uniform(-0.4, 0.4, (events, 1, 3)) * tubes.radius_m,
        rng.normal(0, 0.3, (events, 3, 1)),
    )
    offsets = tubes.positions_m - vertex
    distance = np.linalg.norm(offsets, axis=2)
    ahead = np.tanh((offsets @ flight)[..., 0] / distance)
    charge = rng.poisson(100 * (tubes.radius_m / distance) ** 2 * (1 + 0.1 * ahead)) + 1.0
    first_hit = 100 + distance * tubes.scintillator_ns_per_m + rng.normal(0, 2, distance.shape)
    rise, peak = rng.gamma(20, 0.7 - 0.3 * ahead), charge * rng.normal(0.03 + 0.01 * ahead, 0.002)
    features = np.stack([charge, first_hit, 2 * peak / rise, 1 / rise, peak, first_hit + rise], axis=2)
    features[:, rng.random(len(tubes.is_fast)) < 0.01] = features[-1] = np.nan
    return features.astype(np.float32)
