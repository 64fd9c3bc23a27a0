"""The rows of the benchmark's tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .timing import Timed

Cells = Mapping[str, object]


class Check(NamedTuple):
    passed: bool
    finding: str


@dataclass(frozen=True)
class Race:
    """Ours beside its peers. The floor is what any program must at least do."""

    work: str
    peers: Mapping[str, Timed]
    api: Timed
    command: Timed | None
    floor: tuple[str, Timed]
    check: Check

    @property
    def cells(self) -> Cells:
        fastest = min(peer.seconds for peer in self.peers.values())
        return {
            "Work": self.work,
            "Peers, s (MB)": "; ".join(f"{name} {timed}" for name, timed in self.peers.items()),
            "API, s (MB)": self.api,
            "Ratio": f"**{fastest / self.api.seconds:.3g}**",
            "Command, s (MB)": self.command or "",
            "Floor, s": f"{self.floor[1].seconds:.2g} {self.floor[0]}",
            "Check": self.check.finding if self.check.passed else f"FAILED: {self.check.finding}",
        }


def print_table(rows: Iterable[Race | Cells]) -> list[Race | Cells]:
    """As Markdown, each row as soon as it is measured."""
    printed: list[Race | Cells] = []
    for row in rows:
        cells = row.cells if isinstance(row, Race) else row
        if not printed:
            print(f"| {' | '.join(cells)} |\n|{'---|' * len(cells)}")
        print(f"| {' | '.join(map(str, cells.values()))} |", flush=True)
        printed.append(row)
    return printed
