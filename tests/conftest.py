import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from nuscint.cli import main

if "PYTEST_XDIST_WORKER" in os.environ:
    # The processes have a core each, and idle threads of a linear algebra library would spin on the others'.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A process keeps a whole folder, so that its kernels are compiled and its samples made only once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data, which may not be passed on and so lies outside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data are not beside this checkout")
    return folder


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command in this process: run("reactor", "select", path, ...)."""
    # Otherwise what is on standard error would depend on the machine's speed.
    monkeypatch.setattr("nuscint.progress.REPORT_EVERY_S", float("inf"))

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run_command
