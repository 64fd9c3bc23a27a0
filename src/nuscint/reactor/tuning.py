"""The verb `tune`: the hyperparameter search of arXiv:2406.12901, Table 2."""

import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import optuna

from nuscint.detector import DetectorLike, load_detector
from nuscint.io.atomic import atomic_file, require_writable_folder
from nuscint.learning.tuning import pruning_reporter, run_study
from nuscint.reactor.examples import paper_examples
from nuscint.reactor.inputs import check_effort
from nuscint.reactor.sources import open_sources
from nuscint.selection.networks import fit_network
from nuscint.selection.recipes import PAPER, Activation, Initialisation, NetworkRecipe


@dataclass(frozen=True)
class Tuned:
    recipe: NetworkRecipe
    summary: dict[str, Any]


def suggest_recipe(trial: optuna.trial.BaseTrial) -> NetworkRecipe:
    first, hidden = (
        trial.suggest_int("input_units", 16, 256, step=16),
        trial.suggest_int("hidden_units", 16, 256, step=16),
    )
    return PAPER.changed(
        widths=(first, *[hidden] * trial.suggest_int("hidden_layers", 1, 10)),
        activation=trial.suggest_categorical("activation", get_args(Activation)),
        initialisation=trial.suggest_categorical("initialisation", get_args(Initialisation)),
        batch_norm=trial.suggest_categorical("batch_norm", (True, False)),
        training=PAPER.training.changed(
            optimizer=trial.suggest_categorical("optimizer", ("adam", "sgd", "rmsprop")),
            learning_rate=trial.suggest_float("learning_rate", 1e-5, 1e-1, log=True),
            schedule=trial.suggest_categorical("schedule", ("exponential", "plateau", "cosine", "none")),
            batch_size=trial.suggest_int("batch_size", 128, 2048, step=128),
        ),
    )


def tune(
    output: str | Path,
    *,
    trials: int = 50,
    epochs: int = 10,
    effort: float = 0.01,
    detector: DetectorLike = "juno",
    seed: int = 0,
) -> Tuned:
    """Minimise the validation loss of the paper's network. The best recipe goes to `output`/recipe.json.

    The study lives in `output`; calling again resumes it, and several processes may do so at once.
    """
    check_effort(effort)
    require_writable_folder(output)
    description = load_detector(detector)
    training, validation = paper_examples(open_sources(description), seed, effort)

    def objective(trial: optuna.Trial) -> float:
        recipe = suggest_recipe(trial)
        recipe = recipe.changed(training=recipe.training.changed(epochs=epochs, seed=seed))
        _, history = fit_network(training, validation, recipe, after_epoch=pruning_reporter(trial))
        return min(epoch.validation_loss for epoch in history)

    identity = {"epochs": epochs, "effort": effort, "seed": seed, "detector": description.name}
    identity["detector_checksum"] = zlib.crc32(description.model_dump_json(exclude_defaults=True).encode())
    study = run_study(Path(output) / "study.journal", objective, trials, identity, seed)
    recipe = suggest_recipe(optuna.trial.FixedTrial(study.best_params))
    with atomic_file(Path(output) / "recipe.json") as staged:
        staged.write_text(recipe.model_dump_json(indent=1) + "\n", encoding="utf-8")
    states = [trial.state.name.lower() for trial in study.trials]
    summary = {
        "trials": {state: states.count(state) for state in sorted(set(states))},
        "best_loss": study.best_value,
        "best": study.best_params,
        "recipe": Path(output) / "recipe.json",
    }
    return Tuned(recipe, summary)
