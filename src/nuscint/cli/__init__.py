"""The `nuscint` command: parse, call the library, print."""

import logging
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from nuscint import __version__
from nuscint.cli import atmospheric, reactor
from nuscint.cli.shared import Json, OutputFolder, command_group, emit, printable
from nuscint.errors import InputError
from nuscint.process import collect_garbage_rarely, reuse_freed_memory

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


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(help="A table, a file of either job, or a model's folder.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write the column map here.")] = None,
    job: Annotated[
        str | None, typer.Option(help="reactor or atmospheric: whose map, for a file that could serve both.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show what a file holds, and a column map to start from."""
    from nuscint.inspection import inspect

    result = inspect(file, output, job=job)
    if as_json:
        emit(result.summary, as_json)
        return
    emit({k: v for k, v in result.summary.items() if k not in ("tables", "column_map", "output")}, as_json)
    for tree, table in result.summary.get("tables", {}).items():
        print(printable(f"{tree or 'table'}: {table['rows']} rows"))
        width = min(max(map(len, table["columns"]), default=0), 32)
        for name, told in table["columns"].items():
            print(printable(f"  {name:{width}}  {told}"))
    if result.column_map is not None:
        where = f"written to {output}" if output else "to start from; -o map.toml writes it"
        print(f"\n# A map for --columns, {where}.\n{result.column_map}", end="")


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A model's folder or a built-in name.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="model.onnx, or model.h for a pair network.")
    ],
    job: Annotated[
        str | None,
        typer.Option(help="Whose built-in model is meant: reactor or atmospheric. [default: reactor]"),
    ] = None,
    detector: Annotated[
        str | None, typer.Option(help="Give a direction network this detector's tubes.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a network for another framework, with reference inputs and outputs beside it."""
    from nuscint.exporting import export

    emit(export(model, output, job=job, detector=detector), as_json)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        collect_garbage_rarely()
        reuse_freed_memory()
    log = logging.getLogger("nuscint")
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # A batch system ends a job with this signal. Leaving by an exception removes unfinished files.
    on_termination = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        app(arguments, prog_name="nuscint")
    except (InputError, OSError) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        sys.exit(2)
    finally:
        signal.signal(signal.SIGTERM, on_termination)
        log.removeHandler(handler)
