"""What a real detector may do to the features: for training, and for tests of a frozen model."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from nuscint.direction.tubes import Tubes, nearest_tubes
from nuscint.io.samples import CHARGE, FIRST_HIT, PEAK, PEAK_TIME, SLOPE

_TURNS = 128


@dataclass(frozen=True)
class Variation:
    """Offsets and spreads are standard deviations from tube to tube. `turn_deg` is a rotation vector."""

    dead_share: float = 0.0
    time_offsets_ns: float = 0.0
    gain_spread: float = 0.0
    gain: float = 1.0
    trigger_shift_ns: float = 0.0
    turn_deg: tuple[float, float, float] | None = None

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> Self:
        """For training. Many dead tubes also keep a network from learning an event's noise by heart."""
        return cls(rng.uniform(0, 0.3), rng.uniform(0, 2), rng.uniform(0, 0.1), rng.normal(1, 0.02))

    @property
    def rotation(self) -> np.ndarray:
        from scipy.spatial.transform import Rotation

        return Rotation.from_rotvec(self.turn_deg or (0, 0, 0), degrees=True).as_matrix()

    def applied(self, features: np.ndarray, tubes: Tubes, rng: np.random.Generator) -> np.ndarray:
        """All of the (events, PMTs, 6) get the same faulty tubes."""
        if self.turn_deg:
            features = features.take(_turned_order(self, tubes), axis=1)
        count = features.shape[1]
        factors, shifts = np.ones((count, 6), np.float32), np.zeros((count, 6), np.float32)
        factors[:, [CHARGE, SLOPE, PEAK]] = self.gain * rng.lognormal(0, self.gain_spread, (count, 1))
        factors[rng.random(count) < self.dead_share] = np.nan
        shifts[:, [FIRST_HIT, PEAK_TIME]] = rng.normal(
            self.trigger_shift_ns, self.time_offsets_ns, (count, 1)
        )
        varied = features * factors
        varied += shifts
        return varied

    def turned_back(self, answers: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """A model's answers for a varied event, with their vectors in the frame of the original."""
        return {
            name: values @ self.rotation if values.ndim == 2 else values for name, values in answers.items()
        }


@lru_cache(maxsize=2)
def _turned_order(variation: Variation, tubes: Tubes) -> np.ndarray:
    return _order_after(variation.rotation, tubes)


def _order_after(turn: np.ndarray, tubes: Tubes) -> np.ndarray:
    """The detector stays, so each tube gets the features of the one that the turn brings nearest to it."""
    return nearest_tubes(replace(tubes, positions_m=tubes.positions_m @ turn.T), tubes)


def random_turns(tubes: Tubes) -> tuple[np.ndarray, np.ndarray]:
    """Rotations and reflections, and the order of tubes after each. None, unless the tubes cover a sphere.

    An eighth leave the event as it is, since moving features to the nearest tube blurs them a little.
    """
    from scipy.stats import ortho_group

    radii = np.linalg.norm(tubes.positions_m, axis=1)
    lopsidedness = np.linalg.norm(tubes.positions_m.mean(axis=0))
    is_sphere = max(radii.std(), lopsidedness) < 0.03 * radii.mean()
    turns = ortho_group.rvs(3, _TURNS, random_state=0)[: _TURNS if is_sphere else 0].astype(np.float32)
    turns[::8] = np.eye(3)
    orders = np.array([_order_after(turn, tubes) for turn in turns], np.int32)
    return turns, orders


ROBUSTNESS = {
    "5 % dead tubes": Variation(dead_share=0.05),
    "timing offsets of 1 ns": Variation(time_offsets_ns=1),
    "timing offsets of 3 ns": Variation(time_offsets_ns=3),
    "gains 5 % low, spread by 10 %": Variation(gain=0.95, gain_spread=0.1),
    "trigger shifted by 20 ns": Variation(trigger_shift_ns=20),
    "event turned by 70°": Variation(turn_deg=(20, 60, 30)),
}
