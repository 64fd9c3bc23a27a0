"""Write docs/commands.md and docs/api.md from the command and the public names.

Usage: python scripts/write_reference.py
"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

import nuscint
from nuscint.cli import app

DOCS = Path(__file__).parents[1] / "docs"
NOTE = "<!-- Written by scripts/write_reference.py. Change the help texts and docstrings, then run it. -->"


def commands_page() -> str:
    lines = [
        NOTE,
        "# Commands",
        "",
        "Every command takes `--help`. `--json` prints its summary as one JSON object on standard output; progress",
        "goes to standard error. Bad input ends it with exit code 2, one message and no partial output.",
    ]
    for name, command in _commands("nuscint", typer.main.get_command(app)):
        arguments = [_metavar(p) for p in command.params if p.param_type_name == "argument"]
        lines += ["", f"## `{' '.join([name, *arguments])}`", "", " ".join(command.help.split()), ""]
        lines += ["| Option | Meaning | Default |", "|---|---|---|"]
        lines += [_row(parameter) for parameter in command.params if parameter.name != "as_json"]
    return "\n".join(lines) + "\n"


def _commands(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    for word, below in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", below)
    if not hasattr(command, "commands"):
        yield name, command


def _metavar(argument: Any) -> str:
    return argument.metavar or argument.name.upper() + "..." * (argument.nargs < 0)


def _row(parameter: Any) -> str:
    names = [_metavar(parameter)] if parameter.param_type_name == "argument" else parameter.opts
    meaning, _, stated = (parameter.help or "").partition(" [default: ")
    value = parameter.default
    if parameter.required or value is None or value is False:
        default = "required" if parameter.required else stated.rstrip("]")
    else:
        default = f"`{' '.join(map(str, value)) if isinstance(value, tuple) else value}`"
    cells = ", ".join(f"`{name}`" for name in [*names, *parameter.secondary_opts]), meaning, default
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def api_page() -> str:
    lines = [
        NOTE,
        "# Python API",
        "",
        "These names are public; all others may change. Each verb is a [command](commands.md), whose options",
        "explain its arguments. A `TableLike` is a path, a dict of arrays, or a pandas, Polars or Arrow table.",
        "A `DetectorLike`, `ModelLike` or `ColumnsLike` is a built-in name, a path or the loaded object; a column",
        "map may also be a dict. Progress goes to the logger `nuscint`.",
    ]
    for module in (nuscint, nuscint.reactor, nuscint.atmospheric):
        lines += ["", f"## `{module.__name__}`", "", inspect.getdoc(module)]
        for name in [name for name in module.__all__ if not name.startswith("_")]:
            item = getattr(module, name)
            lines += ["", f"### `{module.__name__}.{name}`", "", "```text", *_declaration(item), "```"]
            lines += ["", inspect.cleandoc(item.__doc__)] if item.__doc__ else []
            result = getattr(item, "__annotations__", {}).get("return")
            if "summary" in getattr(result, "__annotations__", {}):
                fields = ", ".join(f"`{field}`" for field in result.__annotations__)
                told = (
                    ""
                    if result.__doc__.startswith(f"{result.__name__}(")
                    else " " + " ".join(result.__doc__.split())
                )
                lines += ["", f"The result has {fields}.{told}"]
    return "\n".join(lines) + "\n"


def _declaration(item: Any) -> list[str]:
    """As the source has it, since aliases read better than what they stand for."""
    source = textwrap.dedent(inspect.getsource(item))
    node = ast.parse(source).body[0]
    if isinstance(node, ast.FunctionDef):
        return [*source.splitlines()[node.lineno - 1 : node.body[0].lineno - 1]]
    fields = [f"    {ast.unparse(line)}" for line in node.body if isinstance(line, ast.AnnAssign)]
    return [f"class {node.name}({', '.join(map(ast.unparse, node.bases))}):", *fields]


PAGES = {"commands.md": commands_page, "api.md": api_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), encoding="utf-8")
