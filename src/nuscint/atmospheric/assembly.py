"""From signals that come in any number for each event to rows of features, one for each PMT."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector.layout import rows_of
from nuscint.errors import InputError
from nuscint.io.hit_lists import HitList
from nuscint.io.samples import CHARGE, FEATURES, FIRST_HIT, PEAK, PEAK_TIME
from nuscint.io.waveforms import Placed
from nuscint.threads import ordered_map
from nuscint.waveform.features import FeatureExtractor

# A sample's times are float32 in steps of 1/16 ns, which holds up to about a millisecond.
LATEST_NS = 500_000
# The first hits of this many tubes never lie within this time, unless their unit is wrong.
MANY_TUBES, SHORTEST_SPREAD_NS = 50, 1.0


@dataclass(frozen=True)
class Channels:
    """The PMTs of the sample that is being made. A `dead` one gets no features.

    If nothing has `named` the PMTs, their ids are row numbers, and a detector that is given later decides.
    """

    ids: NDArray[np.int64]
    dead: NDArray[np.bool_]
    delay_ns: NDArray[np.float64]
    drop_others: bool
    origin: str
    named: bool = True

    def places(self, ids: np.ndarray) -> NDArray[np.int64]:
        """-1 for a PMT that is to be dropped."""
        places = rows_of(ids, self.ids)
        if not self.drop_others and (places < 0).any():
            raise InputError(
                f"{self.origin}: it has signals of the PMT {ids[places < 0][0]}, but the sample is for "
                f"{len(self.ids)} PMTs with ids from {self.ids[0]} to {self.ids[-1]}. Name the right detector and "
                'calibration, or leave such signals out with other_pmts = "drop" in the map.'
            )
        return places


class Signals(NamedTuple):
    """By rising `rows`. `dropped` holds, for each reason, the rows of signals that were left out."""

    rows: NDArray[np.int64]
    places: NDArray[np.int64]
    features: dict[int, np.ndarray]
    saturated: NDArray[np.bool_]
    dropped: dict[str, NDArray[np.int64]]


@dataclass
class Block:
    """The rows of a few events, from `first` on. `totals` has counts for each event."""

    first: int
    events: NDArray[np.int64]
    features: NDArray[np.float64]
    saturated: NDArray[np.bool_]
    signals: NDArray[np.int64]
    totals: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def empty(cls, first: int, events: np.ndarray, pmts: int) -> Block:
        features = np.full((len(FEATURES), len(events), pmts), np.nan)
        features[CHARGE] = 0
        shape = (len(events), pmts)
        return cls(first, events, features, np.zeros(shape, bool), np.zeros(shape, np.int64))

    def add(self, signals: Signals) -> None:
        """Those of this block's events. Charges add up, and the earliest time counts."""
        edges = (self.first, self.first + len(self.events))
        mine = slice(*np.searchsorted(signals.rows, edges))
        cells = (signals.rows[mine] - self.first) * self.signals.shape[1] + signals.places[mine]
        np.add.at(self.signals.ravel(), cells, 1)
        self.saturated.ravel()[cells[signals.saturated[mine]]] = True
        for column, values in signals.features.items():
            combine = np.add if column == CHARGE else np.fmin
            combine.at(self.features[column].ravel(), cells, values[mine].astype(np.float64))
        for reason, rows in signals.dropped.items():
            counts = np.diff(np.searchsorted(rows, np.arange(edges[0], edges[1] + 1)))
            self.totals[f"dropped/{reason}"] = self.totals.get(f"dropped/{reason}", 0) + counts


class Rows(NamedTuple):
    """`features` is (events, PMTs, 6)."""

    events: NDArray[np.int64]
    features: NDArray[np.float32]
    saturated: NDArray[np.bool_]
    totals: dict[str, np.ndarray]


def from_waveforms(
    traces: Iterable[Placed],
    extractor: FeatureExtractor,
    places: np.ndarray,
    channels: Channels,
    events: np.ndarray,
    rows_per_block: int,
) -> Iterator[Rows]:
    """`places` gives each channel of the readout its PMT. A PMT with no trace has seen no light."""

    def extracted(placed: Placed) -> Signals:
        features, saturated = extractor(placed.traces)
        columns: dict[int, np.ndarray] = dict(enumerate(features.T))
        for column in (FIRST_HIT, PEAK_TIME):
            columns[column] = columns[column].astype(np.float64) + placed.start_ns
        return _without_other_pmts(
            Signals(placed.rows, places[placed.traces.channels], columns, saturated, {})
        )

    # These events may have no trace at all, and their blocks still need every total.
    no_rows = np.empty(0, np.int64)
    nothing = _without_other_pmts(Signals(no_rows, no_rows, {}, np.empty(0, bool), {}))
    stream = chain([nothing], ordered_map(extracted, traces))
    for block in _blocks(stream, events, len(channels.ids), rows_per_block):
        if block.signals.max() > 1:
            row, place = np.argwhere(block.signals > 1)[0]
            raise InputError(
                f"{channels.origin}: event {block.events[row]} has several traces of the PMT {channels.ids[place]}. "
                "Name the column that numbers each readout with `event` in the map."
            )
        block.features[PEAK][block.signals == 0] = 0
        yield _finished(block, channels, "Give each trace's `start` from the trigger, and check `time_unit`.")


def from_hits(hit_list: HitList, channels: Channels, rows_per_block: int) -> Iterator[Rows]:
    """Only the charge and the first hit."""
    signals = (
        _without_other_pmts(
            Signals(
                hits.rows,
                channels.places(hits.pmt_ids),
                {CHARGE: hits.charge_pe, FIRST_HIT: hits.time_ns},
                np.zeros(len(hits.rows), bool),
                dropped,
            )
        )
        for hits, dropped in hit_list.hits()
    )
    for block in _blocks(signals, hit_list.rows.events, len(channels.ids), rows_per_block):
        rows = _finished(
            block, channels, "Check `time_unit`, or name a column to subtract with `trigger_time`."
        )
        many = rows.totals["pmts_with_a_time"] >= MANY_TUBES
        times = rows.features[many, :, FIRST_HIT]
        spread_ns = np.nanmax(times, axis=1) - np.nanmin(times, axis=1)
        if (narrow := spread_ns < SHORTEST_SPREAD_NS).any():
            raise InputError(
                f"{channels.origin}: in event {rows.events[many][narrow][0]}, every PMT is hit within "
                f"{SHORTEST_SPREAD_NS:g} ns. Correct `time` or `time_unit` in the map."
            )
        if (negative := many & (rows.totals["charge_pe"] < 0)).any():
            raise InputError(
                f"{channels.origin}: event {rows.events[negative][0]} has a negative charge. "
                "Give `charge_per_pe` the sign of the file's charges."
            )
        yield rows


def _without_other_pmts(signals: Signals) -> Signals:
    """The signals of PMTs that the sample does not have join the dropped ones."""
    kept = signals.places >= 0
    dropped = signals.dropped | {"other PMT": signals.rows[~kept]}
    if kept.all():
        return signals._replace(dropped=dropped)
    features = {column: values[kept] for column, values in signals.features.items()}
    return Signals(signals.rows[kept], signals.places[kept], features, signals.saturated[kept], dropped)


def _blocks(stream: Iterable[Signals], events: np.ndarray, pmts: int, size: int) -> Iterator[Block]:
    """Every event gets its row, with or without signals. `stream` must not be empty."""
    blocks = (Block.empty(first, events[first : first + size], pmts) for first in range(0, len(events), size))
    block = next(blocks)
    for signals in stream:
        last = max(rows.max(initial=0) for rows in (signals.rows, *signals.dropped.values()))
        block.add(signals)
        while last >= block.first + size:
            yield block
            block = next(blocks)
            block.add(signals)
    yield block
    for block in blocks:
        # None of the last signals is this block's, but adding them gives it the same totals as the others.
        block.add(signals)
        yield block


def _finished(block: Block, channels: Channels, mend_times: str) -> Rows:
    features = block.features
    features[FIRST_HIT] -= channels.delay_ns
    features[PEAK_TIME] -= channels.delay_ns
    features[:, :, channels.dead], block.saturated[:, channels.dead] = np.nan, False
    timed = np.isfinite(features[FIRST_HIT]).sum(axis=1)
    if (late := 2 * np.sum(np.abs(features[FIRST_HIT]) > LATEST_NS, axis=1) > timed).any():
        raise InputError(
            f"{channels.origin}: in event {block.events[late][0]}, most PMTs are hit more than "
            f"{LATEST_NS / 1e6:g} ms from time 0. {mend_times}"
        )
    totals = {
        "charge_pe": np.nansum(features[CHARGE], axis=1),
        "pmts_with_a_time": timed,
        "saturated_pmts": block.saturated.sum(axis=1),
    }
    by_pmt = np.ascontiguousarray(np.moveaxis(features, 0, -1), np.float32)
    return Rows(block.events, by_pmt, block.saturated, totals | block.totals)
