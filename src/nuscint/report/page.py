"""One self-contained HTML page from sections of text, tables and figures."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from nuscint import __version__
from nuscint.io.atomic import atomic_file

DOTS_PER_INCH = 90


@dataclass(frozen=True)
class Link:
    """A table cell that leads to the section with this anchor."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    caption: str = ""


@dataclass(frozen=True)
class Bar:
    """A labelled bar from `start` to `end`, as shares of the width."""

    label: str
    start: float
    end: float
    value: str


@dataclass(frozen=True)
class Section:
    """`figures` maps a file name without suffix to its figure. All text is escaped."""

    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    # A section with an anchor is a detail that a `Link` leads to, and stays out of the contents.
    anchor: str = ""
    # Drawn by the browser, so that a page can hold thousands.
    bars: Sequence[Bar] = ()


def new_figure(
    rows: int = 1, columns: int = 1, size: tuple[float, float] | None = None, **subplots: Any
) -> tuple[Figure, Any]:
    """A figure and its axes, made without pyplot: no display and no global state."""
    figure = Figure(figsize=size or (min(5.2 * columns, 12.5), 3.8 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, **subplots)


def literal(text: str) -> str:
    """A user's name for a legend: Matplotlib would take $ for mathematics and hide a leading underscore."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=DOTS_PER_INCH)
    return buffer.getvalue()


def write_page(
    path: Path, title: str, sections: Sequence[Section], figure_folder: Path | None = None
) -> None:
    """With `figure_folder`, each figure is also saved there as a PNG file."""
    images = {name: _png(figure) for section in sections for name, figure in section.figures.items()}
    environment = jinja2.Environment(loader=jinja2.PackageLoader("nuscint.report"), autoescape=True)
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    page = environment.get_template("page.html").render(
        title=title,
        sections=sections,
        images={name: base64.b64encode(image).decode() for name, image in images.items()},
        version=__version__,
    )
    with atomic_file(path) as staged:
        staged.write_text(page, encoding="utf-8")
    if figure_folder is not None:
        figure_folder.mkdir(parents=True, exist_ok=True)
        for name, image in images.items():
            (figure_folder / f"{name}.png").write_bytes(image)
