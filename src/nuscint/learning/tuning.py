"""A hyperparameter study that survives restarts and can be shared by several processes."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from nuscint.errors import InputError
from nuscint.learning.settings import Epoch
from nuscint.learning.trainer import DivergedError
from nuscint.progress import log

_FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)


def pruning_reporter(trial: optuna.Trial) -> Callable[[list[Epoch]], None]:
    """For `fit`'s `after_epoch`: ends a trial that lags behind the median of the others."""

    def report(history: list[Epoch]) -> None:
        trial.report(history[-1].validation_loss, len(history))
        if trial.should_prune():
            raise optuna.TrialPruned

    return report


def run_study(
    journal: Path,
    objective: Callable[[optuna.Trial], float],
    trials: int,
    identity: Mapping[str, Any],
    seed: int,
) -> optuna.Study:
    """Add trials until `trials` have finished. A journal, unlike SQLite, is safe on a shared disk."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal.parent.mkdir(parents=True, exist_ok=True)
    storage = optuna.storages.JournalStorage(
        JournalFileBackend(str(journal), JournalFileOpenLock(str(journal)))
    )
    pruner = optuna.pruners.MedianPruner(n_startup_trials=5, n_warmup_steps=1)
    study = optuna.create_study(storage=storage, study_name="nuscint", pruner=pruner, load_if_exists=True)
    if any(identity[name] != value for name, value in study.user_attrs.get("identity", {}).items()):
        raise InputError(
            f"{journal}: this study was begun with {study.user_attrs['identity']}. Repeat those, or use another folder."
        )
    study.set_user_attr("identity", dict(identity))
    while len(study.get_trials(deepcopy=False, states=_FINISHED)) < trials:
        trial = study.ask()
        # Seeded by the trial's number, which is unique, so that workers never draw the same settings.
        trial_seed = int(np.random.default_rng([seed, trial.number]).integers(2**32))
        study.sampler = optuna.samplers.TPESampler(seed=trial_seed, constant_liar=True, multivariate=False)
        try:
            study.tell(trial, objective(trial))
        except optuna.TrialPruned, DivergedError:
            study.tell(trial, state=TrialState.PRUNED)
        log.info("trial %d: %s", trial.number, study.trials[trial.number].state.name.lower())
    if not study.get_trials(deepcopy=False, states=(TrialState.COMPLETE,)):
        raise InputError(f"{journal}: every trial so far diverged. Ask for more trials.")
    return study
