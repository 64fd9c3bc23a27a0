"""Tables of the atmospheric neutrino flux in the layout of Honda et al."""

import gzip
import re
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nuscint.errors import InputError
from nuscint.io.atomic import require_file

FLUX_SPECIES = (14, -14, 12, -12)

_NUMBER = r"\s*(-?[\d.]+)\s*"
_BLOCK_HEADER = re.compile(rf"cosZ\s*={_NUMBER}--{_NUMBER},\s*phi_Az\s*={_NUMBER}--{_NUMBER}", re.IGNORECASE)


@dataclass(frozen=True)
class FluxTable:
    """The flux in patches of sky, which say where the neutrinos come from."""

    energy_gev: np.ndarray  # (energies,)
    cos_zenith: np.ndarray  # (patches, 2) lower and upper edge
    azimuth_deg: np.ndarray  # (patches, 2)
    flux: np.ndarray  # (patches, energies, FLUX_SPECIES) per m2 s sr GeV

    @property
    def solid_angle(self) -> np.ndarray:
        return (np.diff(self.cos_zenith) * np.radians(np.diff(self.azimuth_deg)))[:, 0]


def read_honda_table(path: str | Path) -> FluxTable:
    """A table with any binning in zenith and azimuth that covers the whole sky."""
    path = require_file(path)
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: truncated, or not a gzip file ({error}). Copy it again.") from None
    edges: list[list[float]] = []
    blocks: list[list[list[float]]] = []
    for number, line in enumerate(content.decode("utf-8-sig", errors="replace").splitlines(), 1):
        try:
            if header := _BLOCK_HEADER.search(line):
                edges.append([float(edge) for edge in header.groups()])
                blocks.append([])
            elif blocks and line.strip() and not line.strip().lower().startswith(("enu", "#")):
                blocks[-1].append(_row(line))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected five positive numbers between spaces (energy, numu, "
                f"anti-numu, nue, anti-nue), but found {line.strip()[:80]!r}. Mend the line."
            ) from None
    if not blocks:
        raise InputError(
            f"{path}: no line like `average flux in [cosZ = 0.90 -- 1.00, phi_Az = 0 -- 30]`. "
            "Give a Honda table (`.d` or `.d.gz`) in UTF-8 or ASCII."
        )
    energies = [row[0] for row in blocks[0]]
    if len(energies) < 2 or np.any(np.diff(energies) <= 0):
        raise InputError(f"{path}: the first block needs two or more rising energies. Copy the file again.")
    for number, block in enumerate(blocks, 1):
        if [row[0] for row in block] != energies:
            raise InputError(
                f"{path}: block {number} has other energies than the first; the file may be truncated. "
                "Copy it again."
            )
    bounds = np.sort(np.reshape(edges, (-1, 2, 2)))
    table = FluxTable(np.array(energies), bounds[:, 0], bounds[:, 1], np.array(blocks)[:, :, 1:])
    if abs((covered := table.solid_angle.sum() / (4 * np.pi)) - 1) > 1e-3:
        raise InputError(
            f"{path}: its {len(blocks)} blocks cover {covered:.1%} of the sky; the file may be truncated. "
            "Give a whole table."
        )
    return table


def _row(line: str) -> list[float]:
    values = [float(word) for word in line.split()]
    if len(values) != 1 + len(FLUX_SPECIES) or not all(0 < value < np.inf for value in values):
        raise ValueError(line)
    return values
