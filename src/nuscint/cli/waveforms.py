"""The atmospheric commands that lead up to a sample: simulate, calibrate, features and waveforms."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nuscint.cli.shared import DetectorName, Json, OptionalDetector, Scheduler, Seed, Threads, Workers, emit
from nuscint.errors import InputError

Hdf5Output = Annotated[Path, typer.Option("--output", "-o", help="The HDF5 file to write.")]
WaveformFile = Annotated[
    Path,
    typer.Argument(
        metavar="WAVEFORMS", help="HDF5 with the dataset `waveforms`, or any file with --columns."
    ),
]
Columns = Annotated[
    Path | None,
    typer.Option(metavar="MAP", help="A TOML map of the file's layout; `nuscint inspect` proposes one."),
]
FirstHit = Annotated[
    Literal["first-peak", "paper"],
    typer.Option(help="Time a trace at 20 % of its largest peak, as in the paper, or of its first."),
]
Vector = tuple[float, float, float] | None


def simulate(
    output: Hdf5Output,
    events: Annotated[
        Path | None,
        typer.Option(help="A GENIE, NuWro, NUISANCE or NuHepMC file. Default: packaged GENIE events."),
    ] = None,
    n: Annotated[
        int | None, typer.Option("-n", min=1, help="How many events. Default: all of --events, or else 100.")
    ] = None,
    seed: Seed = 0,
    detector: DetectorName = "juno",
    first_event: Annotated[
        int, typer.Option(min=0, help="Start at this event, to split a sample into jobs.")
    ] = 0,
    flux: Annotated[Path | None, typer.Option(help="A Honda flux table. Default: a built-in fit.")] = None,
    generated_flux: Annotated[
        Literal["unknown", "power-law"], typer.Option(help="The flux that --events was generated with.")
    ] = "unknown",
    gun: Annotated[str | None, typer.Option(help="Fire one particle, such as mu-, e-, gamma or pi+.")] = None,
    kinetic_gev: Annotated[float | None, typer.Option(help="The gun's kinetic energy. Default: 1.")] = None,
    vertex: Annotated[Vector, typer.Option(help="The gun's x y z in m. Default: random.")] = None,
    direction: Annotated[Vector, typer.Option(help="The gun's direction of flight. Default: random.")] = None,
    through_going: Annotated[
        bool, typer.Option("--through-going", help="Fire the gun from outside.")
    ] = False,
    transport: Literal["fast", "geant4"] = "fast",
    first_hit: FirstHit = "paper",
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Simulate events through every PMT's waveform to a sample. Run it again to resume."""
    from nuscint.atmospheric import simulation
    from nuscint.simulation.atmospheric.source import GunSettings, SourceSettings

    aim = {
        "kinetic_gev": kinetic_gev,
        "vertex_m": vertex,
        "direction": direction,
        "through_going": through_going or None,
    }
    aim = {name: value for name, value in aim.items() if value is not None}
    if aim and gun is None:
        raise InputError(
            "--kinetic-gev, --vertex, --direction and --through-going set up the gun. Add --gun PARTICLE."
        )
    source = {
        "events": events,
        "flux_table": flux,
        "generated_flux": generated_flux,
        "gun": None if gun is None else GunSettings.parse({"particle": gun, **aim}, "--gun"),
        "transport": transport,
    }
    summary = simulation.simulate(
        output,
        n=n,
        seed=seed,
        source=SourceSettings.parse(source, "simulate"),
        detector=detector,
        first_event=first_event,
        first_hit=first_hit,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    emit(summary, as_json)


def calibrate(
    waveforms: WaveformFile,
    output: Hdf5Output,
    columns: Columns = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Find each channel's template, gain and noise from low-light waveforms."""
    from nuscint.atmospheric import calibration

    result = calibration.calibrate(waveforms, output, columns=columns, threads=threads)
    emit({"output": output, **calibration.summarise(result)}, as_json)


def features(
    signals: Annotated[Path, typer.Argument(metavar="WAVEFORMS", help="Waveforms, or else a list of hits.")],
    output: Hdf5Output,
    calibration: Annotated[
        Path | None, typer.Option(help="The file from `calibrate`. Hits need none.")
    ] = None,
    columns: Columns = None,
    detector: OptionalDetector = None,
    truth: Annotated[
        Path | None, typer.Option(help="A table of true directions, joined by event number.")
    ] = None,
    first_hit: FirstHit = "paper",
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    as_json: Json = False,
) -> None:
    """Deconvolve waveforms and reduce each to six features; or reduce hits to charge and first hit."""
    from nuscint.atmospheric import extraction

    summary = extraction.features(
        signals,
        calibration,
        output,
        columns=columns,
        detector=detector,
        truth=truth,
        first_hit=first_hit,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
    )
    emit(summary, as_json)


def waveforms(
    sample: Annotated[Path, typer.Argument(help="A file from `simulate`.")],
    events: Annotated[list[int], typer.Option("--event", help="An event's id. May be repeated.")],
    output: Hdf5Output,
    calibration: Annotated[
        Path | None, typer.Option("--write-calibration", help="Also write the calibration for them.")
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        typer.Option("--input", help="The generator file or flux table, if not beside the sample."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Make the waveforms of simulated events again, from their seed."""
    from nuscint.atmospheric import remaking

    emit(
        remaking.waveforms(sample, events, output, calibration_output=calibration, inputs=inputs or ()),
        as_json,
    )
