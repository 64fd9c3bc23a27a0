"""Work that is done in parts, each kept on disk, so that repeating a killed job does only the rest."""

import glob
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from nuscint import __version__
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_file, require_writable_folder
from nuscint.io.cache import cache_folder, keyed_name
from nuscint.parallel import Farm
from nuscint.progress import log, track


@contextmanager
def parts_folder(output: str | Path | None) -> Iterator[Path]:
    """A hidden folder beside `output`. It goes when the work is done, or when the input turns out to be bad."""
    beside = (cache_folder() / uuid4().hex if output is None else Path(output)).resolve()
    folder = beside.with_name(f".{beside.name}.parts")
    require_writable_folder(folder)
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except BaseException as error:
        if output is None or (is_new and isinstance(error, InputError)):
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            folder.rmdir()  # Only if no part was finished.
        raise
    # A job that was killed outright has also left the start of its output.
    for leftover in (folder, *beside.parent.glob(f".{glob.escape(beside.name)}.????????.unfinished")):
        shutil.rmtree(leftover, ignore_errors=True)


def finished_parts[Task](
    farm: Farm,
    folder: Path,
    identity: object,
    work: Callable[[Task, Path], Any],
    tasks: Sequence[Task],
    label: str,
) -> Iterator[tuple[Path, Any]]:
    """For each task in order, the stem of its files and its record.

    `work` writes files whose names start with the stem, and returns the record. That and `identity`, which
    holds all that the results depend on, must be fit for JSON.
    """
    job = keyed_name("part", "", [__version__, identity])
    stems = [folder / f"{job}-{number}" for number in range(len(tasks))]
    if done := sum(stem.with_suffix(".json").exists() for stem in stems):
        log.info("%s: %d of %d parts are finished already", label, done, len(tasks))
    records = farm.map(partial(_finish, work), zip(tasks, stems, strict=True))
    return zip(stems, track(records, f"{label}, parts", len(tasks)), strict=True)


def require_shared(folder: Path) -> None:
    if not folder.is_dir():
        raise InputError(
            f"{folder}: a worker cannot see this folder. Write to a disk that all workers share."
        )


def _finish[Task](work: Callable[[Task, Path], Any], part: tuple[Task, Path]) -> Any:
    task, stem = part
    require_shared(stem.parent)
    # The record comes last, and so marks the part as finished.
    record = stem.with_suffix(".json")
    if not record.exists():
        text = json.dumps(work(task, stem))
        with atomic_file(record) as staged:
            staged.write_text(text, encoding="utf-8")
    return json.loads(record.read_bytes())
