"""Intervals on counts, and the fit of the delay."""

from dataclasses import dataclass

import numpy as np

_ONE_SIGMA_TAIL = 0.158655


def poisson_interval(count: float) -> tuple[float, float]:
    """The central 68 % interval on the mean (Garwood)."""
    from scipy.special import gammaincinv

    low = float(gammaincinv(count, _ONE_SIGMA_TAIL)) if count else 0.0
    return low, float(gammaincinv(count + 1, 1 - _ONE_SIGMA_TAIL))


def binomial_error(share: np.ndarray | float, count: np.ndarray | float) -> np.ndarray:
    """Never zero: half an event is added on each side."""
    eased = (share * count + 0.5) / (np.asarray(count) + 1)
    return np.sqrt(eased * (1 - eased) / (np.asarray(count) + 1))


def mean_and_error(replicates: np.ndarray) -> tuple[float, float]:
    """Of independent estimates of one quantity."""
    return float(np.mean(replicates)), float(np.std(replicates, ddof=1) / np.sqrt(len(replicates)))


@dataclass(frozen=True)
class DelayFit:
    """Numbers of pairs in the window, and the capture time, each with its error."""

    correlated: tuple[float, float]
    flat: tuple[float, float]
    capture_time_us: tuple[float, float]


def fit_delays(delay_us: np.ndarray, window_us: float, capture_time_guess_us: float) -> DelayFit:
    """An extended, unbinned likelihood fit of an exponential and a constant."""
    from scipy.optimize import minimize

    def density(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """At each delay, and its gradient."""
        correlated, flat, tau = parameters
        kept = -np.expm1(-window_us / tau)
        shape = np.exp(-delay_us / tau) / (tau * kept)
        slope = shape * (delay_us - tau + window_us * (1 - kept) / kept) / tau**2
        gradient = np.array([shape, np.full(len(shape), 1 / window_us), correlated * slope])
        return correlated * shape + flat / window_us, gradient

    count = len(delay_us)
    units = np.array([count, count, capture_time_guess_us])

    def cost(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(scaled * units)
        expected = (scaled[0] + scaled[1]) * count
        return (expected - np.log(value).sum()) / count, (
            np.array([1, 1, 0]) - gradient @ (1 / value)
        ) * units / count

    best = (
        units * minimize(cost, [0.9, 0.1, 1], jac=True, bounds=[(1e-9, 2), (1e-9, 2), (0.05, 5)], tol=1e-12).x
    )
    value, gradient = density(best)
    errors = np.sqrt(np.diag(np.linalg.pinv((gradient / value) @ (gradient / value).T)))
    return DelayFit(*((float(x), float(error)) for x, error in zip(best, errors, strict=True)))
