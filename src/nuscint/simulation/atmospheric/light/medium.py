"""The detector's optical properties, tabulated by wavelength for the tracer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.layout import layout_of
from nuscint.detector.optics import LIGHT_M_PER_NS, Refraction
from nuscint.errors import InputError
from nuscint.simulation.atmospheric.random_bits import midpoints

FINE_STRUCTURE = 1 / 137.036
# A "colour" is an index into these bins.
WAVELENGTH_NM = np.arange(201.0, 600.0, 2.0)
BIN_NM = 2.0
INDEX_REFERENCE_NM = 430.0
SPECTRUM_QUANTILES = 4096
OFF_SPHERE = 0.02


class Medium(NamedTuple):
    """Arrays are indexed by colour, except `emission`, which holds equally likely colours."""

    vessel_m: float
    acrylic_m: float
    tubes_m: float
    acrylic_absorption_m: float
    reemission_ns: float
    phase_index: NDArray[np.float64]
    ns_per_m: NDArray[np.float64]
    free_path_m: NDArray[np.float64]
    scattered_share: NDArray[np.float64]
    reemission: NDArray[np.float64]
    water_index: NDArray[np.float64]
    water_ns_per_m: NDArray[np.float64]
    water_absorption_m: NDArray[np.float64]
    efficiency: NDArray[np.float64]
    emission: NDArray[np.int64]


def require_spheres(detector: Detector) -> None:
    """The light is simulated in a spherical vessel, with every tube moved onto one sphere around it."""
    detector.vessel.require_sphere("The simulation")
    tubes_m = detector.pmts.radius_m
    acrylic_m = detector.vessel.radius_m + detector.vessel.acrylic_thickness_m
    radii_m = np.linalg.norm(layout_of(detector.pmts).positions_m, axis=1)
    if np.abs(radii_m / tubes_m - 1).max() > OFF_SPHERE:
        raise InputError(
            f"{detector.name}: the simulation needs the tubes within {OFF_SPHERE:.0%} of pmts.radius_m, "
            f"{tubes_m:g} m, but the table has them from {radii_m.min():.4g} to {radii_m.max():.4g} m. "
            "Correct the radius, or leave out the other tubes."
        )
    if tubes_m <= acrylic_m:
        raise InputError(
            f"{detector.name}: pmts.radius_m must exceed the vessel's outer radius, {acrylic_m:g} m."
        )


def medium_of(detector: Detector) -> Medium:
    require_spheres(detector)
    optics, curves = detector.optics, detector.optics.curves
    acrylic_m = detector.vessel.radius_m + detector.vessel.acrylic_thickness_m

    def linear(values: tuple[float, ...] | np.ndarray) -> NDArray[np.float64]:
        return np.interp(WAVELENGTH_NM, curves.wavelength_nm, values)

    def length(values: tuple[float, ...]) -> NDArray[np.float64]:
        return np.exp(linear(np.log(values)))

    index, group_index = _cauchy(optics.scintillator)
    water_index, water_group_index = _cauchy(optics.water)
    free_path_m = 1 / (1 / length(curves.absorption_m) + 1 / length(curves.rayleigh_m))
    spectrum = np.zeros(len(WAVELENGTH_NM))
    for band in optics.emission:
        spectrum += (
            band.weight
            / band.sigma_nm
            * np.exp(-0.5 * ((WAVELENGTH_NM - band.centre_nm) / band.sigma_nm) ** 2)
        )
    return Medium(
        vessel_m=float(detector.vessel.radius_m),
        acrylic_m=float(acrylic_m),
        tubes_m=float(detector.pmts.radius_m),
        acrylic_absorption_m=float(optics.acrylic_absorption_m),
        reemission_ns=float(optics.reemission_ns),
        phase_index=index,
        ns_per_m=group_index / LIGHT_M_PER_NS,
        free_path_m=free_path_m,
        scattered_share=free_path_m / length(curves.rayleigh_m),
        reemission=linear(curves.reemission_probability),
        water_index=water_index,
        water_ns_per_m=water_group_index / LIGHT_M_PER_NS,
        water_absorption_m=length(curves.water_absorption_m),
        efficiency=linear(curves.relative_efficiency),
        emission=likely_colours(spectrum),
    )


def _cauchy(refraction: Refraction) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Phase and group index: n = A + B / wavelength^2 has the group index A + 3 B / wavelength^2."""
    at_reference = (refraction.group_index - refraction.phase_index) / 2
    dispersion = at_reference * (INDEX_REFERENCE_NM / WAVELENGTH_NM) ** 2
    constant = refraction.phase_index - at_reference
    return constant + dispersion, constant + 3 * dispersion


def likely_colours(spectrum: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.searchsorted(np.cumsum(spectrum) / spectrum.sum(), midpoints(SPECTRUM_QUANTILES))


def cherenkov_photons_per_m(detector: Detector) -> NDArray[np.float64]:
    """The Frank-Tamm yield in each colour, for one metre of `Deposits.cherenkov_m`."""
    per_nm = 2 * np.pi * FINE_STRUCTURE * BIN_NM / WAVELENGTH_NM**2
    return detector.optics.cherenkov_yield_factor * per_nm * 1e9
