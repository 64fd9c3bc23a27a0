"""The verb `distil`."""

from pathlib import Path

from nuscint.errors import InputError
from nuscint.explanation.distillation import distil_rules
from nuscint.io.atomic import require_writable_folder
from nuscint.reactor.examples import weighted_examples
from nuscint.reactor.inputs import check_effort
from nuscint.reactor.sources import open_sources
from nuscint.reactor.training import Trained, finish
from nuscint.reactor.working_point import WorkingPoint, set_working_point, threshold_examples
from nuscint.selection.selector import ModelLike, Selector, load_selector


def distil(
    model: ModelLike = "default", output: str | Path | None = None, *, effort: float = 1.0, seed: int = 0
) -> Trained:
    """Inequalities that imitate a model on its simulated detector, at the model's own accidental rate."""
    check_effort(effort)
    teacher = load_selector(model)
    if teacher.has_fixed_threshold:
        raise InputError(f"{teacher.name}: this model is a set of cuts already. Give a learned one.")
    if output is not None:
        require_writable_folder(output, [model])
    sources = open_sources(teacher.detector)
    training, stopping = weighted_examples(sources, seed, effort / 2, safe=False)
    examples = threshold_examples(sources, seed, effort)
    rate = examples.background.rate(teacher.accepts(examples.background.columns))
    rules = distil_rules(teacher, training, stopping, examples.background, rate, seed)
    selector = Selector(
        rules, teacher.detector, record={"method": "distilled", "formula": rules.formula()}, name="distilled"
    )
    selector = set_working_point(
        selector, WorkingPoint(accidentals_per_day=rate), examples, sources, seed, effort
    )
    return finish(selector, output, sources, {"distilled_from": teacher.name, "effort": effort}, seed)
