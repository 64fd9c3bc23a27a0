"""The verb `calibrate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import refuse_overwriting
from nuscint.io.calibration import Calibration, write_calibration
from nuscint.io.event_map import EventMap, EventMapLike, load_event_map
from nuscint.io.mapped_waveforms import scan_waveforms
from nuscint.io.provenance import Provenance
from nuscint.io.tables import TableLike, source_name
from nuscint.io.waveforms import Traces, Waveforms, WaveformSource
from nuscint.progress import track
from nuscint.threads import thread_limit
from nuscint.waveform.calibration import calibrate_traces

_NEED_A_MAP = (".root", ".parquet", ".csv")
# With a map, also a table in memory.
WaveformsLike = Waveforms | str | Path | TableLike


@contextmanager
def open_waveforms(waveforms: WaveformsLike, columns: EventMap) -> Iterator[WaveformSource]:
    if isinstance(waveforms, Waveforms):
        yield waveforms
    elif columns.waveforms:
        yield scan_waveforms(waveforms, columns.waveforms)
    elif columns.hits:
        raise InputError("The map describes hits, which need no calibration. For waveforms, add [waveforms].")
    elif not isinstance(waveforms, str | Path) or Path(waveforms).suffix.lower() in _NEED_A_MAP:
        raise InputError(
            f"{source_name(waveforms)}: say where its waveforms are with --columns; `nuscint inspect` proposes a map."
        )
    else:
        with Waveforms.open(waveforms) as from_file:
            yield from_file


def calibrate(
    waveforms: WaveformsLike,
    output: str | Path | None = None,
    *,
    columns: EventMapLike = None,
    threads: int | None = None,
) -> Calibration:
    """Find each channel's template, gain and noise from traces of 0.1 to 2.5 photoelectrons on average."""
    if output is not None:
        refuse_overwriting(output, [waveforms, columns])
    mapped = load_event_map(columns)
    with thread_limit(threads), open_waveforms(waveforms, mapped) as source:

        def one_pass() -> Iterator[Traces]:
            return track(source.batches(), "Calibrating, batches of traces")

        calibration = calibrate_traces(one_pass, source.readout, source.origin, threads, source.triggers)
        calibration = replace(calibration, pmt_ids=source.pmt_ids)
        detector = source.provenance.detector if source.provenance else None
    if output is not None:
        settings = {"columns": mapped.model_dump(include={"waveforms"}, exclude_none=True)}
        provenance = Provenance.record(
            "calibration", settings=settings, inputs=[waveforms], detector=detector
        )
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
