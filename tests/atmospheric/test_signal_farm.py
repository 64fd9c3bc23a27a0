import numpy as np
import pytest
from pulse_bench import Bench, save_waveforms
from signal_files import IDS, sample_contents, write_detector, write_fired, write_root

from nuscint import atmospheric
from nuscint.atmospheric import extraction, simulation
from nuscint.errors import InputError
from nuscint.parallel import open_farm

pytest.importorskip("distributed")


def test_workers_give_the_samples_of_one_process(tmp_path, monkeypatch):
    """One test, since every worker takes seconds to start."""
    monkeypatch.setattr(simulation, "EVENTS_PER_TASK", 2)
    monkeypatch.setattr(extraction, "CELLS_PER_TASK", 1)
    bench, rng = Bench(heights=(50.0,) * len(IDS)), np.random.default_rng(0)
    light = rng.poisson(1, (600, len(IDS)))
    counts, events = bench.record(light, (0, 560), rng), 3 * np.arange(600)
    dense = save_waveforms(tmp_path / "dense.h5", counts, **bench.attributes)
    calibration, detector = atmospheric.calibrate(dense), write_detector(tmp_path)
    fired, keys = write_fired(tmp_path / "fired", "mktree", events, counts, light > 0)
    rows, tubes = np.nonzero(light)
    table = {
        "event": events[rows],
        "pmt_id": IDS[tubes],
        "time_ns": 1.0 * rows,
        "charge_pe": light[rows, tubes],
    }
    hits = write_root(tmp_path / "hits.root", hits=table)
    jobs = [
        lambda output, **farm: atmospheric.simulate(output, n=3, seed=2, first_event=5, **farm),
        lambda output, **farm: atmospheric.features(dense, calibration, output, **farm),
        lambda output, **farm: atmospheric.features(hits, None, output, detector=detector, **farm),
        lambda output, **farm: atmospheric.features(
            fired, calibration, output, columns={"waveforms": keys | bench.attributes}, **farm
        ),
    ]
    with open_farm(workers=2) as farm:
        for number, job in enumerate(jobs):
            here, there = tmp_path / f"here-{number}.h5", tmp_path / f"there-{number}.h5"
            job(here)
            job(there, scheduler=farm.client)
            np.testing.assert_equal(sample_contents(there), sample_contents(here))

        table["pmt_id"][-1] = 4
        with pytest.raises(InputError, match="PMT 4"):
            atmospheric.features(
                write_root(hits, hits=table),
                None,
                tmp_path / "bad.h5",
                detector=detector,
                scheduler=farm.client,
            )
    assert not list(tmp_path.glob("*bad*"))
