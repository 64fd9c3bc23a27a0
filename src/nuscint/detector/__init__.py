"""The frozen description of a detector, read from TOML."""

from nuscint.detector.description import Detector, DetectorLike, load_detector

__all__ = ["Detector", "DetectorLike", "load_detector"]
