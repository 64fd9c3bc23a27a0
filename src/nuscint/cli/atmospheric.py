"""`nuscint atmospheric`: from PMT waveforms to the neutrino's direction."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from nuscint.cli import waveforms
from nuscint.cli.shared import (
    AllowOtherDetector,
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

app = command_group("From PMT waveforms to the direction of an atmospheric neutrino.")
for _command in (waveforms.simulate, waveforms.calibrate, waveforms.features, waveforms.waveforms):
    app.command()(_command)

SampleFiles = Annotated[
    list[Path], typer.Argument(metavar="SAMPLE...", help="Files from `simulate` or `features`.")
]
Device = Literal["auto", "cpu", "cuda", "mps"]
RunDevice = Annotated[Device, typer.Option(help="A GPU helps the paper's networks only.")]
_MODEL_HELP = "`default`, `classical`, or a folder from `train`."


@app.command()
def train(
    samples: SampleFiles,
    output: OutputFolder,
    method: Literal["equivariant", "classical", "efficientnet", "deepsphere", "pointnet"] = "equivariant",
    flavour: Annotated[
        Literal["muon", "electron"] | None, typer.Option(help="Only this flavour's charged-current events.")
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option("--feature", help="Read only these features, beside charge and first hit. Repeat it."),
    ] = None,
    epochs: Annotated[
        int | None,
        typer.Option(min=1, help="Passes over the sample. Default: 30; 40 for the paper's networks."),
    ] = None,
    batch_size: Annotated[
        int | None,
        typer.Option(min=2, help="Events in a step. Default: 16 to 32; a GPU is faster with more."),
    ] = None,
    seed: Seed = 0,
    test_share: Annotated[
        float, typer.Option(help="The share of events left untouched for `evaluate`.")
    ] = 0.1,
    detector: OptionalDetector = None,
    device: Device = "auto",
    devices: Annotated[
        int | None, typer.Option(min=1, help="How many. Default: one; every GPU for the paper's networks.")
    ] = None,
    bfloat16: Annotated[bool, typer.Option("--bfloat16", help="Faster, where the hardware has it.")] = False,
    as_json: Json = False,
) -> None:
    """Train a direction model on simulated samples. Run it again to resume."""
    from nuscint.atmospheric import training

    summary = training.train(
        samples,
        output,
        method=method,
        flavour=flavour,
        features=features,
        epochs=epochs,
        batch_size=batch_size,
        seed=seed,
        test_share=test_share,
        detector=detector,
        device=device,
        devices=devices,
        bfloat16=bfloat16,
    )
    emit(summary, as_json)


@app.command()
def reconstruct(
    samples: SampleFiles,
    output: Output,
    model: Annotated[str, typer.Option(help=_MODEL_HELP)] = "default",
    detector: OptionalDetector = None,
    allow_other_detector: AllowOtherDetector = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    threads: Threads = None,
    device: RunDevice = "cpu",
    as_json: Json = False,
) -> None:
    """Write each event's direction of flight, cos zenith, 68 % cone, energy, vertex and flavour."""
    from nuscint.atmospheric import reconstruction

    result = reconstruction.reconstruct(
        samples,
        output,
        model=model,
        detector=detector,
        allow_other_detector=allow_other_detector,
        workers=workers,
        scheduler=scheduler,
        threads=threads,
        device=device,
    )
    emit(result.summary, as_json)


@app.command()
def evaluate(
    sample: Annotated[Path, typer.Argument(help="A sample with truth.")],
    output: OutputFolder,
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MODEL]...", help=f"{_MODEL_HELP} Default: both built-in ones."),
    ] = None,
    compare: Annotated[
        list[Path] | None,
        typer.Option(help="A sample from another generator, transport or detector state. Repeat it."),
    ] = None,
    robustness: Annotated[
        bool, typer.Option("--robustness", help="Also with dead tubes, wrong calibrations and turned events.")
    ] = False,
    detector: OptionalDetector = None,
    allow_other_detector: AllowOtherDetector = False,
    device: RunDevice = "cpu",
    as_json: Json = False,
) -> None:
    """Measure the models' angular resolution on the events that they were not trained on."""
    from nuscint.atmospheric import evaluation
    from nuscint.direction.models import BUILT_IN

    summary = evaluation.evaluate(
        sample,
        models or BUILT_IN,
        output,
        compare=compare or (),
        robustness=robustness,
        detector=detector,
        allow_other_detector=allow_other_detector,
        device=device,
    )
    emit(summary, as_json)


@app.command()
def validate(
    output: OutputFolder,
    quick: Annotated[bool, typer.Option("--quick", help="Use few events: faster, and noisier.")] = False,
    as_json: Json = False,
) -> None:
    """Rebuild the figures and the table that check the simulation against its references."""
    from nuscint.atmospheric import validation

    emit(validation.validate(output, quick=quick), as_json)
