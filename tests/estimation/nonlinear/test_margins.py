"""Marginal effects of nonlinear means, against the delta method worked by hand."""

import numpy as np
import pandas as pd
import pytest

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(4)
    x, d = np.exp(rng.normal(0, 1, 300)).round(2), rng.integers(0, 2, 300)
    y = (5 + d) * x / (1 + x) + rng.normal(0, 0.2, 300)
    return pd.DataFrame({"y": y, "x": x, "d": d, "f": rng.choice(list("abc"), 300), "w": rng.integers(1, 4, 300)})


def estimates(rows, formula, **options):
    return {row["term"]: row["estimate"] for row in regdiag.fit(rows, formula, **options).to_dict()["coefficients"]}


def effects(rows, formula, **options):
    report = regdiag.fit(rows, formula, **options).to_dict()
    return {record["term"]: [record["estimate"], record["std_error"]] for record in report["marginal_effects"]}


@pytest.mark.parametrize("chunk_rows", [None, 7])
def test_a_free_form_mean(rows, chunk_rows):
    options = {"start": "a=4,b=0,c=2", "weights": "w", "chunk_rows": chunk_rows}
    formula, x, d = "y ~ (a + b * d) * x / (c + x)", rows.x, rows.d
    a, b, c = estimates(rows, formula, **options).values()
    top, share, rise = a + b * d, x / (c + x), c / (c + x) ** 2
    jacobian = np.array([share, d * share, -top * share / (c + x)]) * np.sqrt(rows.w.to_numpy())
    covariance = np.linalg.inv(jacobian @ jacobian.T) * (rows.w @ (rows.y - top * share) ** 2) / (len(rows) - 3)
    expected = {
        "d": [b * share, 0 * x, share, -b * x / (c + x) ** 2],
        "x": [top * rise, rise, d * rise, top * (x - c) / (c + x) ** 3],
    }
    found = effects(rows, formula, **options)
    assert list(found) == list(expected)
    for term, columns in expected.items():
        value, *gradient = np.average(columns, axis=1, weights=rows.w)
        assert found[term] == pytest.approx([value, np.sqrt(gradient @ covariance @ gradient)], 1e-5)


def test_a_link_is_the_mean_written_out(rows):
    rows = rows.assign(b=rows.f == "b", c=rows.f == "c").astype({"b": int, "c": int})
    written = effects(rows, "y ~ exp(k + p * log(x) + q * b + r * c)", start="k=1,p=0,q=0,r=0")
    named = effects(rows, "y ~ log(x) + b + c", model="exp-link")
    np.testing.assert_allclose(list(named.values()), list(written.values()), rtol=1e-5)
    assert list(effects(rows, "y ~ x + f", model="exp-link", fgls="log")) == ["x", "f[b]", "f[c]"]


@pytest.mark.parametrize(("model", "change"), [("threshold", "change[x]"), ("kink", "slope_change")])
def test_two_slopes_are_averaged_and_a_step_is_flat(rows, model, change):
    fitted = estimates(rows, "y ~ x", model=model, on="x")
    above = (rows.x >= fitted["threshold"]).mean()  # a row on the cut takes the flatter, upper side
    on_the_cut = (rows.x == fitted["threshold"]).mean() * (model == "threshold")
    expected = fitted["x"] + (above - on_the_cut) * fitted[change]
    assert effects(rows, "y ~ x", model=model, on="x")["x"][0] == pytest.approx(expected)


def test_the_error_of_a_kinked_slope_allows_for_the_kink():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    samples = ({"x": x, "y": x + 2 * np.maximum(x - 0.3, 0) + rng.normal(0, 0.5, 400)} for _ in range(60))
    found, errors = np.array([effects(rows, "y ~ x", model="kink", on="x")["x"] for rows in samples]).T
    assert errors.mean() == pytest.approx(found.std(), rel=0.2)
