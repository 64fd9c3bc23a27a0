"""Our values beside reference values, as a table and as figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from matplotlib.figure import Figure

from nuscint.report.page import Section, Table, new_figure
from nuscint.report.pair_labels import SIGNAL_COLOUR


@dataclass(frozen=True)
class Check:
    """`allowed` is a difference in the values' own unit, or None for a figure given only for information."""

    name: str
    ours: float
    reference: float
    allowed: float | None = None

    @classmethod
    def within(
        cls, share: float, name: str, ours: SupportsFloat, reference: float, at_least: float = 0.0
    ) -> Check:
        return cls(name, float(ours), float(reference), max(share * abs(reference), at_least))

    @property
    def passed(self) -> bool:
        return self.allowed is None or bool(abs(self.ours - self.reference) <= self.allowed)


@dataclass(frozen=True)
class Overlay:
    """Curves of ours, and the reference's points on each."""

    title: str
    labels: tuple[str, str]
    ours: Sequence[tuple[np.ndarray, np.ndarray]]
    reference: Sequence[tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Comparison:
    title: str
    text: str
    checks: Sequence[Check]
    overlays: Sequence[Overlay] = ()

    def section(self) -> Section:
        rows = [
            [
                check.name,
                f"{check.ours:.4g}",
                f"{check.reference:.4g}",
                f"{check.ours - check.reference:+.2g}",
                "" if check.allowed is None else f"{check.allowed:.2g}",
                "" if check.allowed is None else "yes" if check.passed else "NO",
            ]
            for check in self.checks
        ]
        figures = {self.title.lower().replace(" ", "_"): self._figure()} if self.overlays else {}
        return Section(
            self.title,
            self.text,
            [Table(["quantity", "ours", "reference", "difference", "allowed", "agrees"], rows)],
            figures,
        )

    def _figure(self) -> Figure:
        figure, panels = new_figure(1, len(self.overlays), squeeze=False)
        for axes, overlay in zip(panels.flat, self.overlays, strict=True):
            for index, (x, y) in enumerate(overlay.ours):
                axes.plot(x, y, color=SIGNAL_COLOUR, label="nuscint" * (index == 0))
            for index, (x, y) in enumerate(overlay.reference):
                axes.plot(x, y, "k.", markersize=4, label="reference" * (index == 0))
            axes.set(title=overlay.title, xlabel=overlay.labels[0], ylabel=overlay.labels[1])
            axes.legend()
        return figure
