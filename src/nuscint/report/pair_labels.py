"""How pair columns and measured values are shown."""

import math

import numpy as np

SIGNAL_COLOUR, BACKGROUND_COLOUR, CUTS_COLOUR = "#c8402f", "#2f6fb3", "#2a8a4a"

# Each column's name, its unit as shown, and the factor that gives that unit.
_INPUTS = {
    "e_prompt_mev": ("prompt energy", "MeV", 1),
    "e_delayed_mev": ("delayed energy", "MeV", 1),
    "r_prompt_m": ("prompt radius", "m", 1),
    "r_delayed_m": ("delayed radius", "m", 1),
    "cos_theta_prompt": ("prompt cos θ", "", 1),
    "cos_theta_delayed": ("delayed cos θ", "", 1),
    "phi_prompt": ("prompt φ", "rad", 1),
    "phi_delayed": ("delayed φ", "rad", 1),
    "dr_m": ("distance", "m", 1),
    "dt_ns": ("delay", "µs", 1e-3),
}


def title(name: str) -> str:
    return _INPUTS[name][0]


def axis_label(name: str) -> str:
    text, unit, _ = _INPUTS[name]
    return f"{text} [{unit}]" if unit else text


def shown(name: str, values: np.ndarray | float) -> np.ndarray:
    """In the unit of `axis_label`."""
    return np.asarray(values) * _INPUTS[name][2]


def value_text(name: str, value: float) -> str:
    return f"{shown(name, value):.{0 if name == 'dt_ns' else 2}f}"


def with_value(name: str, value: float) -> str:
    return f"{title(name)} = {value_text(name, value)} {_INPUTS[name][1]}".rstrip()


def measured(value_and_error: tuple[float, float], factor: float = 1.0, digits: int = 2) -> str:
    value, error = value_and_error
    return f"{factor * value:.{digits}f} ± {factor * error:.{digits}f}" if math.isfinite(value) else "n/a"
