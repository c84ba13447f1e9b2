"""Regressions with autoregressive errors, against the likelihood written out with the errors' covariance matrix."""

import numpy as np
import pytest
from scipy import linalg, optimize, signal

from regdiag.numerics.autoregression import Autoregression, burg, innovations
from regdiag.numerics.ols import Ols

RUNS = [90, 2, 58]
DEPTHS = np.concatenate([np.arange(size) for size in RUNS])


def covariance(partials):
    """Of an AR(2) with shocks of variance 1, in runs that are independent."""
    first, second = partials
    weights = signal.lfilter([1], [1, -first * (1 - second), -second], np.eye(1, 2_000)[0])
    by_lag = [weights[lag:] @ weights[: len(weights) - lag] for lag in range(max(RUNS))]
    return linalg.block_diag(*(linalg.toeplitz(by_lag[:size]) for size in RUNS))


def deviance(x, y, partials):
    root = np.linalg.cholesky(covariance(partials))
    x, y = np.linalg.solve(root, x), np.linalg.solve(root, y)
    return len(y) * np.log(np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)) + 2 * np.log(np.diag(root)).sum()


@pytest.fixture(params=range(3))
def data(request):
    x, shocks = np.random.default_rng(request.param).normal(size=(2, len(DEPTHS)))
    return np.column_stack([np.ones(len(x)), x]), x + np.linalg.cholesky(covariance([0.7, -0.7])) @ shocks


def test_innovations_undo_the_covariance(data):
    x, _ = data
    expected = np.linalg.solve(np.linalg.cholesky(covariance([0.5, 0.3])), x)
    assert innovations(x, np.array([0.5, 0.3]), DEPTHS) == pytest.approx(expected)


def test_the_deviance_is_exact(data):
    _, y = data
    partials, deviances = burg(y, DEPTHS, 2)
    nothing = np.zeros((len(y), 1))
    assert deviances == pytest.approx([deviance(nothing, y, [partials[0], 0]), deviance(nothing, y, partials)])


def test_the_fit_reaches_the_maximum_of_the_likelihood(data):
    x, y = data
    least = optimize.minimize(lambda partials: deviance(x, y, partials), [0.6, -0.6], bounds=[(-0.95, 0.95)] * 2).fun
    found = Autoregression.of(Ols.of(x, y), np.arange(len(y)) + 10_000 * np.cumsum(DEPTHS == 0))
    assert found.order == 2
    assert found.deviance == pytest.approx(least + 2 * np.log(np.log(len(y))), abs=0.3)
