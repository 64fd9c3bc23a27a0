"""Reactor antineutrino selection and atmospheric neutrino directions in liquid scintillator."""

from importlib import import_module
from typing import Any

from nuscint.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "export", "inspect"]

_VERBS = {"export": "exporting", "inspect": "inspection"}


def __getattr__(name: str) -> Any:
    # The two jobs and the verbs load on first use, so that `nuscint --help` stays quick.
    if name in ("reactor", "atmospheric"):
        return import_module(f"nuscint.{name}")
    if name in _VERBS:
        return getattr(import_module(f"nuscint.{_VERBS[name]}"), name)
    raise AttributeError(f"module 'nuscint' has no attribute {name!r}")
