"""The quick tests of added columns, against plain refits."""

import numpy as np
import pytest
from scipy import stats

from regdiag.numerics.ar1_likelihood import Ar1Likelihood
from regdiag.numerics.ols import Ols, ranks

N = 60


@pytest.fixture(params=range(3))
def data(request):
    x, z, errors = np.random.default_rng(request.param).normal(size=(3, N))
    return np.column_stack([np.ones(N), x]), z, x + 0.3 * z + errors * np.exp(z / 2)


@pytest.mark.parametrize("size", [1, 6])
def test_the_jackknife_is_that_of_leaving_each_cluster_out(data, size):
    x, z, y = data
    clusters, whole = np.arange(N) // size, np.column_stack([x, z])
    slope = np.linalg.lstsq(whole, y)[0][-1]
    moves = [np.linalg.lstsq(whole[clusters != g], y[clusters != g])[0][-1] - slope for g in np.unique(clusters)]
    df = N - 3 if size == 1 else N // size - 1
    fit = Ols.of(x, y)
    free = z - x @ np.linalg.lstsq(x, z)[0]
    classical = np.linalg.lstsq(whole, y)[1][0] / df / (free @ free)
    if size == 1 and np.sum(np.square(moves)) > 1.3 * classical:  # the variance is unequal, so fewer rows tell it
        df = (free @ free) ** 2 / np.sum(free**4)
    found = fit.jackknife_p(fit.new_directions(z), clusters if size > 1 else None)
    assert found == pytest.approx(2 * stats.t.sf(abs(slope) / np.linalg.norm(moves), df), rel=1e-6)


@pytest.mark.parametrize("gap", [0, 1, 50])
def test_the_restricted_likelihood_is_that_of_generalised_least_squares(data, gap):
    x, _, y = data
    positions = np.arange(N) + gap * (np.arange(N) // 20)

    def deviance(rho):
        covariance = rho ** np.abs(np.subtract.outer(positions, positions)) / (1 - rho**2)
        precision = np.linalg.inv(covariance)
        residuals = y - x @ np.linalg.solve(x.T @ precision @ x, x.T @ precision @ y)
        volumes = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(x.T @ precision @ x)[1]
        return (N - 2) * np.log(residuals @ precision @ residuals) + volumes

    found = Ar1Likelihood.of(Ols.of(x, y), positions)
    expected = np.array([deviance(rho) for rho in found.rhos])
    assert found.restricted - found.restricted.min() == pytest.approx(expected - expected.min(), abs=1e-5)


def test_tied_values_share_their_rank():
    values = np.array([3.0, 1, 3, 2, 3, 9])
    assert ranks(values) == pytest.approx((stats.rankdata(values) - 0.5) / 6)


@pytest.mark.parametrize(("groups", "size", "columns"), [(250, 3, 25), (60, 8, 25)])
def test_the_clustered_test_of_many_columns_keeps_its_size(groups, size, columns):
    random, codes, p_values = np.random.default_rng(0), np.repeat(np.arange(groups), size), []
    for _ in range(150):
        x = np.column_stack([np.ones(len(codes)), random.normal(size=(len(codes), columns))])
        fit = Ols.of(x, random.normal(size=len(codes)) + random.normal(size=groups)[codes] / 2)
        means = x.reshape(groups, size, -1).mean(axis=1)[codes]
        p_values.append(fit.jackknife_p(fit.new_directions(means), codes))
    assert np.mean(np.array(p_values) < 0.05) < 0.1
