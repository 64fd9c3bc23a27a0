"""Generator events in ROOT trees, recognised by their branches."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import awkward as ak
import numpy as np
import uproot

from nuscint.errors import InputError
from nuscint.io.generators.events import NEUTRINOS, GeneratorEvents

_CHUNK_EVENTS = 20_000
_GEV_PER_MEV = 1e-3

# Reads one branch, for the events of the current chunk.
Branch = Callable[[str], ak.Array]


def _assemble(
    initial: tuple[ak.Array, Sequence[ak.Array]], final: tuple[ak.Array, Sequence[ak.Array]], weight: ak.Array
) -> GeneratorEvents:
    """From the codes and (px, py, pz, E) of the initial and of the final particles."""
    (initial_pdg, initial_p4), (pdg, p4) = initial, final
    is_neutrino = sum(initial_pdg == code for code in NEUTRINOS) > 0

    def of_neutrino(values: ak.Array) -> np.ndarray:
        return ak.to_numpy(ak.fill_none(ak.firsts(values[is_neutrino]), 0))

    return GeneratorEvents.from_lists(
        nu_pdg=of_neutrino(initial_pdg),
        nu_p4=np.column_stack([of_neutrino(component) for component in initial_p4]),
        weight=ak.to_numpy(weight),
        counts=ak.to_numpy(ak.num(pdg)),
        pdg=ak.to_numpy(ak.flatten(pdg)),
        p4=np.column_stack([ak.to_numpy(ak.flatten(component)) for component in p4]),
    )


def _gst(branch: Branch) -> GeneratorEvents:
    neutrino = [ak.singletons(branch(name)) for name in ("neu", "pxv", "pyv", "pzv", "Ev")]
    # The lepton has branches of its own, apart from the rest of the final state.
    names = zip(("fspl", "pxl", "pyl", "pzl", "El"), ("pdgf", "pxf", "pyf", "pzf", "Ef"), strict=True)
    final = [ak.concatenate([ak.singletons(branch(lepton)), branch(rest)], axis=1) for lepton, rest in names]
    return _assemble((neutrino[0], neutrino[1:]), (final[0], final[1:]), branch("wght"))


def _rootracker(branch: Branch) -> GeneratorEvents:
    pdg, status, p4 = branch("StdHepPdg"), branch("StdHepStatus"), branch("StdHepP4")

    def with_status(code: int) -> tuple[ak.Array, list[ak.Array]]:
        return pdg[status == code], [p4[:, :, component][status == code] for component in range(4)]

    return _assemble(with_status(0), with_status(1), branch("EvtWght"))


def _nuwro(branch: Branch) -> GeneratorEvents:
    def particles(stage: str) -> tuple[ak.Array, list[ak.Array]]:
        return branch(f"e/{stage}/{stage}.pdg"), [
            _GEV_PER_MEV * branch(f"e/{stage}/{stage}.{c}") for c in "xyzt"
        ]

    return _assemble(particles("in"), particles("post"), branch("e/weight"))


def _nuisance(branch: Branch) -> GeneratorEvents:
    def particles(suffix: str) -> tuple[ak.Array, list[ak.Array]]:
        return branch(f"pdg{suffix}"), [branch(f"{name}{suffix}") for name in ("px", "py", "pz", "E")]

    return _assemble(particles("_init"), particles(""), branch("Weight"))


# A branch that only this format has, and its reader.
_FORMATS = {"pdgf": _gst, "StdHepPdg": _rootracker, "e/post/post.pdg": _nuwro, "nfsp": _nuisance}


def read(path: Path) -> Iterator[GeneratorEvents]:
    with uproot.open({path: None}) as file:
        trees = [file[name] for name in file.keys(cycle=False, filter_classname="TTree")]
        for tree in trees:
            for marker, reader in _FORMATS.items():
                if marker in tree.keys():  # noqa: SIM118
                    yield from _read_tree(path, tree, reader)
                    return
        if any("gmcrec" in tree.keys() for tree in trees):  # noqa: SIM118
            raise InputError(
                f"{path}: this is a GENIE GHEP file, which only GENIE's own libraries can read. "
                f"Convert it with `gntpc -i {path.name} -f gst` (or `-f rootracker`), and give the result."
            )
        names = ", ".join(tree.name for tree in trees) or "none"
        raise InputError(
            f"{path}: no generator events among its trees ({names}). "
            "Give a GENIE gst, a rootracker, a native NuWro file or a NUISANCE flat tree."
        )


def _read_tree(
    path: Path, tree: uproot.TTree, reader: Callable[[Branch], GeneratorEvents]
) -> Iterator[GeneratorEvents]:
    for start in range(0, tree.num_entries, _CHUNK_EVENTS):

        def branch(name: str, start: int = start) -> ak.Array:
            if name not in tree.keys():  # noqa: SIM118
                raise InputError(
                    f"{path}: tree {tree.name} has no branch {name}. Write it with all its branches."
                )
            return tree[name].array(entry_start=start, entry_stop=start + _CHUNK_EVENTS)

        yield reader(branch)
