"""The calibration that the simulation uses for its own waveforms."""

from pathlib import Path

from nuscint.detector import Detector
from nuscint.detector.layout import distinct_tubes
from nuscint.io.cache import keyed_name, packaged_or_cached
from nuscint.io.calibration import Calibration, read_calibration, write_calibration
from nuscint.io.provenance import Provenance
from nuscint.waveform.calibration import calibrate_traces

PACKAGED = Path(__file__).parent / "calibrations"
# Raise it when the electronics or the calibration changes, so that no stale file is used.
CALIBRATION_VERSION = 1
# The light on tubes that are calibrated apart from their detector. Fainter light would only take longer.
BENCH_PE_PER_TUBE_MEV = 0.33


def packaged_path(detector: Detector) -> Path:
    depends_on = detector.model_dump(include={"pmts", "electronics"}, exclude={"pmts": {"dead"}})
    return PACKAGED / keyed_name("germanium", ".h5", [CALIBRATION_VERSION, depends_on])


def simulated_calibration(detector: Detector) -> Calibration:
    """From a simulated Ge-68 run. That of the preset is packaged; any other is made once and cached."""
    drawn, alike = distinct_tubes(detector.pmts)
    bench = detector
    if drawn.count < detector.pmts.count:
        light = detector.optics.changed(pe_per_mev_at_centre=BENCH_PE_PER_TUBE_MEV * drawn.count)
        bench = detector.changed(pmts=drawn, optics=light)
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
