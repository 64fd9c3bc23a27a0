"""`nuscint inspect`: what a file or a model's folder holds, and a column map to start from."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file, require_file
from nuscint.io.maps.proposal import blank_column_map, needs_no_map, propose_column_map
from nuscint.io.numbers import as_floats
from nuscint.io.provenance import Provenance
from nuscint.io.tables import BACKENDS, Table, TableLike, open_table, read_provenance, source_name, tree_names
from nuscint.learning.bundle import load_bundle

ROWS_SEEN = 10_000
# In the formats' words for a type: a list, an array or an object.
_NOT_ONE_NUMBER = re.compile(r"[<\[]|, \d|^$|^(?!std::u?int).*::|^T|string|char|unknown")


@dataclass(frozen=True)
class Inspected:
    """`column_map` is the text of a TOML file, or None where none is needed."""

    column_map: str | None
    summary: dict[str, Any]


def inspect(source: TableLike, output: str | Path | None = None, *, job: str | None = None) -> Inspected:
    """Describe a table, a file of either job or a model's folder. With `output`, write the column map there.

    A file that holds both triggers and hits gets the reactor's map, unless `job` is "atmospheric".
    """
    if job not in (None, "reactor", "atmospheric"):
        raise InputError(f"There is no job '{job}'. Give reactor or atmospheric.")
    path = Path(source) if isinstance(source, str | Path) else None
    column_map = None
    if path is not None and path.is_dir():
        summary = _model(path)
    elif path is not None and require_file(path).suffix.lower() not in BACKENDS:
        summary = _text_file(path)
    else:
        summary, column_map = _tables(source, path, job)
    if output is not None:
        _write(column_map, Path(output), source)
    return Inspected(
        column_map, {"file": source_name(source), **summary, "column_map": column_map, "output": output}
    )


def _write(column_map: str | None, output: Path, source: TableLike) -> None:
    if column_map is None:
        raise InputError(f"{source_name(source)}: it needs no column map. Leave out --output.")
    if output.is_file() and output.read_bytes() != column_map.encode():
        raise InputError(
            f"{output}: this file is there already, and may hold your edits. Remove it, or choose another name."
        )
    with atomic_file(output, [source]) as staged:
        staged.write_bytes(column_map.encode())


def _record(provenance: Provenance) -> dict[str, Any]:
    detector = provenance.detector
    return {
        "holds": provenance.kind,
        "written_by": f"nuscint {provenance.nuscint_version}, format {provenance.format_version}",
        "detector": detector and f"{detector.name} ({detector.fingerprint()})",
        "seed": provenance.seed,
        "inputs": [record.name for record in provenance.inputs],
        "settings": provenance.settings,
    }


def _model(folder: Path) -> dict[str, Any]:
    bundle = load_bundle(folder)
    description = bundle.description
    told = {name: value for name, value in description.items() if isinstance(value, str | float)}
    told |= {"columns": description.get("scorer", {}).get("inputs")}
    told |= {"validation": description.get("record", {}).get("validation")}
    return _record(bundle.provenance) | {
        "model": {name: value for name, value in told.items() if value is not None}
    }


def _text_file(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".ratdb":
        from nuscint.io.ratdb import read_ratdb

        return {"holds": "a PMT table", "tables": {"": _describe(read_ratdb(path), None)}}
    with path.open("rb") as file:
        start = file.read(7)
    if not start.startswith((b"HepMC::", b"\x1f\x8b")):
        raise InputError(
            f"{path}: nuscint does not read this kind of file. Give a table ({', '.join(BACKENDS)}), "
            "NuHepMC text, a .ratdb file or a model's folder."
        )
    return _generator_events(path)


def _generator_events(path: Path) -> dict[str, Any]:
    from nuscint.io.generators import first_generator_events

    events = first_generator_events(path)
    sound = events.defect == ""
    return {
        "holds": "generator events",
        "first_events": {
            "count": len(events),
            "nu_pdg": dict(Counter(events.nu_pdg[sound].tolist())),
            "energy_gev": _range(events.nu_p4[sound, 3]),
            "defects": dict(Counter(events.defect[~sound].tolist())),
        },
    }


def _tables(source: TableLike, path: Path | None, job: str | None) -> tuple[dict[str, Any], str | None]:
    tables = {tree: _describe(source, tree) for tree in tree_names(source)}
    listing = {"tables": {tree or "": table for tree, table in tables.items()}}
    if provenance := read_provenance(source):
        return _record(provenance) | listing, None
    if not tables:
        raise InputError(f"{path}: it holds no table. Check that this is the right file.")
    trees = {tree: table["columns"] for tree, table in tables.items()}
    if job != "atmospheric" and needs_no_map(trees):
        return {"holds": "triggers or pairs in nuscint's columns"} | listing, None
    if path is not None and path.suffix.lower() in (".root", ".parquet") and job is None:
        with suppress(InputError):
            return _generator_events(path) | listing, None
    if job != "atmospheric" and (column_map := propose_column_map(trees)):
        kind = "pairs" if "\n[pairs]" in column_map else "triggers"
        return {"holds": f"{kind}, to judge by its names"} | listing, column_map
    if job != "reactor" and path is not None:
        from nuscint.io.event_map_proposal import propose_event_map

        if {"features", "waveforms"} & trees.get("/", {}).keys():
            return {"holds": "features or waveforms in nuscint's layout"} | listing, None
        if column_map := propose_event_map(path):
            return {"holds": "waveforms or hits, to judge by its names"} | listing, column_map
    if job == "atmospheric":
        raise InputError(
            f"{source_name(source)}: no column looks like waveforms or hits. Write the map by hand."
        )
    return {"holds": "nothing that nuscint knows by its names"} | listing, blank_column_map(trees)


def _describe(source: TableLike, tree: str | None) -> dict[str, Any]:
    """Each column's type, and the range of its first values."""
    with open_table(source, tree=tree) as table:
        rows = sum(table.blocks())
        numeric = [name for name, kind in table.columns if not _NOT_ONE_NUMBER.search(kind)]
        ranges = _ranges(table, numeric) if rows else {}
        columns = {name: ", ".join(filter(None, [kind, ranges.get(name)])) for name, kind in table.columns}
    return {"rows": rows, "columns": columns}


def _ranges(table: Table, names: list[str]) -> dict[str, str]:
    if not names:
        return {}
    try:
        first = pa.concat_tables(table.chunks(dict.fromkeys(names, float), rows=range(ROWS_SEEN)))
        return {name: _range(as_floats(first, name, "")) for name in names}
    except InputError:
        # One column that cannot be read, or that has another length, should not hide the others.
        return (
            {}
            if len(names) == 1
            else {n: text for name in names for n, text in _ranges(table, [name]).items()}
        )


def _range(values: np.ndarray) -> str:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return "no numbers"
    text = f"{finite.min():.6g}" + (
        f" to {finite.max():.6g}" if finite.max() > finite.min() else " throughout"
    )
    return text + (f", {len(values) - len(finite)} blank" if len(finite) < len(values) else "")
