"""Smooth transitions against a dense search, where q is skewed and where q and y have large offsets."""

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit

OPTIONS = ["--model", "smooth-transition", "--on", "q"]


def two_transitions(seed, skew, share, n=400):
    """A strong one at a quantile of q, and at the median a weak one that makes a second minimum."""
    random = np.random.default_rng(seed)
    q, x = np.sign(skew) * random.lognormal(0, abs(skew), n), random.normal(size=n)

    def rise(centre, reach):
        return expit((q - centre) / np.quantile(np.abs(q - centre), reach))

    y = x + (3 + x) * rise(np.quantile(q, share), 0.02) - 0.6 * rise(np.median(q), 0.1) + 0.3 * random.normal(size=n)
    return {"y": y, "x": x, "q": q}


def least_rss(y, q, *columns):
    design = np.column_stack([np.ones(len(y)), *columns])

    def rss(threshold, scale):
        x = np.hstack([design, design * expit((q - threshold) / scale)[:, None]])
        x /= np.abs(x).max(axis=0)
        return np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)

    reaches = [0.01, 0.03, 0.1, 0.4]
    grid = [(c, s) for c in np.sort(q)[4:-4:4] for s in np.quantile(np.abs(q - c), reaches)]
    c, s = min(grid, key=lambda point: rss(*point))
    return optimize.minimize(lambda z: rss(c + s * z[0], s * np.exp(z[1])), [0, 0]).fun


@pytest.mark.parametrize(("seed", "skew", "share"), [(0, 3, 0.03), (1, -3, 0.98), (2, -4, 0.95), (3, 3, 0.98)])
def test_skewed_q(regdiag, table, seed, skew, share):
    data = two_transitions(seed, skew, share)
    report = regdiag.json("fit", table(**data), "y ~ x", *OPTIONS)
    assert report["summary"]["rss"] == pytest.approx(least_rss(data["y"], data["q"], data["x"]), rel=1e-6)


@pytest.mark.parametrize(("seed", "share"), [(0, 0.05), (1, 0.3), (2, 0.9), (3, 0.97)])
def test_offsets_in_a_response_and_in_a_q_that_is_a_regressor(regdiag, table, seed, share):
    y, x, q = two_transitions(seed, 1, share).values()
    y, q = y + 1e10, q + 1.7e9
    report = regdiag.json("fit", table(y=y, x=x, q=q), "y ~ x + q", *OPTIONS)
    assert report["summary"]["rss"] == pytest.approx(least_rss(y - 1e10, q - 1.7e9, x, q - 1.7e9), rel=1e-4)


def test_q_that_is_nearly_always_zero(regdiag, table, numbers):
    q = np.append(np.zeros(1000), np.arange(1.0, 13))
    report = regdiag.json("fit", table(y=2 * expit(q - 6), q=q), "y ~ 1", *OPTIONS)
    assert numbers(report) == pytest.approx([0, 2, 6, 1], abs=1e-8)
