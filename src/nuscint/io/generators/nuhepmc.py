"""Generator events in NuHepMC 0.9 or 1.0, which is HepMC3 text."""

import gzip
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

import numpy as np
import pyhepmc

from nuscint.errors import InputError
from nuscint.io.generators.events import NEUTRINOS, GeneratorEvents

_CHUNK_EVENTS = 5000
_FINAL, _BEAM = 1, 4


def read(path: Path, gzipped: bool) -> Iterator[GeneratorEvents]:
    def opened() -> IO[bytes]:
        return cast(IO[bytes], gzip.open(path)) if gzipped else path.open("rb")

    with opened() as file:
        announced = _count_events(file, path)
    # Its warnings about lines that it skips would go to standard output.
    pyhepmc.Setup.print_warnings = False
    found = 0
    with opened() as file, pyhepmc.open(file, "r", format="hepmc3") as reader:
        for chunk in itertools.batched(reader, _CHUNK_EVENTS, strict=False):
            found += len(chunk)
            yield _convert(chunk)
    # The library stops at a damaged event as if the file had ended.
    if found != announced:
        raise InputError(
            f"{path}: event {found + 1} of {announced} cannot be read. Mend it, or write the file again."
        )


def _count_events(file: IO[bytes], path: Path) -> int:
    if file.read(len(b"HepMC::")) != b"HepMC::":
        raise InputError(f"{path}: the archive holds no NuHepMC text. Unpack it, and give the file inside.")
    count, ended = 0, False
    for line in file:
        count += line.startswith(b"E ")
        if line.strip():
            ended = line.startswith(b"HepMC::Asciiv3-END_EVENT_LISTING")
    if not ended:
        raise InputError(
            f"{path}: no line HepMC::Asciiv3-END_EVENT_LISTING after event {count}: the file is truncated, "
            "or not HepMC3. Copy or write it again."
        )
    return count


def _convert(chunk: tuple[pyhepmc.GenEvent, ...]) -> GeneratorEvents:
    nu_pdg, nu_p4 = np.zeros(len(chunk), int), np.zeros((len(chunk), 4))
    codes, momenta = [], []
    for row, event in enumerate(chunk):
        event.set_units(pyhepmc.Units.GEV, pyhepmc.Units.MM)
        particles = event.numpy.particles
        pdg, status = particles.pid, particles.status
        p4 = np.column_stack([particles.px, particles.py, particles.pz, particles.e])
        for beam in np.flatnonzero((status == _BEAM) & np.isin(pdg, NEUTRINOS))[:1]:
            nu_pdg[row], nu_p4[row] = pdg[beam], p4[beam]
        codes.append(pdg[status == _FINAL])
        momenta.append(p4[status == _FINAL])
    return GeneratorEvents.from_lists(
        nu_pdg,
        nu_p4,
        weight=np.array([event.weights[0] if len(event.weights) else 1.0 for event in chunk]),
        counts=np.array([len(pdg) for pdg in codes]),
        pdg=np.concatenate(codes),
        p4=np.concatenate(momenta),
    )
