"""Input files, given one by one or in lists."""

import filecmp
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nuscint.errors import InputError
from nuscint.io.atomic import require_file
from nuscint.io.exclusions import listed_lines
from nuscint.io.tables import TableLike, open_table, tree_names

LIST_SUFFIXES = (".txt", ".list", ".lst")
_COMPARED_BYTES = 1 << 14


def with_lists_expanded(sources: Iterable[TableLike]) -> list[TableLike]:
    """A text file stands for the files that it names, one on each line. No file may come twice."""
    expanded: list[TableLike] = []
    for source in sources:
        is_list = isinstance(source, str | Path) and Path(source).suffix.lower() in LIST_SUFFIXES
        expanded += _listed_files(Path(source)) if is_list else [source]
    _refuse_repeats([require_file(source) for source in expanded if isinstance(source, str | Path)])
    return expanded


def _listed_files(path: Path) -> Iterator[Path]:
    """A relative name may start from the list's folder or from the working directory."""
    lines = listed_lines(path)
    if not lines:
        raise InputError(f"{path}: the list names no file. Give one on each line.")
    for number, line in lines:
        name = Path(os.path.expanduser(line))  # noqa: PTH111  (Path's own raises for an unknown user)
        found = [file for file in (path.parent / name, name) if os.path.isfile(file)]  # noqa: PTH113
        if not found:
            raise InputError(
                f"{path}: line {number} names {line[:200]}, but there is no such file. A {path.suffix} file "
                "is read as a list of files; a table in text must end in .csv."
            )
        if not found[0].samefile(found[-1]):
            raise InputError(
                f"{path}: line {number} could mean {found[0]} or {found[1]}. Give the full path."
            )
        yield found[0]


def _refuse_repeats(files: Sequence[Path]) -> None:
    alike: dict[tuple[int, bytes], list[Path]] = {}
    for file in files if len(files) > 1 else ():
        size = file.stat().st_size
        with file.open("rb") as stream:
            stream.seek(max(size - _COMPARED_BYTES, 0) // 2)
            earlier = alike.setdefault((size, hashlib.sha256(stream.read(_COMPARED_BYTES)).digest()), [])
        for other in earlier:
            if file.samefile(other):
                raise InputError(f"{file}: this file is given twice. List it once.")
            if filecmp.cmp(file, other, shallow=False) and _has_rows(file):
                raise InputError(f"{file}: this is a copy of {other}, so its rows are given twice. List one.")
        earlier.append(file)


def _has_rows(file: Path) -> bool:
    for tree in tree_names(file):
        with open_table(file, tree=tree) as table:
            if sum(table.blocks()):
                return True
    return False
