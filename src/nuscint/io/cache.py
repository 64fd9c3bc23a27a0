"""Files that take minutes to make from a detector description, and are therefore kept."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path

from nuscint.io.atomic import atomic_file
from nuscint.progress import log


def cache_folder() -> Path:
    return Path(os.environ.get("NUSCINT_CACHE") or Path.home() / ".cache" / "nuscint")


def keyed_name(stem: str, suffix: str, depends_on: object) -> str:
    """A file name that changes with anything in `depends_on`, which must be fit for JSON."""
    digest = hashlib.sha256(json.dumps(depends_on, sort_keys=True).encode()).hexdigest()
    return f"{stem}-{digest[:12]}{suffix}"


def packaged_or_cached(packaged: Path, make: Callable[[Path], None]) -> Path:
    """The package's own file if it exists; else one of that name in the cache, made on first use."""
    if packaged.exists():
        return packaged
    cached = cache_folder() / packaged.name
    if not cached.exists():
        log.info("Making %s for this detector. This happens once.", cached)
        with atomic_file(cached) as staged:
            make(staged)
    return cached
