import numpy as np
import pytest

from nuscint import reactor
from nuscint.detector import load_detector
from nuscint.reactor import samples


@pytest.fixture(scope="session")
def juno():
    return load_detector("juno")


@pytest.fixture(scope="session")
def default():
    return reactor.load_selector("default")


@pytest.fixture(scope="session")
def two_hours(tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "run.parquet"
    reactor.simulate(2, path, seed=11)
    return path


@pytest.fixture(scope="session")
def signal(juno):
    return samples.interactions(np.random.default_rng(5), juno, "reactor", 100_000).pairs
