"""Which PMTs a new sample has, and how a file's channels and a calibration's match them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nuscint.atmospheric.assembly import Channels
from nuscint.detector import Detector
from nuscint.detector.layout import layout_of, rows_of
from nuscint.errors import InputError
from nuscint.io.calibration import Calibration
from nuscint.io.event_map import DelayMap, EventMap
from nuscint.io.hit_lists import HitList
from nuscint.io.records import flat, integers, numbers, open_records
from nuscint.io.tables import TableLike
from nuscint.io.units import NANOSECONDS
from nuscint.io.waveforms import WaveformSource


def hit_channels(hits: HitList, signals: TableLike, mapped: EventMap, detector: Detector | None) -> Channels:
    if detector is None:
        raise InputError(f"{hits.rows.origin}: hits do not say which PMTs exist. Pass --detector.")
    layout = layout_of(detector.pmts)
    delay_ns = _delays_ns(mapped.delays, signals, layout.ids, layout.dead)
    return Channels(layout.ids, layout.dead, delay_ns, hits.columns.other_pmts == "drop", hits.rows.origin)


def waveform_channels(
    source: WaveformSource,
    signals: TableLike,
    calibration: Calibration,
    mapped: EventMap,
    detector: Detector | None,
) -> tuple[Channels, NDArray[np.int64], Calibration]:
    """The sample's PMTs; and for each channel of `source` its place among them, and its calibration.

    The PMTs are the detector's, or else the calibration's. Channels with no ids are all of them, by rising id.
    """
    origin, count = str(source.origin), source.readout.channels
    listed = layout_of(detector.pmts).ids if detector and detector.pmts.placed else None
    named = [ids for ids in (listed, calibration.pmt_ids, source.pmt_ids) if ids is not None]
    ids = np.sort(named[0]) if named else np.arange(count)
    dead = np.isin(ids, detector.pmts.dead if detector and detector.pmts.has("dead") else ())
    if detector is not None and detector.pmts.count != (count if source.pmt_ids is None else len(ids)):
        raise InputError(
            f"{origin}: it has {count} channels, but {detector.name} has {detector.pmts.count} PMTs. "
            "Name the right detector, or give the channels their PMT ids."
        )
    source_ids = ids if source.pmt_ids is None else source.pmt_ids
    calibrated_ids = ids if calibration.pmt_ids is None else calibration.pmt_ids
    if (len(source_ids), len(calibrated_ids)) != (count, calibration.channels):
        raise InputError(
            f"{origin}: the calibration is for {calibration.channels} channels, but the waveforms have {count} of "
            f"{len(ids)} PMTs. Calibrate with low-light data from the same readout."
        )
    dead = dead | ~np.isin(ids, calibrated_ids[calibration.gain > 0])
    if dead.all():
        raise InputError(
            f"{origin}: no live PMT has a calibration. Check that the two number their PMTs alike."
        )
    drop_others = mapped.waveforms is not None and mapped.waveforms.other_pmts == "drop"
    channels = Channels(
        ids, dead, _delays_ns(mapped.delays, signals, ids, dead), drop_others, origin, bool(named)
    )
    rows = rows_of(source_ids, calibrated_ids)
    matched = calibration.of_channels(rows)
    return (
        channels,
        channels.places(source_ids),
        replace(matched, gain=np.where(rows < 0, np.nan, matched.gain)),
    )


def _delays_ns(columns: DelayMap | None, signals: TableLike, ids: np.ndarray, dead: np.ndarray) -> np.ndarray:
    if columns is None:
        return np.zeros(len(ids))
    with open_records(columns.file or signals, columns.tree, [columns.pmt, columns.delay]) as records:
        cells, origin = records.read({columns.pmt: int, columns.delay: float}), records.origin
    listed = integers(flat(cells[columns.pmt]), f"{origin}: `{columns.pmt}`")
    delays = numbers(flat(cells[columns.delay]), f"{origin}: `{columns.delay}`").astype(np.float64)
    if not len(np.unique(listed)) == len(listed) == len(delays):
        raise InputError(f"{origin}: the table of delays must list each PMT once, with one delay.")
    delay_ns = np.append(delays, np.nan)[rows_of(ids, listed)] * NANOSECONDS[columns.time_unit]
    if len(missing := ids[~np.isfinite(delay_ns) & ~dead]):
        raise InputError(f"{origin}: no delay for the PMT {missing[0]}. Give one, or list the PMT as dead.")
    return delay_ns
