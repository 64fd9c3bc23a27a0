"""Features in memory to directions, input preparation included: the default beside the paper's three networks.

Usage: python benchmarks/direction_speed.py SAMPLE

A network's speed does not depend on its weights, so the paper's are untrained here.
"""

import sys
import time
from collections.abc import Callable

from nuscint.atmospheric.reconstruction import tubes_of
from nuscint.direction.estimators import METHODS
from nuscint.direction.models import load_model
from nuscint.io.samples import Sample
from nuscint.threads import thread_limit


def ms_an_event(work: Callable[[], object], events: int) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return 1e3 * min(times) / events


with Sample(sys.argv[1]) as sample, thread_limit(1):
    features, tubes, default = sample.features(0, 64), tubes_of(sample), load_model("default")
    ours = ms_an_event(lambda: default.predict(features, tubes), len(features))
    print(f"| Work | CPU ms an event | Over the default |\n|---|---|---|\n| `default` | {ours:.2f} | |")
    for name in (name for name, method in METHODS.items() if method.is_large):
        network = METHODS[name].estimator().untrained(tubes, {}, seed=0).eval()
        theirs = ms_an_event(lambda n=network: n.estimate(n.encode(features[:16], tubes)[1]), 16)
        print(f"| `{name}` | {theirs:.1f} | {theirs / ours:.0f} |")
    print(
        f"| Reading the compressed sample | {ms_an_event(lambda: sample.features(0, 64), len(features)):.2f} | |"
    )
