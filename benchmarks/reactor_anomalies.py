"""The share of unseen populations that `explain` flags, among a month of ordinary candidates.

Usage: python benchmarks/reactor_anomalies.py [SEED]
"""

import sys

import numpy as np

from nuscint import reactor
from nuscint.explanation.anomalies import FALSE_ALARMS, find_anomalies
from nuscint.reactor import samples
from nuscint.selection.pairs import Columns, WeightedPairs, pair_columns, stack, take
from nuscint.selection.statistics import mean_and_error
from nuscint.simulation.reactor.neutrons import capture
from nuscint.simulation.reactor.response import Flashes, reconstruct
from nuscint.simulation.reactor.sampling import in_shell, isotropic
from nuscint.simulation.reactor.variations import Variation

MONTH, MONTHS = 1550, 10

model = reactor.load_selector("default")
detector = model.detector
rng = samples.random_stream("test", int(sys.argv[1]) if sys.argv[1:] else 0)


def observed(prompt: Flashes, delayed: Flashes, delay_ns: np.ndarray) -> Columns:
    prompt, delayed = (reconstruct(rng, flashes, detector) for flashes in (prompt, delayed))
    return pair_columns((prompt.energy, delayed.energy), (prompt.position, delayed.position), delay_ns)


def double_neutrons(count: int) -> Columns:
    origin = in_shell(rng, count, 0, detector.vessel.radius_m)
    headings = [isotropic(rng, count) for _ in range(2)]
    (first, early), (second, late) = (
        capture(rng, detector, origin + rng.exponential(0.2, (count, 1)) * h, h) for h in headings
    )
    return observed(first, second, np.abs(late - early))


def hot_spot(count: int) -> Columns:
    """Flashes of any energy from 1 to 6 MeV, at random times, within 20 cm of one point."""
    flashes = [Flashes(rng.uniform(1, 6, count), rng.normal([9, 6, 11], 0.2, (count, 3))) for _ in range(2)]
    return observed(*flashes, rng.uniform(0, detector.analysis.window_ns, count))


def ordinary(variation: Variation) -> Columns:
    """Candidates from signal and accidentals, in their natural proportion."""
    signal = samples.interactions(rng, detector, "reactor", 2 * MONTH * MONTHS, variation).pairs
    pairs = WeightedPairs.joined([signal, samples.accidentals(rng, detector, 2_000_000, variation)])
    pairs = pairs[model.accepts(pairs.columns)]
    return take(
        pairs.columns,
        rng.permutation(np.flatnonzero(rng.random(len(pairs)) * signal.weight[0] < pairs.weight)),
    )


def months(candidates: Columns, size: int) -> list[Columns]:
    return [take(candidates, slice(month * size, (month + 1) * size)) for month in range(MONTHS)]


def p_values(candidates: Columns) -> np.ndarray:
    return find_anomalies(candidates, model.samples["expected"]).p_value


def report(name: str, values: list[np.ndarray]) -> None:
    cells = [
        mean_and_error(np.array([100 * np.mean(p < limit) for p in values]))
        for limit in (FALSE_ALARMS, one_percent)
    ]
    print(f"| {name} | " + " | ".join(f"{share:.1f} ± {error:.1f}" for share, error in cells) + " |")


clean = months(ordinary(Variation()), MONTH)
clean_values = [p_values(month) for month in clean]
one_percent = np.quantile(np.concatenate(clean_values), 0.01)
print(f"| Population | % flagged | % at exactly 1 % false alarms (p < {one_percent:.3f}) |\n|---|---|---|")
report("None: false alarms", clean_values)
for label, make in (("double neutrons", double_neutrons), ("from a hot spot", hot_spot)):
    made = make(20_000)
    made = take(made, model.accepts(made))
    for extra in (3, 30, 100):
        mixed = [stack(both) for both in zip(clean, months(made, extra), strict=True)]
        report(
            f"{extra} candidates {label}".replace("candidates double", "double"),
            [p_values(month)[MONTH:] for month in mixed],
        )
for scale in (1.01, 1.02, 1.05):
    shifted = months(ordinary(Variation(energy_scale=scale)), MONTH)
    report(f"Energy scale +{100 * (scale - 1):.0f} %", [p_values(month) for month in shifted])
