"""A column map to start from. Columns are matched by their names; a unit is given only if the name states it."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass

from nuscint.io.maps.description import PRESETS, ColumnMap, Energy, Length, Quantity, Time
from nuscint.io.recording import REQUIRED

# For each tree, its columns and a few words on each.
Trees = Mapping[str | None, Mapping[str, str]]

_RECONSTRUCTED = r"(m_|f)?(rec|reco|recon|fit|fitted|pos|position|vtx|vertex)?_?"
_UNIT = r"[_ ]*[\[(]?(?P<unit>{})?[\])]?"


@dataclass(frozen=True)
class _Guess:
    """A pattern for a column's name, less its unit."""

    pattern: str
    quantity: type[Quantity] | None = None

    def find(self, names: Mapping[str, str]) -> tuple[str, str] | None:
        """The shortest name that fits, and its unit or a question mark."""
        units = {unit.lower(): unit for unit in (self.quantity.UNITS if self.quantity else ())}
        pattern = re.compile(f"({self.pattern}){_UNIT.format('|'.join(units))}", re.IGNORECASE)
        fits = [(name, match) for name in sorted(names, key=len) if (match := pattern.fullmatch(name))]
        if not fits:
            return None
        name, match = fits[0]
        # In `times` or `xm`, the last letter is no unit.
        set_apart = match["unit"] and not name[match.start("unit") - 1].isalpha()
        return name, units[match["unit"].lower()] if set_apart else "?"


_RUN = _Guess(r"(m_|f)?run_?(id|no|num|number)?")
_SECONDS, _NANOSECONDS = (
    _Guess(r"(.*[._]f?)?(ut)?sec(ond)?s?"),
    _Guess(r"(.*[._]f?)?(ut)?n(ano)?_?sec(ond)?s?"),
)
_TRIGGERS = {
    "time_ns": _Guess(
        r"t|(m_|f)?(unix|trigger|trig|event|evt|global)?_?time(_?stamp)?|m_triggerT|.*clock.*|ticks?", Time
    ),
    "energy_mev": _Guess(_RECONSTRUCTED + r"(e|energy|evis|erec|qen)(_?rec|_?fit)?", Energy),
    **{f"{axis}_m": _Guess(rf"{_RECONSTRUCTED}{axis}(_?pos|_?rec|_?fit)?|v{axis}", Length) for axis in "xyz"},
    "run": _RUN,
    "event": _Guess(r"(m_|f)?ev(en)?t?_?(id|no|num|number)|event|gtid"),
}
_PAIRS = {
    **{
        name: _Guess(rf"{symbol}_?{role[0]}|{word}_?{role}|{role}_?{word}", quantity)
        for role in ("prompt", "delayed")
        for name, symbol, word, quantity in (
            (f"e_{role}_mev", "e", "(e|energy)", Energy),
            (f"r_{role}_m", "r", "(r|radius)", Length),
        )
    },
    "dr_m": _Guess(r"d(elta)?_?r|distance", Length),
    "dt_ns": _Guess(r"d(elta)?_?t|delay", Time),
    "run": _RUN,
}
# Three would be any table of positions.
_FEWEST_FOUND = 4


def needs_no_map(trees: Trees) -> bool:
    ours = {*REQUIRED}, _PAIRS.keys() - {"run"}
    return any(
        names <= {name.strip().lower() for name in columns} for columns in trees.values() for names in ours
    )


def propose_column_map(trees: Trees) -> str | None:
    """TOML for `--columns`; None if no table seems to hold triggers or pairs."""
    if preset := _fitting_preset(trees):
        return preset
    options = [
        (sum(guess.find(columns) is not None for guess in guesses.values() if guess.quantity), section, tree)
        for section, guesses in (("triggers", _TRIGGERS), ("pairs", _PAIRS))
        for tree, columns in trees.items()
    ]
    found, section, tree = max(options, key=lambda option: option[0], default=(0, "", None))
    return _guessed(section, tree, trees[tree]) if found >= _FEWEST_FOUND else None


def blank_column_map(trees: Trees) -> str:
    """For triggers, in the table with most columns."""
    tree = max(trees, key=lambda name: len(trees[name]))
    return _guessed("triggers", tree, trees[tree])


def _fitting_preset(trees: Trees) -> str | None:
    names = [name for columns in trees.values() for name in columns]
    for path in sorted(PRESETS.glob("*.toml")):
        text = path.read_text(encoding="utf-8")
        if path.stem == "ratpac":
            text = _with_own_fitters(text, names)
        preset = ColumnMap.model_validate(tomllib.loads(text))
        if {*preset.triggers.named_columns, *preset.pairs.named_columns} <= {*names}:
            return text
    return None


def _with_own_fitters(text: str, names: list[str]) -> str:
    for prefix, usual in (("validposition_", "quadfitter"), ("validenergy_", "mimir")):
        fitters = [name.removeprefix(prefix) for name in names if re.fullmatch(prefix + r"\w+", name)]
        if fitters and usual not in fitters:
            text = text.replace(f'_{usual}"', f'_{fitters[0]}"')
    return text


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=not name.isprintable())


def _guessed(section: str, tree: str | None, columns: Mapping[str, str]) -> str:
    lines = [
        "# Columns were matched by their names. Check each, and replace every question mark.",
        f"[{section}]",
    ]
    lines += [f"tree = {_quoted(tree)}"] if tree not in (None, "/") and tree else []
    for name, guess in (_TRIGGERS if section == "triggers" else _PAIRS).items():
        found = guess.find(columns)
        halves = [half for part in (_SECONDS, _NANOSECONDS) if (half := part.find(columns))]
        if name == "time_ns" and len(halves) == 2:
            whole, rest = (_quoted(half[0]) for half in halves)
            lines.append(
                f'time_ns = [{{ column = {whole}, unit = "s" }}, {{ column = {rest}, unit = "ns" }}]'
            )
        elif guess.quantity is None:
            lines.append(f"{name} = {_quoted(found[0])}" if found else f'# {name} = "..."')
        else:
            column, unit = found or ("?", "?")
            notes = [columns[column]] if found else []
            notes += [
                f"units: {', '.join(guess.quantity.UNITS)}".replace("ticks", "ticks (with tick_ns)")
            ] * (unit == "?")
            lines.append(f'{name} = {{ column = {_quoted(column)}, unit = "{unit}" }}  # {"; ".join(notes)}')
    flags = [_quoted(name) for name in columns if re.search("valid|good|ok$", name, re.IGNORECASE)]
    if section == "triggers":
        lines += ['# triggered = ["evid >= 0"]  # other rows are no triggers', '# is_muon = ["nhits > 5000"]']
    example = ", ".join(flags[:5]) or '"fit_ok", "flags & 0x3 == 0"'
    lines.append(f"# valid = [{example}]  # other rows are dropped")
    return "\n".join(lines) + "\n"
