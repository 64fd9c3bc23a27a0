"""Reactor antineutrino selection and atmospheric neutrino directions in liquid scintillator."""

from importlib import import_module
from types import ModuleType

from nuscint.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__"]


def __getattr__(name: str) -> ModuleType:
    # The two jobs load on first use, so that `nuscint --help` stays quick.
    if name in ("reactor", "atmospheric"):
        return import_module(f"nuscint.{name}")
    raise AttributeError(f"module 'nuscint' has no attribute {name!r}")
