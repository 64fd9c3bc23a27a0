"""The light sources of one event: what transport hands to the light stage."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

WINDOW_NS = 1250.0
"""Particles are followed for this long after the interaction."""

CHERENKOV_INDEX = 1.5
"""The refractive index at which `Deposits.cherenkov_m` is counted."""


class Profile(IntEnum):
    """Which scintillation time profile a deposit shines with."""

    ELECTRON = 0  # also muons, pions and kaons
    PROTON = 1
    ALPHA = 2  # and heavier fragments


@dataclass(frozen=True)
class Deposits:
    """Straight segments, at most about 0.3 m long, each shining evenly along its length.

    Positions are from the detector's centre and times from the interaction. A point source has
    `start_m == end_m`. An event may have no segment at all.

    Attributes:
        start_m, end_m: (n, 3) ends of each segment, in the order of flight.
        start_ns, end_ns: (n,) when the particle was at each end.
        visible_mev: (n,) energy after Birks quenching.
        profile: (n,) uint8 values of `Profile`.
        cherenkov_m: (n,) sum of q^2 dx (1 - 1 / (1.5 beta)^2) above threshold, to which the
            Cherenkov yield is proportional. The cone opens about `end_m - start_m`.
        beta: (n,) speed over c, which sets the cone's angle.
    """

    start_m: NDArray[np.float64]
    end_m: NDArray[np.float64]
    start_ns: NDArray[np.float64]
    end_ns: NDArray[np.float64]
    visible_mev: NDArray[np.float64]
    profile: NDArray[np.uint8]
    cherenkov_m: NDArray[np.float64]
    beta: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.visible_mev)

    def take(self, rows: NDArray[np.bool_] | NDArray[np.intp]) -> Deposits:
        """The segments that a mask or a list of indices picks."""
        rows = np.arange(len(self))[rows]
        return Deposits(
            **{field.name: getattr(self, field.name).take(rows, axis=0) for field in fields(self)}
        )

    def inside(self, radius_m: float) -> Deposits:
        """The parts of the segments that lie within a sphere about the origin."""
        start_squared = np.einsum("ij,ij->i", self.start_m, self.start_m)
        end_squared = np.einsum("ij,ij->i", self.end_m, self.end_m)
        wholly_inside = np.maximum(start_squared, end_squared) <= radius_m**2
        if wholly_inside.all():
            return self

        step = self.end_m - self.start_m
        length_squared = np.maximum(np.einsum("ij,ij->i", step, step), 1e-18)
        nearest = -np.einsum("ij,ij->i", self.start_m, step) / length_squared
        discriminant = nearest**2 - (start_squared - radius_m**2) / length_squared
        half_chord = np.sqrt(np.maximum(discriminant, 0.0))
        enters = np.where(wholly_inside, 0.0, np.clip(nearest - half_chord, 0.0, 1.0))
        leaves = np.where(wholly_inside, 1.0, np.clip(nearest + half_chord, 0.0, 1.0))
        return self._between(enters, leaves).take(leaves > enters)

    def cut_to(self, longest_m: float) -> Deposits:
        """The same light, with each long segment cut into equal pieces."""
        pieces = (np.linalg.norm(self.end_m - self.start_m, axis=1) // longest_m).astype(np.intp) + 1
        rows = np.repeat(np.arange(len(self)), pieces)
        number = np.arange(len(rows)) - (np.cumsum(pieces) - pieces)[rows]
        return self.take(rows)._between(number / pieces[rows], (number + 1) / pieces[rows])

    def _between(self, first: NDArray[np.float64], last: NDArray[np.float64]) -> Deposits:
        """The part of each segment between two shares of its length."""
        step, duration = self.end_m - self.start_m, self.end_ns - self.start_ns
        return replace(
            self,
            start_m=self.start_m + first[:, None] * step,
            end_m=self.start_m + last[:, None] * step,
            start_ns=self.start_ns + first * duration,
            end_ns=self.start_ns + last * duration,
            visible_mev=self.visible_mev * (last - first),
            cherenkov_m=self.cherenkov_m * (last - first),
        )

    def thinned(self, limit: int, rng: np.random.Generator) -> Deposits:
        """At most `limit` segments with the same total light, and the same pattern on average.

        Bright segments are all kept. Faint ones are drawn in proportion to their light, evenly
        along the list, and each survivor carries an equal share of the faint ones' total.
        """
        if len(self) <= limit:
            return self
        order = np.argsort(-self.visible_mev)
        brightest_first = self.visible_mev[order]
        light_from_here = np.cumsum(brightest_first[::-1])[::-1]
        shares = light_from_here[:limit] / (limit - np.arange(limit))
        bright_count = int(np.argmax(brightest_first[:limit] <= shares))
        share = shares[bright_count]

        faint = np.sort(order[bright_count:])
        marks = (np.arange(limit - bright_count) + rng.random()) * share
        drawn = np.searchsorted(np.cumsum(self.visible_mev[faint]), marks)
        rows = np.concatenate([order[:bright_count], faint[np.minimum(drawn, len(faint) - 1)]])
        kept = self.take(np.sort(rows))
        boost = np.maximum(share / kept.visible_mev, 1.0)
        return replace(kept, visible_mev=kept.visible_mev * boost, cherenkov_m=kept.cherenkov_m * boost)
