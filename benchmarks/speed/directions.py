"""The direction model beside the paper's three networks."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import SEED, Inputs
from .rows import Check, Race
from .timing import Timed, apart, call, command

Work = Callable[[], Any]
NETWORKS = {"DeepSphere": "deepsphere", "PointNet++": "pointnet", "EfficientNetV2-S": "efficientnet"}
# The networks take so many events, and their time is scaled.
PEER_EVENTS = 32
# Ours trains on more and more of these parts; DeepSphere on all.
PART_EDGES = (0, 250, 500, 1000, 2000)
DEEPSPHERE_EPOCHS = 8


def _loaded(path: Path, events: int | None = None) -> tuple[np.ndarray, Any, np.ndarray]:
    from nuscint.atmospheric.sample_reading import tubes_of
    from nuscint.io.samples import Sample

    with Sample(path) as sample:
        return sample.features(0, events), tubes_of(sample), sample.truth()["direction"][:events]


def _our_directions(path: Path) -> Work:
    from nuscint import atmospheric

    (features, _, true), model = _loaded(path), atmospheric.load_model("default")

    def work() -> float:
        table = atmospheric.reconstruct_features(features, model=model)
        cosines = sum(table[f"dir_{axis}"].to_numpy() * true[:, k] for k, axis in enumerate("xyz"))
        return np.degrees(np.arccos(np.quantile(cosines, 0.32)))

    return work


def _network(method: str, path: Path) -> Work:
    """Untrained, since its speed does not depend on its weights."""
    from nuscint.direction.estimators import METHODS

    features, tubes, _ = _loaded(path, PEER_EVENTS)
    network = METHODS[method].estimator().untrained(tubes, {}, seed=0).eval()
    return lambda: len(network.estimate(network.encode(features, tubes)[1]))


def _pass_over_features(path: Path) -> Work:
    return _loaded(path)[0].view(np.int32).max


def reconstruction(inputs: Inputs) -> Iterator[Race]:
    threads = inputs.threads
    peers = {
        name: call(_network, method, inputs.test_sample(100), threads=threads)
        for name, method in NETWORKS.items()
    }
    for events in (100, 1000):
        path = inputs.test_sample(events)
        ours = call(_our_directions, path, threads=threads)
        yield Race(
            f"Directions of {events:,} events in memory",
            {
                name: Timed(peer.seconds * events / PEER_EVENTS, peer.megabytes)
                for name, peer in peers.items()
            },
            ours,
            command("atmospheric", "reconstruct", path, "-o", "out.parquet", threads=threads),
            ("for a pass over memory", call(_pass_over_features, path, threads=threads)),
            Check(ours.answer < 20, f"ours within {ours.answer:.1f}° of the truth for 68 %"),
        )


def _training(samples: list[Path], options: dict[str, Any], folder: Path) -> Work:
    import torch

    from nuscint import atmospheric

    train = atmospheric.train
    if options.get("method") == "deepsphere":
        options["bfloat16"] = torch.cpu.get_capabilities().get("avx512_bf16", False)
    # The first optimiser imports much of PyTorch.
    torch.optim.AdamW([torch.zeros(1)])
    return lambda: train(samples, folder, seed=SEED, test_share=0, device="cpu", **options)["output"]


def _muon_angle_deg(model: Path, sample: Path) -> float:
    from nuscint import atmospheric

    return atmospheric.evaluate(sample, model)["models"][model.name]["muon flavour"]["angle68_deg"]


def _reading(samples: list[Path]) -> Work:
    return lambda: sum(len(_loaded(path)[0]) for path in samples)


def training(inputs: Inputs) -> Iterator[Race]:
    threads, test = inputs.threads, inputs.test_sample(1000)
    parts = [inputs.training_sample(first, stop - first) for first, stop in pairwise(PART_EDGES)]

    def trained(samples: list[Path], name: str, **options: Any) -> tuple[Timed, float]:
        timed = call(_training, samples, options, inputs.folder / name, threads=threads)
        return timed, apart(_muon_angle_deg, timed.answer, test, threads=threads)

    peer, goal = trained(parts, "deepsphere", method="deepsphere", flavour="muon", epochs=DEEPSPHERE_EPOCHS)
    for count in range(1, len(parts) + 1):
        ours, reached = trained(parts[:count], "equivariant")
        if reached <= goal:
            break
    yield Race(
        f"Train the direction model, on {PART_EDGES[count]:,} events",
        {f"DeepSphere, {DEEPSPHERE_EPOCHS} epochs on {PART_EDGES[-1]:,},": peer},
        ours,
        command(
            "atmospheric",
            "train",
            *parts[:count],
            "--test-share",
            0,
            "--device",
            "cpu",
            "-o",
            "model",
            threads=threads,
        ),
        ("to read", call(_reading, parts[:count], threads=threads)),
        Check(reached <= goal, f"muon flavour {reached:.1f}° against {goal:.1f}°"),
    )
