"""What a transport starts from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Primaries:
    """Particles that leave one vertex at time 0."""

    pdg: np.ndarray  # (n,)
    kinetic_mev: np.ndarray  # (n,)
    direction: np.ndarray  # (n, 3) unit vectors
    vertex_m: np.ndarray  # (3,)
