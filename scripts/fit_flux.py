"""Fit the built-in flux to a Honda table, and say how well it agrees.

python scripts/fit_flux.py juno-ally-20-12-solmin.d
"""

import json
import sys

import numpy as np

from nuscint.io.flux import read_honda_table
from nuscint.simulation.atmospheric.flux import COEFFICIENTS_FILE, FITTED_GEV, flux_terms


def main(path: str) -> None:
    table = read_honda_table(path)
    fitted = (table.energy_gev >= FITTED_GEV[0]) & (table.energy_gev <= FITTED_GEV[1])
    energy, flux = table.energy_gev[fitted], table.flux[:, fitted]
    terms = flux_terms(energy, table.cos_zenith.mean(axis=1), table.azimuth_deg.mean(axis=1))
    central = (energy >= 1) & (energy <= 20)
    weight = np.where(central, 3.0, 1.0)[:, None]
    design, target = (terms * weight).reshape(-1, terms.shape[-1]), (np.log(flux) * weight).reshape(-1, 4)
    coefficients = np.linalg.lstsq(design, target)[0]
    # A fit of the logarithm falls short of the mean, so the sum over the sky is fitted again on its own.
    shortfall = np.log(flux.mean(axis=0) / np.exp(terms @ coefficients).mean(axis=0))
    in_energy = terms[0, :, : terms.shape[-1] // 8]
    coefficients[: in_energy.shape[1]] += np.linalg.lstsq(in_energy * weight, shortfall * weight)[0]
    COEFFICIENTS_FILE.write_text(
        "[\n" + ",\n".join(map(json.dumps, coefficients.T.round(4).tolist())) + "\n]\n"
    )

    model = np.exp(terms @ coefficients)
    for name, rows in (("1 to 20 GeV", central), ("0.1 to 1000 GeV", slice(None))):
        whole_sky = np.abs(model.mean(axis=0) / flux.mean(axis=0) - 1)[rows].max()
        by_patch = np.log(model / flux)[:, rows].std()
        print(f"{name}: whole sky within {whole_sky:.1%}; by patch {by_patch:.1%} rms")


if __name__ == "__main__":
    main(sys.argv[1])
