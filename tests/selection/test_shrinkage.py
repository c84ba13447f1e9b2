import numpy as np
import pytest
from scipy.optimize import minimize

from tests.selection.refitting import awkward_data, plain_data, refit, score


def derivative(method, size, strength):
    if method == "scad":
        return np.minimum(strength, np.maximum(3.7 * strength - size, 0) / 2.7)
    return np.maximum(strength - size / 3, 0) if method == "mcp" else np.full_like(size, strength)


def standardised(x, w):
    means = np.average(x, axis=0, weights=w)
    scales = np.sqrt(np.average((x - means) ** 2, axis=0, weights=w))
    scales[np.ptp(x, axis=0) == 0] = np.inf
    return (x - means) / scales, means, scales


@pytest.mark.parametrize("method", ["lasso", "scad", "mcp"])
@pytest.mark.parametrize("seed", [0, 2, 4, 7, 9, 11])
def test_every_point_of_the_path_meets_its_optimality_conditions(select, method, seed):
    data, keeps = awkward_data(seed), seed >= 6
    path = select(data, method=method, criterion="bic", keep="a" if keeps else None)["path"]
    x, y, w = np.hstack([data.block(term) for term in data.terms]), data.columns["y"], data.columns["w"]
    z, _, scales = standardised(x, w)
    is_penalised = np.arange(x.shape[1]) >= keeps
    assert len(path) == 100
    assert path[0]["terms"] == (["a"] if keeps else []) != path[1]["terms"]
    coefficients = np.array([list(point["coefficients"].values()) for point in path])
    errors = y - coefficients[:, :1] - coefficients[:, 1:] @ x.T
    beta = coefficients[:, 1:] * np.where(np.isinf(scales), 0, scales)
    pull = errors * w @ z / w.sum()
    push = derivative(method, np.abs(beta), np.array([[point["lambda"]] for point in path])) * is_penalised
    assert np.abs(errors @ w / w.sum()).max() < 1e-7
    assert np.abs(pull - push * np.sign(beta))[beta != 0].max() < 1e-7
    assert (np.abs(pull) <= push + 1e-7)[beta == 0].all()


def lasso(x, y, w, strength):
    """As a smooth problem in the coefficients' positive and negative parts."""
    z, means, scales = standardised(x, w)
    level, both = np.average(y, weights=w), np.hstack([z, -z])

    def objective(parts):
        errors = y - level - both @ parts
        return w @ errors**2 / w.sum() / 2 + strength * parts.sum(), strength - errors * w @ both / w.sum()

    bounds = [(0, None)] * both.shape[1]
    parts = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-15).x.reshape(2, -1)
    slopes = (parts[0] - parts[1]) / scales
    return level - means @ slopes, slopes


def test_cross_validation_refits_and_restandardises_in_each_fold(select):
    data = plain_data(5, 6)
    y, w = data.columns["y"], data.columns["w"]
    w[:] = np.linspace(0.5, 4, data.n)
    report = select(data, method="lasso", criterion="cv")
    x, selected, squares = np.hstack([data.block(term) for term in data.terms]), report["selected"], 0
    for fold in "ijkl":
        out = data.columns["fold"] == fold
        intercept, slopes = lasso(x[~out], y[~out], w[~out], selected["lambda"])
        squares += w[out] @ (y[out] - intercept - x[out] @ slopes) ** 2
    assert selected["score"] == pytest.approx(squares / data.n, rel=1e-6)
    assert selected["score"] == min(point["score"] for point in report["path"])
    intercept, slopes = lasso(x, y, w, selected["lambda"])
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx([intercept, *slopes], abs=1e-6)


@pytest.mark.parametrize("method", ["lasso", "scad", "mcp"])
def test_no_penalty_is_least_squares(select, method):
    data = awkward_data(0)
    report = select(data, method=method, lambda_=0, criterion="bic")
    expected = refit(data.matrix(data.terms), data.y).beta
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx(expected)
    assert report["selected"]["score"] == pytest.approx(score(data, data.terms, "bic"))


def test_a_large_penalty_leaves_the_mean(regdiag):
    report = regdiag.json("select", "cement.csv", "heat ~ .", "--method", "lasso", "--lambda", 1000)
    assert report["selected"]["formula"] == "heat ~ 1"
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx([1240.5 / 13, 0, 0, 0, 0])


def test_the_largest_of_equally_good_strengths_is_chosen(select):
    report = select(plain_data(0, 4, effect=5), method="mcp", criterion="bic")
    best = pytest.approx(report["selected"]["score"], abs=1e-9)
    tied = [point["lambda"] for point in report["path"] if point["score"] == best]
    assert len(tied) > 1
    assert report["selected"]["lambda"] == max(tied)
