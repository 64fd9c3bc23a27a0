import numpy as np
import pytest
import torch
from direction_helpers import found

from nuscint import atmospheric
from nuscint.direction.resolution import opening_angle_deg


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", ["equivariant", "deepsphere", "pointnet", "efficientnet"])
def test_a_model_from_the_gpu_gives_the_same_directions_on_the_cpu(method, sample, few, tmp_path):
    atmospheric.train(sample, tmp_path / "model", method=method, epochs=2, device="cuda", bfloat16=True)
    model = atmospheric.load_model(tmp_path / "model")
    on_gpu = found(few[0], model=model, device="cuda")
    assert next(model.estimator.parameters()).is_cuda
    assert np.max(opening_angle_deg(on_gpu, found(few[0], model=model))) < 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_network_that_was_left_on_the_gpu_is_exported_from_the_cpu(few, tmp_path):
    model = atmospheric.load_model("default", "cuda")
    found(few[0], model=model)
    assert next(model.estimator.parameters()).is_cuda
    atmospheric.export(model, tmp_path / "model.onnx")
    assert next(model.estimator.parameters()).is_cpu


@pytest.mark.parametrize("verb", ["train", "reconstruct", "evaluate"])
def test_a_device_that_is_not_there_is_refused(run, verb, sample, tmp_path):
    absent = "mps" if torch.cuda.is_available() else "cuda"
    outcome = run("atmospheric", verb, sample, "--device", absent, "-o", tmp_path / "out.csv")
    assert (outcome.code, f"no device '{absent}'" in outcome.err, list(tmp_path.iterdir())) == (2, True, [])
