"""The atmospheric simulation beside Geant4, which the extra `geant4` installs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .inputs import SEED, Inputs
from .rows import Check, Race
from .timing import Timed, apart, api, call, command

Work = Callable[[], Any]
# The plain chain takes seconds an event, so it runs only the first few, and its time is scaled by their light.
PEER_EVENTS = 8


def _geant4_problem() -> str | None:
    from nuscint.simulation.atmospheric.geant4 import geant4_problem

    return geant4_problem()


def _has_geant4() -> bool:
    if problem := apart(_geant4_problem, threads=1):
        print(f"Left out. {problem}")
    return not problem


def _source(transport: str) -> Any:
    import atexit

    from nuscint.detector import load_detector
    from nuscint.simulation.atmospheric.source import EventSource, SourceSettings

    source = EventSource(SourceSettings.parse({"transport": transport}), load_detector("juno"))
    atexit.register(source.close)
    source.event(0, 0)  # Loads Geant4's tables, or our kernels.
    return source


def _transported(transport: str, events: int) -> Work:
    source = _source(transport)
    return lambda: np.array([source.event(SEED, index).truth["visible_mev"] for index in range(events)])


def _interactions(events: int) -> Work:
    from nuscint.simulation.atmospheric.neutrinos import Neutrinos

    neutrinos, rng = Neutrinos(None, None, False), np.random.default_rng(SEED)
    return lambda: len([neutrinos.interaction(index, np.zeros(3), rng) for index in range(events)])


def transport(inputs: Inputs) -> Iterator[Race]:
    for events in (30, 300) if _has_geant4() else ():
        peer, ours = (call(_transported, name, events, threads=1) for name in ("geant4", "fast"))
        ratio = np.median(ours.answer / peer.answer)
        yield Race(
            f"Transport of {events} events, one thread",
            {"Geant4": peer},
            ours,
            None,
            ("to draw the interactions", call(_interactions, events, threads=1)),
            Check(abs(ratio - 1) < 0.05, f"visible energy {ratio - 1:+.1%}"),
        )


def _charge_per_mev(features: np.ndarray, truth: dict[str, Any]) -> float:
    """The median, since the plain electronics do not saturate."""
    return float(np.nanmedian(features[:, 0]) / truth["visible_mev"])


def _plain_chain() -> Work:
    from nuscint.atmospheric.simulated_calibration import simulated_calibration
    from nuscint.detector import load_detector
    from nuscint.simulation.atmospheric.electronics.digitiser import Digitiser
    from nuscint.simulation.atmospheric.electronics.trigger import window_start_ns
    from nuscint.simulation.atmospheric.light.reference import TracedLight
    from nuscint.threads import ordered_map
    from nuscint.waveform.reference import FourierExtractor

    from .plain_electronics import PlainElectronics

    juno, source = load_detector("juno"), _source("geant4")
    light, electronics = TracedLight(juno), PlainElectronics(juno)
    extract = FourierExtractor(simulated_calibration(juno), Digitiser(juno).readout)
    light.hits(source.event(0, 0).deposits, np.random.default_rng(0))  # Compiles the tracer.

    def simulate(event: Any) -> tuple[float, float]:
        rng = np.random.default_rng(SEED)
        hits = light.hits(event.deposits, rng)
        batches = electronics.batches(hits, window_start_ns(juno, hits, rng), rng)
        features = np.concatenate([extract(traces) for traces in batches])
        return _charge_per_mev(features, event.truth), len(hits.times_ns)

    return lambda: np.array(list(ordered_map(simulate, (source.event(SEED, n) for n in range(PEER_EVENTS)))))


def _ours(events: int) -> np.ndarray:
    from nuscint import atmospheric

    made = atmospheric.simulated_events(range(events), seed=SEED)
    return np.array(
        [(_charge_per_mev(each.features, each.truth), each.truth["photoelectrons"]) for each in made]
    )


def _photoelectrons(events: int, sample: Any) -> int:
    from nuscint.io.samples import Sample

    with Sample(sample) as opened:
        return int(opened.truth()["photoelectrons"][:events].sum())


def _random_numbers(count: int) -> Work:
    rng, block = np.random.default_rng(0), np.empty(1 << 16, np.float32)
    return lambda: len([rng.random(dtype=np.float32, out=block) for _ in range(count // len(block))])


def chain(inputs: Inputs) -> Iterator[Race]:
    if not _has_geant4():
        return
    threads = inputs.threads
    peer = call(_plain_chain, threads=threads)
    ratio = np.median(apart(_ours, PEER_EVENTS, threads=threads)[:, 0] / peer.answer[:, 0])
    for events in (50, 500):
        light = apart(_photoelectrons, events, inputs.test_sample(1000), threads=1)
        ours = api("atmospheric.simulate", "s.h5", n=events, seed=SEED, threads=threads)
        yield Race(
            f"{events} generator events to features: {events / ours.seconds:.1f} a second",
            {"plain chain, scaled,": Timed(peer.seconds * light / peer.answer[:, 1].sum(), peer.megabytes)},
            ours,
            command("atmospheric", "simulate", "-n", events, "--seed", SEED, "-o", "s.h5", threads=threads),
            ("for a random number a photoelectron", call(_random_numbers, light // threads, threads=1)),
            Check(abs(ratio - 1) < 0.05, f"charge a MeV {ratio - 1:+.1%}"),
        )
