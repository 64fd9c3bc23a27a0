"""Waveforms to six features."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import Inputs
from .rows import Check, Race
from .timing import api, call, command

Work = Callable[[], Any]
# Events, and channels if not all of JUNO's.
SHAPES = ((1, None), (10, None), (40_000, 4))
# The peers are fastest on blocks of traces that stay in the cache.
_PEER_TRACES = 64
_FIRST_HIT = 1


def _waveforms(path: Path, in_memory: bool) -> Any:
    import h5py

    from nuscint.io.waveforms import Waveforms

    if not in_memory:
        return Waveforms.open(path)
    with h5py.File(path) as file:
        scales = file["scale"][:] if "scale" in file else None
        return Waveforms(file["waveforms"][:], scales=scales, **file["waveforms"].attrs)


def _with_dspeed(taps: np.ndarray, traces: Any) -> np.ndarray:
    """At 1 ns a sample, from dspeed's processors and our filter. The overshoot is left in."""
    from dspeed import processors as dsp

    from nuscint.waveform.filters import TAPS, TAPS_BEFORE

    values = traces.counts.astype(np.float32)
    dsp.bl_subtract(values, values[:, :64].mean(axis=1), levelled := np.empty_like(values))
    full = np.empty((len(values), values.shape[1] + TAPS - 1), np.float32)
    dsp.fft_convolve_wf(
        levelled, taps[traces.channels, ::-1] * traces.scales[:, None], np.int8(ord("f")), full
    )
    rate, linear = full[:, TAPS - 1 - TAPS_BEFORE : -TAPS_BEFORE], np.int8(ord("l"))
    _, peak_time, _, peak = dsp.min_max(rate)
    first_hit = dsp.interpolated_time_point_thresh(rate, 0.2 * peak, np.float32(0), 1, linear)
    charge, later = rate.sum(axis=1), dsp.fixed_time_pickoff(rate, first_hit + 4, linear)
    early = 2 * (later + 0.2 * peak)
    return np.column_stack([charge, first_hit, (later - 0.2 * peak) / 4, early / charge, peak, peak_time])


def in_blocks(extract: Callable[[Any], np.ndarray], traces: Any) -> np.ndarray:
    starts = range(0, len(traces.counts), _PEER_TRACES)
    return np.concatenate([extract(traces.take(slice(at, at + _PEER_TRACES))) for at in starts])


def _peer(name: str, path: Path, calibration_path: Path, in_memory: bool) -> Work:
    """Its filters are built beforehand, and it writes no file."""
    from nuscint.io.calibration import read_calibration
    from nuscint.process import reuse_freed_memory
    from nuscint.threads import ordered_map
    from nuscint.waveform.filters import filters_for
    from nuscint.waveform.reference import FourierExtractor

    reuse_freed_memory()  # Its many temporary arrays would otherwise double its time.
    waveforms, calibration = _waveforms(path, in_memory), read_calibration(calibration_path)
    if name == "SciPy":
        extract = FourierExtractor(calibration, waveforms.readout)
    else:
        extract = partial(_with_dspeed, filters_for(calibration).taps)
    extract(next(waveforms.batches()).take(slice(2)))  # dspeed compiles on first use.
    return lambda: np.concatenate(list(ordered_map(partial(in_blocks, extract), waveforms.batches())))[
        :, _FIRST_HIT
    ]


def _ours(path: Path, calibration_path: Path) -> Work:
    from nuscint import atmospheric
    from nuscint.io.calibration import read_calibration

    waveforms, calibration = _waveforms(path, True), read_calibration(calibration_path)
    return lambda: atmospheric.feature_arrays(waveforms, calibration)[0][..., _FIRST_HIT].ravel()


def _one_pass(path: Path, in_memory: bool) -> Work:
    waveforms = _waveforms(path, in_memory)
    return lambda: max(traces.counts.max() for traces in waveforms.batches())


def races(inputs: Inputs) -> Iterator[Race]:
    threads, names = inputs.threads, ["SciPy", *(["dspeed"] if find_spec("dspeed") else [])]
    for events, channels in SHAPES:
        files = inputs.waveforms(events, channels)
        by_command = command(
            "atmospheric", "features", files[0], "--calibration", files[1], "-o", "s.h5", threads=threads
        )
        ours = call(_ours, *files, threads=threads)
        timed = np.isfinite(ours.answer)
        for in_memory in (True, False):
            peers = {name: call(_peer, name, *files, in_memory, threads=threads) for name in names}
            alike = min(np.mean(np.abs(peer.answer - ours.answer)[timed] < 0.2) for peer in peers.values())
            yield Race(
                f"Features, {events:,} x {channels or 17_612:,} traces, {'in memory' if in_memory else 'file to file'}",
                peers,
                ours if in_memory else api("atmospheric.features", *files, "s.h5", threads=threads),
                None if in_memory else by_command,
                ("to read", call(_one_pass, files[0], in_memory, threads=threads)),
                Check(alike > 0.95, f"{alike:.1%} of first hits within 0.2 ns"),
            )
