"""Samples: six features for each PMT and event, in HDF5. `sample_writer` makes them.

features          (events, PMTs, 6) float32, in the order of `FEATURES`; NaN where there is no answer
event             (events,) int64
saturated         (events, PMTs) bool: the trace reached the end of the digitiser's range
pmts/id           (PMTs,)
pmts/position_m   (PMTs, 3)
pmts/type         (PMTs,) indices into `detector.layout.TUBE_TYPES`
truth/<name>      (events, ...)
totals/<name>     (events,) sums over the PMTs, and counts of dropped signals

Only `features` is required of a file from another program.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector, DetectorLike, load_detector
from nuscint.detector.layout import TUBE_TYPES, layout_of, require_metres, rows_of
from nuscint.errors import InputError
from nuscint.io.hdf5 import (
    datasets_under,
    event_numbers,
    open_hdf5,
    pmt_ids,
    reading,
    require_dataset,
    stored_provenance,
)
from nuscint.io.hdf5_chunks import read_rows

FEATURES = ("charge_pe", "first_hit_ns", "slope_pe_ns2", "charge_ratio", "peak_pe_ns", "peak_time_ns")
CHARGE, FIRST_HIT, SLOPE, CHARGE_RATIO, PEAK, PEAK_TIME = range(len(FEATURES))


class Sample:
    """An open sample file. Features are read on demand, so it may be larger than memory.

    `detector` names the detector of a file that does not carry one.
    """

    def __init__(self, path: str | Path, detector: DetectorLike | None = None) -> None:
        self.path = Path(path)
        self._file = open_hdf5(self.path)
        try:
            with reading(self.path):
                self._features = self._checked_features()
                self.provenance = stored_provenance(self._file)
                self.events: NDArray[np.int64] = event_numbers(self._file, len(self))
                self._detector = self._checked_detector(detector)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._features)

    @property
    def pmt_count(self) -> int:
        return self._features.shape[1]

    @property
    def detector(self) -> Detector:
        if self._detector is None:
            raise InputError(
                f"{self.path}: the file does not say which detector it is from. Pass --detector."
            )
        return self._detector

    @property
    def positions_m(self) -> NDArray[np.float64]:
        """(PMTs, 3): the file's own table, or else the detector's."""
        if "pmts/position_m" not in self._file:
            return layout_of(self.detector.pmts).positions_m[self._layout_rows]
        positions = self._read("pmts/position_m", (self.pmt_count, 3)).astype(np.float64)
        if self._detector is not None:
            what = f"{self.path}: `pmts/position_m`"
            require_metres(positions, self._detector.vessel, what, "Give them in metres.")
        return positions

    @property
    def types(self) -> NDArray[np.uint8]:
        """(PMTs,): the file's own table, or else the detector's."""
        if "pmts/type" in self._file:
            types = self._read("pmts/type", (self.pmt_count,))
            if not np.isin(types, range(len(TUBE_TYPES))).all():
                raise InputError(
                    f"{self.path}: `pmts/type` must be 0 for a dynode tube and 1 for an MCP one."
                )
            return types.astype(np.uint8)
        if len(kinds := self.detector.pmts.kinds) == 1:
            return np.full(self.pmt_count, min(kinds), np.uint8)
        return layout_of(self.detector.pmts).types[self._layout_rows]

    @cached_property
    def _layout_rows(self) -> NDArray[np.int64]:
        """Each PMT's row in the detector's layout: by its id, or else by its place, or else in order."""
        layout = layout_of(self.detector.pmts)
        if (ids := pmt_ids(self._file, "pmts/id", self.pmt_count)) is not None:
            rows = rows_of(ids, layout.ids)
            if (rows < 0).any():
                raise InputError(
                    f"{self.path}: it has the PMT {ids[rows < 0][0]}, and {self.detector.name} does not. "
                    "Name the right detector."
                )
            return rows
        if "pmts/position_m" not in self._file:
            return np.arange(self.pmt_count)
        from scipy.spatial import KDTree

        return KDTree(layout.positions_m).query(self.positions_m)[1]

    def features(self, start: int = 0, stop: int | None = None) -> NDArray[np.float32]:
        """(rows, PMTs, 6) for a range of rows. A PMT that the detector lists as dead is NaN."""
        with reading(self.path):
            features = read_rows(self._features, start, stop).astype(np.float32, copy=False)
        if self._detector is not None and self._detector.pmts.has("dead"):
            features[:, np.isin(self._pmt_ids, self._detector.pmts.dead)] = np.nan
        return features

    @cached_property
    def _pmt_ids(self) -> NDArray[np.int64]:
        if self.detector.pmts.placed:
            return layout_of(self.detector.pmts).ids[self._layout_rows]
        ids = pmt_ids(self._file, "pmts/id", self.pmt_count)
        return np.arange(self.pmt_count) if ids is None else ids

    def totals(self) -> dict[str, Any]:
        """What `features` counted for each event, summed over the events."""
        names = datasets_under(self._file, "totals")
        return {name.removeprefix("totals/"): self._read(name, (len(self),)).sum().item() for name in names}

    def batches(self, rows: int = 32) -> Iterator[tuple[slice, NDArray[np.float32]]]:
        """Every row in order, a few at a time: which rows, and their features."""
        for start in range(0, len(self), rows):
            stop = min(start + rows, len(self))
            yield slice(start, stop), self.features(start, stop)

    @property
    def has_truth(self) -> bool:
        return isinstance(self._file.get("truth"), h5py.Group)

    def truth(self, *required: str) -> dict[str, np.ndarray]:
        """Every truth column, for every row. It is an error if one of `required` is missing."""
        names = list(self._file["truth"]) if self.has_truth else []
        for name in required:
            if name not in names:
                raise InputError(
                    f"{self.path}: no dataset `truth/{name}`. Use a simulated sample, or add it."
                )
        return {name: self._read(f"truth/{name}", (len(self),)) for name in names}

    def _read(self, name: str, leading_shape: tuple[int, ...]) -> np.ndarray:
        dataset = require_dataset(self._file, name, "It must be a plain array.")
        if dataset.shape[: len(leading_shape)] != leading_shape:
            raise InputError(
                f"{self.path}: `{name}` has shape {dataset.shape}, but `features` calls for {leading_shape}."
            )
        with reading(self.path):
            return dataset[:]

    def _checked_features(self) -> h5py.Dataset:
        features = require_dataset(
            self._file, "features", "Make a sample with `nuscint atmospheric features` or `simulate`."
        )
        if features.ndim != 3 or features.shape[2] != len(FEATURES) or features.dtype.kind != "f":
            raise InputError(
                f"{self.path}: `features` is {features.dtype} of shape {features.shape}. It must be floating "
                f"point of shape (events, PMTs, 6), holding {', '.join(FEATURES)}."
            )
        return features

    def _checked_detector(self, named: DetectorLike | None) -> Detector | None:
        own = self.provenance.detector if self.provenance else None
        detector = own if named is None else load_detector(named)
        if own is not None and detector is not None and not own.same_as(detector):
            raise InputError(
                f"{self.path}: the file is from {own.name} ({own.fingerprint()}), not from "
                f"{detector.name} ({detector.fingerprint()}). Leave out --detector."
            )
        if detector is not None and detector.pmts.count != self.pmt_count:
            raise InputError(
                f"{self.path}: `features` has {self.pmt_count} PMTs, but {detector.name} has "
                f"{detector.pmts.count}. Name the right detector, and keep dead channels as rows of NaN."
            )
        return detector
