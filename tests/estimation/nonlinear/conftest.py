from functools import cached_property

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, ndtr

import regdiag
from regdiag.estimators.nonlinear import linearity

MEANS = {
    "exp-link": lambda x, q: np.exp(0.5 * x + 0.1 * q),
    "logistic-link": lambda x, q: expit(x + 0.3 * q - 1.5),
    "probit-link": lambda x, q: ndtr(x + 0.3 * q - 1.5),
    "power": lambda x, q: 1 + x + q**2 / 10,
    "box-cox": lambda x, q: 1 + x + 2 * (np.sqrt(q) - 1),
    "exp-regressor": lambda x, q: 1 + x + 5 * np.exp(-0.4 * q),
    "kink": lambda x, q: 1 + x + q + 2 * np.maximum(q - 6, 0),
    "smooth-transition": lambda x, q: 1 + x + (4 + x) * expit((q - 5) / 0.5),
    "threshold": lambda x, q: 1 + x + (3 + x) * (q > 4),
}


@pytest.fixture(autouse=True)
def fewer_draws(monkeypatch):
    monkeypatch.setattr(linearity, "_DRAWS", 199)


class Simulated:
    """One built-in kind of model, with data that follow it."""

    formula = "y ~ x + q"

    def __init__(self, kind):
        self.kind, self.mean = kind, MEANS[kind]
        self.options = ["--model", kind, *([] if kind.endswith("link") else ["--on", "q"])]

    def fit(self, columns, formula=formula, **options):
        """The JSON of a fit in memory."""
        on = None if self.kind.endswith("link") else "q"
        return regdiag.fit(pa.table(columns), formula, model=self.kind, on=on, quiet=True, **options).to_dict()

    @cached_property
    def plain_fit(self):
        return self.fit(self.columns())

    def columns(self, n=120, seed=0, noise=0.05):
        random = np.random.default_rng(seed)
        x, q = random.normal(size=n), random.uniform(1, 10, n)
        return {"y": self.mean(x, q) + noise * random.normal(size=n), "x": x, "q": q}


@pytest.fixture(params=MEANS, scope="module")
def model(request):
    return Simulated(request.param)


@pytest.fixture
def simulated():
    return Simulated


@pytest.fixture
def numbers():
    """One field of every coefficient in a report, with NaN for null."""
    return lambda report, field="estimate": np.array([row[field] for row in report["coefficients"]], dtype=float)
