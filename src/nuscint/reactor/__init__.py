"""Reactor antineutrinos: from a stream of triggers to candidates, rates and explanations.

Every verb takes paths or tables in memory, and returns a result whose `summary` is what `--json` prints.
"""

from typing import TYPE_CHECKING

from nuscint.lazy import lazy_names

if TYPE_CHECKING:
    from nuscint.reactor.distillation import distil
    from nuscint.reactor.evaluation import evaluate
    from nuscint.reactor.explanation import explain
    from nuscint.reactor.exporting import export
    from nuscint.reactor.measurement import measure
    from nuscint.reactor.selecting import select
    from nuscint.reactor.simulating import simulate
    from nuscint.reactor.training import threshold, train
    from nuscint.reactor.tuning import tune
    from nuscint.reactor.validation import validate
    from nuscint.reactor.working_point import WorkingPoint
    from nuscint.selection.selector import load_selector

__all__ = [
    "WorkingPoint",
    "distil",
    "evaluate",
    "explain",
    "export",
    "load_selector",
    "measure",
    "select",
    "simulate",
    "threshold",
    "train",
    "tune",
    "validate",
]

_MODULES = {
    "WorkingPoint": "reactor.working_point",
    "distil": "reactor.distillation",
    "evaluate": "reactor.evaluation",
    "explain": "reactor.explanation",
    "export": "reactor.exporting",
    "load_selector": "selection.selector",
    "measure": "reactor.measurement",
    "select": "reactor.selecting",
    "simulate": "reactor.simulating",
    "threshold": "reactor.training",
    "train": "reactor.training",
    "tune": "reactor.tuning",
    "validate": "reactor.validation",
}
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
