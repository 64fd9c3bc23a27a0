import gzip

import numpy as np
import pytest

from nuscint.errors import InputError
from nuscint.io.flux import FLUX_SPECIES, read_honda_table
from nuscint.simulation.atmospheric.flux import Flux, built_in_flux


def honda_text(blocks):
    lines = []
    for (cos_low, cos_high, azimuth_low, azimuth_high), level in blocks.items():
        zenith = f"cosZ ={cos_low:5.2f} -- {cos_high:5.2f}"
        lines.append(f"average flux in [{zenith}, phi_Az = {azimuth_low} -- {azimuth_high}]")
        lines.append(" Enu(GeV)   NuMu       NuMubar    NuE        NuEbar  (m^2 sec sr GeV)^-1")
        lines += [f" {energy:.4E}" + f" {level * energy**-3:.4E}" * 4 for energy in (0.1, 1.0, 100.0)]
    return "\n".join(lines) + "\n"


BRIGHT_PATCH = honda_text({(0, 1, 0, 90): 1e6, (0, 1, 90, 360): 1e-3, (-1, 0, 0, 360): 1e-3})


@pytest.fixture(scope="module")
def honda(shared):
    return Flux(read_honda_table(shared / "atmospheric" / "honda2014_juno-ally-20-12-solmin.d"))


def test_the_table_says_where_neutrinos_come_from(tmp_path):
    (tmp_path / "flux.d").write_text(BRIGHT_PATCH)
    flux, rng = Flux(read_honda_table(tmp_path / "flux.d")), np.random.default_rng(0)
    assert np.all(np.array([flux.draw_direction(14, 3.0, rng) for _ in range(100)]) < 0)
    assert flux.whole_sky(12, 10.0) == pytest.approx(1e3 * np.pi / 2, rel=1e-3)


def test_a_table_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "plain.d").write_text(BRIGHT_PATCH)
    (tmp_path / "windows.d").write_text(
        "My flux\n\n" + BRIGHT_PATCH + "\n", encoding="utf-8-sig", newline="\r\n"
    )
    assert np.array_equal(
        read_honda_table(tmp_path / "windows.d").flux, read_honda_table(tmp_path / "plain.d").flux
    )


def test_a_gzipped_table(tmp_path):
    packed = gzip.compress(BRIGHT_PATCH.encode())
    (tmp_path / "flux.d.gz").write_bytes(packed)
    assert read_honda_table(tmp_path / "flux.d.gz").flux.shape == (3, 3, 4)
    (tmp_path / "flux.d.gz").write_bytes(packed[:-20])
    with pytest.raises(InputError, match="truncated"):
        read_honda_table(tmp_path / "flux.d.gz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("".join(BRIGHT_PATCH.splitlines(True)[:10]), "cover 50.0% of the sky"),
        ("".join(BRIGHT_PATCH.splitlines(True)[:-1]), "block 3"),
        (BRIGHT_PATCH.replace("1.0000E+06", "n/a", 1), "line 4"),
        ("energy flux\n1 2\n", "no line like"),
    ],
)
def test_damaged_tables_are_refused(text, message, tmp_path):
    (tmp_path / "flux.d").write_text(text)
    with pytest.raises(InputError, match=message):
        read_honda_table(tmp_path / "flux.d")


@pytest.mark.parametrize(
    ("energy", "published"), [(1, [118.3, 114.5, 59.6, 49.6]), (10, [0.313, 0.263, 0.103, 0.078])]
)
def test_the_built_in_flux_has_hondas_level(energy, published):
    flux = Flux(built_in_flux())
    assert [flux.whole_sky(pdg, energy) / (4 * np.pi) for pdg in FLUX_SPECIES] == pytest.approx(
        published, rel=0.03
    )


@pytest.mark.parametrize(("pdg", "energy"), [(14, 1.2), (-12, 8.0)])
def test_the_built_in_flux_has_hondas_directions(honda, pdg, energy):
    def moments(flux):
        rng = np.random.default_rng(1)
        directions = np.array([flux.draw_direction(pdg, energy, rng) for _ in range(3000)])
        return [*directions.mean(axis=0), np.abs(directions[:, 2]).mean()]

    assert moments(Flux(built_in_flux())) == pytest.approx(moments(honda), abs=0.025)
