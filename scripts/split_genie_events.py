"""Split GENIE's events, once and for all, into the packaged test events and the training events.

    python scripts/split_genie_events.py genie_numu_cc.parquet genie_nue_cc.parquet

The first rows of each file are the test events, in the paper's proportion of flavours. Both outputs
are shuffled, so that any run of their rows is a fair sample.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS

TEST_EVENTS = (7030, 2970)
TRAINING_FILE = Path(__file__).parents[1] / "data" / "genie_training_events.parquet"


def write_shuffled(parts: list[pa.Table], path: Path) -> None:
    table = pa.concat_tables(parts).drop_columns(["target_pdg", "mode"])
    path.parent.mkdir(exist_ok=True)
    order = np.random.default_rng(0).permutation(len(table))
    pq.write_table(table.take(order), path, compression="zstd", compression_level=19)


def main(paths: list[str]) -> None:
    tables = list(zip(map(pq.read_table, paths), TEST_EVENTS, strict=True))
    write_shuffled([table[:count] for table, count in tables], PACKAGED_EVENTS)
    write_shuffled([table[count:] for table, count in tables], TRAINING_FILE)


if __name__ == "__main__":
    main(sys.argv[1:])
