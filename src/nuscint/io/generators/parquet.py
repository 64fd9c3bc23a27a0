"""Generator events in nuscint's own Parquet layout, with every neutrino along +z."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nuscint.errors import InputError
from nuscint.io.generators.events import GeneratorEvents

_P4 = ("px", "py", "pz", "e")
_COLUMNS = ("nu_pdg", "nu_energy_gev", "pdg", *_P4)


def read(path: Path) -> Iterator[GeneratorEvents]:
    file = pq.ParquetFile(path)
    if missing := [name for name in _COLUMNS if name not in file.schema_arrow.names]:
        raise InputError(
            f"{path}: no column {', '.join(missing)}. Generator events need {', '.join(_COLUMNS)}; "
            "the last five are lists, with momenta and total energies in GeV."
        )
    first_row = 0
    for batch in file.iter_batches(columns=list(_COLUMNS)):
        counts = np.array([pc.list_value_length(batch[name]).fill_null(0) for name in ("pdg", *_P4)])
        if len(uneven := np.flatnonzero((counts != counts[0]).any(axis=0))):
            raise InputError(
                f"{path}: in row {first_row + uneven[0]} the lists pdg, px, py, pz and e differ in length. "
                "Give each one value for each particle."
            )
        energy = batch["nu_energy_gev"].to_numpy(zero_copy_only=False)
        yield GeneratorEvents.from_lists(
            nu_pdg=batch["nu_pdg"].fill_null(0).to_numpy(),
            nu_p4=energy[:, None] * np.array([0.0, 0.0, 1.0, 1.0]),
            weight=np.ones(len(batch)),
            counts=counts[0],
            pdg=batch["pdg"].flatten().fill_null(0).to_numpy(),
            p4=np.column_stack([batch[name].flatten().to_numpy(zero_copy_only=False) for name in _P4]),
        )
        first_row += len(batch)
