"""A user's table of PMTs, read as `[pmts.table]` of a detector's TOML file describes it."""

from pathlib import Path
from typing import Any, Literal, Self

import awkward as ak
import numpy as np
from pydantic import model_validator

from nuscint.detector.layout import TUBE_TYPES, Layout, pack, require_metres
from nuscint.detector.target import Vessel
from nuscint.errors import InputError
from nuscint.io.ratdb import read_ratdb
from nuscint.io.records import Records, flat, integers, numbers, open_records
from nuscint.io.units import METRES, RADIANS, AngleUnit, LengthUnit, unit_vectors
from nuscint.settings import Settings

# The columns that need not be named in the map.
_USUAL_NAMES = {"id": "pmt_id", "type": "type", "online": "online", "dead": "dead"}
_USUAL_POSITIONS = {unit: tuple(f"{axis}_{unit}" for axis in "xyz") for unit in METRES}
_LEFT_OUT_TYPE = 255
# Of a tube from the centre, in medians of that distance.
FARTHEST = 4
# With these, a new detector's simulated calibration takes seconds.
DISTINCT_TUBES = 500


class PmtMap(Settings):
    """The table's columns. Without `id`, and without a column `pmt_id`, the ids are the row numbers."""

    file: Path
    tree: str | None = None
    id: str | None = None
    position: tuple[str, str, str] | None = None
    length_unit: LengthUnit | None = None
    # The centre of the vessel in the table's coordinates.
    origin_m: tuple[float, float, float] = (0.0, 0.0, 0.0)
    # In place of `position`: the polar angle and azimuth, of tubes at `pmts.radius_m`.
    angles: tuple[str, str] | None = None
    angle_unit: AngleUnit | None = None
    type: str | None = None
    # Which values of the type column are which tubes. Rows with any other value are left out.
    types: dict[Literal["dynode", "mcp"], tuple[int | str, ...]] | None = None
    online: str | None = None
    dead: str | None = None
    # The first and the last id to keep, in a table that lists other sensors too.
    keep_ids: tuple[int, int] | None = None

    @model_validator(mode="after")
    def _units_are_stated(self) -> Self:
        if self.position and self.angles:
            raise ValueError("give `position` or `angles`, not both")
        if bool(self.position) != bool(self.length_unit) or bool(self.angles) != bool(self.angle_unit):
            raise ValueError("give `position` together with `length_unit`, or `angles` with `angle_unit`")
        return self


def with_table_read(pmts: dict[str, Any], vessel: Vessel, description: Path) -> dict[str, Any]:
    """The section `[pmts]` of the file `description`, with the table's content in place of its map."""
    stated = pmts["table"] if isinstance(pmts["table"], dict) else {"file": pmts["table"]}
    columns = PmtMap.parse(stated, f"{description}: pmts.table")
    columns = columns.changed(file=description.parent / columns.file.expanduser())
    kinds = {name: pmts[name] for name in TUBE_TYPES if isinstance(pmts.get(name), dict)}
    described = [name for name, kind in kinds.items() if kind.get("count") != 0]
    layout = read_pmt_table(columns, described or ["dynode"], pmts.get("radius_m"))
    require_metres(
        layout.positions_m, vessel, f"{columns.file}: the table", "Correct its unit or its origin."
    )

    result = {name: value for name, value in pmts.items() if name not in ("rings", "first_ring_deg", *kinds)}
    result["table"] = pack(layout)
    result.setdefault("distinct_tubes", DISTINCT_TUBES)
    result.setdefault("radius_m", round(float(np.linalg.norm(layout.positions_m, axis=1).mean()), 3))
    for name, count in zip(TUBE_TYPES, np.bincount(layout.types, minlength=len(TUBE_TYPES)), strict=True):
        if count:
            result[name] = kinds.get(name, {}) | {"count": int(count)}
    if layout.dead.any() and isinstance(listed := pmts.get("dead", []), list):
        result["dead"] = [*listed, *layout.ids[layout.dead].tolist()]
    return result


def read_pmt_table(columns: PmtMap, described: list[str], radius_m: object = None) -> Layout:
    """`described` are the types of tube that the detector has. If it is one, the table need not say so."""
    path = columns.file
    source: Any = path
    if path.suffix.lower() == ".ratdb":
        source = read_ratdb(path, columns.tree)
        # RAT has all its lengths in millimetres.
        columns = columns if columns.position else columns.changed(position=tuple("xyz"), length_unit="mm")
    usual = [*_USUAL_NAMES.values(), *(name for names in _USUAL_POSITIONS.values() for name in names)]
    with open_records(source, columns.tree, columns.position or columns.angles or usual) as records:
        records.origin = str(path)
        columns = _completed(columns, records)
        places = columns.position or columns.angles or ()
        kinds = {columns.id: int, columns.type: str, columns.online: bool, columns.dead: bool}
        read = records.read(
            dict.fromkeys(places, float) | {name: kind for name, kind in kinds.items() if name}
        )
    cells = {name: flat(values) for name, values in read.items()}
    if len(lengths := {len(values) for values in cells.values()}) > 1:
        raise InputError(f"{path}: the columns {', '.join(cells)} differ in length. Name those of one table.")
    (count,) = lengths

    ids = integers(cells[columns.id], f"{path}: `{columns.id}`") if columns.id else np.arange(count)
    kept = np.argsort(ids, kind="stable")
    if columns.keep_ids:
        kept = kept[(ids[kept] >= columns.keep_ids[0]) & (ids[kept] <= columns.keep_ids[1])]
    types = _types(columns, cells[columns.type][kept] if columns.type else None, len(kept), described)
    kept, types = kept[types != _LEFT_OUT_TYPE], types[types != _LEFT_OUT_TYPE]
    if not len(kept):
        raise InputError(f"{path}: `types` and `keep_ids` leave none of its {count} rows. Correct them.")
    ids = ids[kept]
    if len(twice := ids[1:][np.diff(ids) == 0]):
        raise InputError(f"{path}: the PMT {twice[0]} is listed twice. Keep one row for each.")

    def column(name: str) -> np.ndarray:
        values = numbers(cells[name], f"{path}: `{name}`")[kept].astype(np.float64)
        if not np.isfinite(values).all():
            faulty = ids[~np.isfinite(values)][0]
            raise InputError(f"{path}: `{name}` is blank or invalid for the PMT {faulty}. Fill it in.")
        return values

    dead = np.zeros(len(ids), bool)
    if columns.online:
        dead |= column(columns.online) == 0
    if columns.dead:
        dead |= column(columns.dead) != 0
    return Layout(ids, _positions_m(columns, [column(name) for name in places], radius_m, ids), types, dead)


def _completed(columns: PmtMap, records: Records) -> PmtMap:
    """With the columns that the table has under their usual names."""
    found: dict[str, Any] = {
        key: name
        for key, name in _USUAL_NAMES.items()
        if getattr(columns, key) is None and records.table.has(name)
    }
    if not (columns.position or columns.angles):
        units = [unit for unit, names in _USUAL_POSITIONS.items() if all(map(records.table.has, names))]
        if len(units) != 1:
            raise InputError(
                f"{records.origin}: expected x_m, y_m and z_m, or the same in cm or mm; it has "
                f"{', '.join(records.table.names[:30])}. Give `position` and `length_unit` under [pmts.table]."
            )
        found |= {"position": _USUAL_POSITIONS[units[0]], "length_unit": units[0]}
    if columns.id is None and "id" not in found:
        # Row numbers in place of ids that the table has would put every hit on the wrong tube.
        for spelt in records.table.names:
            if spelt.lower() in ("id", "pmtid", "channel", "channelid", "channel_id", "lcn"):
                raise InputError(
                    f'{records.origin}: if `{spelt}` numbers the PMTs, give id = "{spelt}" under [pmts.table]. '
                    'To count the rows instead, give id = "".'
                )
    return columns.changed(**found)


def _types(columns: PmtMap, cells: ak.Array | None, count: int, described: list[str]) -> np.ndarray:
    if cells is not None:
        labels = np.array([_label(value) for value in cells.tolist()])
        meanings = columns.types.items() if columns.types else [(name, (name,)) for name in TUBE_TYPES]
        types = np.full(count, _LEFT_OUT_TYPE, np.uint8)
        for name, values in meanings:
            types[np.isin(labels, [_label(value) for value in values])] = TUBE_TYPES.index(name)
        if "" in labels:
            raise InputError(f"{columns.file}: `{columns.type}` is blank for some PMTs. Fill it in.")
        if columns.types or (types != _LEFT_OUT_TYPE).all():
            return types
        if len(found := sorted(set(labels.tolist()))) > 1 or len(described) > 1:
            raise InputError(
                f"{columns.file}: `{columns.type}` holds {', '.join(found[:10])}. Say which tubes those are "
                "under [pmts.table], as in types = { dynode = [1], mcp = [2] }."
            )
    elif len(described) > 1:
        raise InputError(
            f"{columns.file}: the detector has dynode and MCP tubes, but the table does not say which is which. "
            "Name its column with `type`, or give count = 0 under [pmts.mcp] or [pmts.dynode]."
        )
    return np.full(count, TUBE_TYPES.index(described[0]), np.uint8)


def _label(value: object) -> str:
    return "" if value is None else str(value).strip().lower().removesuffix(".0")


def _positions_m(columns: PmtMap, values: list[np.ndarray], radius_m: object, ids: np.ndarray) -> np.ndarray:
    if columns.length_unit:
        positions_m = np.column_stack(values) * METRES[columns.length_unit] - columns.origin_m
    elif columns.angle_unit and isinstance(radius_m, int | float):
        polar, azimuth = (RADIANS[columns.angle_unit] * angle for angle in values)
        positions_m = radius_m * unit_vectors(polar, azimuth, str(columns.file))
        if np.ptp(polar) < np.radians(4):
            raise InputError(f"{columns.file}: all tubes lie within 4 degrees. Correct `angle_unit`.")
    else:
        raise InputError(f"{columns.file}: a table of angles needs `radius_m` under [pmts].")
    # Tables park their unused channels at the origin, or far away.
    distances_m = np.linalg.norm(positions_m, axis=1)
    parked = ~(positions_m + columns.origin_m).any(axis=1) | (distances_m > FARTHEST * np.median(distances_m))
    if parked.any():
        raise InputError(
            f"{columns.file}: the PMT {ids[parked][0]} lies at the origin, or far from the others. "
            "Leave out unused channels, with `types` or `keep_ids` under [pmts.table]."
        )
    return positions_m
