"""What limits the equivariant network: train it with one thing changed, and compare on held-out events.

    python scripts/direction_ablations.py FOLDER

Samples and models that the folder already has are kept. The events are all from the training file of
generator events, so no choice made here has seen the test sample.
"""

import sys
from pathlib import Path

from nuscint import atmospheric
from nuscint.atmospheric.evaluation import load_models, score_models
from nuscint.direction.comparisons import sample_changes
from nuscint.io.samples import FEATURES, Sample
from nuscint.simulation.atmospheric.source import SourceSettings

EVENTS, EPOCHS = 4000, 20
GENERATOR_EVENTS = Path(__file__).parents[1] / "data" / "genie_training_events.parquet"
SHARP_TUBES = """extends = "juno"
[pmts]
dynode.transit_sigma_ns = { mean = 0.05, sigma = 0 }
mcp.transit_sigma_ns = { mean = 0.1, sigma = 0 }
"""
TWO = FEATURES[:2]
# Arguments of `train`; `parts` and `tubes` choose the samples.
ABLATIONS = {
    "reference": {},
    "another seed": {"seed": 1},
    "twice the events": {"parts": (0, 1)},
    "half the width": {"size": {"cell_width": 24, "scalars": 32, "vectors": 12}},
    "twice the width": {"size": {"cell_width": 96, "scalars": 128, "vectors": 48}},
    "twice the rounds": {"size": {"rounds": 8}},
    "charge and first hit only": {"features": TWO},
    **{f"those and {name}": {"features": [name]} for name in FEATURES[2:]},
    "no transit-time spread": {"tubes": "sharp"},
}


def sample(folder: Path, tubes: str, part: int) -> Path:
    path = folder / f"{tubes}-{part}.h5"
    if not path.exists():
        (sharp := folder / "sharp.toml").write_text(SHARP_TUBES)
        source = SourceSettings(events=GENERATOR_EVENTS, generated_flux="power-law")
        detector = sharp if tubes == "sharp" else "juno"
        atmospheric.simulate(
            path, n=EVENTS, first_event=part * EVENTS, source=source, seed=1, detector=detector
        )
    return path


def scores(folder: Path, name: str, parts=(0,), tubes="genie", **arguments):
    model = folder / "ablations" / name
    if not model.exists():
        samples = [sample(folder, tubes, part) for part in parts]
        atmospheric.train(samples, model, epochs=EPOCHS, test_share=0, **arguments)
    with Sample(sample(folder, tubes, 2)) as held_out:
        return score_models(held_out, load_models([model]))[name]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    reference = scores(folder, "reference")
    for name, arguments in ABLATIONS.items():
        for row in sample_changes(reference, scores(folder, name, **arguments)):
            angle, change, error = row["angle68_deg"], row["change_deg"], row["change_deg_error"]
            print(f"{name:28}{row['group']:20}{angle:6.1f}°{change:+6.1f} ± {error:.1f}", flush=True)
