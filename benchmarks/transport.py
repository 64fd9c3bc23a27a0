"""Events a second through the fast transport and, if it is installed, through Geant4. One core."""

import time

from nuscint.detector import load_detector
from nuscint.simulation.atmospheric.geant4 import geant4_problem
from nuscint.simulation.atmospheric.source import EventSource, SourceSettings

EVENTS = 300


def events_per_second(transport: str) -> float:
    with EventSource(SourceSettings.parse({"transport": transport}), load_detector("juno")) as source:
        source.event(0, 0)
        start = time.perf_counter()
        for index in range(EVENTS):
            source.event(1, index)
        return EVENTS / (time.perf_counter() - start)


if __name__ == "__main__":
    fast = events_per_second("fast")
    print(f"fast: {fast:.0f} events/s")
    if problem := geant4_problem():
        print(problem)
    else:
        geant4 = events_per_second("geant4")
        print(f"geant4: {geant4:.1f} events/s, {fast / geant4:.0f} times slower")
