"""The verb `features`: recorded waveforms to a sample."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nuscint.atmospheric.calibration import WaveformsLike, opened
from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.errors import InputError
from nuscint.io.calibration import Calibration, read_calibration
from nuscint.io.provenance import Provenance
from nuscint.io.sample_writer import PackedRows, SampleHeader, pack_rows, write_sample
from nuscint.io.samples import CHARGE, FIRST_HIT
from nuscint.io.waveforms import Waveforms
from nuscint.progress import track
from nuscint.threads import ordered_map
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.noise import require_polarity
from nuscint.waveform.settings import FeatureSettings, FirstHitRule

CalibrationLike = Calibration | str | Path
Batch = tuple[NDArray[np.float32], NDArray[np.bool_]]


def features(
    waveforms: WaveformsLike,
    calibration: CalibrationLike,
    output: str | Path,
    *,
    detector: DetectorLike | None = None,
    first_hit: FirstHitRule = "paper",
    threads: int | None = None,
) -> dict[str, Any]:
    """Write a sample with a row for each event, and return a summary."""
    settings = FeatureSettings.parse({"first_hit": first_hit})
    inputs = [waveforms, calibration]
    with opened(waveforms) as source:
        extractor = _extractor(source, calibration, settings)
        provenance = Provenance.record(
            "sample",
            settings={"features": settings.model_dump()},
            inputs=inputs,
            detector=_detector(source, detector),
        )
        header = SampleHeader(provenance, source.readout.channels, rows_per_chunk=source.events_per_batch)
        totals = np.zeros(3)

        def packed() -> Iterator[PackedRows]:
            firsts = track(range(0, len(source), header.rows_per_chunk), "Extracting features, batches")
            for first, (values, saturated) in zip(
                firsts, _whole_events(source, extractor, threads), strict=True
            ):
                timed = np.isfinite(values[..., FIRST_HIT])
                totals[:] += np.nansum(values[..., CHARGE], dtype=np.float64), timed.sum(), saturated.sum()
                yield pack_rows(header, source.events[first : first + len(values)], values, saturated)

        write_sample(output, header, packed(), inputs)
    return {
        "output": Path(output),
        "events": len(source),
        "channels": source.readout.channels,
        "uncalibrated_channels": int(np.isnan(extractor.filters.threshold).sum()),
        "mean_event_charge_pe": totals[0] / len(source),
        "traces_with_a_hit": int(totals[1]),
        "saturated_traces": int(totals[2]),
    }


def feature_arrays(
    waveforms: WaveformsLike,
    calibration: CalibrationLike,
    *,
    first_hit: FirstHitRule = "paper",
    threads: int | None = None,
) -> Batch:
    """In memory: (events, channels, 6) features, and (events, channels) which traces are saturated."""
    with opened(waveforms) as source:
        extractor = _extractor(source, calibration, FeatureSettings.parse({"first_hit": first_hit}))
        values, saturated = zip(*_whole_events(source, extractor, threads), strict=True)
    return np.concatenate(values), np.concatenate(saturated)


def _extractor(
    source: Waveforms, calibration: CalibrationLike, settings: FeatureSettings
) -> FeatureExtractor:
    loaded = calibration if isinstance(calibration, Calibration) else read_calibration(calibration)
    require_polarity(source.batches(), source.readout, source.origin)
    try:
        return FeatureExtractor(loaded, source.readout, settings)
    except InputError as error:
        raise InputError(f"{source.origin}: {error}") from None


def _detector(source: Waveforms, named: DetectorLike | None) -> Detector | None:
    if named is None:
        return source.provenance.detector if source.provenance else None
    detector = load_detector(named)
    if detector.pmts.count != source.readout.channels:
        raise InputError(
            f"{source.origin}: `waveforms` has {source.readout.channels} channels, but {detector.name} has "
            f"{detector.pmts.count} PMTs. Name the right detector, or none."
        )
    return detector


def _whole_events(source: Waveforms, extractor: FeatureExtractor, threads: int | None) -> Iterator[Batch]:
    """Arrays whose first two axes are (events, channels)."""
    channels = source.readout.channels
    waiting: list[Batch] = []
    traces = 0
    for batch in ordered_map(extractor, source.batches(), threads):
        waiting.append(batch)
        traces += len(batch[1])
        if traces % channels == 0:
            values, saturated = (np.concatenate(column) for column in zip(*waiting, strict=True))
            yield values.reshape(-1, channels, values.shape[1]), saturated.reshape(-1, channels)
            waiting = []
