"""Fit the free parameters of `HadronModel` to Geant4's single hadrons, and print them.

Each round shoots hadrons with randomly shifted parameters, fits a linear response to the results,
and moves to the parameters that this response likes best. It takes about ten minutes.
"""

import numpy as np
from scipy.optimize import minimize

from nuscint.detector import load_detector
from nuscint.simulation.atmospheric.shapes import REFERENCE_WORLD_M, compare_with_geant4
from nuscint.simulation.atmospheric.transport import FastTransport
from nuscint.simulation.atmospheric.transport.collisions import HadronModel

ROUNDS, TRIALS, PARTICLES = 2, 40, 500
# In the logarithm of each parameter. Radius and well depth are held near their physical values.
STEPS = np.array(
    [0.04 if name in ("nucleus_radius_fm", "well_depth_mev") else 0.3 for name in HadronModel._fields]
)
# Fixed by the tails of a few events, and no guide to the parameters.
IGNORED = ("proton", 0.1, "spread")


def misfits(log_parameters: np.ndarray, seed: int) -> np.ndarray:
    """Distances from Geant4 in units of the tolerance, leaning a third of the way to its second list."""
    transport = FastTransport(
        load_detector("juno"), REFERENCE_WORLD_M, HadronModel(*np.exp(log_parameters).tolist())
    )
    comparisons = compare_with_geant4(
        lambda primaries, rng: transport.follow(primaries, rng)[0],
        PARTICLES,
        seed,
        only=lambda particle, _: particle in ("pi+", "pi-", "proton", "neutron"),
    )
    return np.array(
        [
            np.log(c.ours / (c.geant4 + (c.second_list - c.geant4) / 3))
            / np.hypot(c.tolerance, (c.second_list - c.geant4) / c.geant4)
            for c in comparisons
            if (c.particle, c.kinetic_gev, c.statistic) != IGNORED
        ]
    )


def cost(shift: np.ndarray, response: np.ndarray) -> float:
    predicted = response[0] + shift @ response[1:]
    return float(np.sum(predicted**2 + 2 * predicted**4) + 0.3 * shift @ shift)


def main() -> None:
    rng = np.random.default_rng(0)
    centre = np.log(HadronModel())
    for _ in range(ROUNDS):
        shifts = rng.choice([-1.0, 1.0], (TRIALS, len(centre)))
        results = np.array([misfits(centre + STEPS * shift, int(rng.integers(2**31))) for shift in shifts])
        response = np.linalg.lstsq(np.column_stack([np.ones(TRIALS), shifts]), results)[0]
        best = minimize(cost, np.zeros(len(centre)), (response,), bounds=[(-2, 2)] * len(centre))
        print(f"cost {cost(0 * best.x, response):.1f} -> {best.fun:.1f}")
        centre += STEPS * best.x
        print(HadronModel(*np.exp(centre).round(3).tolist()), flush=True)


if __name__ == "__main__":
    main()
