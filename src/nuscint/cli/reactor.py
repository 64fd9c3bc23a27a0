"""`nuscint reactor ...`"""

from pathlib import Path
from typing import Annotated

import typer

from nuscint import reactor
from nuscint.cli.shared import (
    AllowOtherDetector,
    DetectorName,
    Json,
    OptionalDetector,
    Output,
    OutputFolder,
    Scheduler,
    Seed,
    Threads,
    Workers,
    command_group,
    emit,
)
from nuscint.process import skip_numba_extensions

app = command_group("From a stream of triggers to antineutrino candidates, rates and explanations.")

TriggerFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="FILE...", help="Tables (.root, .parquet, .h5, .csv, .arrow), or .txt lists of them."
    ),
]
Model = Annotated[str, typer.Option(help="A model's folder, or default, fcnn, distilled or cuts.")]
NoVeto = Annotated[bool, typer.Option("--no-veto", help="Turn off the muon veto and the isolation cut.")]
Sort = Annotated[bool, typer.Option("--sort", help="Put all rows in order first, in memory.")]
Columns = Annotated[
    str | None, typer.Option(metavar="MAP", help="A column map: a TOML file, or ratpac, snoplus or kamland.")
]
GoodRuns = Annotated[Path | None, typer.Option(help="Use only these runs: one, or a range, on each line.")]
VetoIntervals = Annotated[
    Path | None, typer.Option(help="Also veto these times: a table of run, start_ns and end_ns.")
]
Singles = Annotated[
    list[Path] | None, typer.Option(help="Make accidentals from these triggers. May be repeated.")
]
Signal = Annotated[Path | None, typer.Option(help="Take the signal from this pair table.")]
Background = Annotated[Path | None, typer.Option(help="Take accidentals from this pair table.")]
BackgroundDays = Annotated[float | None, typer.Option(help="The days that the background table covers.")]
TimesCuts = Annotated[float | None, typer.Option(help="Accidentals as a multiple of the cuts'. [default: 1]")]
PerDay = Annotated[float | None, typer.Option(help="Accidentals a day, before the vetoes.")]
F1 = Annotated[bool, typer.Option("--f1", help="Choose the threshold with the best F1.")]
Flat = Annotated[bool, typer.Option("--flat", help="Make the efficiency flat in prompt energy.")]
Effort = Annotated[float, typer.Option(help="Scales the simulated samples, and so the time taken.")]


@app.command()
def simulate(
    output: Output,
    hours: Annotated[float, typer.Option(help="The length of the run.")] = 1.0,
    seed: Seed = 0,
    detector: DetectorName = "juno",
    run: Annotated[int | None, typer.Option(help="The run number. [default: the seed]")] = None,
    start_ns: Annotated[int, typer.Option(help="The clock at the start of the run.")] = 0,
    files: Annotated[
        int | None, typer.Option(help="Cut the run into so many files, which workers write side by side.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Simulate a stream of triggers."""
    result = reactor.simulate(
        hours,
        output,
        seed=seed,
        detector=detector,
        run=run,
        start_ns=start_ns,
        files=files,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    emit(result.summary, as_json)


@app.command()
def select(
    files: TriggerFiles,
    output: Output,
    detector: OptionalDetector = None,
    model: Model = "default",
    no_veto: NoVeto = False,
    all_pairs: Annotated[bool, typer.Option("--all-pairs", help="Write every pair in the window.")] = False,
    columns: Columns = None,
    good_runs: GoodRuns = None,
    veto_intervals: VetoIntervals = None,
    sort: Sort = False,
    per_run: Annotated[
        Path | None, typer.Option(help="Write each run's live time, singles rate and candidates here.")
    ] = None,
    chunk_rows: Annotated[
        int, typer.Option(min=1, help="Rows read at a time; it never changes the result.")
    ] = 524288,
    allow_other_detector: AllowOtherDetector = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Pair triggers, or take ready-made pairs, and write the antineutrino candidates."""
    skip_numba_extensions()
    result = reactor.select(
        files,
        output,
        detector=detector,
        model=model,
        veto=not no_veto,
        all_pairs=all_pairs,
        columns=columns,
        good_runs=good_runs,
        veto_intervals=veto_intervals,
        sort=sort,
        per_run=per_run,
        chunk_rows=chunk_rows,
        allow_other_detector=allow_other_detector,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    emit(result.summary, as_json)


@app.command()
def measure(
    files: TriggerFiles,
    output: OutputFolder,
    detector: OptionalDetector = None,
    model: Model = "default",
    columns: Columns = None,
    good_runs: GoodRuns = None,
    veto_intervals: VetoIntervals = None,
    sort: Sort = False,
    signal: Annotated[Path | None, typer.Option(help="Take the efficiency from this pair table.")] = None,
    signal_generated: Annotated[
        int | None, typer.Option(min=1, help="The interactions that were simulated to make that table.")
    ] = None,
    allow_other_detector: AllowOtherDetector = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Select, subtract backgrounds and correct for efficiency: the rate and the spectrum."""
    skip_numba_extensions()
    result = reactor.measure(
        files,
        output,
        detector=detector,
        model=model,
        columns=columns,
        good_runs=good_runs,
        veto_intervals=veto_intervals,
        sort=sort,
        signal=signal,
        signal_generated=signal_generated,
        allow_other_detector=allow_other_detector,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    emit(result.summary, as_json)


@app.command()
def train(
    output: OutputFolder,
    method: Annotated[str, typer.Option(help="compact, fcnn, bdt, likelihood, cuts or ceiling.")] = "compact",
    detector: OptionalDetector = None,
    singles: Singles = None,
    signal: Signal = None,
    background: Background = None,
    background_days: BackgroundDays = None,
    columns: Columns = None,
    good_runs: GoodRuns = None,
    veto_intervals: VetoIntervals = None,
    sort: Sort = False,
    times_cuts: TimesCuts = None,
    accidentals_per_day: PerDay = None,
    f1: F1 = False,
    flat: Flat = False,
    unconstrained: Annotated[
        bool, typer.Option("--unconstrained", help="Leave out Bi-Po pairs and detector variations.")
    ] = False,
    recipe: Annotated[Path | None, typer.Option(help="A network's settings, as `tune` writes them.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs for a network.")] = None,
    effort: Effort = 1.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a selector. Repeat an interrupted command to resume it."""
    result = reactor.train(
        output,
        method=method,
        detector=detector,
        singles=singles or (),
        signal=signal,
        background=background,
        background_days=background_days,
        columns=columns,
        good_runs=good_runs,
        veto_intervals=veto_intervals,
        sort=sort,
        working_point=_working_point(times_cuts, accidentals_per_day, f1, flat),
        safe=not unconstrained,
        recipe=recipe,
        epochs=epochs,
        effort=effort,
        seed=seed,
    )
    emit(result.summary, as_json)


@app.command()
def threshold(
    model: Annotated[str, typer.Argument(help="A model's folder or a built-in name.")],
    output: OutputFolder,
    times_cuts: TimesCuts = None,
    accidentals_per_day: PerDay = None,
    f1: F1 = False,
    flat: Flat = False,
    detector: OptionalDetector = None,
    singles: Singles = None,
    signal: Signal = None,
    background: Background = None,
    background_days: BackgroundDays = None,
    columns: Columns = None,
    good_runs: GoodRuns = None,
    veto_intervals: VetoIntervals = None,
    sort: Sort = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Copy a model with another threshold, set on the simulation or on your data."""
    result = reactor.threshold(
        model,
        output,
        working_point=_working_point(times_cuts, accidentals_per_day, f1, flat),
        detector=detector,
        singles=singles or (),
        signal=signal,
        background=background,
        background_days=background_days,
        columns=columns,
        good_runs=good_runs,
        veto_intervals=veto_intervals,
        sort=sort,
        effort=effort,
        seed=seed,
    )
    emit(result.summary, as_json)


def _working_point(
    times_cuts: float | None, per_day: float | None, f1: bool, flat: bool
) -> reactor.WorkingPoint:
    choice = {"times_cuts": times_cuts, "accidentals_per_day": per_day, "f1": f1, "flat": flat}
    return reactor.WorkingPoint.parse(choice, "the threshold")


@app.command()
def tune(
    output: OutputFolder = Path("nuscint-tuning"),
    trials: Annotated[
        int, typer.Option(min=1, help="Stop when the study has so many, from all workers.")
    ] = 50,
    epochs: Annotated[int, typer.Option(min=1, help="The most epochs of a trial.")] = 10,
    effort: Annotated[float, typer.Option(help="The share of the paper's sample that a trial uses.")] = 0.01,
    detector: DetectorName = "juno",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Search the paper's hyperparameters. Repeat the command to resume, or to add a worker."""
    emit(
        reactor.tune(
            output, trials=trials, epochs=epochs, effort=effort, detector=detector, seed=seed
        ).summary,
        as_json,
    )


@app.command()
def evaluate(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help="Folders or built-in names.")],
    output: OutputFolder,
    detector: OptionalDetector = None,
    singles: Singles = None,
    signal: Signal = None,
    columns: Columns = None,
    good_runs: GoodRuns = None,
    veto_intervals: VetoIntervals = None,
    sort: Sort = False,
    systematics: Annotated[bool, typer.Option("--systematics", help="Also vary the detector.")] = False,
    paper: Annotated[
        bool, typer.Option("--paper", help="Also redo the paper's Table 4 and figures.")
    ] = False,
    effort: Effort = 1.0,
    seed: Seed = 0,
    allow_other_detector: AllowOtherDetector = False,
    as_json: Json = False,
) -> None:
    """Compare selectors with the cuts on untouched data."""
    result = reactor.evaluate(
        models,
        output,
        detector=detector,
        singles=singles or (),
        signal=signal,
        columns=columns,
        good_runs=good_runs,
        veto_intervals=veto_intervals,
        sort=sort,
        systematics=systematics,
        paper=paper,
        effort=effort,
        seed=seed,
        allow_other_detector=allow_other_detector,
    )
    emit(result.summary, as_json)


@app.command()
def explain(
    pairs: Annotated[Path, typer.Argument(help="A pair table, such as `select` writes.")],
    output: OutputFolder,
    model: Model = "default",
    reference: Annotated[Path | None, typer.Option(help="Reference pairs; all rows are used.")] = None,
    columns: Columns = None,
    scale: Annotated[str, typer.Option(help="logit or probability.")] = "logit",
    permutations: Annotated[
        int | None, typer.Option(help="Estimate from so many orderings, with errors.")
    ] = None,
    pair: Annotated[
        list[str] | None, typer.Option(help="Draw this pair's waterfall: ROW or RUN:PROMPT_EVENT.")
    ] = None,
    dependence: Annotated[tuple[str, str], typer.Option(help="The two inputs of the partial dependence.")] = (
        "dr_m",
        "dt_ns",
    ),
    detector: OptionalDetector = None,
    allow_other_detector: AllowOtherDetector = False,
    as_json: Json = False,
) -> None:
    """Exact Shapley values of each pair, anomalies, and a report."""
    skip_numba_extensions()
    result = reactor.explain(
        pairs,
        output,
        model=model,
        reference=reference,
        columns=columns,
        scale=scale,
        permutations=permutations,
        waterfalls=pair or (),
        dependence=dependence,
        detector=detector,
        allow_other_detector=allow_other_detector,
    )
    emit(result.summary, as_json)


@app.command()
def distil(
    output: OutputFolder,
    model: Model = "default",
    effort: Effort = 1.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Turn a model into a few inequalities: a model for `select`, and a formula for ROOT."""
    emit(reactor.distil(model, output, effort=effort, seed=seed).summary, as_json)


@app.command()
def validate(
    output: OutputFolder,
    juno_spectrum: Annotated[
        Path | None, typer.Option(help="JUNO's measured prompt spectrum, to compare with.")
    ] = None,
    accidental_spectrum: Annotated[
        Path | None, typer.Option(help="JUNO's design spectrum of accidentals.")
    ] = None,
    closure_days: Annotated[float, typer.Option(help="The length of the closure test; 0 skips it.")] = 30.0,
    effort: Effort = 1.0,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Draw the simulation beside its references, and recover an injected rate."""
    result = reactor.validate(
        output,
        juno_spectrum=juno_spectrum,
        accidental_spectrum=accidental_spectrum,
        closure_days=closure_days,
        effort=effort,
        seed=seed,
    )
    emit(result.summary, as_json)
