"""Generator events in one form, whatever file they came from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

NEUTRINOS = (12, -12, 14, -14, 16, -16)
# Nuclei and generators' pseudo-particles have codes of ten digits.
_NUCLEI_FROM = 1_000_000_000


@dataclass(frozen=True)
class GeneratorEvents:
    """Neutrinos and their final states after rescattering, lepton included, nuclei left out.

    Four-momenta are (px, py, pz, total energy) in GeV. The particles of event `i` are the rows
    `offsets[i]:offsets[i + 1]` of `pdg` and `p4`. `defect` is an empty text for a sound event.
    """

    nu_pdg: np.ndarray
    nu_p4: np.ndarray
    weight: np.ndarray
    defect: np.ndarray
    offsets: np.ndarray
    pdg: np.ndarray
    p4: np.ndarray

    def __len__(self) -> int:
        return len(self.nu_pdg)

    def particles(self, row: int) -> slice:
        return slice(self.offsets[row], self.offsets[row + 1])

    def holding(self, particles: np.ndarray) -> np.ndarray:
        """Which events hold one of the particles that a mask picks."""
        return np.diff(np.concatenate([[0], np.cumsum(particles)])[self.offsets]) > 0

    @property
    def defects(self) -> dict[str, int]:
        """The number of defective events, by reason."""
        return dict(Counter(self.defect[self.defect != ""].tolist()))

    def mark(self, events: np.ndarray, reason: str) -> None:
        """Record a defect of the events that a mask picks. The first reason stands."""
        self.defect[events & (self.defect == "")] = reason

    @classmethod
    def from_lists(
        cls,
        nu_pdg: np.ndarray,
        nu_p4: np.ndarray,
        weight: np.ndarray,
        counts: np.ndarray,
        pdg: np.ndarray,
        p4: np.ndarray,
    ) -> GeneratorEvents:
        """From `counts` particles for each event, which may include nuclei."""
        kept = np.abs(pdg) < _NUCLEI_FROM
        ends = np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])
        events = cls(
            nu_pdg=np.asarray(nu_pdg, np.int32),
            nu_p4=np.asarray(nu_p4, np.float64).reshape(-1, 4),
            weight=np.asarray(weight, np.float64),
            defect=np.full(len(nu_pdg), "", object),
            offsets=np.concatenate([[0], np.cumsum(kept)])[ends],
            pdg=np.asarray(pdg, np.int32)[kept],
            p4=np.asarray(p4, np.float64).reshape(-1, 4)[kept],
        )
        events._mark_defects()
        return events

    def _mark_defects(self) -> None:
        self.mark(~np.isin(self.nu_pdg, NEUTRINOS), "no incoming neutrino")
        finite = np.isfinite(self.nu_p4).all(axis=1) & np.isfinite(self.weight)
        self.mark(~finite | self.holding(~np.isfinite(self.p4).all(axis=1)), "a value is not a number")
        self.mark((self.nu_p4[:, 3] <= 0) | ~self.nu_p4[:, :3].any(axis=1), "the neutrino has no momentum")
        self.mark(~self.holding((np.abs(self.pdg) >= 11) & (np.abs(self.pdg) <= 16)), "no outgoing lepton")
        # Rescattering can hold back a slow nucleon, but not several hundred MeV.
        alone = np.flatnonzero(np.diff(self.offsets) == 1)
        lost = np.zeros(len(self), bool)
        lost[alone] = self.nu_p4[alone, 3] - self.p4[self.offsets[alone], 3] > 0.25
        self.mark(lost, "a lepton and no hadrons")

    @classmethod
    def joined(cls, parts: Sequence[GeneratorEvents]) -> GeneratorEvents:
        counts = np.concatenate([np.diff(part.offsets) for part in parts])
        names = ("nu_pdg", "nu_p4", "weight", "defect", "pdg", "p4")
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return cls(offsets=np.concatenate([[0], np.cumsum(counts)]), **columns)
