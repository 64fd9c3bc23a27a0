"""A map to start from, for a file of waveforms or hits.

Columns are matched by their names. A unit or a sign that the file does not state is left as a comment to fill in.
"""

import json
import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

import awkward as ak
import numpy as np

from nuscint.errors import InputError
from nuscint.io.records import Records, flat, numbers, open_records, sizes
from nuscint.io.tables import tree_names
from nuscint.io.waveforms import FEWEST_SAMPLES

ROWS_SEEN = 20
_EVENT = r"ev(en)?t?_?(id|no|num|number)?"
_PMT = r".*(pmt|channel|sensor|sipm)_?(id|no|number)|channel|pmt"
_SAMPLES = r".*(waveforms?|wf|adc|traces?|samples)_?\d*|.*waveform/values"
_TIME = r"(?!dead|live|run).*time(_ns)?|t"
_CHARGE = r".*(charge(_pe)?|npe)|q|pe"
_DIRECTIONS = (("mcu", "mcv", "mcw"), ("InitPX", "InitPY", "InitPZ"), ("dir_x", "dir_y", "dir_z"))


def propose_event_map(path: str | Path) -> str | None:
    """TOML for `--columns` of `calibrate` and `features`; None if the file seems to hold no waveforms or hits."""
    sections: dict[str, list[str]] = {}
    for tree in tree_names(path):
        with open_records(path, tree, ("pmt_id", "time_ns")) as records:
            for name, lines in (("waveforms", _waveforms), ("hits", _hits), ("truth", _truth)):
                if name not in sections and (found := list(lines(records))):
                    events = _matching(records, _EVENT)
                    where = [
                        *([_line("tree", tree)] if tree else []),
                        *(_line("event", n) for n in events[:1]),
                    ]
                    sections[name] = [f"[{name}]", *where, *found]
    if not sections.keys() & {"waveforms", "hits"}:
        return None
    if "truth" in sections:
        sections["truth"] = [f"# {line.removeprefix('# ')}" for line in sections["truth"]]
    return (
        "\n\n".join("\n".join(sections[name]) for name in ("waveforms", "hits", "truth") if name in sections)
        + "\n"
    )


def _line(key: str, value: object) -> str:
    return f"{key} = {json.dumps(value)}"


def _matching(records: Records, pattern: str) -> list[str]:
    return [name for name in records.table.names if re.fullmatch(pattern, name, re.IGNORECASE)]


def _first_rows(records: Records, name: str) -> ak.Array | None:
    """None unless the column holds numbers."""
    try:
        cells = records.read({name: float}, range(ROWS_SEEN))[name]
        return cells if ak.to_numpy(flat(cells[:1])).dtype.kind in "iuf" else None
    except InputError, TypeError, ValueError:
        return None


def _waveforms(records: Records) -> Iterator[str]:
    seen = {name: _first_rows(records, name) for name in _matching(records, _SAMPLES)}
    traces = {
        name: cells
        for name, cells in seen.items()
        if cells is not None and sizes(cells).max() >= FEWEST_SAMPLES
    }
    if not traces:
        return
    names = sorted(
        traces, key=lambda name: [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
    )
    if len(names) == 1:
        yield from (_line("pmt", name) for name in _matching(records, _PMT)[:1])
    else:
        yield f"# {_line('pmt', list(range(len(names))))}  # the ids of these channels"
    yield _line("samples", names[0] if len(names) == 1 else names)
    counts = numbers(flat(traces[names[0]]), records.origin)
    yield "# sample_ns =   # the sampling period in ns"
    yield (
        "# polarity =    # 1 or -1, the sign of a pulse. The first rows lie around "
        f"{np.median(counts):g} and reach from {counts.min():g} to {counts.max():g}"
    )


def _hits(records: Records) -> Iterator[str]:
    def shape(name: str) -> list[int] | None:
        cells = _first_rows(records, name)
        return None if cells is None else [cells.ndim, *sizes(cells)]

    def partner(pmt: str, pattern: str) -> str | None:
        """Of the columns that are shaped like `pmt`, the one whose name is most alike."""
        alike = [name for name in _matching(records, pattern) if shape(name) == shape(pmt)]
        return max(alike, key=lambda name: SequenceMatcher(a=name, b=pmt).ratio(), default=None)

    # RAT's lists of true photoelectrons come last, since data do not have them.
    for pmt in sorted(_matching(records, _PMT), key=lambda name: (name.startswith("mc"), name)):
        if shape(pmt) is None or (time := partner(pmt, _TIME)) is None:
            continue
        yield from (_line("pmt", pmt), _line("time", time))
        yield (
            'time_unit = "ns"'
            if time.lower().endswith("_ns")
            else '# time_unit =   # "ns", "us", "ms", "s" or "ps"'
        )
        if time == "digitTime":
            yield "invalid_times = [9999, 0]  # where RAT found no crossing"
        if (charge := partner(pmt, _CHARGE)) is None:
            yield "# With no `charge`, each entry counts as one photoelectron."
        else:
            yield _line("charge", charge)
            stated = charge.lower().endswith("pe")
            yield (
                "charge_per_pe = 1"
                if stated
                else "# charge_per_pe =   # one photoelectron in that column's unit"
            )
        return


def _truth(records: Records) -> Iterator[str]:
    for names in _DIRECTIONS:
        if all(map(records.table.has, names)):
            yield _line("direction", names)
            yield 'points = "along-flight"  # or "to-source". Check that this is the neutrino, not its lepton'
            cells = _first_rows(records, names[0])
            if cells is not None and cells.ndim > 1:
                yield "particle = 0"
            return
