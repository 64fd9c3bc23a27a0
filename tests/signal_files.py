"""Hits and waveforms in the layouts of other programs, written with no code from nuscint."""

import awkward as ak
import h5py
import numpy as np
import uproot

IDS = np.array([3, 5, 8, 13, 21, 34, 55, 89])


def write_detector(folder, dead=()):
    """A cube of tubes, listed backwards."""
    corners = [(x, y, z) for x in (-4, 4) for y in (-4, 4) for z in (-4, 4)]
    rows = [f"{pmt},{x},{y},{z},{int(pmt in dead)}" for pmt, (x, y, z) in zip(IDS, corners, strict=True)]
    (folder / "pmts.csv").write_text("\n".join(["pmt_id,x_m,y_m,z_m,dead", *rows[::-1]]))
    path = folder / "detector.toml"
    path.write_text(
        'name = "cube"\n[vessel]\nradius_m = 3\nacrylic_thickness_m = 0.1\n[pmts]\ntable = "pmts.csv"\n'
    )
    return path


def write_root(path, kind="mktree", **trees):
    """In several baskets or clusters."""
    with uproot.recreate(path) as file:
        for name, columns in trees.items():
            half = len(next(iter(columns.values()))) // 2
            first, second = (
                {key: ak.Array(v[part]) for key, v in columns.items()}
                for part in (np.s_[:half], np.s_[half:])
            )
            getattr(file, kind)(name, first).extend(second)
    return path


def write_fired(path, layout, events, counts, fired):
    """`counts` is (events, tubes, samples), of which only the `fired` are kept. Gives the keys of the map."""
    rows, tubes = np.nonzero(fired)
    # Within an event, digitisers answer in any order.
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), rows))
    rows, tubes = rows[order], tubes[order]
    traces, each = counts[rows, tubes], fired.sum(axis=1)
    if layout in ("mktree", "mkrntuple"):
        columns = {"evid": events[rows], "waveform_pmtid": IDS[tubes], "waveform": ak.from_regular(traces)}
        write_root(path := path.with_suffix(".root"), layout, waveforms=columns)
        return path, {"event": "evid", "pmt": "waveform_pmtid", "samples": "waveform"}
    if layout == "compound":
        table = np.zeros(
            len(rows), [("EventID", ">i8"), ("ChannelID", "i2"), ("Waveform", "i2", counts.shape[2])]
        )
        table["EventID"], table["ChannelID"], table["Waveform"] = events[rows], IDS[tubes], traces
        with h5py.File(path := path.with_suffix(".h5"), "w") as file:
            file.create_dataset("Waveform", data=table, compression="gzip")
        return path, {"event": "EventID", "pmt": "ChannelID", "samples": "Waveform"}
    joined = ak.unflatten(traces.ravel(), each * counts.shape[2])
    columns = {"TriggerNo": events, "ChannelId": ak.unflatten(IDS[tubes], each), "Waveform": joined}
    return write_root(path.with_suffix(".root"), Readout=columns), {
        "event": "TriggerNo",
        "pmt": "ChannelId",
        "samples": "Waveform",
    }


def sample_contents(path):
    """Every dataset, by its name."""
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return {name: file[name][:] for name in names if isinstance(file[name], h5py.Dataset)}
