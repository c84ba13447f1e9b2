"""Codes made of nines are refused, and real values that look like them are not."""

import numpy as np
import pandas as pd
import pytest

from regdiag.errors import UserError
from tests.design.loading import column, least_squares, loaded, simulated

DATA = simulated()


def refusal(path, formula="y ~ x", **options):
    try:
        with loaded(path, formula, **options):
            return None
    except UserError as error:
        return str(error)


def with_x(table, values):
    return table(y=np.cos(np.arange(len(values))), x=values)


@pytest.mark.parametrize("code", [-99, 99, 999, -99.99, -9.9, -9999.0, 99999.9])
@pytest.mark.parametrize("chunk_rows", [1, 7, None])
def test_a_code_is_named_with_its_count(table, code, chunk_rows):
    path = table(**DATA.assign(w=DATA.w.where(DATA.t % 10 != 3, code)))
    assert f"'w' holds {code:g} in 5 rows" in refusal(path, "y ~ x + w", chunk_rows=chunk_rows)


def test_both_ways_out(regdiag, table):
    data = DATA.assign(x=DATA.x.mask(DATA.t == 3, -99.99).mask(DATA.t == 8, -999))
    path, clean = table(**data), data.drop([3, 8])
    assert "--na" in (message := regdiag.error("fit", path, "y ~ x"))
    assert "-999 in 1 row and -99.99 in 1 row" in message
    assert "-999 in" in regdiag.error("fit", path, "y ~ x", "--na", "-99.99")
    without = regdiag.json("fit", path, "y ~ x", "--na", "-99.99", "--na", "-999")
    assert column(without) == pytest.approx(least_squares(clean.y, clean.x))
    assert column(regdiag.json("fit", path, "y ~ x", "--na", "")) == pytest.approx(least_squares(data.y, data.x))


@pytest.mark.parametrize(
    ("formula", "options", "is_refused"),
    [
        ("k ~ x", {}, True),
        ("y ~ log(k + 1)", {}, True),
        ("y ~ x", {"weights": "k"}, True),
        ("y ~ x", {"where": "k > 0"}, True),
        ("y ~ lag(k)", {"time": "t", "where": "t != 5"}, True),
        ("y ~ k", {"where": "k < 50"}, False),
        ("y ~ k", {"where": "t != 5"}, False),
        ("y ~ factor(k) + I(k == 99)", {}, False),
        ("y ~ x", {"clusters": ("k",)}, False),
    ],
)
def test_only_quantities_in_the_rows_used_count(table, formula, options, is_refused):
    path = table(**DATA, k=(DATA.t % 4).mask(DATA.t == 5, 99))
    assert ("holds 99" in (refusal(path, formula, **options) or "")) == is_refused


@pytest.mark.parametrize(
    "values",
    [
        [200, 999, 1500, 640],
        [250, 999, 510, 700],
        [949, 959, 999, 955],
        [79, 99, 79, 99],
        [99, 999, 99, 999],
        [199, 299, 999, 249],
        [0.99, 1.49, 9.99, 2.5],
        [19.99, 24.99, 99.99, 29.99],
        [1995, 1996, 1999, 1997],
        [95, 96, 99, 95],
        [1015, 1018, 999, 1017],
        [1, 2, 998, 3],
        [0, 40, 99, 12],
    ],
)
def test_real_values_pass(table, values):
    assert refusal(with_x(table, values)) is None


def test_skewed_counts_pass(table):
    random = np.random.default_rng(4)
    counts = {f"x{each}": np.round(random.lognormal(3, 1.2, 300)) for each in range(40)}
    assert sum((values == 99).any() for values in counts.values()) > 5
    assert refusal(table(y=random.normal(size=300), **counts), "y ~ .") is None


def test_a_real_99_does_not_hide_999(table):
    assert "holds 999 in 1 row," in refusal(with_x(table, [18, 60, 99, 999, 35]))


def test_a_code_in_single_precision(tmp_path):
    pd.DataFrame({"y": [1, 2, 4, 3], "x": np.float32([0.1, -99.9, 0.7, 0.3])}).to_parquet(
        path := tmp_path / "t.parquet"
    )
    assert "holds -99.9 in 1 row" in refusal(path)
