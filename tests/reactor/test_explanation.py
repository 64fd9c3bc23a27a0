import re
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from nuscint import reactor
from nuscint.explanation.anomalies import FALSE_ALARMS, find_anomalies
from nuscint.explanation.dependence import partial_dependence
from nuscint.explanation.shapley import SCALES, shapley_values
from nuscint.selection import recipes
from nuscint.selection.networks import build_network, fold_network
from nuscint.selection.pairs import ALL_INPUTS, SYMMETRIC_INPUTS, stack, take
from nuscint.selection.scorers.box import passes
from nuscint.selection.scorers.dense import Encoding
from nuscint.selection.selector import Selector


@pytest.fixture(scope="module")
def balanced(default):
    return default.samples["balanced"]


def untrained_network(juno, balanced, activation):
    encoding = Encoding(ALL_INPUTS, {})
    features = encoding.encode(balanced)
    torch.manual_seed(1)
    network = build_network(10, recipes.PAPER.changed(activation=activation, widths=(12, 12)))
    return Selector(fold_network(network, encoding, features.mean(axis=1), features.std(axis=1)), juno)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    "model", ["default", "distilled", "cuts", "relu", "leaky_relu", "silu", "prelu", "tanh"]
)
def test_values_equal_those_of_shaps_exact_explainer(juno, balanced, model, scale):
    import shap

    built_in = model in ("default", "distilled", "cuts")
    selector = reactor.load_selector(model) if built_in else untrained_network(juno, balanced, model)
    pairs, reference = take(balanced, np.array([1, 3, 97])), take(balanced, slice(0, 100, 10))
    pairs["e_prompt_mev"][0] = 14  # Outside the trained range.
    ours = shapley_values(selector, pairs, reference, scale)
    masker = shap.maskers.Independent(
        np.column_stack([reference[name] for name in selector.inputs]).astype(float)
    )
    explainer = shap.explainers.Exact(
        lambda rows: SCALES[scale](selector.score(dict(zip(selector.inputs, rows.T, strict=True)))), masker
    )
    theirs = explainer(ours.data.astype(float))
    assert ours.values == pytest.approx(theirs.values, abs=1e-4)
    assert ours.base == pytest.approx(theirs.base_values[0], abs=1e-4)
    assert ours.residual < 1e-4


@dataclass
class Product:
    """distance x prompt energy + 2 x delayed energy"""

    inputs = SYMMETRIC_INPUTS

    def score(self, columns):
        return columns["dr_m"].astype(float) * columns["e_prompt_mev"] + 2.0 * columns["e_delayed_mev"]


def test_closed_form_with_every_one_of_many_reference_rows(juno, signal):
    pairs, reference = take(signal.columns, slice(150)), take(signal.columns, slice(1000, 2000))
    (a, b), (ref_a, ref_b) = (
        (side["dr_m"].astype(float), side["e_prompt_mev"].astype(float)) for side in (pairs, reference)
    )
    shapley = shapley_values(Selector(Product(), juno), pairs, reference)
    values = dict(zip(SYMMETRIC_INPUTS, shapley.values.T, strict=True))
    assert values["dr_m"] == pytest.approx(
        (a * ref_b.mean() - (ref_a * ref_b).mean() + a * b - ref_a.mean() * b) / 2
    )
    assert values["e_delayed_mev"] == pytest.approx(
        2 * (pairs["e_delayed_mev"] - reference["e_delayed_mev"].mean()), abs=1e-5
    )
    assert values["dt_ns"] == pytest.approx(0, abs=1e-12)
    assert shapley.base == pytest.approx(Product().score(reference).mean())
    surface = partial_dependence(Selector(Product(), juno), pairs, ("dr_m", "e_prompt_mev"))
    assert surface.mean_output == pytest.approx(
        np.outer(*surface.grids[::-1]) + 2 * pairs["e_delayed_mev"].mean(), rel=1e-5
    )


@pytest.mark.parametrize(("pairs", "references"), [(3000, 2), (2, 5000)])
def test_blocks_do_not_change_the_values(default, signal, pairs, references):
    class Opaque:
        inputs, score = default.inputs, staticmethod(default.score)

    columns, reference = take(signal.columns, slice(pairs)), take(signal.columns, slice(-references, None))
    plain = shapley_values(Selector(Opaque(), default.detector), columns, reference)
    assert shapley_values(default, columns, reference).values == pytest.approx(plain.values, abs=1e-4)


def test_sampled_values_lie_within_their_errors(juno, balanced):
    selector, pairs = untrained_network(juno, balanced, "tanh"), take(balanced, slice(0, 100, 4))
    exact, sampled = (
        shapley_values(selector, pairs, take(balanced, slice(0, 100, 9)), permutations=n) for n in (None, 40)
    )
    assert 0.7 < np.std((sampled.values - exact.values) / sampled.errors) < 1.5
    assert sampled.residual < 1e-5


def test_shaps_own_plots_accept_the_values(balanced):
    import matplotlib

    matplotlib.use("agg")
    import shap

    explanation = reactor.explain(balanced).shapley.to_shap()
    assert "dr_m" in [
        label.get_text() for label in shap.plots.beeswarm(explanation, show=False).get_yticklabels()
    ]
    matplotlib.pyplot.close()
    assert shap.plots.waterfall(explanation[0], show=False).figure.axes[0].patches


def test_explain_keeps_rows_and_links_each_candidate_to_a_waterfall(run, tmp_path, two_hours):
    run("reactor", "select", two_hours, "--all-pairs", "-o", tmp_path / "all.parquet")
    table = pq.read_table(tmp_path / "all.parquet")
    pairs = pa.concat_tables([table.filter(table["selected"]), table[:500]])
    pq.write_table(pairs, tmp_path / "<b>pairs.parquet")
    name = f"11:{pairs['prompt_event'][0]}"
    reference = ["--reference", tmp_path / "<b>pairs.parquet"]
    summary = run(
        "reactor",
        "explain",
        tmp_path / "<b>pairs.parquet",
        *reference,
        "--pair",
        name,
        "-o",
        tmp_path / "x",
        "--json",
    ).json
    explained = pq.read_table(tmp_path / "x" / "shapley.parquet")
    for column in ("prompt_event", "selected"):
        assert explained[column].equals(pairs[column])
    total = explained["base"].to_numpy() + sum(
        explained[f"shap_{name}"].to_numpy() for name in SYMMETRIC_INPUTS
    )
    assert total == pytest.approx(pairs["score"].to_numpy(), abs=1e-3)
    assert summary["reference_rows"] == len(pairs)
    page = (tmp_path / "x" / "report.html").read_text()
    links = set(re.findall(r'href="#(pair-\d+)"', page))
    assert links == set(re.findall(r'id="(pair-\d+)"', page))
    assert len(links) >= summary["candidates"] > 0
    assert "<b>" not in page
    assert (tmp_path / "x" / "figures" / "named_waterfalls.png").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("missing", "no column dr_m"),
        ("empty", "reference is empty"),
        ("blank", "data row 4"),
        ("microseconds", "median of dt_ns"),
        ("millimetres", "Check the unit"),
    ],
)
def test_a_faulty_table_is_refused(run, tmp_path, balanced, fault, message):
    table = pa.table(balanced)
    pq.write_table(table, tmp_path / "good.parquet")
    faulty = {
        "missing": table.drop_columns("dr_m"),
        "empty": table[:0],
        "blank": pa.table(balanced | {"dr_m": np.where(np.arange(100) == 3, np.nan, balanced["dr_m"])}),
        "microseconds": pa.table(balanced | {"dt_ns": balanced["dt_ns"] / 1000}),
        "millimetres": pa.table(balanced | {"r_prompt_m": balanced["r_prompt_m"] * 1000}),
    }
    pq.write_table(faulty[fault], tmp_path / "bad.parquet")
    outcome = run(
        "reactor",
        "explain",
        tmp_path / "good.parquet",
        "--reference",
        tmp_path / "bad.parquet",
        "-o",
        tmp_path / "x",
    )
    assert (outcome.code, message in outcome.err, "bad.parquet" in outcome.err) == (2, True, True)
    assert not (tmp_path / "x").exists()


def test_an_unusable_pair_gets_a_flagged_row_and_leaves_the_others(tmp_path, balanced):
    whole = reactor.explain(balanced).table.to_pydict()
    spoiled = balanced | {"dr_m": np.where(np.arange(100) == 60, np.nan, balanced["dr_m"])}
    found = reactor.explain(spoiled, tmp_path, waterfalls=[61]).table.to_pydict()
    assert found["usable"] == [row != 60 for row in range(100)]
    whole["shap_dt_ns"][60] = np.nan
    assert found["shap_dt_ns"] == pytest.approx(whole["shap_dt_ns"], abs=1e-4, nan_ok=True)


def test_anomalies_are_found_named_and_grouped(default, signal):
    clean = take(signal.columns, np.flatnonzero(default.accepts(signal.columns))[:2000])
    spot = take(clean, slice(40))
    jitter = np.random.default_rng(1).normal(size=(3, 40))
    spot |= {
        "r_prompt_m": 12 + 0.1 * jitter[0],
        "cos_theta_prompt": 0.3 + 0.01 * jitter[1],
        "phi_prompt": 1 + 0.01 * jitter[2],
    }
    spot["r_delayed_m"] = spot["r_prompt_m"] + 0.05
    loner = take(clean, slice(50, 51)) | {"e_delayed_mev": np.array([7.0])}
    found = find_anomalies(stack([take(clean, slice(100, None)), spot, loner]), default.samples["expected"])
    assert np.mean(found.p_value[:1900] < FALSE_ALARMS) < 0.04
    assert set(found.group[1900:1940]) == {0}
    assert found.inputs[1900] == "r_prompt_m + cos_theta_prompt + phi_prompt"
    assert (found.inputs[-1], found.group[-1] > 0) == ("e_delayed_mev", True)


def test_distilling_keeps_most_of_the_gain(run, tmp_path, juno, default, signal):
    summary = run("reactor", "distil", "--effort", "0.2", "-o", tmp_path / "m", "--json").json
    assert summary["formula"].count("&&") < 10
    assert summary["accidentals_per_day"] == pytest.approx(summary["cuts_accidentals_per_day"], rel=0.1)
    cuts = passes(juno.analysis.cuts, signal.columns).mean()
    gains = [
        model.accepts(signal.columns).mean() - cuts
        for model in (reactor.load_selector(tmp_path / "m"), default)
    ]
    assert gains[0] > 0.7 * gains[1]


@pytest.mark.skipif(not shutil.which("g++"), reason="needs a C++ compiler")
def test_the_formula_is_cpp_and_selects_the_same_pairs(tmp_path, signal):
    distilled, columns = reactor.load_selector("distilled"), take(signal.columns, slice(20_000))
    (tmp_path / "cut.cc").write_text(f"""#include <cmath>
        #include <iostream>
        namespace TMath {{
            double Max(double a, double b) {{ return a > b ? a : b; }}
            double Abs(double a) {{ return std::fabs(a); }}
        }}
        int main() {{
            double {", ".join(SYMMETRIC_INPUTS)};
            while (std::cin >> {" >> ".join(SYMMETRIC_INPUTS)}) std::cout << ({distilled.record["formula"]});
        }}""")
    subprocess.run(["g++", tmp_path / "cut.cc", "-o", tmp_path / "cut"], check=True)
    rows = " ".join(map(repr, np.column_stack([columns[name] for name in SYMMETRIC_INPUTS]).ravel().tolist()))
    verdicts = subprocess.run(
        [tmp_path / "cut"], input=rows, capture_output=True, text=True, check=True
    ).stdout
    assert [verdict == "1" for verdict in verdicts] == (
        distilled.score(columns) > distilled.threshold
    ).tolist()
