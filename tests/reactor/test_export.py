import shutil
import subprocess
from dataclasses import replace

import h5py
import numpy as np
import onnxruntime
import pytest

from nuscint import reactor
from nuscint.selection.scorers.dense import Dense, Encoding
from nuscint.selection.selector import BUILT_IN

MAIN = """
#include <cstdio>
#include "m-1.h"
int main() {
  nuscint_m_1::Pair pair;
  while (std::fread(&pair, sizeof pair, 1, stdin))
    std::printf("%.9g %d\\n", nuscint_m_1::score(pair), nuscint_m_1::selected(pair));
  return !nuscint_m_1::self_test();
}
"""


def variant(name, default):
    """A built-in model, or the default with another activation, a flat efficiency or huge scores."""
    network = default.scorer
    if name in ("default", "fcnn"):
        return reactor.load_selector(name)
    if name == "levelled":
        return replace(default, levelling=np.array([[1.0, 1.0, 3.0, 8.0], [2.0, 2.0, -1.0, 0.5]]))
    if name == "huge":
        biases = (*network.biases[:-1], network.biases[-1] + 25)
        return replace(default, scorer=replace(network, biases=biases), threshold=default.threshold + 25)
    activation, slope = {"leaky": ("rectifier", 0.2)}.get(name, (name, 0.0))
    return replace(default, scorer=replace(network, activation=activation, slopes=(slope, slope / 2)))


def reference(output, selector):
    """The stored pairs, and one with a blank. What is stored must be what Python gives."""
    with h5py.File(f"{output}.reference.h5") as file:
        pairs, score, selected = (
            file[name][:] for name in ("inputs/pairs", "outputs/score", "outputs/selected")
        )
    columns = dict(zip(selector.inputs, pairs.T.astype(float), strict=True))
    assert (len(pairs), 0 < selected.sum() < 1000) == (1000, True)
    assert selector.score(columns) == pytest.approx(score, abs=1e-4)
    assert np.array_equal(selector.accepts(columns), selected)
    pairs[-1, 2], score[-1], selected[-1] = np.nan, np.nan, False
    return pairs, pytest.approx(score, abs=2e-4, rel=2e-5, nan_ok=True), selected.tolist()


@pytest.mark.parametrize("name", ["default", "fcnn", "levelled", "huge", "leaky", "silu", "tanh"])
def test_onnx_runtime_gives_pythons_scores_from_raw_columns(tmp_path, default, name):
    selector = variant(name, default)
    summary = reactor.export(selector, tmp_path / "m.onnx")
    pairs, score, selected = reference(summary["output"], selector)
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert session.get_modelmeta().custom_metadata_map["pairs"].split(",") == list(selector.inputs)
    one_by_one = np.concatenate([session.run(None, {"pairs": pair[None]}) for pair in pairs], axis=1)
    for found in (session.run(["score", "selected"], {"pairs": pairs}), one_by_one):
        assert found[0] == score
        assert found[1].tolist() == selected


@pytest.mark.skipif(shutil.which("c++") is None, reason="no C++ compiler")
@pytest.mark.parametrize("name", ["default", "fcnn", "levelled", "huge", "leaky", "silu", "tanh"])
def test_the_header_compiles_and_gives_pythons_scores(tmp_path, default, name):
    selector = variant(name, default)
    selector = replace(selector, detector=selector.detector.changed(name="a\n#error b \\"))
    pairs, score, selected = reference(reactor.export(selector, tmp_path / "m-1.h")["output"], selector)
    (tmp_path / "main.cpp").write_text(MAIN)
    flags = ["-std=c++11", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["c++", *flags, "main.cpp", "-o", "main"], cwd=tmp_path, check=True)
    printed = subprocess.run(
        [tmp_path / "main"], input=pairs.tobytes(), capture_output=True, check=True
    ).stdout
    found = np.array(printed.split(), float).reshape(-1, 2).T
    assert found[0] == score
    assert found[1].tolist() == selected


def test_large_logits_stay_apart_after_export(tmp_path, default):
    encoding = Encoding(default.inputs, {})
    only_distance = np.float32([[name == "dr_m" for name in default.inputs]])
    network = Dense(encoding, (10 * only_distance,), (np.float32([0]),), "rectifier", ())
    reactor.export(replace(default, scorer=network, threshold=20.5), tmp_path / "m.onnx")
    pairs = np.ones((2000, 6), np.float32)
    pairs[:, default.inputs.index("dr_m")] = np.r_[np.linspace(1.7, 2, 1000), np.linspace(2.1, 3, 1000)]
    score, selected = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"pairs": pairs})
    assert (np.diff(score) > 0).all()
    assert selected.tolist() == [False] * 1000 + [True] * 1000


def test_the_command_finds_the_job(run, tmp_path):
    for model in ("default", BUILT_IN / "default"):
        assert run("export", model, "-o", tmp_path / "m.onnx", "--json").json["columns"][-1] == "dt_ns"
    direction = BUILT_IN.parents[1] / "direction" / "built_in" / "classical"
    for arguments in ([direction], ["classical", "--job", "atmospheric"]):
        assert "no network" in run("export", *arguments, "-o", tmp_path / "d.onnx").err


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [("cuts", "m.onnx", "only networks"), ("distilled", "m.h", "formula"), ("default", "m.pt", "suffix")],
)
def test_what_cannot_be_exported(run, tmp_path, model, output, message):
    outcome = run("export", model, "-o", tmp_path / output)
    assert (outcome.code, message in outcome.err, list(tmp_path.iterdir())) == (2, True, [])
