"""The `nuscint` command: parse, call the library, print."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from nuscint import __version__
from nuscint.cli import atmospheric, reactor
from nuscint.cli.shared import Json, OutputFolder, command_group, emit
from nuscint.errors import InputError

app = command_group("Reactor antineutrino selection and atmospheric neutrino directions.")
app.add_typer(reactor.app, name="reactor")
app.add_typer(atmospheric.app, name="atmospheric")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"nuscint {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Reactor antineutrino selection and atmospheric neutrino directions."""


@app.command()
def demo(output: OutputFolder = Path("nuscint-demo"), as_json: Json = False) -> None:
    """Run both jobs with the built-in models and write one HTML report."""
    from nuscint.demo import run_demo

    emit({"report": run_demo(output)}, as_json)


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("nuscint")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="nuscint")
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
