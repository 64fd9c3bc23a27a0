"""From a generator's events to particles at a vertex, with their truth."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.errors import InputError
from nuscint.io.flux import read_honda_table
from nuscint.io.generators import GeneratorEvents, read_generator_events
from nuscint.simulation.atmospheric.flux import Flux, built_in_flux
from nuscint.simulation.atmospheric.gun import frame_about
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport.species import INDEX, MASS, PDG

PACKAGED_EVENTS = Path(__file__).parent / "data" / "genie_test_events.parquet"


def event_identity(*values: object) -> np.int64:
    """A positive number that stands for these values."""
    digest = hashlib.blake2b(repr(values).encode(), digest_size=8).digest()
    return np.int64(int.from_bytes(digest) >> 1)


def generator_event_id(events: GeneratorEvents, row: int) -> np.int64:
    """The same number for an interaction in whatever Parquet file or row it stands, however it is turned."""
    particles = events.particles(row)
    p4 = np.vstack([events.nu_p4[row], events.p4[particles]])
    return event_identity(events.pdg[particles].tolist(), np.rint(1e4 * p4).astype(np.int64).tolist())


class Neutrinos:
    """A generator's sound events, turned and weighted. Without a file, the packaged ones."""

    def __init__(
        self, file: Path | None = None, flux_table: Path | None = None, from_power_law: bool = False
    ):
        path = file or PACKAGED_EVENTS
        self.events = events = read_generator_events(path)
        for code in np.setdiff1d(events.pdg, PDG):
            events.mark(events.holding(events.pdg == code), f"unknown particle {code}")
        self.rows = np.flatnonzero(events.defect == "")
        if not len(self.rows):
            reasons = "; ".join(f"{count} with {reason}" for reason, count in events.defects.items())
            raise InputError(f"{path}: every event is defective ({reasons}). Check the generator's run.")
        momenta = events.nu_p4[self.rows, :3]
        self._all_along_z = bool(np.all(np.hypot(momenta[:, 0], momenta[:, 1]) < 1e-6 * momenta[:, 2]))
        self._flux = Flux(read_honda_table(flux_table) if flux_table else built_in_flux())
        self._reweight = file is None or from_power_law
        # Generators store a cross-section as the weight; only its variation matters here.
        mean_weight = events.weight[self.rows].mean()
        self._weights = events.weight / mean_weight if mean_weight > 0 else np.ones(len(events))

    def interaction(
        self, index: int, vertex_m: np.ndarray, rng: np.random.Generator
    ) -> tuple[Primaries, dict[str, Any]]:
        events, row = self.events, self.rows[index % len(self.rows)]
        nu_pdg, energy_gev = int(events.nu_pdg[row]), events.nu_p4[row, 3]
        pdg, p4 = events.pdg[events.particles(row)], events.p4[events.particles(row)]
        # A particle at rest has no direction of its own.
        momenta = np.where(p4[:, :3].any(axis=1, keepdims=True), p4[:, :3], [0.0, 0.0, 1.0])
        directions = momenta / np.linalg.norm(momenta, axis=1, keepdims=True)
        if self._all_along_z:
            direction = self._flux.draw_direction(nu_pdg, energy_gev, rng)
            directions = directions @ frame_about(direction, rng)
        else:
            direction = events.nu_p4[row, :3] / np.linalg.norm(events.nu_p4[row, :3])
        # Stored energies are rounded, so masses come from the codes.
        kinetic_mev = np.maximum(1e3 * p4[:, 3] - MASS[[INDEX[code] for code in pdg.tolist()]], 0.0)

        own_flavour = (pdg == nu_pdg) | (pdg == nu_pdg - np.sign(nu_pdg))
        lepton = np.lexsort((p4[:, 3], (np.abs(pdg) >= 11) & (np.abs(pdg) <= 16), own_flavour))[-1]
        flux_weight = self._flux.over_power_law(nu_pdg, energy_gev) if self._reweight else 1.0
        truth = {
            "direction": direction,
            "energy_gev": np.float64(energy_gev),
            "nu_pdg": np.int32(nu_pdg),
            "charged_current": np.bool_(pdg[lepton] % 2),
            "lepton_pdg": np.int32(pdg[lepton]),
            "lepton_direction": directions[lepton],
            "lepton_energy_gev": np.float64(p4[lepton, 3]),
            "weight": np.float64(self._weights[row] * flux_weight),
            "generator_row": np.int64(row),
            "generator_event": generator_event_id(events, row),
        }
        return Primaries(pdg, kinetic_mev, directions, vertex_m), truth
