import csv

import h5py
import numpy as np

from nuscint import atmospheric


def vectors(table):
    return np.column_stack([table[f"dir_{axis}"] for axis in "xyz"])


def found(features, **options):
    return vectors(atmospheric.reconstruct_features(features, **options))


def foreign_sample(path, features, **datasets):
    with h5py.File(path, "w") as file:
        file["features"] = features
        file.update(datasets)
    return path


def csv_rows(path, **wanted):
    with path.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]


def flashes(positions, vertices, flights, seed=0):
    """Charge and first hit alone, from short tracks whose light is 20 % brighter ahead than behind."""
    rng = np.random.default_rng(seed)
    offsets = positions - vertices[:, None]
    distance = np.linalg.norm(offsets, axis=2)
    ahead = np.einsum("etk,ek->et", offsets, flights) / distance
    features = np.full((*distance.shape, 6), np.nan, np.float32)
    features[..., 0] = rng.poisson(5000 / distance**2 * (1 + 0.2 * ahead))
    features[..., 1] = 50 + 5.15 * distance + rng.normal(0, 1, distance.shape)
    return features
