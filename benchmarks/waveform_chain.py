"""Time the chain from generator event to features, and the feature kernel beside SciPy and, if installed, dspeed.

python benchmarks/waveform_chain.py [--events 100 1000] [--threads 2]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import fft

from nuscint import atmospheric
from nuscint.atmospheric.waveform_validation import fourier_agreement
from nuscint.io.calibration import read_calibration
from nuscint.io.samples import FIRST_HIT
from nuscint.io.waveforms import Traces, Waveforms
from nuscint.threads import ordered_map
from nuscint.waveform.features import FeatureExtractor
from nuscint.waveform.filters import TAPS, TAPS_BEFORE
from nuscint.waveform.levelling import baselines
from nuscint.waveform.reference import FourierExtractor

FEATURE_EVENTS = 4
# SciPy is fastest on blocks of traces that stay in the cache.
SCIPY_TRACES, KERNEL_TRACES = 64, 1024


def timed_command(*arguments: object) -> tuple[float, float, float]:
    """Wall and processor seconds, start-up included, and peak memory in MB (on Linux)."""
    command = [sys.executable, "-m", "nuscint", "atmospheric", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def best_of_three(work: Callable[[Traces], object], batches: list[Traces], threads: int) -> float:
    """Milliseconds of processor time for one event."""
    seconds = []
    for _ in range(3):
        start = time.process_time()
        for _ in ordered_map(work, batches, threads):
            pass
        seconds.append(time.process_time() - start)
    return 1e3 * min(seconds) / FEATURE_EVENTS


def with_dspeed(taps: np.ndarray, by_fft: bool, traces: Traces) -> np.ndarray:
    """The features at 1 ns a sample, from dspeed's processors and our filter. The overshoot is left in."""
    from dspeed import processors as dsp

    values = traces.counts.astype(np.float32)
    dsp.bl_subtract(values, values[:, :64].mean(axis=1), levelled := np.empty_like(values))
    full = np.empty((len(values), values.shape[1] + TAPS - 1), np.float32)
    kernels = taps[traces.channels, ::-1] * traces.scales[:, None]
    (dsp.fft_convolve_wf if by_fft else dsp.convolve_wf)(levelled, kernels, np.int8(ord("f")), full)
    rate, linear = full[:, TAPS - 1 - TAPS_BEFORE : -TAPS_BEFORE], np.int8(ord("l"))
    _, peak_time, _, peak = dsp.min_max(rate)
    first_hit = dsp.interpolated_time_point_thresh(rate, 0.2 * peak, np.float32(0), 1, linear)
    charge, later = rate.sum(axis=1), dsp.fixed_time_pickoff(rate, first_hit + 4, linear)
    early = 2 * (later + 0.2 * peak)
    return np.column_stack([charge, first_hit, (later - 0.2 * peak) / 4, early / charge, peak, peak_time])


def time_chain(folder: Path, sizes: list[int], threads: int) -> None:
    timed_command("simulate", "-n", 1, "-o", folder / "first.h5")  # compiles the kernels, if need be
    for events in sizes:
        (folder / "sample.h5").unlink(missing_ok=True)
        seconds, busy, memory = timed_command(
            "simulate", "-n", events, "--threads", threads, "-o", folder / "sample.h5"
        )
        size = (folder / "sample.h5").stat().st_size / events / 1e3
        print(
            f"simulate, {events} events: {events / seconds:.1f} events/s, {memory:.0f} MB at most; "
            f"for each event {1e3 * busy / events:.0f} ms of processor time and {size:.0f} kB"
        )


def time_features(folder: Path, threads: int) -> None:
    files = folder / "waveforms.h5", folder / "calibration.h5"
    atmospheric.simulate(folder / "few.h5", n=FEATURE_EVENTS)
    atmospheric.waveforms(folder / "few.h5", range(FEATURE_EVENTS), files[0], calibration_output=files[1])
    with Waveforms.open(files[0]) as waveforms:
        traces = Traces(*map(np.concatenate, zip(*waveforms.batches(), strict=True)))
    calibration = read_calibration(files[1])
    kernel, plain = (kind(calibration, waveforms.readout) for kind in (FeatureExtractor, FourierExtractor))

    def split(size: int) -> list[Traces]:
        return [traces.take(slice(at, at + size)) for at in range(0, len(traces.counts), size)]

    def bare_ffts(batch: Traces) -> np.ndarray:
        return fft.irfft(fft.rfft(batch.counts.astype(np.float32)), overwrite_x=True)

    ours = best_of_three(kernel, split(KERNEL_TRACES), threads)
    print(f"features, fused kernel: {ours:.1f} ms of processor time an event")
    peers: dict[str, Callable] = {"SciPy and NumPy": plain, "two unpadded FFTs alone": bare_ffts}
    checked = split(5000)[0]
    if find_spec("dspeed"):
        for name, by_fft in (("dspeed, direct", False), ("dspeed, by FFT", True)):
            peers[name] = partial(with_dspeed, kernel.filters.taps, by_fft)
            misses_ns = np.abs(peers[name](checked) - kernel(checked)[0])[:, FIRST_HIT]
            print(f"{name}: {100 * np.mean(misses_ns < 0.2):.1f} % of first hits within 0.2 ns of ours")
    for name, work in peers.items():
        theirs = best_of_three(work, split(SCIPY_TRACES), threads)
        print(f"features, {name}: {theirs:.1f} ms an event, {theirs / ours:.1f} times as long")
    agreeing = fourier_agreement(kernel(checked)[0], plain(checked, baselines(checked, kernel.levelling)))[-1]
    print(f"given the same baselines, the two agree on {100 * agreeing:.2f} % of hit traces")

    start = time.perf_counter()
    atmospheric.features(*files, folder / "again.h5", threads=threads)
    print(
        f"features, from file to file: {1e3 * (time.perf_counter() - start) / FEATURE_EVENTS:.0f} ms an event"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        time_chain(Path(scratch), options.events, options.threads)
        time_features(Path(scratch), options.threads)
