"""The sections of a report on angular resolution."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from matplotlib.figure import Figure

from nuscint.direction.results import Results
from nuscint.direction.scores import Row
from nuscint.errors import InputError
from nuscint.report import direction_figures as draw
from nuscint.report.learning import Histories, learning_figure
from nuscint.report.page import Section, Table

# Column: heading, factor, digits.
_FIGURES = {
    "angle68_deg": ("68 % angle (°)", 1, 1),
    "lepton_angle68_deg": ("True lepton (°)", 1, 1),
    "zenith_std_deg": ("Zenith spread (°)", 1, 1),
    "up_down_confusion": ("Up for down, or down for up (%)", 100, 1),
    "cone_coverage": ("In cone (%)", 100, 1),
    "energy_miss68": ("Energy, 68 % within (%)", 100, 1),
    "vertex_miss68_m": ("Vertex, 68 % within (cm)", 100, 1),
    "change_deg": ("Change (°)", 1, 2),
    "value": ("Value", 1, 3),
}
_POINTING = ("angle68_deg", "lepton_angle68_deg", "zenith_std_deg", "up_down_confusion", "cone_coverage")
_ERRORS = "Weighted by the sample's weights. Errors are from a bootstrap over generator events."


def _table(rows: Sequence[Row], columns: Sequence[str], caption: str = "") -> Table:
    def cell(row: Row, column: str) -> object:
        if column not in _FIGURES:
            return row[column]
        _, factor, digits = _FIGURES[column]
        value, error = factor * row[column], factor * row[f"{column}_error"]
        return "n/a" if np.isnan(value) else f"{value:.{digits}f} ± {error:.{digits}f}"

    header = [_FIGURES[column][0] if column in _FIGURES else column.capitalize() for column in columns]
    return Table(header, [[cell(row, column) for column in columns] for row in rows], caption)


def _drawn(figures: Mapping[str, Figure | None]) -> dict[str, Figure]:
    return {name: figure for name, figure in figures.items() if figure is not None}


def resolution_section(results: Results, lead_in: str = "") -> Section:
    groups = list(dict.fromkeys(row["group"] for row in results.resolution))
    rows = sorted(results.resolution, key=lambda row: groups.index(row["group"]))
    tables = [_table(rows, ["group", "events", "model", *_POINTING], _ERRORS)]
    return Section(
        "Angular resolution",
        f"{lead_in} The angle to the true neutrino that 68 % of events stay within, on simulated events "
        "that no model here was trained on. An unusable event counts as 180°. For comparison, "
        "arXiv:2310.06281 has 19.5° (muon flavour) and 22.6° (electron flavour) for 1 to 20 GeV, on its "
        "own simulation.".strip(),
        tables,
        {"opening-angle": draw.opening_angle_figure(results.scores)} if draw.kinds_in(results.scores) else {},
    )


def evaluation_sections(
    results: Results, event: np.ndarray, positions_m: np.ndarray, histories: Histories
) -> list[Section]:
    """`event` has one event's features, to draw."""
    sections, kinds = [resolution_section(results)], draw.kinds_in(results.scores)
    if results.against_first_model:
        table = _table(results.against_first_model, ["group", "model", "angle68_deg", "change_deg"])
        text = f"Each model's angle minus that of {next(iter(results.scores))}, with the paired error."
        sections.append(Section("Model against model", text, [table]))
    if kinds:
        sections += _binned_sections(results, kinds)
    if extras := [
        row
        for row in results.resolution
        if not np.isnan([row["energy_miss68"], row["vertex_miss68_m"]]).all()
    ]:
        tables = [_table(extras, ["model", "group", "energy_miss68", "vertex_miss68_m"])]
        if results.flavour:
            caption = "Areas under the ROC curve, each flavour against the rest. 0.5 is a blind guess."
            tables.append(_table(results.flavour, ["model", "case", "figure", "value"], caption))
        sections.append(Section("Energy, vertex and flavour", "The energy assumes charged current.", tables))
    if results.changes:
        cases = dict.fromkeys(row["case"] for row in results.zenith_width_changes)
        sections.append(
            Section(
                "With the model frozen",
                "The change of the 68 % angle under variations, and on other samples. Where the events are the same, "
                "the difference is paired.",
                [
                    _table(
                        results.changes,
                        ["model", "case", "group", "events", "paired", "angle68_deg", "change_deg"],
                    )
                ],
                {
                    f"zenith-change-{n}": draw.zenith_change_figure(results, case)
                    for n, case in enumerate(cases, 1)
                },
            )
        )
    if histories:
        text = (
            "The losses of different methods do not compare. One that still falls may gain from more epochs."
        )
        sections.append(Section("Training", text, figures={"learning": learning_figure(histories)}))
    # Not every detector's tubes fit on the grid.
    with suppress(InputError):
        figures = {"flat-grid": draw.grid_figure(event, positions_m)}
        sections.append(Section("One event on the flat grid", "As EfficientNet sees it.", figures=figures))
    return sections


def _binned_sections(results: Results, kinds: list[str]) -> list[Section]:
    by_energy = [("angle68_deg", "energy_gev"), ("zenith_width_deg", "energy_gev")]
    by_place = [
        ("angle68_deg", "visible_gev"),
        ("angle68_deg", "radius_m"),
        ("zenith_bias_deg", "cos_zenith"),
    ]
    with_all = list(dict.fromkeys([*kinds, *(row["group"] for row in results.binned)]))
    return [
        Section(
            "Against energy, radius and zenith",
            "Bins of neutrino energy are 1 GeV wide, or as much wider as it takes to hold 20 events.",
            figures=_drawn(
                {
                    "resolution-by-energy": draw.binned_figure(results, by_energy, kinds),
                    "resolution-by-place": draw.binned_figure(results, by_place, kinds),
                }
            ),
        ),
        Section(
            "Zenith",
            "The zenith angle is 0°, and its cosine +1, for a neutrino that comes from above. "
            "migration.csv has the chance of each reconstructed cosine, given the true one.",
            figures={f"zenith-{kind.split()[0]}": draw.zenith_figure(results.scores, kind) for kind in kinds},
        ),
        Section(
            "Cones",
            "A calibrated cone holds the truth in 68 % of events, whatever their visible energy.",
            figures=_drawn(
                {"cones": draw.binned_figure(results, [("cone_coverage", "visible_gev")], with_all)}
            ),
        ),
    ]
