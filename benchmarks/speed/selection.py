"""Selecting pairs with the standard cuts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from . import selection_peers as peers
from .inputs import TRIGGERS_AN_HOUR, Inputs
from .rows import Check, Race
from .timing import apart, api, call, command

HOURS = (1, 86)
_TABLE_PEERS = {"DuckDB": peers.with_duckdb, "Polars": peers.with_polars}
PEERS = {".parquet": _TABLE_PEERS, ".root": {"uproot": peers.with_uproot}, ".csv": _TABLE_PEERS}
# The peers compare in float32, so a pair on the very edge of a cut may differ.
MOST_DIFFERING = 1e-4


def our_pairs(path: Path) -> tuple[np.ndarray, ...]:
    from nuscint import reactor

    pairs = reactor.select(path, model="cuts", veto=False).pairs
    return tuple(pairs[name].to_numpy() for name in ("prompt_event", "delayed_event"))


def same_pairs(ours: Any, others: list[Any]) -> Check:
    def keys(pairs: Any) -> np.ndarray:
        return pairs[0] << 32 | pairs[1]

    differing = max(len(np.setxor1d(keys(ours), keys(pairs))) for pairs in others)
    return Check(differing <= MOST_DIFFERING * len(ours[0]), f"{differing} of {len(ours[0]):,} pairs differ")


def races(inputs: Inputs) -> Iterator[Race]:
    threads = inputs.threads
    for suffix, own_peers in PEERS.items():
        for hours in HOURS:
            path = inputs.plain_triggers(hours, suffix)
            timed = {name: call(peer, path, threads=threads) for name, peer in own_peers.items()}
            options = "--model", "cuts", "--no-veto", "-o", "pairs.parquet"
            yield Race(
                f"`cuts`, {hours * TRIGGERS_AN_HOUR / 1e6:.2g}M triggers, {suffix}",
                timed,
                api("reactor.select", path, "pairs.parquet", model="cuts", veto=False, threads=threads),
                command("reactor", "select", path, *options, threads=threads),
                ("to read", call(peers.reading, path, threads=threads)),
                same_pairs(apart(our_pairs, path, threads=threads), [peer.answer for peer in timed.values()]),
            )
