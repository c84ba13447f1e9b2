"""Ill-conditioned fits against the normal equations solved in rational numbers."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest

import regdiag
from regdiag.estimation import refinement


def exact(x, y, w):
    rows = np.array([[Fraction(value) for value in row] for row in np.column_stack([x, y]).tolist()])
    system = (rows[:, :-1].T * [Fraction(weight) for weight in w.tolist()]) @ rows
    for j in range(len(system)):
        pivot = system[j] / system[j, j]
        system = system - np.outer(system[:, j], pivot)
        system[j] = pivot
    return system[:, -1].astype(float)


def estimates(columns, formula, **options):
    return regdiag.fit(pa.table(columns), formula, quiet=True, **options).coefficients["estimate"].to_numpy()


@pytest.mark.parametrize("intercept", [0, 1])
@pytest.mark.parametrize(
    ("degree", "origin", "noise", "is_weighted"),
    [(5, 0, 0, False), (8, 0, 1e7, False), (8, 3, 1e3, True), (3, 1990, 1, True), (1, 1.7e9, 1, False)],
)
def test_polynomials_have_thirteen_digits(degree, origin, noise, is_weighted, intercept):
    random = np.random.default_rng(degree)
    x = (origin + np.arange(25.0))[:, None] ** np.arange(1 - intercept, degree + 1)
    y = x @ random.integers(1, 9, x.shape[1]) + np.round(noise * random.normal(size=25))
    w = random.uniform(0.5, 2, 25) if is_weighted else np.ones(25)
    powers = {f"x{j}": column for j, column in enumerate(x.T[intercept:])}
    options = {"weights": "w"} if is_weighted else {}
    found = estimates({"y": y, "w": w, **powers}, f"y ~ {intercept} + {' + '.join(powers)}", chunk_rows=7, **options)
    assert found == pytest.approx(exact(x, y, w), rel=1e-13, abs=0)


def test_an_aliased_column_stays_out():
    x = np.arange(21.0)
    found = estimates({"y": 1 + x + x**5, "x": x}, "y ~ x + I(2*x) + I(x^5)")
    assert found == pytest.approx([1, 1, np.nan, 1], rel=1e-14, abs=0, nan_ok=True)


def test_an_ordinary_fit_takes_no_further_pass(monkeypatch):
    monkeypatch.setattr(refinement, "_gradient", pytest.fail)
    y, x, z = np.random.default_rng(0).normal(size=(3, 500))
    expected = np.linalg.lstsq(np.column_stack([np.ones(500), x, z]), y + x)[0]
    assert estimates({"y": y + x, "x": x, "z": z}, "y ~ x + z") == pytest.approx(expected)
