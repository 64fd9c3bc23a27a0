"""A calibration: each channel's single-photoelectron template and noise, and its HDF5 file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file
from nuscint.io.hdf5 import open_hdf5, pmt_ids, reading, require_dataset, stored_provenance
from nuscint.io.hdf5_writing import new_hdf5
from nuscint.io.provenance import PROVENANCE_KEY, Provenance

BY_CHANNEL = ("gain", "shape_weights", "noise_rms", "block_noise_rms", "mean_pe")
ARRAYS = (*BY_CHANNEL, "shape_basis", "tail", "noise_correlation")


@dataclass(frozen=True)
class Calibration:
    """Amplitudes are in ADC counts with pulses upward, and times in samples.

    Attributes:
        sample_ns: the sampling period of the data.
        gain: (channels,) the summed counts of an average photoelectron; NaN if it could not be found.
        shape_weights, shape_basis: (channels, k) and (k, 64). Their product is each channel's
            pulse. Keeping only the k components that stand above the noise cleans the shapes.
        tail: what follows a pulse of unit sum, every 16 samples. An overshoot is negative.
        noise_rms, block_noise_rms: (channels,) of one sample, and of the mean of 16.
        noise_correlation: between samples 0, 1, 2 ... apart.
        mean_pe: (channels,) photoelectrons a trace in the calibration data, from the share of empty traces.
        pmt_ids: (channels,) if the data named their channels.
    """

    sample_ns: float
    gain: NDArray[np.float32]
    shape_weights: NDArray[np.float32]
    shape_basis: NDArray[np.float32]
    tail: NDArray[np.float32]
    noise_rms: NDArray[np.float32]
    block_noise_rms: NDArray[np.float32]
    noise_correlation: NDArray[np.float32]
    mean_pe: NDArray[np.float32]
    pmt_ids: NDArray[np.int64] | None = None

    @property
    def channels(self) -> int:
        return len(self.gain)

    def of_channels(self, channels: np.ndarray) -> Calibration:
        ids = None if self.pmt_ids is None else self.pmt_ids[channels]
        return replace(self, pmt_ids=ids, **{name: getattr(self, name)[channels] for name in BY_CHANNEL})

    def pulses(self, channels: slice | np.ndarray = np.s_[:]) -> NDArray[np.float64]:
        """(channels, 64) the fast part of each template."""
        shapes = self.shape_weights[channels].astype(np.float64) @ self.shape_basis
        return shapes * (self.gain[channels] / shapes.sum(axis=1))[:, None]


def write_calibration(
    path: str | Path, calibration: Calibration, provenance: Provenance, inputs: Iterable[object] = ()
) -> None:
    with atomic_file(path, inputs) as staged, new_hdf5(staged) as (file, _):
        file.attrs[PROVENANCE_KEY] = provenance.to_json()
        file.attrs["sample_ns"] = calibration.sample_ns
        for name in ARRAYS:
            values = getattr(calibration, name)
            file.create_dataset(name, data=values, dtype=np.float32, shuffle=True, compression="gzip")
        if calibration.pmt_ids is not None:
            file["pmt_id"] = calibration.pmt_ids


def read_calibration(path: str | Path) -> Calibration:
    mend = "Make a calibration with `nuscint atmospheric calibrate`."
    with open_hdf5(Path(path)) as file, reading(path):
        provenance = stored_provenance(file)
        if provenance is None or provenance.kind != "calibration":
            raise InputError(f"{path}: this is not a calibration. {mend}")
        arrays = {name: require_dataset(file, name, mend)[:].astype(np.float32) for name in ARRAYS}
        if len({len(arrays[name]) for name in BY_CHANNEL}) > 1:
            raise InputError(f"{path}: its datasets differ in their number of channels. {mend}")
        shared = [arrays[name] for name in ARRAYS if name not in BY_CHANNEL]
        if "sample_ns" not in file.attrs or not all(np.isfinite(values).all() for values in shared):
            raise InputError(f"{path}: `sample_ns` is missing, or a template is not finite. {mend}")
        return Calibration(
            float(file.attrs["sample_ns"]), **arrays, pmt_ids=pmt_ids(file, "pmt_id", len(arrays["gain"]))
        )
