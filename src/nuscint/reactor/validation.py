"""The verb `validate`: the simulation beside its references, and a closure test of the whole analysis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nuscint.detector import Detector, load_detector
from nuscint.errors import InputError
from nuscint.io.atomic import atomic_directory, require_writable_folder
from nuscint.io.provenance import Provenance
from nuscint.io.summary import write_summary
from nuscint.reactor import samples, transport_checks
from nuscint.reactor.inputs import check_effort
from nuscint.reactor.measurement import Measured, measure_stream
from nuscint.reactor.rate_checks import rate_comparisons
from nuscint.report.checks import Check, Comparison
from nuscint.report.page import write_page
from nuscint.selection.selector import load_selector
from nuscint.simulation.reactor.stream import trigger_stream

_PARTICLES = 40_000


@dataclass(frozen=True)
class Validated:
    comparisons: list[Comparison]
    summary: dict[str, Any]


def validate(
    output: str | Path | None = None,
    *,
    juno_spectrum: str | Path | None = None,
    accidental_spectrum: str | Path | None = None,
    closure_days: float = 30.0,
    effort: float = 1.0,
    seed: int = 0,
) -> Validated:
    """Compare the preset `juno` with Geant4 and published figures, and recover an injected rate."""
    check_effort(effort)
    if not (closure_days == 0 or 0.01 <= closure_days <= 4000):
        raise InputError("--closure-days must be 0, or from 0.01 to 4000.")
    if output is not None:
        require_writable_folder(output)
    detector, rng = load_detector("juno"), samples.random_stream("test", seed)
    comparisons = rate_comparisons(detector, seed, effort, juno_spectrum, accidental_spectrum)
    studies = (
        transport_checks.gamma_centroids,
        transport_checks.neutron_capture,
        transport_checks.nonlinearity,
        transport_checks.gamma_leakage,
    )
    comparisons += [study(rng, detector, max(round(_PARTICLES * effort), 100)) for study in studies]
    closure = closure_test(detector, closure_days, seed) if closure_days else None
    if closure is not None:
        comparisons.insert(0, _closure_checks(closure, closure_days))

    checks = [(comparison.title, check) for comparison in comparisons for check in comparison.checks]
    summary = {
        "checks": len(checks),
        "outside_tolerance": {
            f"{title}: {c.name}": [c.ours, c.reference] for title, c in checks if not c.passed
        },
        "output": output,
    }
    if output is not None:
        values = {c.title: {k.name: [k.ours, k.reference, k.allowed] for k in c.checks} for c in comparisons}
        provenance = Provenance.record(
            "validation",
            settings={"effort": effort, "closure_days": closure_days},
            seed=seed,
            detector=detector,
        )
        sections = [comparison.section() for comparison in comparisons]
        sections[1:1] = closure.sections() if closure else []
        with atomic_directory(output, [juno_spectrum, accidental_spectrum]) as folder:
            write_summary(folder, summary | {"ours_reference_allowed": values}, provenance)
            write_page(
                folder / "report.html",
                "The reactor simulation beside its references",
                sections,
                folder / "figures",
            )
    return Validated(comparisons, summary)


def closure_test(detector: Detector, days: float, seed: int) -> Measured:
    """Measure a simulated stream from which the truth has been removed."""
    blocks = trigger_stream(detector, 86400 * days, seed)
    blind = (
        {name: values for name, values in block.items() if not name.startswith("truth_")} for block in blocks
    )
    return measure_stream(blind, detector, load_selector("default", detector))


def _closure_checks(closure: Measured, days: float) -> Comparison:
    found = closure.summary
    rate, error = found["interactions_per_day"]
    bins = found["spectrum_bins"]
    checks = [
        Check(f"interactions a day (error {error:.2g})", rate, found["predicted_per_day"], 3 * error),
        Check("χ² of the spectrum, beside its bins", found["spectrum_chi2"], bins, 3 * np.sqrt(2 * bins)),
        Check("signal that the muon veto keeps, %", 100 * found["signal_survival"]["muon_veto"], 91.6, 1.6),
        Check("signal that the isolation cut keeps, %", 100 * found["signal_survival"]["isolation"], 100, 3),
    ]
    if fit := found["delay_fit"]:
        (flat, flat_error), (tau, tau_error) = fit["flat_pairs"], fit["capture_time_us"]
        checks.append(
            Check(
                f"flat pairs in the delay fit (error {flat_error:.2g}), beside off time",
                flat,
                fit["flat_pairs_from_off_time"][0],
                3 * flat_error,
            )
        )
        checks.append(Check(f"capture time in µs (error {tau_error:.2g})", tau, 220, 3 * tau_error))
    return Comparison(
        "Closure",
        f"{days:g} simulated days, analysed with default and no truth. Three standard errors are allowed.",
        checks,
    )
