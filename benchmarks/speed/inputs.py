"""The benchmark's inputs, made on first use from seeds that nothing was tuned to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .timing import apart

SEED = 2027
TRAINING_EVENTS = Path(__file__).parents[2] / "data" / "genie_training_events.parquet"
TRIGGERS_AN_HOUR = 233_000
TRIGGER_COLUMNS = ["time_ns", "run", "event", "energy_mev", "x_m", "y_m", "z_m", "is_muon"]


@dataclass(frozen=True)
class Inputs:
    folder: Path
    threads: int

    def _made(self, name: str, make: Callable[..., Any], *arguments: Any) -> Path:
        path = self.folder / name
        if not path.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            apart(make, path, *arguments, threads=self.threads)
        return path

    def triggers(self, hours: float) -> Path:
        return self._made(f"triggers-{hours:g}h.parquet", _triggers, hours)

    def plain_triggers(self, hours: float, suffix: str) -> Path:
        """With only the columns that a selection without vetoes needs."""
        return self._made(f"plain-{hours:g}h{suffix}", write_plain_triggers, self.triggers(hours))

    def pairs(self, count: int) -> Path:
        return self._made(f"pairs-{count}.parquet", _pairs, count)

    def test_sample(self, events: int) -> Path:
        return self._made(f"test-{events}.h5", _sample, events, 0, None)

    def training_sample(self, first: int, events: int) -> Path:
        return self._made(f"training-{first}-{events}.h5", _sample, events, first, TRAINING_EVENTS)

    def waveforms(self, events: int, channels: int | None = None) -> tuple[Path, Path]:
        """Waveforms and their calibration: of all JUNO's tubes, or of a few that see its tubes' traces in turn."""
        if channels is None:
            path = self._made(f"waveforms-{events}.h5", _waveforms, self.test_sample(100), events)
        else:
            path = self._made(
                f"waveforms-{events}x{channels}.h5", _few_channels, *self.waveforms(1), events, channels
            )
        return path, _calibration_of(path)

    def faint_waveforms(self, channels: int) -> Path:
        return self._made(f"germanium-{channels}.h5", _faint_waveforms, channels)


def _calibration_of(waveforms: Path) -> Path:
    return waveforms.with_name(f"calibration-{waveforms.name}")


def _triggers(path: Path, hours: float) -> None:
    from nuscint import reactor

    reactor.simulate(hours, path, seed=SEED)


def write_plain_triggers(path: Path, source: Path) -> None:
    from nuscint.io.tables import TableWriter, read_chunks, read_provenance

    with TableWriter(path, read_provenance(source)) as writer:
        for chunk in read_chunks(source, dict.fromkeys(TRIGGER_COLUMNS, float)):
            writer.write(chunk)


def _pairs(path: Path, count: int) -> None:
    """Half signal and half accidentals, shuffled."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from nuscint.detector import load_detector
    from nuscint.reactor import samples

    rng = samples.random_stream("test", SEED)
    table = pa.table(samples.balanced_examples(rng, load_detector("juno"), count).flattened()[0])
    pq.write_table(table.take(rng.permutation(len(table))), path, use_dictionary=False)


def _sample(path: Path, events: int, first: int, generator_events: Path | None) -> None:
    from nuscint import atmospheric

    source = generator_events and atmospheric.SourceSettings(
        events=generator_events, generated_flux="power-law"
    )
    atmospheric.simulate(path, n=events, first_event=first, seed=SEED, source=source)


def _waveforms(path: Path, sample: Path, events: int) -> None:
    from nuscint import atmospheric

    atmospheric.waveforms(sample, range(events), path, calibration_output=_calibration_of(path))


def _write_counts(path: Path, counts: Any, readout: Any) -> None:
    import h5py

    from nuscint.io.atomic import atomic_file

    with atomic_file(path) as staged, h5py.File(staged, "w") as file:
        file["waveforms"] = counts
        file["waveforms"].attrs.update(sample_ns=readout.sample_ns, polarity=readout.polarity)


def _few_channels(path: Path, waveforms: Path, calibration: Path, events: int, channels: int) -> None:
    from dataclasses import replace

    import numpy as np

    from nuscint.io.calibration import read_calibration, write_calibration
    from nuscint.io.provenance import Provenance
    from nuscint.io.waveforms import Waveforms

    few = replace(read_calibration(calibration).of_channels(np.arange(channels)), pmt_ids=None)
    write_calibration(_calibration_of(path), few, Provenance.record("calibration"))
    with Waveforms.open(waveforms) as source:
        counts = np.concatenate([traces.counts for traces in source.batches()])
    _write_counts(path, np.resize(counts, (events, channels, counts.shape[1])), source.readout)


def _faint_waveforms(path: Path, channels: int) -> None:
    import numpy as np

    from nuscint.detector import load_detector
    from nuscint.simulation.atmospheric.germanium import GermaniumRun

    juno = load_detector("juno")
    half = {kind: getattr(juno.pmts, kind).changed(count=channels // 2) for kind in ("dynode", "mcp")}
    run = GermaniumRun(juno.changed(pmts=juno.pmts.changed(rings=4, **half)), SEED)
    _write_counts(path, np.stack([traces.counts for traces in run.batches()]), run.readout)
