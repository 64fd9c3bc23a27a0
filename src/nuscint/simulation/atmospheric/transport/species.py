"""The particles that transport knows, and how they decay. Masses and lifetimes are the PDG's, rounded."""

import math
from typing import NamedTuple

import numpy as np


class Species(NamedTuple):
    name: str
    pdg: int
    mass_mev: float
    charge: int
    lifetime_ns: float = math.inf
    # Branching ratio and products. Many-channel decays are cut down to typical final states.
    decays: tuple[tuple[float, tuple[int, ...]], ...] = ()


_PROMPT = 1e-9
_SELF_CONJUGATE = {22, 111, 113, 130, 221, 223, 310, 331}
# fmt: off
_PARTICLES = (
    Species("gamma", 22, 0.0, 0),
    Species("e-", 11, 0.510999, -1),
    Species("mu-", 13, 105.658, -1, 2197.0, ((1.0, (11, -12, 14)),)),
    Species("tau-", 15, 1776.9, -1, 2.9e-4, (
        (0.178, (11, -12, 16)), (0.174, (13, -14, 16)), (0.115, (-211, 16)), (0.26, (-213, 16)),
        (0.11, (-211, 111, 111, 16)), (0.11, (-211, -211, 211, 16)), (0.053, (-211, -211, 211, 111, 16)))),
    Species("nu_e", 12, 0.0, 0),
    Species("nu_mu", 14, 0.0, 0),
    Species("nu_tau", 16, 0.0, 0),
    Species("pi+", 211, 139.570, 1, 26.03, ((1.0, (-13, 14)),)),
    Species("pi0", 111, 134.977, 0, 8.4e-8, ((0.988, (22, 22)), (0.012, (22, 11, -11)))),
    Species("eta", 221, 547.86, 0, _PROMPT, (
        (0.40, (22, 22)), (0.33, (111, 111, 111)), (0.23, (211, -211, 111)), (0.04, (211, -211, 22)))),
    Species("rho0", 113, 775.3, 0, _PROMPT, ((1.0, (211, -211)),)),
    Species("rho+", 213, 775.3, 1, _PROMPT, ((1.0, (211, 111)),)),
    Species("omega", 223, 782.7, 0, _PROMPT, ((0.91, (211, -211, 111)), (0.09, (111, 22)))),
    Species("eta_prime", 331, 957.8, 0, _PROMPT, (
        (0.45, (211, -211, 221)), (0.32, (113, 22)), (0.23, (111, 111, 221)))),
    Species("kaon+", 321, 493.677, 1, 12.38, (
        (0.636, (-13, 14)), (0.207, (211, 111)), (0.056, (211, 211, -211)), (0.05, (111, -11, 12)),
        (0.033, (111, -13, 14)), (0.018, (211, 111, 111)))),
    Species("kaon0", 311, 497.611, 0, _PROMPT, ((0.5, (310,)), (0.5, (130,)))),
    Species("kaon0S", 310, 497.611, 0, 0.08954, ((0.693, (211, -211)), (0.307, (111, 111)))),
    Species("kaon0L", 130, 497.611, 0, 51.16, (
        (0.203, (211, 11, -12)), (0.203, (-211, -11, 12)), (0.135, (211, 13, -14)), (0.135, (-211, -13, 14)),
        (0.197, (111, 111, 111)), (0.127, (211, -211, 111)))),
    Species("D+", 411, 1869.7, 1, 1.0e-3, (
        (0.16, (-311, -11, 12)), (0.17, (-311, -13, 14)), (0.3, (-321, 211, 211, 111)),
        (0.37, (-311, 211, 111)))),
    Species("D0", 421, 1864.8, 0, 4.1e-4, (
        (0.065, (-321, -11, 12)), (0.065, (-321, -13, 14)), (0.45, (-321, 211, 111)),
        (0.42, (-311, 211, -211, 111)))),
    Species("Ds+", 431, 1968.4, 1, 5.0e-4, (
        (0.06, (221, -11, 12)), (0.06, (221, -13, 14)), (0.44, (321, -321, 211, 111)),
        (0.44, (221, 211, 111)))),
    Species("proton", 2212, 938.272, 1),
    Species("neutron", 2112, 939.565, 0),
    Species("lambda", 3122, 1115.68, 0, 0.263, ((0.641, (2212, -211)), (0.359, (2112, 111)))),
    Species("sigma+", 3222, 1189.37, 1, 0.0802, ((0.516, (2212, 111)), (0.484, (2112, 211)))),
    Species("sigma0", 3212, 1192.64, 0, _PROMPT, ((1.0, (3122, 22)),)),
    Species("sigma-", 3112, 1197.45, -1, 0.148, ((1.0, (2112, -211)),)),
    Species("xi0", 3322, 1314.86, 0, 0.29, ((1.0, (3122, 111)),)),
    Species("xi-", 3312, 1321.71, -1, 0.164, ((1.0, (3122, -211)),)),
    Species("lambda_c+", 4122, 2286.5, 1, 2.0e-4, (
        (0.04, (3122, -11, 12)), (0.04, (3122, -13, 14)), (0.46, (2212, -321, 211)),
        (0.46, (3122, 211, 111)))),
    Species("sigma_c0", 4112, 2453.8, 0, _PROMPT, ((1.0, (4122, -211)),)),
    Species("sigma_c+", 4212, 2452.7, 1, _PROMPT, ((1.0, (4122, 111)),)),
    Species("sigma_c++", 4222, 2454.0, 2, _PROMPT, ((1.0, (4122, 211)),)),
)
# fmt: on


def _antiparticle(particle: Species) -> Species:
    name = particle.name
    if abs(particle.pdg) < 1000 and particle.charge:
        name = name[:-1] + ("-" if particle.charge > 0 else "+")
    else:
        name = f"anti_{name}"
    decays = tuple(
        (share, tuple(pdg if pdg in _SELF_CONJUGATE else -pdg for pdg in products))
        for share, products in particle.decays
    )
    return particle._replace(name=name, pdg=-particle.pdg, charge=-particle.charge, decays=decays)


SPECIES = _PARTICLES + tuple(_antiparticle(p) for p in _PARTICLES if p.pdg not in _SELF_CONJUGATE)
# Kernels name a particle by its index in SPECIES.
INDEX = {species.pdg: index for index, species in enumerate(SPECIES)}
PDG_OF_NAME = {species.name: species.pdg for species in SPECIES}

PHOTON, ELECTRON, POSITRON, MUON, ANTIMUON = (INDEX[pdg] for pdg in (22, 11, -11, 13, -13))
PI_PLUS, PI_ZERO, PI_MINUS, PROTON, NEUTRON = (INDEX[pdg] for pdg in (211, 111, -211, 2212, 2112))

PDG = np.array([species.pdg for species in SPECIES])
MASS = np.array([species.mass_mev for species in SPECIES])
CHARGE = np.array([species.charge for species in SPECIES])
LIFETIME = np.array([species.lifetime_ns for species in SPECIES])
IS_NEUTRINO = np.isin(np.abs(PDG), (12, 14, 16))


def _decay_tables() -> tuple[np.ndarray, np.ndarray]:
    channels = max(len(species.decays) for species in SPECIES)
    most_products = max(len(products) for species in SPECIES for _, products in species.decays)
    shares = np.zeros((len(SPECIES), channels))
    products = np.full((len(SPECIES), channels, most_products), -1)
    for index, species in enumerate(SPECIES):
        for channel, (share, codes) in enumerate(species.decays):
            shares[index, channel] = share
            products[index, channel, : len(codes)] = [INDEX[pdg] for pdg in codes]
    running = shares.cumsum(axis=1)
    return running / np.maximum(running[:, -1:], 1e-9), products


# Running sums of the branching ratios, and each channel's products, padded with -1.
DECAY_SHARES, DECAY_PRODUCTS = _decay_tables()
