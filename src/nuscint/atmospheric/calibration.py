"""The verb `calibrate`, and the calibration that the simulation uses for its own waveforms."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import Detector
from nuscint.detector.layout import distinct_tubes
from nuscint.io.cache import keyed_name, packaged_or_cached
from nuscint.io.calibration import Calibration, read_calibration, write_calibration
from nuscint.io.provenance import Provenance
from nuscint.io.waveforms import Traces, Waveforms
from nuscint.progress import track
from nuscint.waveform.calibration import calibrate_traces

PACKAGED = Path(__file__).parent / "calibrations"
# Raise it when the electronics or the calibration changes, so that no stale file is used.
CALIBRATION_VERSION = 1

WaveformsLike = Waveforms | str | Path


@contextmanager
def opened(waveforms: WaveformsLike) -> Iterator[Waveforms]:
    if isinstance(waveforms, Waveforms):
        yield waveforms
    else:
        with Waveforms.open(waveforms) as from_file:
            yield from_file


def calibrate(
    waveforms: WaveformsLike, output: str | Path | None = None, *, threads: int | None = None
) -> Calibration:
    """Find each channel's template, gain and noise from traces of 0.1 to 2.5 photoelectrons on average."""
    with opened(waveforms) as source:

        def one_pass() -> Iterator[Traces]:
            return track(source.batches(), "Calibrating, batches of traces")

        calibration = calibrate_traces(one_pass, source.readout, source.origin, threads)
        detector = source.provenance.detector if source.provenance else None
    if output is not None:
        provenance = Provenance.record("calibration", inputs=[waveforms], detector=detector)
        write_calibration(output, calibration, provenance, [waveforms])
    return calibration


def summarise(calibration: Calibration) -> dict[str, Any]:
    """Medians are over the calibrated channels."""
    usable = np.isfinite(calibration.gain)
    return {
        "channels": calibration.channels,
        "uncalibrated_channels": int((~usable).sum()),
        "median_pe_per_trace": np.median(calibration.mean_pe[usable]),
        "median_gain_counts": np.median(calibration.gain[usable]),
        "median_pulse_height_counts": np.median(calibration.pulses(usable).max(axis=1)),
        "median_noise_counts": np.median(calibration.noise_rms[usable]),
    }


def packaged_path(detector: Detector) -> Path:
    depends_on = detector.model_dump(include={"pmts", "electronics"}, exclude={"pmts": {"dead"}})
    return PACKAGED / keyed_name("germanium", ".h5", [CALIBRATION_VERSION, depends_on])


def simulated_calibration(detector: Detector) -> Calibration:
    """From a simulated Ge-68 run. That of the preset is packaged; any other is made once and cached."""
    drawn, alike = distinct_tubes(detector.pmts)
    # Each tube sees as much light as in the whole detector.
    light = detector.optics.pe_per_mev_at_centre * (drawn.count / detector.pmts.count)
    bench = detector.changed(pmts=drawn, optics=detector.optics.changed(pe_per_mev_at_centre=light))
    path = packaged_or_cached(packaged_path(bench), lambda staged: write_simulated(bench, staged))
    return read_calibration(path).of_channels(alike)


def write_simulated(detector: Detector, path: Path) -> None:
    from nuscint.simulation.atmospheric.germanium import GermaniumRun

    run = GermaniumRun(detector)
    calibration = calibrate_traces(run.batches, run.readout, f"The simulated Ge-68 run of {detector.name}")
    # No detector is recorded: the file serves every detector with these tubes and electronics.
    write_calibration(
        path, calibration, Provenance.record("calibration", settings={"events": run.events}, seed=0)
    )
