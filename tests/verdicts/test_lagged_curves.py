"""A cure is spelt from the formula's parts, and must keep their lags."""

import re

import numpy as np
import pandas as pd
import pytest

import regdiag as library

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    "term", ["lag(log(x))", "lag(I(x/w))", "lag(ns(x, df=2))", "lag(poly(x, 2))", "lag(ns(log(x), df=2))"]
)
def test_a_curve_in_a_lagged_expression_is_lagged(term):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"t": range(600), "x": random.lognormal(0, 0.5, 600), "w": random.lognormal(size=600)})
    rows["y"] = np.sin(2 * rows.x.shift()) + 0.3 * random.normal(size=600)
    cured = library.test(rows, f"y ~ {term}", time="t", cure=True).model["formula"]
    assert cured != f"y ~ {term}"
    # With lags alone, the last row's own x cannot change any fitted value.
    other = rows.assign(x=rows.x.mask(rows.t == 599, 3.0))
    assert re.search(r"\bx\b", cured)
    pd.testing.assert_series_equal(*(library.fit(table, cured, time="t").fitted for table in (rows, other)))
