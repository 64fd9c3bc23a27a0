"""Scoring, explaining and training pair networks."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import SEED, Inputs
from .rows import Check, Race
from .timing import apart, api, call, command

Work = Callable[[], Any]
_BATCH_PAIRS, _CHECKED_PAIRS = 1024, 100_000
# The paper's recipe gains little after so many epochs; docs/reactor-results.md has a longer run.
PAPER_EPOCHS = 3
EFFORTS = (0.05, 0.1, 0.2, 0.4, 1)


def _loaded(model: str, path: Path) -> tuple[Any, dict[str, np.ndarray], np.ndarray]:
    import pyarrow.parquet as pq

    from nuscint import reactor

    selector, table = reactor.load_selector(model), pq.read_table(path)
    columns = {name: table[name].to_numpy() for name in selector.inputs}
    return selector, columns, np.column_stack(list(columns.values()))


def _our_scores(path: Path) -> Work:
    selector, columns, _ = _loaded("default", path)
    return lambda: selector.score(columns)[:_CHECKED_PAIRS] > selector.threshold


def _paper_scores(path: Path, runtime: str) -> Work:
    """The paper's network, with its scaling and batch normalisation folded into the weights."""
    import torch
    from torch import nn

    selector, columns, _ = _loaded("fcnn", path)
    dense, layers = selector.scorer, []
    features = np.ascontiguousarray(dense.encoding.encode(columns).T)
    for weight, bias in zip(dense.weights, dense.biases, strict=True):
        layers += [nn.Linear(*weight.T.shape), nn.ReLU(inplace=True)]
        layers[-2].load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})
    network = nn.Sequential(*layers[:-1]).eval().requires_grad_(False)

    def score(batch: np.ndarray) -> np.ndarray:
        return network(torch.from_numpy(batch)).numpy()

    if runtime == "ONNX Runtime":
        import onnxruntime

        example, options = (torch.from_numpy(features[:4]),), onnxruntime.SessionOptions()
        graph = torch.onnx.export(
            network, example, input_names=["x"], dynamic_shapes=[{0: "n"}], verbose=False
        )
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(graph.model_proto.SerializeToString(), options)

        def score(batch: np.ndarray) -> np.ndarray:
            return session.run(None, {"x": batch})[0]

    batches = np.array_split(features, len(features) // _BATCH_PAIRS)
    return lambda: (
        np.concatenate([score(batch) for batch in batches])[:_CHECKED_PAIRS, 0] > selector.threshold
    )


def _pass_over_pairs(path: Path) -> Work:
    return _loaded("default", path)[2].max


def scoring(inputs: Inputs) -> Iterator[Race]:
    for count in (10_000, 1_000_000):
        path = inputs.pairs(count)
        peers = {name: call(_paper_scores, path, name, threads=1) for name in ("PyTorch", "ONNX Runtime")}
        ours = call(_our_scores, path, threads=1)
        alike = min(np.mean(peer.answer == ours.answer) for peer in peers.values())
        yield Race(
            f"Score {count:,} pairs, one thread",
            peers,
            ours,
            command("reactor", "select", path, "--detector", "juno", "-o", "out.parquet", threads=1),
            ("for a pass over memory", call(_pass_over_pairs, path, threads=1)),
            Check(alike > 0.99, f"{alike:.1%} of decisions alike"),
        )


def _our_values(model: str, path: Path) -> Work:
    from nuscint.explanation.shapley import shapley_values

    selector, columns, _ = _loaded(model, path)
    return lambda: shapley_values(selector, columns, selector.samples["balanced"]).values


def _shap_values(model: str, path: Path) -> Work:
    import shap

    selector, _, pairs = _loaded(model, path)
    reference = np.column_stack([selector.samples["balanced"][name] for name in selector.inputs])

    def score(rows: np.ndarray) -> np.ndarray:
        return selector.score(dict(zip(selector.inputs, np.ascontiguousarray(rows.T), strict=True)))

    explainer = shap.explainers.Exact(score, shap.maskers.Independent(reference, len(reference)))
    explainer(pairs[:1], silent=True)  # Compiles its kernels.
    return lambda: explainer(pairs, silent=True).values


def _matrix_products(model: str, path: Path) -> Work:
    """Of the layers after the first, for every mixture of a pair and a reference row."""
    selector, columns, pairs = _loaded(model, path)
    mixtures = len(pairs) * len(selector.samples["balanced"]["dr_m"]) * 2 ** len(columns)
    products = [
        (weight, *(np.ones((size, _BATCH_PAIRS), np.float32) for size in weight.T.shape))
        for weight in selector.scorer.weights[1:]
    ]
    return lambda: len([np.matmul(*each) for each in products * (mixtures // _BATCH_PAIRS)])


def shapley(inputs: Inputs) -> Iterator[Race]:
    for model, count in (("default", 100), ("default", 3000), ("fcnn", 10)):
        path = inputs.pairs(count)
        peer, ours = (call(values, model, path, threads=1) for values in (_shap_values, _our_values))
        miss = np.abs(peer.answer - ours.answer).max()
        yield Race(
            f"Shapley values of {count:,} pairs, `{model}`, one thread",
            {"shap": peer},
            ours,
            command("reactor", "explain", path, "--model", model, "-o", "report", threads=1),
            ("for its matrix products", call(_matrix_products, model, path, threads=1)),
            Check(miss < 1e-3, f"within {miss:.0e}"),
        )


def _efficiency(model: Any) -> float:
    """On test pairs, at the cuts' accidental rate."""
    from nuscint import reactor

    return reactor.evaluate(model, seed=SEED, effort=0.5).summary["models"][model.name]["efficiency"][0]


def _model(trained: Any) -> Any:
    return trained.model


def _samples_alone(effort: float) -> Work:
    from nuscint.detector import load_detector
    from nuscint.reactor.examples import weighted_examples
    from nuscint.reactor.sources import open_sources

    return lambda: len(weighted_examples(open_sources(load_detector("juno")), SEED, effort, safe=True))


def training(inputs: Inputs) -> Iterator[Race]:
    """Ours takes more and more effort, until it is as efficient as the paper's network."""
    threads = inputs.threads
    peer = api("reactor.train", method="fcnn", epochs=PAPER_EPOCHS, seed=SEED, keep=_model, threads=threads)
    goal = apart(_efficiency, peer.answer, threads=threads)
    for effort in EFFORTS:
        ours = api("reactor.train", effort=effort, seed=SEED, keep=_model, threads=threads)
        if (reached := apart(_efficiency, ours.answer, threads=threads)) >= goal:
            break
    yield Race(
        f"Train a selector, `--effort {effort}`",
        {f"the paper's recipe, {PAPER_EPOCHS} epochs,": peer},
        ours,
        command("reactor", "train", "--effort", effort, "--seed", SEED, "-o", "model", threads=threads),
        ("to make the samples", call(_samples_alone, effort, threads=threads)),
        Check(reached >= goal, f"efficiency {reached:.2%} against {goal:.2%}"),
    )
