"""Remake the packaged light table and Ge-68 calibration of the preset `juno`. It takes about ten minutes.

Run it after a change to the optics, the tubes, the electronics, the tracer or the calibration.
"""

import logging

from nuscint.atmospheric import simulated_calibration as calibration
from nuscint.detector import load_detector
from nuscint.simulation.atmospheric.light import response

if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    juno = load_detector("juno")
    # The calibration run needs the new light table.
    for path, write in (
        (response.packaged_path(juno), response.write_response),
        (calibration.packaged_path(juno), calibration.write_simulated),
    ):
        write(juno, path)
        for stale in set(path.parent.iterdir()) - {path}:
            stale.unlink()
