"""Outputs that appear whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from nuscint.errors import InputError


def require_file(path: str | Path) -> Path:
    """`path`, if it is a file with something in it."""
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.stat().st_size == 0:
        raise InputError(f"{path}: the file is empty. Copy or write it again.")
    return path


def file_stamp(path: str | Path) -> tuple[str, int, int]:
    """Changes when the file is written again."""
    status = Path(path).stat()
    return str(path), status.st_size, status.st_mtime_ns


def refuse_overwriting(output: str | Path, inputs: Iterable[object]) -> None:
    """Inputs that are not paths, such as tables in memory, are ignored."""
    target = Path(output)
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).exists() and target.exists():  # noqa: SIM102
            if target.samefile(source):
                raise InputError(f"{output}: the output would replace an input. Choose another name.")


@contextmanager
def _staging_folder(beside: Path) -> Iterator[Path]:
    try:
        beside.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f".{beside.name}.", suffix=".unfinished", dir=beside.parent))
    except OSError as error:
        raise InputError(f"{beside}: cannot write there ({error.strerror}). Choose another place.") from None
    try:
        yield folder
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        reason = os.strerror(error.errno)
        raise OSError(f"{beside}: not written ({reason}). Make room, and repeat the command.") from error
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def require_writable_folder(path: str | Path, inputs: Iterable[object] = ()) -> None:
    """Fail now, not after the work, if `path` cannot become an output folder."""
    path = Path(path).resolve()
    refuse_overwriting(path, inputs)
    if path.is_file():
        raise InputError(f"{path}: this is a file. Give a folder for the output.")
    nearest = next(folder for folder in (path, *path.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f"{path}: cannot write there. Choose another place.")


@contextmanager
def atomic_file(path: str | Path, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds."""
    path = Path(path)
    refuse_overwriting(path, inputs)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give a file name for the output.")
    with _staging_folder(path) as folder:
        # The name hides from patterns such as **/*.parquet, should the job be killed.
        yield folder / "part"
        (folder / "part").replace(path)


@contextmanager
def atomic_directory(path: str | Path, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yield a temporary folder, whose files move into `path` if the block succeeds.

    Other files that `path` already holds are left alone.
    """
    path = Path(path).resolve()
    inputs = list(inputs)
    require_writable_folder(path)
    with _staging_folder(path / "output" if path.is_dir() else path) as folder:
        staged = folder / "part"
        staged.mkdir()
        yield staged
        if not path.exists():
            staged.rename(path)
            return
        files = [file.relative_to(staged) for file in staged.rglob("*") if file.is_file()]
        for file in files:
            refuse_overwriting(path / file, inputs)
        for file in files:
            (path / file).parent.mkdir(parents=True, exist_ok=True)
            (staged / file).replace(path / file)
