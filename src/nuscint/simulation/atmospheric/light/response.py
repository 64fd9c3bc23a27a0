"""The tracer's results for a point source, against its radius and the angle to a tube.

The detector is a sphere, so those two numbers fix both the amount of light and its delays.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nuscint.detector import Detector
from nuscint.detector.optics import LIGHT_M_PER_NS
from nuscint.io.cache import keyed_name, packaged_or_cached
from nuscint.progress import track
from nuscint.simulation.atmospheric.light.medium import medium_of, require_spheres
from nuscint.simulation.atmospheric.light.sources import point_source
from nuscint.simulation.atmospheric.light.tracer import trace
from nuscint.threads import ordered_map

PACKAGED = Path(__file__).parent / "tables"
# Raise it when the tracer or the binning changes, so that no stale table is used.
TABLE_VERSION = 1
PHOTONS_PER_RADIUS = 4_000_000
ANGLE_BINS = 96
# Shares of the vessel's radius. They are closest where total reflection sets in.
RADII = np.concatenate(
    [
        np.linspace(0, 0.6, 12, endpoint=False),
        np.linspace(0.6, 0.88, 16, endpoint=False),
        np.linspace(0.88, 1, 37),
    ]
)
# Closest at the early end, which decides first hits, and in the sparse tail.
DELAY_LEVELS = np.clip(np.sin(np.linspace(0, np.pi / 2, 41)) ** 2, 3e-4, 1 - 1e-3)


@dataclass(frozen=True)
class Response:
    """Rows follow `RADII`. Angles are measured at the centre, between the source and a tube.

    Attributes:
        edges: (radii, bins + 1) edges of the bins of angle, in radians.
        shares: (radii, bins) the chance that a photon converts in each, were the sphere fully covered.
        delays_ns: (radii, bins, levels) quantiles of the arrival time, less that of a straight
            flight at the scintillator's group velocity.
    """

    edges: NDArray[np.float32]
    shares: NDArray[np.float32]
    delays_ns: NDArray[np.float16]

    def detectable_share(self, detector: Detector) -> float:
        """The peak efficiency that an average tube needs to give the stated light at the centre."""
        at_centre = float(self.shares[0].sum()) * detector.pmts.coverage * detector.optics.photons_per_mev
        return detector.optics.pe_per_mev_at_centre / at_centre


def straight_ns_per_m(detector: Detector) -> float:
    return detector.optics.scintillator.group_index / LIGHT_M_PER_NS


def packaged_path(detector: Detector) -> Path:
    traced = {"reemission_ns", "acrylic_absorption_m", "scintillator", "water", "emission", "curves"}
    depends_on = detector.model_dump(
        include={
            "vessel": {"radius_m", "acrylic_thickness_m"},
            "optics": traced,
            "pmts": {"radius_m", "cathode_radius_m"},
        }
    )
    return PACKAGED / keyed_name("light", ".npz", [TABLE_VERSION, depends_on])


def response_of(detector: Detector) -> Response:
    require_spheres(detector)
    path = packaged_or_cached(packaged_path(detector), lambda path: write_response(detector, path))
    with np.load(path) as arrays:
        return Response(**arrays)


def write_response(detector: Detector, path: Path, photons: int = PHOTONS_PER_RADIUS) -> None:
    rows = ordered_map(lambda row: trace_row(detector, row, photons), range(len(RADII)))
    edges, shares, delays_ns = zip(*track(rows, "Tracing light tables", len(RADII)), strict=True)
    with path.open("wb") as file:
        np.savez_compressed(
            file, edges=np.stack(edges), shares=np.stack(shares), delays_ns=np.stack(delays_ns)
        )


def trace_row(detector: Detector, row: int, photons: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One row of each array of `Response`."""
    rng = np.random.default_rng(row)
    source_m = np.array([0, 0, RADII[row] * detector.vessel.radius_m])
    arrivals = trace(medium_of(detector), point_source(source_m, 1), np.array([photons]), rng)
    centres_m = _tube_centres(arrivals.position_m, detector, rng)
    angles = np.arccos(np.clip(centres_m[:, 2] / detector.pmts.radius_m, -1, 1))
    straight_ns = np.linalg.norm(centres_m - source_m, axis=1) * straight_ns_per_m(detector)
    order = np.argsort(angles)
    angles, delays_ns = angles[order], (arrivals.time_ns - straight_ns)[order]

    # Bins hold similar numbers of photons, but stay narrow where there are few.
    measure = 0.6 * np.linspace(0, 1, len(angles)) + 0.4 * angles / np.pi
    cuts = np.searchsorted(measure, np.arange(1, ANGLE_BINS) / ANGLE_BINS)
    edges = np.concatenate([[0], angles[cuts], [np.pi]])
    bins = np.split(delays_ns, cuts)
    shares = np.array([len(delays) / photons for delays in bins])
    quantiles = np.stack([np.quantile(delays, DELAY_LEVELS) for delays in bins])
    return edges.astype(np.float32), shares.astype(np.float32), quantiles.astype(np.float16)


def _tube_centres(landed_m: np.ndarray, detector: Detector, rng: np.random.Generator) -> np.ndarray:
    """For each photon, the centre of a tube that would catch it: anywhere within a cathode's radius."""
    normals = landed_m / detector.pmts.radius_m
    sideways = np.cross(normals, rng.standard_normal(normals.shape))
    distance_m = detector.pmts.cathode_radius_m * np.sqrt(rng.random(len(normals)))
    centres_m = landed_m + sideways * (distance_m / np.linalg.norm(sideways, axis=1))[:, None]
    return centres_m * (detector.pmts.radius_m / np.linalg.norm(centres_m, axis=1))[:, None]
