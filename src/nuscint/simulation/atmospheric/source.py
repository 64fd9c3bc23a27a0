"""Where events come from: for a seed and an index, the truth and the light sources of one event."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.io.flux import read_honda_table
from nuscint.io.generators import GeneratorEvents, read_generator_events
from nuscint.settings import Settings
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.flux import Flux, built_in_flux
from nuscint.simulation.atmospheric.gun import GunSettings, fire, frame_about, random_vertex
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport import FastTransport
from nuscint.simulation.atmospheric.transport.species import INDEX, MASS, PDG

__all__ = ["PACKAGED_EVENTS", "EventSource", "GunSettings", "SourceEvent", "SourceSettings"]

PACKAGED_EVENTS = Path(__file__).parent / "data" / "genie_test_events.parquet"
# Particles are followed this far beyond the scintillator, since some come back.
SURROUNDINGS_M = 2.0
# An event is contained if less than this share of its energy is lost to the outside.
CONTAINED_LOSS = 0.05


class SourceSettings(Settings):
    """`events` is a generator's file; without it, and without a `gun`, the packaged GENIE events.

    `flux_table` is a Honda table to use in place of the built-in fit. `generated_flux` says what flux
    a file's events were made with: they can be weighted to the atmospheric one only if it is known.
    """

    events: Path | None = None
    flux_table: Path | None = None
    generated_flux: Literal["unknown", "power-law"] = "unknown"
    gun: GunSettings | None = None
    transport: Literal["fast", "geant4"] = "fast"
    max_segments: PositiveInt = 1500

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.gun is not None and (self.events is not None or self.flux_table is not None):
            raise ValueError("the gun takes no generator events and no flux table; give one or the other")
        return self


@dataclass(frozen=True)
class SourceEvent:
    """`truth` has the same keys, shapes and types for every event. `deposits` lie in the scintillator."""

    truth: dict[str, Any]
    deposits: Deposits


class Transport(Protocol):
    def follow(self, primaries: Primaries, rng: np.random.Generator) -> tuple[Deposits, float]: ...

    def close(self) -> None: ...


def open_transport(name: str, detector: Detector, world_radius_m: float) -> Transport:
    if name == "geant4":
        from nuscint.simulation.atmospheric.geant4 import Geant4Transport

        return Geant4Transport(detector, world_radius_m)
    return FastTransport(detector, world_radius_m)


class EventSource:
    """Events by index, each from its own random stream. Beyond `size`, a file's events are used again."""

    def __init__(self, settings: SourceSettings, detector: Detector):
        self._settings = settings
        self._radius_m = detector.vessel.radius_m
        self.inputs = [path for path in (settings.events, settings.flux_table) if path is not None]
        self._neutrinos = None if settings.gun else _Neutrinos(settings)
        self.size = len(self._neutrinos.rows) if self._neutrinos else None
        self.defective = self._neutrinos.events.defects if self._neutrinos else {}
        vertex_m = settings.gun.vertex_m if settings.gun else None
        if vertex_m is not None and np.linalg.norm(vertex_m) > self._radius_m:
            raise InputError(
                f"The gun's vertex {vertex_m} is outside the scintillator, {self._radius_m:g} m in radius. "
                "Give it in metres from the centre."
            )
        self._transport = open_transport(settings.transport, detector, self._radius_m + SURROUNDINGS_M)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def event(self, seed: int, index: int) -> SourceEvent:
        rng = np.random.default_rng([seed, index, 0])
        if self._neutrinos is not None:
            primaries, truth = self._neutrinos.interaction(index, random_vertex(self._radius_m, rng), rng)
        else:
            assert self._settings.gun is not None
            primaries = fire(self._settings.gun, self._radius_m, rng)
            truth = _gun_truth(primaries, seed, index)
        everywhere, left_world_mev = self._transport.follow(primaries, rng)
        deposits = everywhere.inside(self._radius_m)
        visible = deposits.visible_mev.sum()
        escaped = max(everywhere.visible_mev.sum() - visible, 0.0) + left_world_mev
        truth |= {
            "vertex_m": primaries.vertex_m,
            "visible_mev": np.float64(visible),
            "escaped_mev": np.float64(escaped),
            "contained": np.bool_(escaped <= CONTAINED_LOSS * (visible + escaped)),
        }
        return SourceEvent(truth, deposits.thinned(self._settings.max_segments, rng))


def _identity(*values: object) -> np.int64:
    digest = hashlib.blake2b(repr(values).encode(), digest_size=8).digest()
    return np.int64(int.from_bytes(digest) >> 1)


def generator_event_id(events: GeneratorEvents, row: int) -> np.int64:
    """The same number for an interaction in whatever Parquet file or row it stands, however it is turned."""
    particles = events.particles(row)
    p4 = np.vstack([events.nu_p4[row], events.p4[particles]])
    return _identity(events.pdg[particles].tolist(), np.rint(1e4 * p4).astype(np.int64).tolist())


def _gun_truth(primaries: Primaries, seed: int, index: int) -> dict[str, Any]:
    """The particle stands in for both the neutrino and its lepton."""
    energy_gev = np.float64(1e-3 * (primaries.kinetic_mev[0] + MASS[INDEX[int(primaries.pdg[0])]]))
    return {
        "direction": primaries.direction[0],
        "energy_gev": energy_gev,
        "nu_pdg": np.int32(0),
        "charged_current": np.bool_(False),
        "lepton_pdg": np.int32(primaries.pdg[0]),
        "lepton_direction": primaries.direction[0],
        "lepton_energy_gev": energy_gev,
        "weight": np.float64(1.0),
        "generator_row": np.int64(index),
        "generator_event": _identity("gun", int(seed), int(index)),
    }


class _Neutrinos:
    """A generator's sound events, turned and weighted."""

    def __init__(self, settings: SourceSettings):
        path = settings.events or PACKAGED_EVENTS
        self.events = events = read_generator_events(path)
        for code in np.setdiff1d(events.pdg, PDG):
            events.mark(events.holding(events.pdg == code), f"unknown particle {code}")
        self.rows = np.flatnonzero(events.defect == "")
        if not len(self.rows):
            reasons = "; ".join(f"{count} with {reason}" for reason, count in events.defects.items())
            raise InputError(f"{path}: every event is defective ({reasons}). Check the generator's run.")
        momenta = events.nu_p4[self.rows, :3]
        self._all_along_z = bool(np.all(np.hypot(momenta[:, 0], momenta[:, 1]) < 1e-6 * momenta[:, 2]))
        self._flux = Flux(read_honda_table(settings.flux_table) if settings.flux_table else built_in_flux())
        self._reweight = settings.events is None or settings.generated_flux == "power-law"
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
