import pytest

from nuscint import atmospheric
from nuscint.io.samples import Sample


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """120 packaged events, which no built-in model has seen."""
    path = tmp_path_factory.mktemp("direction") / "sample.h5"
    atmospheric.simulate(path, n=120, seed=11)
    return path


@pytest.fixture(scope="session")
def few(sample):
    """Features of some events, and the tubes' positions and types."""
    with Sample(sample) as opened:
        return opened.features(0, 12), opened.positions_m, opened.types
