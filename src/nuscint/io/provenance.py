"""The record that every output carries: its format, and how it was made."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

from nuscint import __version__
from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.settings import Settings

# Raised when a reader of the previous version would misread any file or model.
FORMAT_VERSION = 1
# The name of the record in Parquet metadata, ROOT files and HDF5 attributes.
PROVENANCE_KEY = "nuscint"


class InputRecord(Settings):
    name: str
    bytes: int | None = None


class Provenance(Settings):
    kind: str
    format_version: int = FORMAT_VERSION
    nuscint_version: str = __version__
    settings: dict[str, Any] = {}  # noqa: RUF012
    seed: int | None = None
    inputs: tuple[InputRecord, ...] = ()
    detector: Detector | None = None

    @classmethod
    def record(
        cls,
        kind: str,
        *,
        settings: Mapping[str, Any] | None = None,
        seed: int | None = None,
        inputs: Iterable[object] = (),
        detector: Detector | None = None,
    ) -> Self:
        """`kind` says what the file holds, such as "triggers". `settings` must be fit for JSON."""
        records = tuple(_describe(source) for source in inputs)
        return cls(kind=kind, settings=dict(settings or {}), seed=seed, inputs=records, detector=detector)

    def to_json(self) -> str:
        return self.model_dump_json()

    @classmethod
    def from_json(cls, text: str | bytes, origin: object) -> Self:
        try:
            values = json.loads(text)
            version = int(values["format_version"])
        except ValueError, KeyError, TypeError:
            raise InputError(f"{origin}: its provenance record is damaged. Write it again.") from None
        if version > FORMAT_VERSION:
            raise InputError(
                f"{origin}: written in format {version} by a newer nuscint; "
                f"this one reads up to format {FORMAT_VERSION}. Upgrade nuscint."
            )
        return cls.parse(values, origin)


def _describe(source: object) -> InputRecord:
    if not isinstance(source, str | Path):
        return InputRecord(name="(in memory)")
    path = Path(source)
    # Folders are left out: a file that is passed on should not reveal where its maker works.
    return InputRecord(name=path.name, bytes=path.stat().st_size if path.is_file() else None)
