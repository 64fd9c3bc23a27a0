"""Split the generators' events, once and for all, into test events and training events.

    python scripts/split_generator_events.py FOLDER

FOLDER holds genie_numu_cc.parquet and the like. The first rows of each file are the test events, in the
paper's proportion of flavours. Every output is shuffled, so that any run of its rows is a fair sample.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS

DATA = Path(__file__).parents[1] / "data"
ROWS = {
    PACKAGED_EVENTS: {"genie_numu_cc": slice(7030), "genie_nue_cc": slice(2970)},
    DATA / "genie_training_events.parquet": {
        "genie_numu_cc": slice(7030, None),
        "genie_nue_cc": slice(2970, None),
    },
    DATA / "nuwro_test_events.parquet": {
        "nuwro_numu_cc": slice(5620),
        "nuwro_nue_cc": slice(2380),
        "nuwro_nc": slice(2000),
    },
    DATA / "nuwro_training_events.parquet": {
        "nuwro_numu_cc": slice(5620, 12650),
        "nuwro_nue_cc": slice(2380, 5350),
        "nuwro_nc": slice(2000, 12000),
    },
}


def main(folder: Path) -> None:
    for path, files in ROWS.items():
        parts = [pq.read_table(folder / f"{name}.parquet")[rows] for name, rows in files.items()]
        table = pa.concat_tables(parts).drop_columns(["target_pdg", "mode"])
        order = np.random.default_rng(0).permutation(len(table))
        pq.write_table(table.take(order), path, compression="zstd", compression_level=19)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
