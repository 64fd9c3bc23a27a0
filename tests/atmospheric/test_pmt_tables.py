import shutil

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest
import uproot
from hypothesis import given
from hypothesis import strategies as st

from nuscint.detector import load_detector
from nuscint.detector.layout import Layout, layout_of, pack, rows_of, tube_values
from nuscint.errors import InputError
from nuscint.io.provenance import Provenance

JUNO = load_detector("juno")
BARE = 'name = "mine"\n[vessel]\nradius_m = 6\nacrylic_thickness_m = 0.05\n'
CSV = "pmt_id,x_mm,y_mm,z_mm,type,online\n30,8000,0,0,mcp,1\n10,0,8000,0,dynode,0\n20,0,0,-8000.5,mcp,1\n"


def detector_from(folder, text):
    (folder / "detector.toml").write_text(text)
    return load_detector(folder / "detector.toml")


def tubes_of(folder, table, start=BARE):
    return layout_of(detector_from(folder, f"{start}\n[pmts.table]\n{table}").pmts)


def assert_the_three_tubes(layout):
    assert layout.ids.tolist() == [10, 20, 30]
    np.testing.assert_allclose(layout.positions_m, [[0, 8, 0], [0, 0, -8.0005], [8, 0, 0]], atol=1e-6)
    assert (layout.types.tolist(), layout.dead.tolist()) == ([0, 1, 1], [True, False, False])


@pytest.mark.parametrize("suffix", ["csv", "parquet", "root", "h5"])
def test_every_format_gives_the_tubes_by_rising_id(tmp_path, suffix):
    table, path = pyarrow.csv.read_csv(pa.BufferReader(CSV.encode())), tmp_path / f"pmts.{suffix}"
    columns = {name: table[name].to_numpy() for name in table.column_names} | {"type": np.array([7, 3, 7])}
    if suffix == "csv":
        path.write_text(CSV.replace("mcp", "7").replace("dynode", "3"))
    elif suffix == "parquet":
        pyarrow.parquet.write_table(pa.table(columns), path)
    elif suffix == "root":
        with uproot.recreate(path) as file:  # As in ratpac-two: one entry of vectors.
            file.mktree("meta", {name: values[None] for name, values in columns.items()})
    else:
        with h5py.File(path, "w") as file:
            file["geometry/pmts"] = np.rec.fromarrays(list(columns.values()), names=list(columns))
    assert_the_three_tubes(tubes_of(tmp_path, f'file = "{path.name}"\ntypes = {{ dynode = [3], mcp = [7] }}'))


def test_a_spreadsheets_csv_gives_the_same_tubes(tmp_path):
    saved = "Survey of May\n\n" + CSV.upper().replace(",", ";").replace(".", ",") + ";;;;;\n"
    (tmp_path / "pmts.csv").write_text(saved, encoding="utf-8-sig", newline="\r\n")
    assert_the_three_tubes(tubes_of(tmp_path, 'file = "pmts.csv"'))


def test_a_rat_table_with_comments_and_other_tubes(tmp_path):
    (tmp_path / "PMTINFO.ratdb").write_text(
        '// x: [1]\n{ name: "PMTINFO_veto", x: [1.0], y: [0.0], z: [0.0] }\n'
        '{ name: "PMTINFO", /* { */ valid_begin: [0, 0], # a remark\n'
        '"x": [8.0d3, -99999, 0,], y: [0, -99999, 8000.0f], z: [0, -99999, 0], type: [1, 10, 1], }'
    )
    layout = tubes_of(tmp_path, 'file = "PMTINFO.ratdb"\ntree = "PMTINFO"\ntypes = { dynode = [1] }')
    assert (layout.ids.tolist(), layout.positions_m.tolist()) == ([0, 2], [[8, 0, 0], [0, 8, 0]])
    with pytest.raises(InputError, match="Choose one by its name"):
        tubes_of(tmp_path, 'file = "PMTINFO.ratdb"')


@pytest.mark.parametrize(
    ("csv", "keys", "word"),
    [
        (CSV.replace("_mm", "_m"), "", "8000 m from the centre"),
        (CSV.replace("_mm", ""), "", "length_unit"),
        (CSV.replace("_mm", ""), 'position = ["x", "y", "z"]', "length_unit"),
        (CSV.replace("30,", "10,"), "", "PMT 10 is listed twice"),
        (CSV.replace("30,", ","), "", "whole number"),
        (CSV.replace("30,8000", "30,"), "", "`x_mm` is blank or invalid for the PMT 30"),
        (CSV.replace("30,8000", "30,0"), "", "PMT 30 lies at the origin"),
        (CSV.replace("30,8000,0", "30,-99999,-99999"), "", "far from the others"),
        (CSV.replace("mcp", "R12860"), "", "types = "),
        (CSV.replace("dynode", ""), "", "`type` is blank"),
        (CSV.replace("pmt_id", "channel"), "", 'id = "channel"'),
        (CSV, "keep_ids = [0, 5]", "none of its 3 rows"),
        (CSV[: CSV.index("\n") + 1], "", "no rows"),
    ],
)
def test_bad_tables_are_refused(tmp_path, csv, keys, word):
    (tmp_path / "pmts.csv").write_text(csv)
    with pytest.raises(InputError, match=word):
        tubes_of(tmp_path, f'file = "pmts.csv"\n{keys}')


def test_a_detector_with_two_types_needs_them_in_its_table(tmp_path):
    (tmp_path / "pmts.csv").write_text("x_m,y_m,z_m\n19.4,0,0\n0,19.4,0\n")
    with pytest.raises(InputError, match="which is which"):
        tubes_of(tmp_path, 'file = "pmts.csv"', 'extends = "juno"')
    layout = tubes_of(tmp_path, 'file = "pmts.csv"', 'extends = "juno"\n[pmts.dynode]\ncount = 0')
    assert layout.types.tolist() == [1, 1]


def test_a_record_holds_the_table_and_not_its_folder(tmp_path):
    (folder := tmp_path / "private").mkdir()
    (folder / "pmts.csv").write_text(CSV)
    record = Provenance.record(
        "sample", detector=detector_from(folder, f'{BARE}[pmts]\ntable = "pmts.csv"')
    ).to_json()
    shutil.rmtree(folder)
    layout_of.cache_clear()
    assert "private" not in record
    assert_the_three_tubes(layout_of(Provenance.from_json(record, "sample").detector.pmts))


@given(st.sets(st.integers(0, 2**62), min_size=1, max_size=30), st.integers(0, 99))
def test_packing_loses_nothing(ids, seed):
    rng, ids = np.random.default_rng(seed), np.array(sorted(ids))
    layout = Layout(
        ids, rng.normal(0, 20, (len(ids), 3)), np.ones(len(ids), np.uint8), np.zeros(len(ids), bool)
    )
    again = layout_of(type(JUNO.pmts).parse({"table": pack(layout), "mcp": {"count": len(ids)}}))
    np.testing.assert_array_equal(again.ids, ids)
    np.testing.assert_allclose(again.positions_m, layout.positions_m, atol=1e-5)


@given(
    st.lists(st.integers(-1, 12), min_size=1, unique=True),
    st.lists(st.integers(-3, 15), min_size=1, max_size=40),
)
def test_ids_are_found_in_any_order(ids, wanted):
    expected = [ids.index(each) if each in ids else -1 for each in wanted * 4]
    assert rows_of(np.array(wanted * 4), np.array(ids)).tolist() == expected


def test_three_published_tables_of_juno_agree(shared, tmp_path):
    design = detector_from(
        tmp_path, f"extends = 'juno'\n[pmts]\ntable = '{shared}/atmospheric/juno_large_pmts.csv'"
    )
    assert design.same_as(JUNO)
    assert (design.pmts.dynode.count, design.pmts.mcp.count) == (4997, 12615)
    spreads = tube_values(design.pmts, "transit_sigma_ns")
    np.testing.assert_array_equal(spreads < 3, layout_of(design.pmts).types == 0)

    folder, one_type = shared / "users/no-licence", 'extends = "juno"\n[pmts.mcp]\ncount = 0'
    angles = (
        f"file = '{folder}/juno_geo.h5'\nid = 'ChannelID'\nangles = ['theta', 'phi']\nkeep_ids = [0, 17611]\n"
    )
    by_angles = tubes_of(tmp_path, angles + "angle_unit = 'deg'", one_type)
    misses_m = np.linalg.norm(by_angles.positions_m - layout_of(design.pmts).positions_m, axis=1)
    assert np.quantile(misses_m, 0.99) < 0.01
    with pytest.raises(InputError, match="angle_unit"):
        tubes_of(tmp_path, angles + "angle_unit = 'rad'", one_type)

    keys = "tree = 'pmtpos'\nid = 'pmtID'\nposition = ['x', 'y', 'z']\nlength_unit = 'mm'"
    older = tubes_of(tmp_path, f"file = '{folder}/juno_detsim_user_muon.root'\n{keys}", one_type)
    assert len(older.ids) == 17739
    np.testing.assert_allclose(np.linalg.norm(older.positions_m, axis=1), 19.5, atol=0.1)


def test_rats_own_tables(shared, tmp_path):
    sno = tubes_of(tmp_path, f"file = '{shared}/users/open/sno_PMTINFO.ratdb'")
    assert len(sno.ids) == 8905
    np.testing.assert_allclose(sno.positions_m[0], [3.25442, -6.36502, -4.59384], atol=1e-6)
    cylinder = tubes_of(tmp_path, f"file = '{shared}/users/open/cylinder_PMTINFO.ratdb'")
    assert (len(cylinder.ids), cylinder.positions_m[:, 2].max()) == (1094, 3)
