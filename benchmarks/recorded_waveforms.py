"""Check calibration and features on low-light recordings, with no truth.

python benchmarks/recorded_waveforms.py led.h5 --empty-below 30 --dark-samples 104
"""

import argparse

import h5py

from nuscint.waveform.self_check import check_low_light

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "waveforms", help="an HDF5 file as for `nuscint atmospheric calibrate`, small enough for memory"
    )
    parser.add_argument(
        "--empty-below", type=float, required=True, help="counts that an empty trace never reaches"
    )
    parser.add_argument(
        "--dark-samples", type=int, required=True, help="samples before the light, 80 or more"
    )
    options = parser.parse_args()
    with h5py.File(options.waveforms) as file:
        counts, attributes = file["waveforms"][:], dict(file["waveforms"].attrs)
    checks = check_low_light(
        counts,
        attributes["sample_ns"],
        int(attributes["polarity"]),
        options.empty_below,
        options.dark_samples,
    )
    for channel, check in enumerate(checks):
        sums = zip(check.pile_up_pe, check.pile_up_ratio, strict=True)
        print(f"channel {channel}")
        print(f"  mean charge: {check.mean_charge_pe:.3f} PE")
        print(f"  from empty traces: {check.poisson_pe:.3f} +- {check.poisson_error:.3f} PE")
        print(
            "  sum over its parts: " + ", ".join(f"{ratio:.3f} at {charge:.0f} PE" for charge, ratio in sums)
        )
        print(f"  first hits that follow a shift: {100 * check.follows_shift:.1f} %")
        print(f"  noise with a time: {100 * check.noise_with_time:.1f} %")
        print(f"  empty traces with a time: {100 * check.empty_with_time:.1f} %")
