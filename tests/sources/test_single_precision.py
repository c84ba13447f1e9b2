"""32-bit floats."""

import numpy as np
import pandas as pd
import pytest

from tests.design.loading import column, least_squares, terms

N = 200


@pytest.fixture
def singles(tmp_path):
    def write(**columns):
        pd.DataFrame(columns).astype("float32").to_parquet(tmp_path / "singles.parquet")
        return tmp_path / "singles.parquet"

    return write


@pytest.fixture
def random():
    return np.random.default_rng(3)


def test_they_compare_as_they_print(regdiag, singles, random):
    path = singles(y=random.normal(size=N), dose=np.resize([0.1, 0.2, 0.3, -99.9], N))
    report = regdiag.json("fit", path, "y ~ factor(dose)", "--where", "dose <= 0.2", "--na", "-99.9")
    assert (report["data"]["rows_used"], terms(report)) == (N // 2, ["Intercept", "factor(dose)[0.2]"])


@pytest.mark.parametrize("weights", [[], ["--weights", "w"]])
def test_shares_that_sum_to_one_are_aliased(regdiag, singles, random, weights):
    a, b, c = random.dirichlet([2, 2, 2], N).T
    y, z = random.normal(size=(2, N))
    path = singles(y=y, a=a, b=b, c=c, z=z, w=np.full(N, 1e6))
    estimates = column(regdiag.json("fit", path, "y ~ a + b + c + z", *weights))
    assert np.isnan(estimates[3])
    assert np.delete(estimates, 3) == pytest.approx(least_squares(y, a, b, z), abs=1e-5)


def test_rows_that_keep_the_relation_are_predicted(regdiag, singles, random):
    a, b, c = random.dirichlet([2, 2, 2], N).T
    path = singles(y=random.normal(size=N), a=a, b=b, c=c)
    full, reduced = (
        regdiag("predict", path, formula, "--new", path, "--format", "csv")
        for formula in ("y ~ a + b + c", "y ~ a + b")
    )
    assert full.status == 0
    first_fits = [[float(line.split(",")[1]) for line in each.out.splitlines()[1:]] for each in (full, reduced)]
    assert first_fits[0] == pytest.approx(first_fits[1])


def test_a_relation_among_logarithms_is_aliased(regdiag, singles, random):
    price, quantity = random.uniform(1, 9, (2, N))
    path = singles(y=random.normal(size=N), p=price, q=quantity, v=price * quantity)
    estimates = column(regdiag.json("fit", path, "y ~ log(p) + log(q) + log(v)"))
    assert np.isnan(estimates).tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "formula", ["t + I(t^2) + I(t^3)", "whole + near", "t + I(t^2) + I(t^3) + I(dose > 0.1) + I(dose == 0.2)"]
)
def test_powers_steps_and_whole_numbers_stay_distinct(regdiag, singles, random, formula):
    whole = random.integers(15_000_000, 16_000_000, N)
    columns = {"t": random.uniform(1990, 2020, N), "dose": np.resize([0.1, 0.2, 0.3], N)}
    path = singles(y=random.normal(size=N), whole=whole, near=whole + random.integers(0, 2, N), **columns)
    assert np.isfinite(column(regdiag.json("fit", path, f"y ~ {formula}"))).all()
