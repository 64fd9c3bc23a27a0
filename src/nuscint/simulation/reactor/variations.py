"""Detectors that differ somewhat from their description, for training and for systematics."""

from dataclasses import dataclass

import numpy as np

from nuscint.detector import Detector


@dataclass(frozen=True)
class Variation:
    """Factors on the description, except for the bias, which is added."""

    energy_scale: float = 1.0
    energy_resolution: float = 1.0
    vertex_resolution: float = 1.0
    vertex_bias_m: float = 0.0
    alpha_light: float = 1.0
    capture_time: float = 1.0
    internal_rate: float = 1.0
    external_rate: float = 1.0

    def applied_to(self, detector: Detector) -> Detector:
        """The detector with the varied response. `Singles.triggers` applies the rates."""
        old = detector.response
        response = old.changed(
            energy_scale=old.energy_scale * self.energy_scale,
            energy_resolution=tuple(term * self.energy_resolution for term in old.energy_resolution),
            vertex_resolution_m=old.vertex_resolution_m * self.vertex_resolution,
            vertex_bias_m=old.vertex_bias_m + self.vertex_bias_m,
            po214_visible_mev=old.po214_visible_mev * self.alpha_light,
            capture_time_us=old.capture_time_us * self.capture_time,
        )
        return detector.model_copy(update={"response": response})


NOMINAL = Variation()

TRAINING_RANGES = {
    "energy_scale": (0.975, 1.025),
    "energy_resolution": (0.95, 1.3),
    "vertex_resolution": (0.8, 1.35),
    "vertex_bias_m": (-0.06, 0.06),
    "alpha_light": (0.97, 1.03),
    "capture_time": (0.95, 1.05),
    "internal_rate": (0.3, 1.7),
    "external_rate": (0.7, 1.3),
}

SYSTEMATICS = {
    "energy scale +2 %": Variation(energy_scale=1.02),
    "energy scale -2 %": Variation(energy_scale=0.98),
    "energy resolution +25 %": Variation(energy_resolution=1.25),
    "vertex resolution +50 %": Variation(vertex_resolution=1.5),
    "vertex bias +10 cm": Variation(vertex_bias_m=0.1),
    "vertex bias -10 cm": Variation(vertex_bias_m=-0.1),
    "alpha light +3 %": Variation(alpha_light=1.03),
    "alpha light -3 %": Variation(alpha_light=0.97),
    "capture time +5 %": Variation(capture_time=1.05),
    "capture time -5 %": Variation(capture_time=0.95),
    "singles x2": Variation(internal_rate=2, external_rate=2),
    "internal singles x5": Variation(internal_rate=5),
    "internal singles x0.1": Variation(internal_rate=0.1),
    "scale +2 %, resolutions +20 %, external x1.5": Variation(1.02, 1.2, 1.2, external_rate=1.5),
    "scale -2 %, resolutions +20 %, external x1.5": Variation(0.98, 1.2, 1.2, external_rate=1.5),
}


def training_variations(rng: np.random.Generator, count: int) -> list[Variation]:
    """Half are the described detector. The others cover every range from end to end, as a Latin hypercube."""
    varied = count // 2
    values = {name: rng.permutation(np.linspace(*ends, varied)) for name, ends in TRAINING_RANGES.items()}
    drawn = [Variation(**{name: float(values[name][index]) for name in values}) for index in range(varied)]
    return drawn + [NOMINAL] * (count - varied)
