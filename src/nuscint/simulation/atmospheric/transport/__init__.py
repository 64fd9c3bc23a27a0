"""Fast particle transport: a small Monte Carlo of the processes that shape a GeV event's light."""

import numpy as np

from nuscint.detector import Detector
from nuscint.simulation.atmospheric.deposits import Deposits
from nuscint.simulation.atmospheric.primaries import Primaries
from nuscint.simulation.atmospheric.transport.collisions import HadronModel
from nuscint.simulation.atmospheric.transport.kernel import follow_particles
from nuscint.simulation.atmospheric.transport.medium import build_medium
from nuscint.simulation.atmospheric.transport.species import INDEX


class FastTransport:
    """Follows particles through a ball of the detector's scintillator, `world_radius_m` in radius."""

    def __init__(self, detector: Detector, world_radius_m: float, model: HadronModel | None = None):
        self._medium = build_medium(detector.scintillator, detector.optics.birks_g_cm2_mev)
        self._world_cm = 100.0 * world_radius_m
        self._model = model or HadronModel()

    def follow(self, primaries: Primaries, rng: np.random.Generator) -> tuple[Deposits, float]:
        """The light sources, and the kinetic energy in MeV that left the ball (neutrinos aside)."""
        rows, escaped_mev = follow_particles(
            np.array([INDEX[pdg] for pdg in primaries.pdg.tolist()], np.int64),
            np.array(primaries.kinetic_mev, np.float64),
            np.array(primaries.direction, np.float64, order="C"),
            tuple(100.0 * float(x) for x in primaries.vertex_m),
            self._medium,
            self._model,
            self._world_cm,
            rng,
        )
        rows = rows.compress(rows[:, 8] > 0, axis=0)
        deposits = Deposits(
            start_m=0.01 * rows[:, 0:3],
            end_m=0.01 * rows[:, 3:6],
            start_ns=rows[:, 6].copy(),
            end_ns=rows[:, 7].copy(),
            visible_mev=rows[:, 8].copy(),
            profile=rows[:, 9].astype(np.uint8),
            cherenkov_m=0.01 * rows[:, 10],
            beta=rows[:, 11].copy(),
        )
        return deposits, escaped_mev

    def close(self) -> None:
        """Nothing to release; Geant4's back end has a process to end."""
