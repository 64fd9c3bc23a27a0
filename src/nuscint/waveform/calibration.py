"""Calibration from low-light traces alone, in a few passes over them.

Pulses may come at any time. The number of photoelectrons in a trace must follow a Poisson law,
because the charge scale comes from the share of traces that are empty.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nuscint.errors import InputError
from nuscint.io.calibration import Calibration
from nuscint.io.samples import CHARGE, PEAK
from nuscint.io.waveforms import Readout, Traces
from nuscint.progress import log
from nuscint.simd import LANES
from nuscint.threads import ordered_map
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.levelling import levelled, levelling_for
from nuscint.waveform.noise import block_means, first_block_noise, measure_noise, require_polarity
from nuscint.waveform.tail import fit_tail
from nuscint.waveform.templates import measure_shapes

Passes = Callable[[], Iterable[Traces]]

FEWEST_HIT, FEWEST_EMPTY = 30, 15
# A photoelectron should lift the mean of a block by this many times its noise.
WEAK_SIGMAS = 10.0
# More traces than these would not change a template or a gain.
ROUGH_HITS_IN_ALL, GAIN_HITS_EACH = 500_000, 50_000


@dataclass
class Census:
    """For each channel: its traces, those with a pulse, and their summed charge."""

    traces: np.ndarray
    hit: np.ndarray
    charge: np.ndarray

    @property
    def mean_pe(self) -> np.ndarray:
        """Poisson's mean for the share of empty traces; NaN where there are too few of either kind."""
        empty = self.traces - self.hit
        usable = (self.hit >= FEWEST_HIT) & (empty >= FEWEST_EMPTY)
        return -np.log(np.divide(empty, self.traces, out=np.full(len(empty), np.nan), where=usable))

    @property
    def charge_per_pe(self) -> np.ndarray:
        return np.where(self.charge > 0, self.charge, np.nan) / (self.mean_pe * self.traces)


def calibrate_traces(
    passes: Passes, readout: Readout, origin: object, threads: int | None = None, triggers: int | None = None
) -> Calibration:
    """`passes()` starts another pass over the same traces, event by event. `origin` names them in errors.

    If only the fired channels were kept, the number of `triggers` tells how many traces were empty.
    """
    require_polarity(passes(), readout, origin)
    no_tail = np.zeros(1)
    block_noise = first_block_noise(passes(), readout)
    block_noise = measure_noise(passes(), readout, levelling_for(readout, no_tail, block_noise)).block_rms
    tail = fit_tail(passes(), levelling_for(readout, no_tail, block_noise))
    tail = fit_tail(passes(), levelling_for(readout, tail, block_noise))
    noise = measure_noise(passes(), readout, levelling_for(readout, tail, block_noise))
    levelling = levelling_for(readout, tail, noise.block_rms)

    def block_charges(traces: Traces) -> tuple[np.ndarray, np.ndarray]:
        values, quiet = levelled(traces, levelling)
        hit = np.count_nonzero(~quiet, axis=1) > 0
        sums = block_means(values[hit]) * LANES
        return traces.channels, _by_trace(hit, (sums * ~quiet[hit]).sum(axis=1))

    wanted = max(ROUGH_HITS_IN_ALL // readout.channels, 2 * FEWEST_HIT)
    rough = _census(ordered_map(block_charges, passes(), threads), readout.channels, wanted, triggers)
    _require_low_light(rough, origin)
    # A faint channel may have too few pulses so far. The last pass, which is longer, decides.
    rough_gain = np.nan_to_num(rough.charge_per_pe, nan=np.nanmedian(rough.charge_per_pe))
    weights, basis = measure_shapes(passes(), levelling, rough_gain, noise.rms, origin, threads)
    arrays = (rough_gain, weights, basis, tail, noise.rms, noise.block_rms, noise.correlation, rough.mean_pe)
    single: list[np.ndarray] = [values.astype(np.float32) for values in arrays]
    first = Calibration(readout.sample_ns, *single)

    # The filter finds smaller pulses than block sums do, and its charge is the one that will be used.
    extractor = FeatureExtractor(first, readout)

    def filtered_charges(traces: Traces) -> tuple[np.ndarray, np.ndarray]:
        features = extractor(traces)[0]
        hit = features[:, PEAK] > extractor.filters.threshold[traces.channels]
        return traces.channels, _by_trace(hit, features[hit, CHARGE])

    census = _census(
        ordered_map(filtered_charges, passes(), threads), readout.channels, GAIN_HITS_EACH, triggers
    )
    _require_low_light(census, origin)
    gain = first.gain * census.charge_per_pe
    _warn_of_poor_channels(gain, noise.block_rms, origin)
    return replace(first, gain=gain.astype(np.float32), mean_pe=census.mean_pe.astype(np.float32))


def _by_trace(hit: np.ndarray, charges: np.ndarray) -> np.ndarray:
    """Each trace's charge, or NaN if it is empty."""
    result = np.full(len(hit), np.nan)
    result[hit] = charges
    return result


def _census(
    batches: Iterator[tuple[np.ndarray, np.ndarray]], channels: int, hits_wanted: int, triggers: int | None
) -> Census:
    census = Census(np.zeros(channels, np.int64), np.zeros(channels, np.int64), np.zeros(channels))
    for channel, charge in batches:
        hit = np.isfinite(charge)
        np.add.at(census.traces, channel, 1)
        np.add.at(census.hit, channel[hit], 1)
        np.add.at(census.charge, channel[hit], charge[hit])
        # Stop at the end of an event, once even the fainter and the brighter channels have enough.
        if triggers is None and channel[-1] == channels - 1:
            enough = (census.hit >= hits_wanted) & (census.traces - census.hit >= hits_wanted)
            if enough.mean() > 0.8:
                break
    if triggers is not None:
        census.traces[:] = triggers
    return census


def _require_low_light(census: Census, origin: object) -> None:
    if np.isfinite(census.charge_per_pe).any():
        return
    traces, hit = int(census.traces.max()), int(np.median(census.hit))
    raise InputError(
        f"{origin}: no channel can be calibrated: a typical one has a pulse in {hit} of its {traces} traces, "
        f"and needs at least {FEWEST_HIT} with a pulse and {FEWEST_EMPTY} without. Use a thousand or more "
        "triggers of 0.1 to 2.5 photoelectrons a trace, with the empty traces kept or counted."
    )


def _warn_of_poor_channels(gain: np.ndarray, block_noise_rms: np.ndarray, origin: object) -> None:
    if np.isnan(gain).any():
        log.warning(
            "%s: %d of %d channels have too few pulses or too few empty traces, and will get no features.",
            origin,
            np.isnan(gain).sum(),
            len(gain),
        )
    weak = gain < WEAK_SIGMAS * LANES * block_noise_rms
    if weak.any():
        log.warning(
            "%s: in %d of %d channels one photoelectron barely stands above the noise, so their charge scale "
            "may be off by more than 10 %%. Use a higher gain, or longer traces in less light.",
            origin,
            weak.sum(),
            len(weak),
        )
