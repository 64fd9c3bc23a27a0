import copy

import numpy as np
import pytest
import torch
from losses import squared_error

from nuscint import InputError
from nuscint.learning.settings import TrainingSettings
from nuscint.learning.trainer import Arrays, fit

X = np.random.default_rng(0).normal(size=(257, 3)).astype(np.float32)
DATA = Arrays(X, X @ np.float32([1, -2, 0.5]))


def network():
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.1), torch.nn.Linear(8, 1)
    )


def test_it_finds_the_least_squares_solution():
    line = torch.nn.Linear(3, 1)
    fit(line, squared_error, DATA, DATA, TrainingSettings(epochs=40, batch_size=32, learning_rate=0.1))
    assert line.weight.detach().numpy()[0] == pytest.approx([1, -2, 0.5], abs=1e-2)


@pytest.mark.parametrize(
    ("optimizer", "schedule"), [("adam", "cosine"), ("sgd", "exponential"), ("rmsprop", "plateau")]
)
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, optimizer, schedule):
    settings = TrainingSettings(
        epochs=6, batch_size=32, learning_rate=0.01, optimizer=optimizer, schedule=schedule
    )

    def interrupt(history):
        if len(history) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(network(), squared_error, DATA, DATA, settings, tmp_path / "c", after_epoch=interrupt)
    with pytest.raises(InputError, match="other settings"):
        fit(network(), squared_error, DATA, DATA, settings.changed(seed=1), tmp_path / "c")
    unbroken, resumed, epochs_run = network(), network(), []
    fit(unbroken, squared_error, DATA, DATA, settings)
    fit(
        resumed,
        squared_error,
        DATA,
        DATA,
        settings,
        tmp_path / "c",
        after_epoch=lambda history: epochs_run.append(len(history)),
    )
    assert epochs_run == [4, 5, 6]
    assert all(
        torch.equal(value, resumed.state_dict()[name]) for name, value in unbroken.state_dict().items()
    )


def test_patience_stops_and_the_best_epoch_is_kept():
    opposite, model = Arrays(X, -DATA.arrays[1]), network()
    settings = TrainingSettings(epochs=50, batch_size=32, learning_rate=0.003, schedule="none", patience=4)
    history = fit(model, squared_error, DATA, opposite, settings)
    assert len(history) == 5
    batch = next(opposite.batches(1000, None))
    assert squared_error(model, batch).item() == pytest.approx(history[0].validation_loss, rel=1e-5)


def test_two_processes_learn_what_one_does(tmp_path):
    settings = TrainingSettings(epochs=3, batch_size=32, learning_rate=0.05, optimizer="sgd", device="cpu")
    even = Arrays(*(array[:256] for array in DATA.arrays))
    alone = torch.nn.Linear(3, 1)
    shared = copy.deepcopy(alone)
    fit(alone, squared_error, even, even, settings)
    history = fit(shared, squared_error, even, even, settings.changed(devices=2), tmp_path / "checkpoint")
    assert len(history) == 3
    assert shared.weight.detach().numpy() == pytest.approx(alone.weight.detach().numpy(), abs=1e-5)
