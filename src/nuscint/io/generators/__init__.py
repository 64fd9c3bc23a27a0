"""Neutrino generators' events: GENIE, NuWro, NUISANCE, NuHepMC and Parquet, recognised by content."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.io.generators.events import GeneratorEvents

__all__ = ["GeneratorEvents", "first_generator_events", "read_generator_events"]

_NUCLEON_MASS_GEV = 0.939


def read_generator_events(path: str | Path) -> GeneratorEvents:
    """Every event of a file, in order. Defective ones are kept, and marked."""
    return _read(path, None)


def first_generator_events(path: str | Path) -> GeneratorEvents:
    """As many as are read at a time."""
    return _read(path, 1)


def _read(path: str | Path, most_chunks: int | None) -> GeneratorEvents:
    path = require_file(path)
    try:
        parts = list(islice(_chunks(path), most_chunks))
    except InputError, MemoryError:
        raise
    except Exception as error:  # Each format's library has its own ways to fail on a damaged file.
        reason = " ".join(str(error).split("\n\n")[0].split())[:300]
        raise InputError(
            f"{path}: cannot be read; it may be truncated or damaged ({reason}). Copy or write it again."
        ) from error
    if not sum(map(len, parts)):
        raise InputError(f"{path}: the file holds no events. Check the generator's run.")
    events = GeneratorEvents.joined(parts)
    _check_units(events, path)
    return events


def _chunks(path: Path) -> Iterator[GeneratorEvents]:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PAR1"):
        from nuscint.io.generators import parquet

        return parquet.read(path)
    if start.startswith(b"root"):
        from nuscint.io.generators import root

        return root.read(path)
    if start.startswith((b"HepMC::", b"\x1f\x8b")):
        from nuscint.io.generators import nuhepmc

        return nuhepmc.read(path, gzipped=not start.startswith(b"HepMC::"))
    raise InputError(
        f"{path}: not a file of generator events. Give ROOT (GENIE gst, rootracker, NuWro, NUISANCE), "
        "Parquet, or NuHepMC text whose first line starts with HepMC::."
    )


def _check_units(events: GeneratorEvents, path: Path) -> None:
    nucleons = events.p4[np.isin(events.pdg, (2212, 2112)) & np.isfinite(events.p4).all(axis=1)]
    if len(nucleons):
        mass = np.sqrt(np.abs(np.median(nucleons[:, 3] ** 2 - (nucleons[:, :3] ** 2).sum(axis=1))))
        if not 0.8 < mass / _NUCLEON_MASS_GEV < 1.2:
            raise InputError(
                f"{path}: its nucleons come out with a mass of {mass:.4g} GeV. Momenta and total energies "
                "must be in the format's own unit: GeV, but MeV in native NuWro, and as stated in NuHepMC."
            )
    sound = events.defect == ""
    if sound.any():
        running = np.concatenate([[0], np.cumsum(np.nan_to_num(events.p4[:, :3]) ** 2 @ np.ones(3))])
        share = np.median(np.sqrt(np.diff(running[events.offsets]))[sound] / events.nu_p4[sound, 3])
        if not 0.03 < share < 300:
            raise InputError(
                f"{path}: the final particles carry {share:.2g} times the neutrino's momentum. "
                "Give the neutrino's energy in GeV, like theirs."
            )
