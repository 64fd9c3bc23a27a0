"""The fast part of each channel's single-photoelectron template."""

from collections.abc import Iterable

import numpy as np

from nuscint.errors import InputError
from nuscint.io.waveforms import Traces
from nuscint.simd import LANES
from nuscint.threads import ordered_map
from nuscint.waveform.filters import TEMPLATE_PEAK
from nuscint.waveform.levelling import Levelling, levelled

PULSE_SAMPLES = 64
# Cut out on each side of a pulse, so that shifting it wraps nothing into the template.
SPARE_SAMPLES = 4
SINGLE_PE_RANGE = (0.6, 1.4)
PULSES_IN_ALL, PULSES_EACH = 1_500_000, 5000
MOST_COMPONENTS = 8


def measure_shapes(
    batches: Iterable[Traces],
    levelling: Levelling,
    gain: np.ndarray,
    noise_rms: np.ndarray,
    origin: object,
    threads: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Average each channel's lone pulses of about one photoelectron. Gives the weights and the basis."""
    sums, counts = np.zeros((len(gain), PULSE_SAMPLES)), np.zeros(len(gain))
    for channels, pulses in ordered_map(
        lambda traces: _single_pulses(traces, levelling, gain), batches, threads
    ):
        np.add.at(sums, channels, pulses)
        np.add.at(counts, channels, 1)
        if counts.sum() >= min(PULSES_IN_ALL, PULSES_EACH * len(gain)):
            break
    if counts.sum() < 10:
        raise InputError(
            f"{origin}: found only {counts.sum():.0f} lone single-photoelectron pulses with "
            f"{TEMPLATE_PEAK + SPARE_SAMPLES} samples before their peak and "
            f"{PULSE_SAMPLES - TEMPLATE_PEAK + SPARE_SAMPLES} after. Record more or longer traces."
        )

    edge = np.sin(np.pi / 2 * np.arange(1, 7) / 7) ** 2
    sums *= np.concatenate([edge, np.ones(PULSE_SAMPLES - 2 * len(edge)), edge[::-1]])
    common = sums.sum(axis=0) / sums.sum()
    # How each channel departs from the common shape, in units of the noise of its own average.
    sigma = noise_rms * np.sqrt(np.maximum(counts, 1))
    areas = sums.sum(axis=1)
    departures = (sums - areas[:, None] * common) / sigma[:, None]
    _, strengths, components = np.linalg.svd(departures, full_matrices=False)
    noise_strength = np.sqrt(len(gain)) + np.sqrt(PULSE_SAMPLES)
    components = components[strengths > 2 * noise_strength][:MOST_COMPONENTS]
    scale = np.divide(sigma, areas, out=np.zeros(len(gain)), where=(counts >= 10) & (areas > 0))
    weights = departures @ components.T * scale[:, None]
    return np.column_stack([np.ones(len(gain)), weights]), np.vstack([common, components])


def _single_pulses(traces: Traces, levelling: Levelling, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Channels, and pulses moved by a fraction of a sample so that they peak at `TEMPLATE_PEAK`."""
    values, quiet = levelled(traces, levelling)
    hit = np.flatnonzero(~quiet.all(axis=1))
    # Each run of blocks that are not quiet holds one pulse, or several close together.
    changes = np.diff(np.pad(~quiet[hit], ((0, 0), (1, 1))).astype(np.int8))
    (rows, starts), (_, ends) = np.nonzero(changes > 0), np.nonzero(changes < 0)
    rows = hit[rows]
    reach = np.arange(4 * LANES)
    searched = np.minimum(starts[:, None] * LANES + reach, ends[:, None] * LANES - 1)
    peaks = starts * LANES + values[rows[:, None], searched].argmax(axis=1)
    offsets = np.arange(-SPARE_SAMPLES, PULSE_SAMPLES + SPARE_SAMPLES) - TEMPLATE_PEAK
    inside = (peaks + offsets[0] >= 0) & (peaks + offsets[-1] < values.shape[1])
    rows, peaks = rows[inside], peaks[inside]
    pulses, channels = values[rows[:, None], peaks[:, None] + offsets], traces.channels[rows]

    # The centre of the part above 40 % of the height is steadier than the highest sample.
    top = np.maximum(pulses - 0.4 * pulses.max(axis=1, keepdims=True), 0)
    centres = top @ offsets / np.maximum(top.sum(axis=1), 1e-9)
    widths = np.sqrt(
        (top * (offsets - centres[:, None]) ** 2).sum(axis=1) / np.maximum(top.sum(axis=1), 1e-9)
    )
    size = pulses.sum(axis=1) / gain[channels]
    single = (size > SINGLE_PE_RANGE[0]) & (size < SINGLE_PE_RANGE[1]) & (np.abs(centres) < SPARE_SAMPLES)
    if single.any():
        # Two small pulses side by side can pass for one; they are much wider.
        single &= widths < 2 * np.median(widths[single]) + 1
    shift = np.exp(2j * np.pi * np.fft.rfftfreq(len(offsets)) * centres[single, None])
    aligned = np.fft.irfft(np.fft.rfft(pulses[single]) * shift)
    return channels[single], aligned[:, SPARE_SAMPLES:-SPARE_SAMPLES]
