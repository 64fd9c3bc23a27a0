"""All processes together, as a time-ordered stream of triggers."""

from collections.abc import Iterator

import numpy as np

from nuscint.detector import Detector
from nuscint.progress import track
from nuscint.simulation.reactor.coincidences import PROCESSES, rates_per_day
from nuscint.simulation.reactor.muons import cross_detector
from nuscint.simulation.reactor.response import Flashes, reconstruct
from nuscint.simulation.reactor.singles import Singles

Columns = dict[str, np.ndarray]

_TRIGGERS_PER_BLOCK = 250_000
_FIXED_SOURCES = (*PROCESSES, "muon", "spallation_neutron")


def source_names(detector: Detector) -> tuple[str, ...]:
    """What each value of the column `truth_source` stands for."""
    return (*_FIXED_SOURCES, *detector.site.radioactivity)


def trigger_stream(detector: Detector, duration_s: float, seed: int, start_ns: int = 0) -> Iterator[Columns]:
    """Blocks of triggers, with their event numbers."""
    events = 0
    for block in trigger_blocks(detector, duration_s, seed, start_ns):
        yield {"event": np.arange(events, events + len(block["time_ns"])), **block}
        events += len(block["time_ns"])


def trigger_blocks(
    detector: Detector, duration_s: float, seed: int, start_ns: int = 0, part: int = 0, parts: int = 1
) -> Iterator[Columns]:
    """One of so many parts of the stream. Each block has its own random stream, made from the seed and its number."""
    detector.vessel.require_sphere("The simulation")
    singles = Singles(detector)
    rates = rates_per_day(detector)
    block_ns = round(1e9 * _TRIGGERS_PER_BLOCK / (singles.decay_rate_hz + detector.site.muons.rate_hz))
    duration_ns = max(round(duration_s * 1e9), 1)
    blocks = -(-duration_ns // block_ns)
    first, stop = (-(-blocks * edge // parts) for edge in (part, part + 1))
    late: list[Columns] = []
    # The block before a part is made again, for the delayed triggers that it leaves over.
    for number in track(range(max(first - 1, 0), stop), "simulating, blocks"):
        begin = number * block_ns
        end = min(begin + block_ns, duration_ns)
        block = _Block(np.random.default_rng([seed, number]), detector, begin, end)
        groups = [*block.singles(singles), *block.coincidences(rates), *block.muons(), *late]
        merged = {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}
        order = np.argsort(merged["time_ns"], kind="stable")
        inside = np.count_nonzero(merged["time_ns"] < end)
        late = [{name: values[order[inside:]] for name, values in merged.items()}]
        triggers = {name: values[order[: inside * (number >= first)]] for name, values in merged.items()}
        triggers["time_ns"] += start_ns
        yield triggers


class _Block:
    """Everything that starts between two times."""

    def __init__(self, rng: np.random.Generator, detector: Detector, begin_ns: int, end_ns: int):
        self.rng, self.detector, self.begin_ns, self.end_ns = rng, detector, begin_ns, end_ns

    def times(self, rate_hz: float) -> np.ndarray:
        count = self.rng.poisson(rate_hz * (self.end_ns - self.begin_ns) * 1e-9)
        return np.sort(self.rng.integers(self.begin_ns, self.end_ns, count))

    def singles(self, singles: Singles) -> Iterator[Columns]:
        time = self.times(singles.decay_rate_hz)
        flashes, source = singles.decays(self.rng, len(time))
        yield self.record(time, flashes, source + len(_FIXED_SOURCES))

    def coincidences(self, rates: dict[str, float]) -> Iterator[Columns]:
        for name, per_day in rates.items():
            time = self.times(per_day / 86400)
            if len(time):
                made = PROCESSES[name](self.rng, self.detector, len(time))
                source = _FIXED_SOURCES.index(name)
                for flashes, delay in ((made.prompt, 0), (made.delayed, made.delay_ns)):
                    yield self.record(time + delay, flashes, source, origin=time, neutrino=made.neutrino_mev)

    def muons(self) -> Iterator[Columns]:
        time = self.times(self.detector.site.muons.rate_hz)
        tracks = cross_detector(self.rng, self.detector, len(time))
        yield self.record(
            time, tracks.flashes, _FIXED_SOURCES.index("muon"), time, direction=tracks.direction
        )
        origin = time[tracks.neutron_parent]
        source = _FIXED_SOURCES.index("spallation_neutron")
        yield self.record(origin + tracks.neutron_delay_ns, tracks.neutrons, source, origin)

    def record(
        self,
        time: np.ndarray,
        true: Flashes,
        source: np.ndarray | int,
        origin: np.ndarray | int = -1,
        neutrino: np.ndarray | float = np.nan,
        direction: np.ndarray | None = None,
    ) -> Columns:
        """The flashes that trigger. Those with one cause share `origin`, its time from the start of the run."""
        seen = reconstruct(self.rng, true, self.detector)
        rows = np.flatnonzero(seen.energy > self.detector.response.threshold_mev)

        def column(values: np.ndarray | float, dtype: type) -> np.ndarray:
            return (
                values[rows].astype(dtype)
                if isinstance(values, np.ndarray)
                else np.full(len(rows), values, dtype)
            )

        return {
            "time_ns": time[rows],
            "energy_mev": column(seen.energy, np.float32),
            **{f"{axis}_m": column(seen.position[:, i], np.float32) for i, axis in enumerate("xyz")},
            "is_muon": column(direction is not None, bool),
            **{
                f"track_dir_{axis}": column(np.nan if direction is None else direction[:, i], np.float32)
                for i, axis in enumerate("xyz")
            },
            "truth_source": column(source, np.int8),
            "truth_origin_ns": column(origin, np.int64),
            "truth_nu_energy_mev": column(neutrino, np.float32),
        }
