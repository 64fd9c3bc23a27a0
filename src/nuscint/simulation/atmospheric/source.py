"""Where events come from: for a seed and an index, the truth and the light sources of one event."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, Self

import numpy as np
from pydantic import PositiveInt, model_validator

from nuscint.detector import Detector
from nuscint.errors import InputError
from nuscint.settings import Settings
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.gun import GunSettings, fire, random_vertex
from nuscint.simulation.atmospheric.neutrinos import Neutrinos, event_identity
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport import FastTransport
from nuscint.simulation.atmospheric.transport.species import INDEX, MASS

__all__ = ["EventSource", "GunSettings", "SourceEvent", "SourceSettings"]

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
        detector.vessel.require_sphere("The simulation")
        self._settings = settings
        self._radius_m = detector.vessel.radius_m
        self.inputs = [path for path in (settings.events, settings.flux_table) if path is not None]
        self._neutrinos = (
            None
            if settings.gun
            else Neutrinos(settings.events, settings.flux_table, settings.generated_flux == "power-law")
        )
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
        "generator_event": event_identity("gun", int(seed), int(index)),
    }
