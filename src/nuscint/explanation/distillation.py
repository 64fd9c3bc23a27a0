"""Fit a few readable inequalities to a selector's decisions."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from nuscint.detector import Detector
from nuscint.learning.settings import TrainingSettings
from nuscint.learning.trainer import Arrays, Batch, fit
from nuscint.selection.pairs import SYMMETRIC_INPUTS, Examples, WeightedPairs
from nuscint.selection.scorers.inequalities import Inequalities, Inequality, Term, shaped
from nuscint.selection.selector import Selector
from nuscint.selection.thresholds import Ranking, sigmoid

# The hardest line of natural radioactivity, of Tl208.
_THALLIUM_MEV = 2.65
# The lowest delayed energy, over that of the Po214 alpha; it clears the Po212 alpha too.
_ABOVE_ALPHAS = 1.45
_SETTINGS = TrainingSettings(epochs=12, batch_size=4096, learning_rate=0.03, gradient_clip=1.0, device="cpu")


def _starting_rules(detector: Detector) -> tuple[Inequality, ...]:
    """Each trades distance against what else makes an accidental likely. The fit moves all their numbers."""
    cuts = detector.analysis.cuts
    distance = Term(input="dr_m", factor=1)
    delay = Term(input="dt_ns", factor=0.5e-3 * cuts.distance_m / cuts.delay_us)
    edge = Term(input="r_prompt_m", factor=0.5, shape="above", pivot=cuts.radius_m - 1)
    delayed_edge = edge.changed(input="r_delayed_m")
    soft_prompt = Term(input="e_prompt_mev", factor=0.2, shape="below", pivot=_THALLIUM_MEV + 1)
    leaked = Term(input="e_delayed_mev", factor=1, shape="below", pivot=1.1 * cuts.delayed_mev[0][0])
    off_thallium = Term(input="e_delayed_mev", factor=-5, shape="fold", pivot=_THALLIUM_MEV)
    hard_prompt = Term(input="e_prompt_mev", factor=-2, shape="above", pivot=_THALLIUM_MEV)
    return (
        Inequality(terms=(distance, delay), limit=1.8 * cuts.distance_m, steepness=4),
        Inequality(
            terms=(distance, delay, edge, delayed_edge, leaked, hard_prompt),
            limit=1.6 * cuts.distance_m,
            steepness=4,
        ),
        Inequality(
            terms=(distance, delay, edge, leaked, soft_prompt), limit=1.8 * cuts.distance_m, steepness=4
        ),
        Inequality(terms=(distance, delay, edge, off_thallium), limit=0.3, steepness=4),
    )


def _energy_rules(detector: Detector) -> tuple[Inequality, ...]:
    low, high = detector.analysis.cuts.prompt_mev
    lowest_delayed = max(round(_ABOVE_ALPHAS * detector.response.po214_visible_mev, 2), low)
    limits = (
        ("e_prompt_mev", -1, low),
        ("e_prompt_mev", 1, high),
        ("e_delayed_mev", -1, lowest_delayed),
        ("e_delayed_mev", 1, high),
    )
    return tuple(
        Inequality(terms=(Term(input=name, factor=sign),), limit=sign * limit, steepness=20)
        for name, sign, limit in limits
    )


class _SoftRules(nn.Module):
    """The rules with adjustable numbers, and a smooth minimum of their margins."""

    def __init__(self, rules: tuple[Inequality, ...]):
        super().__init__()
        self.rules = rules
        # For each term, the logarithm of a gain on its factor and a shift of its pivot.
        self.terms = nn.ParameterList(torch.zeros(len(rule.terms), 2) for rule in rules)
        # For each rule, a shift of its limit and the logarithm of a gain on its steepness.
        self.limits = nn.Parameter(torch.zeros(len(rules), 2))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        margins = []
        for rule, changes, (shift, gain) in zip(self.rules, self.terms, self.limits, strict=True):
            total = inputs[:, SYMMETRIC_INPUTS.index("dr_m")]  # Its factor stays 1, as the rule's unit.
            for term, (stretch, move) in zip(rule.terms[1:], changes[1:], strict=True):
                values = inputs[:, SYMMETRIC_INPUTS.index(term.input)]
                offset = values if term.shape == "plain" else values - term.pivot - move
                total = total + term.factor * stretch.exp() * shaped(offset, term.shape)
            margins.append(rule.steepness * gain.exp() * (rule.limit + shift - total))
        return -torch.logsumexp(-4 * torch.stack(margins), dim=0) / 4

    def rounded(self) -> tuple[Inequality, ...]:
        fitted = []
        for rule, changes, (shift, gain) in zip(self.rules, self.terms, self.limits.tolist(), strict=True):
            terms = tuple(
                term.changed(
                    factor=float(f"{term.factor * np.exp(stretch):.2g}"), pivot=round(term.pivot + move, 2)
                )
                for term, (stretch, move) in zip(rule.terms, changes.tolist(), strict=True)
            )
            fitted.append(
                Inequality(
                    terms=terms, limit=rule.limit + shift, steepness=round(rule.steepness * np.exp(gain), 2)
                )
            )
        return tuple(fitted)


def distil_rules(
    teacher: Selector,
    training: Examples,
    stopping: Examples,
    accidentals: WeightedPairs,
    rate: float,
    seed: int,
) -> Inequalities:
    """Imitate the teacher, then move the limits until `accidentals` pass at `rate` a day."""
    fixed = Inequalities(_energy_rules(teacher.detector))

    def lessons(examples: Examples) -> Arrays:
        pairs = WeightedPairs.joined([examples.signal, examples.background])
        pairs = pairs[fixed.score(pairs.columns) > 0]
        target = sigmoid(teacher.score(pairs.columns) - teacher.threshold).astype(np.float32)
        inputs = np.column_stack([pairs.columns[name] for name in SYMMETRIC_INPUTS])
        return Arrays(inputs, target, (pairs.weight / pairs.weight.mean()).astype(np.float32))

    def loss(network: nn.Module, batch: Batch) -> torch.Tensor:
        return nn.functional.binary_cross_entropy_with_logits(network(batch[0]), batch[1], batch[2])

    network = _SoftRules(_starting_rules(teacher.detector))
    fit(network, loss, lessons(training), lessons(stopping), _SETTINGS.changed(seed=seed))
    sloped = Inequalities(network.rounded())
    score = np.where(fixed.score(accidentals.columns) > 0, sloped.score(accidentals.columns), -np.inf)
    threshold = Ranking(score, accidentals.weight).resolved_threshold_for(rate)
    rules = [rule.changed(limit=round(rule.limit - threshold / rule.steepness, 3)) for rule in sloped.rules]
    # `select` looks no farther than the reach, so neither may the formula.
    rules[0] = rules[0].changed(limit=min(rules[0].limit, teacher.reach_m))
    return replace(fixed, rules=(*fixed.rules, *rules))
