"""Atmospheric neutrinos: from PMT waveforms to the neutrino's direction, with an uncertainty."""

from typing import TYPE_CHECKING

from nuscint.lazy import lazy_names

if TYPE_CHECKING:
    from nuscint.atmospheric.calibration import calibrate
    from nuscint.atmospheric.evaluation import evaluate
    from nuscint.atmospheric.exporting import export
    from nuscint.atmospheric.extraction import feature_arrays, features
    from nuscint.atmospheric.reconstruction import reconstruct, reconstruct_features
    from nuscint.atmospheric.remaking import waveforms
    from nuscint.atmospheric.simulation import simulate, simulated_events
    from nuscint.atmospheric.training import train
    from nuscint.atmospheric.validation import validate
    from nuscint.direction.models import load_model
    from nuscint.simulation.atmospheric.source import GunSettings, SourceSettings

__all__ = [
    "GunSettings",
    "SourceSettings",
    "calibrate",
    "evaluate",
    "export",
    "feature_arrays",
    "features",
    "load_model",
    "reconstruct",
    "reconstruct_features",
    "simulate",
    "simulated_events",
    "train",
    "validate",
    "waveforms",
]

_MODULES = {
    "GunSettings": "simulation.atmospheric.source",
    "SourceSettings": "simulation.atmospheric.source",
    "calibrate": "atmospheric.calibration",
    "evaluate": "atmospheric.evaluation",
    "export": "atmospheric.exporting",
    "feature_arrays": "atmospheric.extraction",
    "features": "atmospheric.extraction",
    "load_model": "direction.models",
    "reconstruct": "atmospheric.reconstruction",
    "reconstruct_features": "atmospheric.reconstruction",
    "simulate": "atmospheric.simulation",
    "simulated_events": "atmospheric.simulation",
    "train": "atmospheric.training",
    "validate": "atmospheric.validation",
    "waveforms": "atmospheric.remaking",
}
__getattr__, __dir__ = lazy_names(__name__, _MODULES)
