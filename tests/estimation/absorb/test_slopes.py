"""Absorbed slopes give what the same columns do when they are written out."""

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.errors import UserError
from regdiag.estimation.absorb import equations, joint

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

MODELS = {
    "firm[year]": "factor(firm) + factor(firm):year",
    "firm[year] + year": "factor(firm) + factor(firm):year + factor(year)",
    "year + firm[z, I(z^2)]": "factor(year) + factor(firm) + factor(firm):z + factor(firm):I(z^2)",
    "half:big[z] + firm": "factor(firm) + factor(half):factor(big):z",
    "half[year] + year": "factor(half) + factor(half):year + factor(year)",
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(14 * 9), 9)
    x, z, noise = rng.normal(size=(3, len(firm)))
    rows = pd.DataFrame({"firm": firm, "year": year + 1, "x": x + z, "z": z, "half": firm % 2, "big": 1 * (firm > 6)})
    rows = rows.assign(y=x + rng.normal(size=14)[firm] * year / 9 + noise, w=rng.uniform(1, 3, len(firm)))
    rows = rows.assign(count=rng.poisson(np.exp(2 + rows.y / 4)), t=np.arange(len(firm)))
    return rows[(firm < 7) | (rng.random(len(firm)) < 0.8)].reset_index(drop=True)


def both(command, rows, absorb, formula="y ~ x", **options):
    run = getattr(regdiag, command)
    return (
        run(rows, formula, absorb=absorb, chunk_rows=31, **options).to_dict(),
        run(rows, f"{formula} + {MODELS[absorb]}", **options).to_dict(),
    )


def of_x(report):
    record = next(record for record in report["coefficients"] if record["term"] == "x")
    return [record["estimate"], record["std_error"]]


@pytest.mark.parametrize("absorb", MODELS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cov": "hc3", "weights": "w"},
        {"cov": "cr2", "cluster": "firm"},
        {"formula": "count ~ x", "family": "poisson"},
    ],
)
def test_estimates_and_errors(rows, absorb, options):
    absorbed, written = both("fit", rows, absorb, **options)
    assert absorbed["model"]["df_resid"] == written["model"]["df_resid"]
    assert of_x(absorbed) == pytest.approx(of_x(written), rel=1e-6)


@pytest.mark.parametrize("way", ["iterations", "passes"])
def test_many_levels(rows, monkeypatch, way):
    monkeypatch.setattr(equations, "_MOST_INVERTED", 0)
    if way == "passes":
        monkeypatch.setattr(joint, "cross_sums", lambda *_: joint.known(None))
    absorbed, written = both("fit", rows, "firm[year] + year", weights="w")
    assert of_x(absorbed) == pytest.approx(of_x(written), rel=1e-7)


def test_the_offset_and_units_of_the_number(rows):
    plain, moved = (
        regdiag.fit(table, "y ~ x", absorb="firm[year] + year").to_dict()
        for table in (rows, rows.assign(year=1e13 + 1e3 * rows.year))
    )
    assert of_x(moved) == pytest.approx(of_x(plain), rel=1e-7)


def test_predictions_from_a_saved_fit(rows, tmp_path):
    flat = rows.assign(year=rows.year.mask(rows.firm == 3, 4))
    new = pd.DataFrame({"firm": [0, 9, 3, 3, 99, 1], "year": [12, 2, 4, 5, 1, np.nan], "x": 1.0})
    regdiag.fit(flat, "y ~ x", absorb="firm[year]", weights="w").save(tmp_path / "fit.json")
    saved = regdiag.predict(tmp_path / "fit.json", new=new).to_dict()["predictions"]
    written = regdiag.predict(flat, f"y ~ x + {MODELS['firm[year]']}", weights="w", new=new).to_dict()["predictions"]
    for key in ("prediction", "conf_low"):
        assert [record[key] for record in saved] == pytest.approx([record[key] for record in written])
    assert [record["prediction"] is None for record in saved] == [False] * 3 + [True] * 3


def test_tests_that_need_lags_or_every_coefficient(rows):
    absorbed, written = both("test", rows, "half[year] + year", time="t", test="breusch-godfrey,durbin-watson,reset")
    assert [test["statistic"] for test in absorbed["tests"]] == pytest.approx(
        [test["statistic"] for test in written["tests"]]
    )


def test_imputation_with_a_trend_for_each_unit(rows):
    rows = rows.assign(policy=1 * (rows.year > 5 + rows.firm % 6))
    options = {"did": "policy", "unit": "firm", "time": "year"}
    absorbed = regdiag.fit(rows, "y ~ policy", absorb="firm[year]", **options).to_dict()
    written = regdiag.fit(rows, "y ~ policy + factor(firm):year", **options).to_dict()
    assert absorbed["coefficients"][0]["estimate"] == pytest.approx(written["coefficients"][0]["estimate"])
    ratios = [
        own["std_error"] / other["std_error"]
        for own, other in zip(absorbed["event_study"], written["event_study"], strict=True)
        if own["since"] >= 0
    ]
    assert ratios == pytest.approx([ratios[0]] * 4)


@pytest.mark.parametrize(
    ("absorb", "words"),
    [
        ("firm[]", "slopes on numbers"),
        ("firm[x + z]", "slopes on numbers"),
        ("firm[name]", "name"),
        ("firm[yaer]", "yaer"),
        ("firm[[year]]", "absorb"),
    ],
)
def test_refusals(rows, absorb, words):
    with pytest.raises(UserError, match=words):
        regdiag.fit(rows.assign(name=list("ab" * len(rows))[: len(rows)]), "y ~ x", absorb=absorb)
