import numpy as np
import pyarrow.parquet as pq
import pytest
import reactor_files as files
import uproot

from nuscint import InputError, reactor
from nuscint.io.tables import read_table
from nuscint.reactor import samples
from nuscint.selection.pairs import ALL_INPUTS, stack, take

KAMLAND = {"Ep": ("e_prompt_mev", 1), "Ed": ("e_delayed_mev", 1), "dT": ("dt_ns", 1e-3)} | {
    "dR": ("dr_m", 100),
    "rp": ("r_prompt_m", 100),
    "rd": ("r_delayed_m", 100),
}


def as_kamland(columns):
    return {theirs: columns[ours].astype(float) * factor for theirs, (ours, factor) in KAMLAND.items()}


def test_ready_made_pairs_are_scored_and_keep_their_rows(run, tmp_path, default, signal):
    ours = take(signal.columns, slice(2000))
    branches = as_kamland(ours)
    branches["Ed"][5] = np.nan
    path = files.write_root(tmp_path / "pairs.root", pairs=branches)
    options = ["--columns", "kamland", "--detector", "juno", "--json"]
    summary = run("reactor", "select", path, "-o", tmp_path / "out.root", *options).json
    expected = np.setdiff1d(np.flatnonzero(default.accepts(ours)), [5])
    with uproot.open(tmp_path / "out.root") as file:
        assert file["events/row"].array().tolist() == expected.tolist()
        assert file["events/score"].array(library="np") == pytest.approx(
            default.score(ours)[expected], abs=1e-3
        )
    assert (summary["pairs"], summary["candidates"]) == (1999, len(expected))
    assert summary["dropped"] == {"blank or impossible e_delayed_mev": 1}
    refused = run("reactor", "select", path, "--model", "fcnn", "-o", tmp_path / "out.csv", *options)
    assert "no column cos_theta_prompt" in refused.err


def test_the_order_of_columns_does_not_matter(signal):
    ours = take(signal.columns, slice(50))
    tables = ours, {name.upper(): ours[name] for name in reversed(ours)}
    one, other = (reactor.select(t, detector="juno", model="fcnn", all_pairs=True).pairs for t in tables)
    assert one.equals(other)
    assert len(set(one["score"].to_pylist())) == 50


def test_a_run_that_is_no_number_is_refused(signal):
    pairs = take(signal.columns, slice(50)) | {"run": ["run_12"] * 50}
    with pytest.raises(InputError, match="column run holds string"):
        reactor.select(pairs, detector="juno")


def test_the_pairs_of_select_can_be_selected_again(tmp_path):
    triggers = files.on_a_grid(2, rate_hz=300)
    every = reactor.select(triggers, tmp_path / "all.csv", detector="juno", model="cuts", all_pairs=True)
    again, direct = (
        reactor.select(every.summary["output"]).pairs,
        reactor.select(triggers, detector="juno").pairs,
    )
    names = ["run", "prompt_event", "delayed_event", "score", "selected"]
    assert len(direct) > 3
    assert again.select(names).to_pydict() == direct.select(names).to_pydict()


def test_vertices_give_radii_angles_and_distance():
    triggers = files.on_a_grid(2, 200)
    ours = reactor.select(triggers, detector="juno", model="fcnn", all_pairs=True, veto=False).pairs
    theirs, section = {name: ours[name] for name in ("e_prompt_mev", "e_delayed_mev", "dt_ns")}, {}
    for role in ("prompt", "delayed"):
        for axis in "xyz":
            theirs[axis + role] = 1000 * triggers[f"{axis}_m"][ours[f"{role}_event"].to_numpy()]
            section[f"{axis}_{role}_m"] = {"column": axis + role, "unit": "mm"}
    found = reactor.select(
        theirs, detector="juno", model="fcnn", all_pairs=True, columns={"pairs": section}
    ).pairs
    for name in (*ALL_INPUTS, "score"):
        assert found[name].to_numpy() == pytest.approx(ours[name].to_numpy(), abs=1e-4)


def test_explain_flags_pairs_that_fail_a_rule(default, signal):
    ours = take(signal.columns, slice(30))
    section = {
        name: {"column": theirs, "unit": {1: "MeV", 100: "cm", 1e-3: "µs"}[f]}
        for theirs, (name, f) in KAMLAND.items()
    }
    theirs = as_kamland(ours) | {"multiplicity": np.where(np.arange(30) == 7, 3, 2)}
    table = reactor.explain(theirs, columns={"pairs": section | {"valid": "multiplicity == 2"}}).table
    assert table["usable"].to_pylist() == [row != 7 for row in range(30)]
    assert np.delete(table["score"].to_numpy() - default.score(ours), 7) == pytest.approx(0, abs=1e-3)


def test_training_on_pairs_without_angles(run, tmp_path, juno, signal):
    accidentals = stack(list(samples.unweighted_accidentals(np.random.default_rng(1), juno, 400_000, 4.0)))
    background = files.write_root(tmp_path / "offtime.root", t=as_kamland(accidentals))
    options = ["--background", background, "--background-days", "0.6", "--accidentals-per-day", "600"]
    options += ["--columns", "kamland", "--effort", "0.02", "-o", tmp_path / "m"]
    assert "no column cos_theta" in run("reactor", "train", "--method", "bdt", *options).err
    assert run("reactor", "train", "--method", "likelihood", "--json", *options).json["efficiency"] > 0.98
    assert reactor.explain(take(signal.columns, slice(20)), model=tmp_path / "m").summary["candidates"] > 17


CYLINDER = """
extends = "juno"
name = "can"
vessel = { shape = "cylinder", radius_m = 3.0, half_height_m = 6.0 }
site.correlated_per_day = { bipo214 = 10, bipo212 = 0, geoneutrino = 0, li9_he8 = 0, fast_neutron = 0, alpha_n = 0 }
analysis.reach_m = 2.0
analysis.cuts = { radius_m = 2.5, distance_m = 1.0 }
"""


@pytest.fixture
def can(tmp_path):
    (tmp_path / "can.toml").write_text(CYLINDER)
    return tmp_path / "can.toml"


def in_the_can(seed, seconds, singles_hz, signal_hz):
    """A toy: singles that fall off with depth, and interactions throughout. Also the number of interactions."""
    rng = np.random.default_rng(seed)

    def places(count):
        across, turn = 3 * np.sqrt(rng.random(count)), rng.uniform(0, 2 * np.pi, count)
        return np.array([across * np.cos(turn), across * np.sin(turn), rng.uniform(-6, 6, count)])

    tried = places(round(3 * singles_hz * seconds))
    depth = np.minimum(3 - np.hypot(*tried[:2]), 6 - np.abs(tried[2]))
    singles = tried[:, rng.random(len(depth)) < np.exp(-depth / 0.5)]
    count, others = round(signal_hz * seconds), singles.shape[1]
    vertex, start = places(count), rng.uniform(0, seconds, count)
    time = np.r_[rng.uniform(0, seconds, others), start, start + rng.exponential(220e-6, count)]
    energy = np.r_[
        0.7 + rng.exponential(0.6, others), 1 + rng.gamma(3, 0.9, count), rng.normal(2.2, 0.08, count)
    ]
    place = np.hstack([singles, vertex, vertex + rng.normal(0, 0.2, vertex.shape)])
    columns = {"time_ns": (1e9 * time).astype(np.int64), "energy_mev": energy} | dict(
        zip(("x_m", "y_m", "z_m"), place, strict=True)
    )
    return take(columns, np.argsort(time)), count


def test_a_cylinders_cuts_keep_their_distance_from_every_wall(can):
    places = [(0, 5.4), (0, 5.6), (2.4, -5.4), (2.6, 0), (0, 7.1), (3.9, 6.9)]
    across, z = np.repeat(places, 2, axis=0).T
    triggers = {"time_ns": np.arange(12) // 2 * 10**8 + np.arange(12) * 1000, "energy_mev": np.full(12, 2.2)}
    result = reactor.select(
        triggers | {"x_m": across, "y_m": 0 * z, "z_m": z}, detector=can, model="cuts", all_pairs=True
    )
    assert result.pairs["r_prompt_m"].to_pylist() == pytest.approx([2.4, 2.6, 2.4, 2.6, 3.9])
    assert result.pairs["selected"].to_pylist() == [True, False, True, False, False]
    assert result.summary["dropped"] == {"outside the vessel": 2}


def test_a_cylinder_trains_and_measures_on_its_own_samples(tmp_path, can):
    tables = []
    for seed in (1, 2):
        triggers, generated = in_the_can(seed, 20_000, 0, 1)
        tables.append(reactor.select(triggers, detector=can, model="cuts", all_pairs=True, veto=False).pairs)
    singles = in_the_can(3, 5000, 20, 0)[0]
    trained = reactor.train(
        tmp_path / "<i>m", method="likelihood", detector=can, singles=singles, signal=tables[0], effort=0.05
    )
    assert trained.summary["cuts_efficiency"] == pytest.approx(2.5**2 * 5.5 / (3**2 * 6), abs=0.08)
    assert trained.summary["efficiency"] > trained.summary["cuts_efficiency"] + 0.03
    data, injected = in_the_can(4, 8000, 20, 0.5)
    measured = reactor.measure(
        data,
        tmp_path / "out",
        detector=can,
        model=tmp_path / "<i>m",
        signal=tables[1],
        signal_generated=generated,
    )
    rate, error = measured.summary["interactions_per_day"]
    assert error < 0.03 * rate
    assert rate == pytest.approx(injected * 86400 / 8000, abs=3 * error)
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("sphere of the same radius" in page, "&lt;i&gt;m finds" in page, "<i>m" in page) == (
        True,
        True,
        False,
    )
    assert len(read_table(tmp_path / "out" / "spectrum.csv")) == len(measured.spectrum["per_day"])


@pytest.mark.parametrize(
    "arguments",
    [["simulate"], ["train"], ["evaluate", "cuts"], ["measure", "in.parquet", "--model", "cuts"]],
    ids=lambda arguments: arguments[0],
)
def test_what_needs_a_sphere_says_so(run, tmp_path, monkeypatch, can, arguments):
    monkeypatch.chdir(tmp_path)
    pq.write_table(
        reactor.select(files.on_a_grid(1, 9), detector="juno").pairs.replace_schema_metadata(), "in.parquet"
    )
    outcome = run("reactor", *arguments, "--detector", can, "-o", "out.parquet")
    assert (outcome.code, "needs a spherical vessel" in outcome.err) == (2, True)
    assert {path.name for path in tmp_path.iterdir()} == {"can.toml", "in.parquet"}


def test_an_efficiency_needs_its_denominator(signal):
    for generated, message in ((None, "--signal-generated"), (10, "more than the 10")):
        with pytest.raises(InputError, match=message):
            reactor.measure(
                files.on_a_grid(1), detector="juno", signal=signal.columns, signal_generated=generated
            )
