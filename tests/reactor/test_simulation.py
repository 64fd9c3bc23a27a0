import numpy as np
import pyarrow.parquet as pq
import pytest
from scipy import stats

from nuscint import reactor
from nuscint.io.tables import read_provenance
from nuscint.reactor import samples
from nuscint.reactor.rate_checks import rate_comparisons
from nuscint.selection.scorers.box import passes
from nuscint.simulation.reactor import antineutrinos, decays
from nuscint.simulation.reactor.gammas import transport, transport_from_afar
from nuscint.simulation.reactor.sampling import in_shell
from nuscint.simulation.reactor.singles import Singles


def test_cross_section_agrees_with_strumia_and_vissani():
    energy = np.array([3.0, 4.0, 6.0, 8.0])
    positron, log = energy - 1.29333, np.log(energy)
    theirs = (
        1e-43
        * positron
        * np.sqrt(positron**2 - 0.511**2)
        * energy ** (-0.07056 + 0.02018 * log - 0.001953 * log**3)
    )
    assert antineutrinos.cross_section_cm2(energy) / theirs == pytest.approx(1, abs=0.005)


def test_oscillation_agrees_with_the_mixing_matrix(juno):
    reactors, energy = juno.site.reactors, np.linspace(2, 8, 50)
    weights = np.array([1 - reactors.sin2_theta12, reactors.sin2_theta12, 0]) * (1 - reactors.sin2_theta13)
    weights[2] = reactors.sin2_theta13
    phases = np.outer(52_500 / energy, [0, reactors.dm2_21_ev2, reactors.dm2_31_ev2]) * 2 * 1.26693
    expected = np.abs(np.exp(-1j * phases) @ weights) ** 2
    assert antineutrinos.survival_probability(energy, 52.5, reactors) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("nuclide", "mean_kev"), [("K40", 560.2), ("Co60", 96.4), ("Kr85", 250.7), ("C14", 49.5)]
)
def test_mean_beta_energies_match_the_evaluations(nuclide, mean_kev):
    table, rng = decays.branches(), np.random.default_rng(1)
    rates = table.rates({nuclide: 1.0}) * (table.beta_endpoint > 0)
    rows = rng.choice(len(rates), 100_000, p=rates / rates.sum())
    assert 1e3 * table.draw_beta(rng, rows).mean() == pytest.approx(mean_kev, rel=0.05)


def test_splitting_gives_the_spectrum_of_plain_transport(juno):
    rng = np.random.default_rng(2)
    origin = in_shell(rng, 600_000, 18.5, 18.6)
    plain = transport(rng, juno, origin, np.full((len(origin), 1), 2.615), abandon_below_mev=0.5).visible_mev
    split = transport_from_afar(rng, juno, origin[:200_000], np.full(200_000, 2.615), 0.5).visible_mev
    assert np.sum(split > 0.7) > 10 * np.sum(plain > 0.7) / 3
    assert stats.ks_2samp(plain[plain > 0.7], split[split > 0.7]).statistic < 0.04


def test_the_simulation_agrees_with_every_reference(run, tmp_path):
    summary = run(
        "reactor", "validate", "--closure-days", "0.1", "--effort", "0.5", "-o", tmp_path, "--json"
    ).json
    assert summary["checks"] > 200
    assert summary["outside_tolerance"] == {}


def test_spectra_agree_with_junos(shared, juno):
    files = [
        shared / "reactor" / f"juno_{name}_spectrum.csv" for name in ("207d_prompt", "design_accidental")
    ]
    checks = rate_comparisons(juno, 1, 0.3, *files)[-1].checks
    assert len(checks) == 4
    assert [check for check in checks if not check.passed] == []


def test_cuts_keep_what_the_paper_says(juno, signal):
    assert 0.88 < passes(juno.analysis.cuts, signal.columns).mean() < 0.905


def test_stream_is_ordered_and_has_its_rates(two_hours):
    table = pq.read_table(two_hours)
    names = read_provenance(two_hours).settings["truth_source"]
    rate = dict(zip(names, np.bincount(table["truth_source"], minlength=len(names)) / 7200, strict=True))
    assert (np.diff(table["time_ns"]) >= 0).all()
    assert table["event"].to_pylist() == list(range(len(table)))
    assert sum(rate[name] for name in names[names.index("scintillator") :]) == pytest.approx(59, abs=0.4)
    assert rate["muon"] == pytest.approx(4, abs=0.1)
    assert min(table["energy_mev"].to_numpy()) >= np.float32(0.7)


def test_the_seed_decides_the_stream():
    first, again, other = (reactor.simulate(0.02, seed=seed, run=0).triggers["time_ns"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


def test_steel_shows_its_grid_and_glass_does_not(juno):
    flashes, source = Singles(juno).decays(np.random.default_rng(1), 200_000)
    wave = np.cos(30 * np.arctan2(flashes.position[:, 1], flashes.position[:, 0]))
    names = list(juno.site.radioactivity)
    assert wave[source == names.index("steel")].mean() > 0.3
    assert abs(wave[source == names.index("glass")].mean()) < 0.01


def test_bismuth_polonium_pairs(juno):
    pairs = samples.interactions(np.random.default_rng(1), juno, "bipo214", 20_000).pairs.columns
    assert pairs["e_delayed_mev"].mean() == pytest.approx(0.93, abs=0.005)
    assert pairs["dt_ns"].mean() == pytest.approx(236_000, rel=0.03)
    assert 3.1 < np.quantile(pairs["e_prompt_mev"], 0.999) < 3.5
