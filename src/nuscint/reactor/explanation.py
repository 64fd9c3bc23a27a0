"""The verb `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nuscint.detector import DetectorLike
from nuscint.detector.analysis import Cuts
from nuscint.errors import InputError
from nuscint.explanation.anomalies import can_judge, find_anomalies
from nuscint.explanation.dependence import check_dependence_inputs, partial_dependence
from nuscint.explanation.shapley import Shapley, shapley_values
from nuscint.io.atomic import atomic_directory, require_writable_folder
from nuscint.io.maps import ColumnsLike, load_column_map
from nuscint.io.provenance import Provenance
from nuscint.io.summary import write_summary
from nuscint.io.tables import TableLike, source_name, with_provenance, write_table
from nuscint.reactor.inputs import detector_of
from nuscint.selection.pair_tables import IDENTITY, read_pairs
from nuscint.selection.pairs import ALL_INPUTS, Columns, take
from nuscint.selection.scorers.box import passes
from nuscint.selection.selector import ModelLike, Selector, load_selector

_KINDS = ("signal", "accidental", "missed_signal", "false_candidate", "gamma_leakage")


@dataclass(frozen=True)
class Explained:
    """`table` has one row for each input row, in order; `shapley` one for each row that is `usable`."""

    table: pa.Table
    shapley: Shapley
    summary: dict[str, Any]


def explain(
    pairs: TableLike,
    output: str | Path | None = None,
    *,
    model: ModelLike = "default",
    reference: TableLike | None = None,
    columns: ColumnsLike | None = None,
    scale: str = "logit",
    permutations: int | None = None,
    waterfalls: Sequence[int | str] = (),
    dependence: tuple[str, str] = ("dr_m", "dt_ns"),
    detector: DetectorLike | None = None,
    allow_other_detector: bool = False,
) -> Explained:
    """Shapley values of every pair against every row of `reference`, and anomalies among the candidates.

    The built-in reference is half signal and half accidentals. `permutations` asks for an estimate with
    errors in place of exact values. With `output`, a report is written too; `waterfalls` names pairs to
    draw in it, by row number from 0 or as "RUN:PROMPT_EVENT".
    """
    description = detector_of([pairs], detector, fallback=load_selector(model).detector)
    selector = load_selector(model, description, allow_other_detector)
    check_dependence_inputs(selector, dependence)
    if output is not None:
        require_writable_folder(output)
    column_map = load_column_map(columns)
    found = read_pairs(pairs, selector.inputs, description, column_map.pairs)
    given, usable = found.columns, found.usable
    judged = take(given | {"row": np.arange(len(usable))}, usable)
    named = [row for name in waterfalls for row in _rows_named(str(name), judged, source_name(pairs))]
    if reference is None:
        rows = _built_in_reference(selector)
    else:
        others = read_pairs(reference, selector.inputs, description, column_map.pairs, most_unusable=0)
        rows = take({name: others.columns[name] for name in selector.inputs}, others.usable)
    if len(rows["dr_m"]) == 0:
        raise InputError(
            f"{source_name(reference)}: the reference is empty. Give at least one pair, or leave it out."
        )

    shapley = shapley_values(selector, judged, rows, scale, permutations)
    decisions = _decisions(selector, judged, description.analysis.cuts)
    results = {"score": shapley.score, "base": np.full(len(shapley.score), shapley.base)}
    for prefix, values in (("shap", shapley.values), ("error", shapley.errors)):
        if values is not None:
            results |= {f"{prefix}_{name}": values[:, index] for index, name in enumerate(shapley.inputs)}
    results |= decisions
    table = {name: given[name] for name in (*IDENTITY, *ALL_INPUTS) if name in given}
    table |= {name: _with_gaps(values, usable) for name, values in results.items()} | {"usable": usable}
    settings = {
        "model": selector.name,
        "scale": scale,
        "method": "exact" if permutations is None else f"{permutations} permutations",
        "reference": "built-in, balanced" if reference is None else Path(source_name(reference)).name,
        "reference_rows": len(rows["dr_m"]),
        "additivity_residual": shapley.residual,
    }
    summary = (
        settings | _findings(shapley, decisions) | {"unusable_rows": int((~usable).sum()), "output": output}
    )
    inputs = [pairs] if reference is None else [pairs, reference]
    settings |= {"columns": column_map.stated()} if columns is not None else {}
    provenance = Provenance.record("shapley values", settings=settings, inputs=inputs, detector=description)
    if output is not None:
        from nuscint.report.explanation import explanation_sections
        from nuscint.report.page import write_page

        examples = {
            kind: shapley_values(selector, pair, rows, scale, permutations)
            for kind, pair in _examples(selector).items()
        }
        surface = partial_dependence(selector, rows, dependence, scale)
        sections = explanation_sections(
            summary, judged | results, shapley, surface, examples, named, description.analysis.cuts
        )
        with atomic_directory(output, inputs) as folder:
            write_table(folder / "shapley.parquet", table, provenance)
            write_summary(folder, summary, provenance)
            write_page(
                folder / "report.html",
                f"Why {selector.name} decides as it does",
                sections,
                folder / "figures",
            )
    return Explained(with_provenance(table, provenance), shapley, summary)


def _with_gaps(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
    whole = np.full(len(usable), {"f": np.nan, "i": -1, "b": False, "U": ""}[values.dtype.kind], values.dtype)
    whole[usable] = values
    return whole


def _built_in_reference(selector: Selector) -> Columns:
    if "balanced" in selector.samples:
        return selector.samples["balanced"]
    from nuscint.reactor import samples

    selector.detector.vessel.require_sphere(
        "The built-in reference", "Give pairs of your own as --reference."
    )
    return samples.balanced_examples(
        samples.random_stream("reference", 0), selector.detector, 100
    ).flattened()[0]


def _examples(selector: Selector) -> dict[str, Columns]:
    """Of each kind of labelled pair that the model keeps, the one with the median score."""
    chosen = {}
    for kind in _KINDS:
        if len(selector.samples.get(kind, {}).get("dr_m", ())):
            order = np.argsort(selector.score(selector.samples[kind]))
            chosen[kind] = take(selector.samples[kind], order[[len(order) // 2]])
    return chosen


def _rows_named(name: str, columns: Columns, origin: str) -> list[int]:
    count = len(columns["dr_m"])
    run, colon, event = name.partition(":")
    try:
        if colon:
            match = (columns.get("run", np.zeros(count)) == int(run)) & (
                columns["prompt_event"] == int(event)
            )
        else:
            match = columns["row"] == int(name)
    except ValueError, KeyError:
        match = np.zeros(count, bool)
    if not match.any():
        raise InputError(
            f"{origin}: it has no usable pair '{name}'. Give a row number from 0, or RUN:PROMPT_EVENT."
        )
    return [int(row) for row in np.flatnonzero(match)]


def _decisions(selector: Selector, columns: Columns, cuts: Cuts) -> Columns:
    """A pair that `select` vetoed is a candidate of neither the model nor the cuts."""
    count = len(columns["dr_m"])
    clear = columns.get("vetoed", np.zeros(count)) == 0
    selected = selector.accepts(columns) & clear
    p_value, inputs, group = np.full(count, np.nan), np.full(count, "", "U64"), np.full(count, -1)
    if selected.any() and can_judge(selector.samples.get("expected", {})):
        expected = selector.samples["expected"]
        found = find_anomalies(
            {name: columns[name][selected] for name in expected if name in columns}, expected
        )
        p_value[selected], inputs[selected], group[selected] = found.p_value, found.inputs, found.group
    return {
        "selected": selected,
        "passes_cuts": passes(cuts, columns) & clear,
        "anomaly_p": p_value,
        "anomaly_inputs": np.where(group >= 0, inputs, ""),
        "anomaly_group": group,
    }


def _findings(shapley: Shapley, decisions: Columns) -> dict[str, Any]:
    selected, by_cuts = decisions["selected"], decisions["passes_cuts"]
    return {
        "pairs": len(selected),
        "base": shapley.base,
        "importance": {
            shapley.inputs[i]: float(shapley.importance[i]) for i in np.argsort(-shapley.importance)
        },
        "candidates": int(selected.sum()),
        "gained": int((selected & ~by_cuts).sum()),
        "lost": int((by_cuts & ~selected).sum()),
        "anomalies": int((decisions["anomaly_group"] >= 0).sum()),
        "anomaly_groups": int(decisions["anomaly_group"].max(initial=-1) + 1),
    }
