from pathlib import Path

import pytest

from nuscint import reactor


@pytest.mark.parametrize("suffix", [".parquet", ".root", ".csv"])
def test_the_benchmarks_peers_select_the_same_pairs(tmp_path, monkeypatch, suffix):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    from benchmarks.speed import inputs, selection

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("uproot.ZLIB.library", "zlib")  # A peer changes it.
    reactor.simulate(0.1, "run.parquet", seed=3)
    inputs.write_plain_triggers(path := tmp_path / f"plain{suffix}", tmp_path / "run.parquet")
    ours, theirs = selection.our_pairs(path), [peer(path)() for peer in selection.PEERS[suffix].values()]
    assert len(ours[0]) > 100
    assert selection.same_pairs(ours, theirs).passed
    assert not selection.same_pairs([column[1:] for column in ours], theirs).passed
