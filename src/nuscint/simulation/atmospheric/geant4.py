"""Transport by Geant4 itself, through the optional package geant4-python-application."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.simulation.atmospheric.deposits import CHERENKOV_INDEX, WINDOW_NS, Deposits, Profile
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport.species import INDEX, IS_NEUTRINO, SPECIES

PHYSICS_LIST = "FTFP_BERT_HP"
_CUTS = (
    "/run/setCut 0.1 mm",
    "/run/setCutForAGivenParticle gamma 1 mm",
    "/run/setCutForAGivenParticle proton 0 mm",
)
_FIELDS = {
    "id",
    "track_id",
    "track_particle",
    "step_energy",
    "step_time",
    "step_position",
    "step_track_kinetic_energy",
}
_LONGEST_SEGMENT_M = 0.3
# A neutral particle's local deposit stands for a slow electron or a recoil, which quench like this.
_PHOTON_MEV_PER_CM, _RECOIL_MEV_PER_CM = 25.0, 1000.0
_BY_NAME = {species.name: species for species in SPECIES}

_GDML = """<?xml version="1.0" encoding="utf-8"?>
<gdml>
  <materials>
    <material name="scintillator" state="liquid"><D value="{density}" unit="g/cm3"/>{fractions}</material>
  </materials>
  <solids><orb name="ball" r="{radius_m}" lunit="m"/></solids>
  <structure><volume name="World"><materialref ref="scintillator"/><solidref ref="ball"/></volume></structure>
  <setup name="Default" version="1.0"><world ref="World"/></setup>
</gdml>
"""


def geant4_problem() -> str | None:
    """Why Geant4 cannot run here, with the mend, or None if it can."""
    if importlib.util.find_spec("geant4_python_application") is None:
        return 'Geant4 is not installed. Run pip install ".[geant4]"; docs/atmospheric-transport.md lists its needs.'
    from geant4_python_application.files import datasets

    # Checked here because the package would otherwise start a large download unasked.
    if (
        datasets.missing_datasets(datasets.application_data_directory())
        and not datasets.installation_datasets()
    ):
        return (
            f"Geant4's data sets (2.2 GB) are not in {datasets.application_data_directory()}. "
            'Fetch them with: python -c "import geant4_python_application as g; g.install_datasets()"'
        )
    return None


@contextmanager
def _standard_output_discarded() -> Iterator[None]:
    """A process that starts in this block cannot print Geant4's banners into our output."""
    sys.stdout.flush()
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


class Geant4Transport:
    """The same task as `FastTransport`, in a process of its own, which `close` ends."""

    def __init__(self, detector: Detector, world_radius_m: float):
        if problem := geant4_problem():
            raise InputError(problem)
        from geant4_python_application import Application

        scintillator = detector.scintillator
        shares = {element: share for element, share in scintillator.mass_fractions if share}
        fractions = "".join(
            f'<fraction n="{share / sum(shares.values())}" ref="G4_{element}"/>'
            for element, share in shares.items()
        )
        gdml = _GDML.format(density=scintillator.density_g_cm3, fractions=fractions, radius_m=world_radius_m)
        self._world_radius_m = world_radius_m
        self._birks_cm_per_mev = detector.optics.birks_g_cm2_mev / scintillator.density_g_cm3
        with _standard_output_discarded():
            self._application = Application(gdml=gdml, physics=PHYSICS_LIST, seed=1).start()
        self._application.set_event_fields(_FIELDS).commands(list(_CUTS)).initialize()

    def close(self) -> None:
        self._application.stop()

    def follow(self, primaries: Primaries, rng: np.random.Generator) -> tuple[Deposits, float]:
        """The light sources, and the kinetic energy in MeV that left the ball (neutrinos aside)."""
        import awkward as ak

        first, second = rng.integers(1, 2**31 - 1, 2)
        self._application.command(f"/random/setSeeds {first} {second}")
        # The package takes keV and cm, and makes a Geant4 event of each primary.
        shots = [
            {
                "particle": SPECIES[INDEX[int(pdg)]].name,
                "energy": max(1e3 * float(kinetic_mev), 1.0),
                "position": dict(zip("xyz", (100 * primaries.vertex_m).tolist(), strict=True)),
                "direction": dict(zip("xyz", direction.tolist(), strict=True)),
            }
            for pdg, kinetic_mev, direction in zip(
                primaries.pdg, primaries.kinetic_mev, primaries.direction, strict=True
            )
        ]
        return self._light_of(self._application.run(ak.Array(shots)).track)

    def _light_of(self, tracks: Any) -> tuple[Deposits, float]:
        """Steps come as their end points, in mm, microseconds and keV. A track's first is its start."""
        import awkward as ak

        def by_step(values: Any) -> np.ndarray:
            return ak.to_numpy(ak.flatten(values, axis=None))

        counts = by_step(ak.num(tracks.step.energy, axis=2))
        names, kind_of_track = np.unique(ak.to_numpy(ak.flatten(tracks.particle)), return_inverse=True)
        kinds = np.array([_properties(str(name)) for name in names])
        mass, charge, profile, is_neutrino = np.repeat(kinds[kind_of_track], counts, axis=0).T
        position_m = 1e-3 * np.column_stack([by_step(tracks.step.position[axis]) for axis in "xyz"])
        time_ns = 1e3 * by_step(tracks.step.time)
        lost_mev = 1e-3 * by_step(tracks.step.energy)
        kinetic_mev = 1e-3 * by_step(tracks.step.track_kinetic_energy)

        in_time = time_ns <= WINDOW_NS
        at_edge = np.linalg.norm(position_m, axis=1) > self._world_radius_m - 1e-6
        escaped_mev = float(kinetic_mev[at_edge & in_time & (is_neutrino == 0)].sum())

        shines = in_time & (lost_mev > 0)
        shines[(np.cumsum(counts) - counts)[counts > 0]] = False
        ends = np.flatnonzero(shines)
        lost_mev, mass, charge, profile = lost_mev[ends], mass[ends], charge[ends], profile[ends]
        starts = np.where(charge == 0, ends, ends - 1)
        length_m = np.linalg.norm(position_m[ends] - position_m[starts], axis=1)
        local = np.where(mass == 0, _PHOTON_MEV_PER_CM, _RECOIL_MEV_PER_CM)
        mev_per_cm = np.where(length_m > 0, lost_mev / np.maximum(100 * length_m, 1e-12), local)
        energy = mass + (kinetic_mev[ends - 1] - lost_mev / 2).clip(1e-9)
        beta = np.sqrt(1 - (mass / energy) ** 2).clip(1e-6)
        steps = Deposits(
            start_m=position_m[starts],
            end_m=position_m[ends],
            start_ns=time_ns[starts],
            end_ns=time_ns[ends],
            visible_mev=lost_mev / (1 + self._birks_cm_per_mev * mev_per_cm),
            profile=profile.astype(np.uint8),
            cherenkov_m=charge**2 * length_m * (1 - 1 / (CHERENKOV_INDEX * beta) ** 2).clip(0),
            beta=beta,
        )
        return steps.cut_to(_LONGEST_SEGMENT_M), escaped_mev


def _properties(name: str) -> tuple[float, int, Profile, bool]:
    """Mass, charge, time profile and whether it is a neutrino, of a particle by its name in Geant4."""
    if name not in _BY_NAME:
        # Nuclei, which are far too slow for their mass and charge to matter.
        return 4000.0, 1, Profile.PROTON if name in ("deuteron", "triton") else Profile.ALPHA, False
    species = _BY_NAME[name]
    profile = Profile.PROTON if abs(species.pdg) > 1000 else Profile.ELECTRON
    return species.mass_mev, species.charge, profile, bool(IS_NEUTRINO[INDEX[species.pdg]])
