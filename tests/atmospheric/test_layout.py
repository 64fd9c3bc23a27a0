import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from nuscint.detector import load_detector
from nuscint.detector.layout import layout_of, tube_values
from nuscint.errors import InputError

PMTS = load_detector("juno").pmts


def test_juno_has_its_stated_tubes():
    layout = layout_of(PMTS)
    assert np.bincount(layout.types).tolist() == [5000, 12612]
    assert np.allclose(np.linalg.norm(layout.positions_m, axis=1), 19.434)
    assert PMTS.coverage == pytest.approx(0.752, abs=0.001)
    for kind in (0, 1):
        assert np.linalg.norm(layout.positions_m[layout.types == kind].mean(axis=0)) < 0.05


def test_the_rings_resemble_the_real_ones(shared):
    real = (
        np.loadtxt(shared / "atmospheric/juno_large_pmts.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3))
        / 1e3
    )
    ours = layout_of(PMTS).positions_m
    assert KDTree(ours).query(real)[0].max() < 0.4
    assert np.abs(np.sort(ours[:, 2]) - np.sort(real[:, 2])).max() < 0.7


@pytest.mark.parametrize(
    ("quantity", "dynode", "mcp"),
    [
        ("charge_resolution", (0.28, 0.02), (0.33, 0.03)),
        ("transit_sigma_ns", (1.1, 0.1), (7.6, 0.1)),
        ("dark_rate_khz", (15, 6), (32, 16)),
    ],
)
def test_tubes_follow_the_papers_table(quantity, dynode, mcp):
    values, types = tube_values(PMTS, quantity), layout_of(PMTS).types
    assert values.min() > 0
    for kind, expected in enumerate((dynode, mcp)):
        assert (values[types == kind].mean(), values[types == kind].std()) == pytest.approx(
            expected, rel=0.04
        )


@given(st.integers(0, 900), st.integers(40, 900), st.integers(2, 40))
def test_any_counts_give_distinct_tubes_of_each_type(dynode, mcp, rings):
    pmts = PMTS.changed(
        rings=rings, dynode=PMTS.dynode.changed(count=dynode), mcp=PMTS.mcp.changed(count=mcp)
    )
    layout = layout_of(pmts)
    assert np.bincount(layout.types, minlength=2).tolist() == [dynode, mcp]
    assert len(np.unique(layout.positions_m.round(6), axis=0)) == dynode + mcp


def test_tubes_that_cannot_fit_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        PMTS.changed(cathode_radius_m=254)
