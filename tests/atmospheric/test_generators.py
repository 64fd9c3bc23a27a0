import gzip
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import uproot

from nuscint.errors import InputError
from nuscint.io.generators import read_generator_events
from nuscint.simulation.atmospheric.neutrinos import PACKAGED_EVENTS

DATA = Path(__file__).parent / "data"
# Totals that were counted when the files were generated.
GENIE = ([100, 35, 48, 17], 673.116, 844, 1065.033, [83, 115, 137])
NUWRO = ([104, 28, 53, 15], 711.037, 693, 995.204, [])


def assert_totals(path, totals):
    species, neutrino_gev, particles, final_gev, defective = totals
    events = read_generator_events(path)
    assert [np.sum(events.nu_pdg == pdg) for pdg in (14, -14, 12, -12)] == species
    assert events.nu_p4[:, 3].sum() == pytest.approx(neutrino_gev, abs=1e-3)
    assert len(events.pdg) == particles
    assert events.p4[:, 3].sum() == pytest.approx(final_gev, abs=1e-3)
    assert np.flatnonzero(events.defect != "").tolist() == defective


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("genie*")) + sorted(DATA.glob("nuwro*")), ids=lambda p: p.name
)
def test_formats_are_recognised_by_content_and_match_their_totals(path, tmp_path):
    disguised = shutil.copy(path, tmp_path / "events: run 1.dat")
    assert_totals(disguised, GENIE if path.name.startswith("genie") else NUWRO)


@pytest.mark.parametrize("name", ["nuwro_native.root", "nuwro_nuhepmc_v1.hepmc3"])
def test_larger_nuwro_files(shared, name):
    assert_totals(shared / "generators" / "formats" / name, NUWRO)


@pytest.mark.parametrize("version", ["0.9.0", "1.0.0"])
def test_files_of_the_nuhepmc_specification(shared, version):
    events = read_generator_events(shared / "generators" / "formats" / f"nuhepmc_spec_v{version}.hepmc3")
    assert (len(events), events.defects) == (4, {})
    assert events.holding(events.pdg == 14).sum() == 1


@pytest.mark.parametrize(
    ("name", "count"),
    [("genie_numu_cc", 57282), ("nuwro_numu_cc", 58000), ("nuwro_nue_cc", 28000), ("nuwro_nc", 22000)],
)
def test_no_sound_event_is_taken_for_defective(shared, name, count):
    events = read_generator_events(shared / "generators" / f"{name}.parquet")
    assert (len(events), events.defects) == (count, {})


def test_ghep_says_how_to_convert(shared):
    with pytest.raises(InputError, match=r"gntpc -i genie_ghep\.root -f gst"):
        read_generator_events(shared / "generators" / "formats" / "genie_ghep.root")


@pytest.mark.parametrize(
    "source", [DATA / "genie_gst.root", DATA / "nuwro_nuhepmc_v1.hepmc3.gz", PACKAGED_EVENTS]
)
def test_truncated_files_are_refused(source, tmp_path):
    path = tmp_path / source.name
    path.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    with pytest.raises(InputError, match="truncated"):
        read_generator_events(path)


def test_nuhepmc_text_cut_between_events_is_refused(tmp_path):
    text = gzip.decompress((DATA / "nuwro_nuhepmc_v1.hepmc3.gz").read_bytes())
    (tmp_path / "cut.hepmc3").write_bytes(text[: text.index(b"E 100 ")])
    with pytest.raises(InputError, match="after event 100"):
        read_generator_events(tmp_path / "cut.hepmc3")


def test_a_tree_of_something_else_is_refused(tmp_path):
    with uproot.recreate(tmp_path / "other.root") as file:
        file.mktree("triggers", {"energy": np.float64})
    with pytest.raises(InputError, match=r"no generator events among its trees \(triggers\)"):
        read_generator_events(tmp_path / "other.root")


def times(column, factor):
    if not pa.types.is_list(column.type):
        return pc.multiply(column, factor)
    return pa.array([[factor * value for value in row] for row in column.to_pylist()])


@pytest.mark.parametrize("columns", [["px", "py", "pz", "e", "nu_energy_gev"], ["nu_energy_gev"]])
def test_mev_given_as_gev_is_refused(columns, tmp_path):
    table = pq.read_table(PACKAGED_EVENTS)[:50]
    scaled = {
        name: times(table[name], 1e3) if name in columns else table[name] for name in table.column_names
    }
    pq.write_table(pa.table(scaled), tmp_path / "mev.parquet")
    with pytest.raises(InputError, match="GeV"):
        read_generator_events(tmp_path / "mev.parquet")


def test_a_missing_column_is_named(tmp_path):
    pq.write_table(pq.read_table(PACKAGED_EVENTS)[:5].drop_columns("pz"), tmp_path / "events.parquet")
    with pytest.raises(InputError, match="no column pz"):
        read_generator_events(tmp_path / "events.parquet")


def test_defects_are_counted_by_reason(tmp_path):
    rows = pq.read_table(PACKAGED_EVENTS)[:6].to_pylist()
    rows[1]["px"][0] = float("nan")
    rows[2]["nu_pdg"] = 22
    rows[4] |= {name: [] for name in ("pdg", "px", "py", "pz", "e")}
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "events.parquet")
    defects = read_generator_events(tmp_path / "events.parquet").defect.tolist()
    assert defects == ["", "a value is not a number", "no incoming neutrino", "", "no outgoing lepton", ""]
