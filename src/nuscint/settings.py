"""The base of every group of settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from nuscint.errors import InputError


class Settings(BaseModel):
    """Frozen, hashable when its fields are, and strict about unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: object = "settings") -> Self:
        """Validate what a user supplied; a fault becomes an `InputError` that names `origin`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()]
            raise InputError(f"{origin}: {'; '.join(faults[:5])}") from None

    def changed(self, **changes: Any) -> Self:
        """A validated copy with some fields replaced."""
        return self.parse({**dict(self), **changes})


def read_toml(path: str | Path) -> dict[str, Any]:
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a valid TOML file in UTF-8: {error}") from None
