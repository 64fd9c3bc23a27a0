"""Options and output that the commands share. Commands import the library inside their bodies."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from nuscint.io.summary import plain

Output = Annotated[
    Path, typer.Option("--output", "-o", help="The file to write; its suffix gives the format.")
]
OutputFolder = Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Json = Annotated[bool, typer.Option("--json", help="Print the summary as one JSON object.")]
DetectorName = Annotated[str, typer.Option("--detector", help="A preset or a TOML file.")]
OptionalDetector = Annotated[
    str | None, typer.Option("--detector", help="A preset or a TOML file. Files from nuscint carry theirs.")
]
AllowOtherDetector = Annotated[
    bool, typer.Option("--allow-other-detector", help="Use a model that was made for another detector.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Share the work among so many processes here.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Share the work among this Dask scheduler's workers.")
]
Threads = Annotated[
    int | None,
    typer.Option(min=1, help="The most threads of a process. [default: 1 on a worker, else the cores]"),
]


def command_group(help_text: str) -> typer.Typer:
    return typer.Typer(
        help=help_text,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def emit(summary: Mapping[str, Any], as_json: bool) -> None:
    """Print a command's summary on standard output."""
    values = plain(summary)
    print(json.dumps(values) if as_json else "\n".join(map(printable, _lines(values))))


def printable(line: str) -> str:
    """A name from a user's file must not move the terminal's cursor or start a line of its own."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def _lines(summary: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for key, value in summary.items():
        if isinstance(value, dict) and value:
            yield f"{indent}{key}:"
            yield from _lines(value, indent + "  ")
        else:
            yield f"{indent}{key}: {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else "none" if value in (None, {}) else str(value)
