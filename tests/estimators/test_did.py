"""Imputation, its event study, and the test of leads."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from regdiag.estimators.did import event_study
from tests.conftest import ROOT

R = json.loads((Path(__file__).parent / "did.json").read_text())
BANS = pd.read_csv(ROOT / "sample_data/smoking-bans.csv")
SINCE = BANS.year - (1.0 * BANS.year).where(BANS.ban == 1, np.inf).groupby(BANS.town).transform("min")
FORMULA, PANEL = "admissions ~ ban + unemployment", ("--unit", "town", "--time", "year")
DID, TWO_WAYS = ("--did", "ban", *PANEL), ("--absorb", "town + year")


@pytest.fixture
def fit(regdiag, table):
    return lambda rows, *more, formula=FORMULA: regdiag.json("fit", table(**rows), formula, *DID, *more)


def numbers(records):
    return np.array([[record["estimate"], record["std_error"]] for record in records], dtype=float).T


def periods(report):
    return [record["since"] for record in report["event_study"]]


def pre_trends(regdiag, path, *more):
    return regdiag.json("test", path, FORMULA, "--test", "pre-trends", *more)["tests"][0]


@pytest.mark.parametrize("chunks", [[], ["--chunk-rows", 5]], ids=["whole", "chunked"])
@pytest.mark.parametrize("case", R)
def test_it_matches_two_stages_in_r(regdiag, table, fit, monkeypatch, case, chunks):
    monkeypatch.setattr(event_study, "_AT_ONCE", 5 if chunks else 32)
    rows, more, expected = BANS, chunks, R[case]
    if case != "balanced":
        rows, more = BANS[((BANS.index + 1) % 7 > 0) | (SINCE == 0)], [*chunks, "--weights", "population"]
    report = fit(rows.sample(frac=1, random_state=0), *more)
    ban, unemployment = report["coefficients"]
    assert [ban["estimate"], ban["std_error"]] == pytest.approx(list(expected["effect"].values()))
    assert unemployment["estimate"] == pytest.approx(expected["slope"])
    assert periods(report) == list(range(-5, 11))
    np.testing.assert_allclose(numbers(report["event_study"][:5]), list(expected["leads"].values()), rtol=1e-6)
    np.testing.assert_allclose(numbers(report["event_study"][5:]), list(expected["events"].values()), rtol=1e-6)
    for model in (DID, (*TWO_WAYS, *PANEL), TWO_WAYS):
        assert pre_trends(regdiag, table(**rows), *model, *more)["statistic"] == pytest.approx(expected["pre_trends"])


def test_the_treated_rows_have_no_part_in_the_leads(regdiag, table, fit):
    wild = BANS.assign(admissions=BANS.admissions + BANS.ban * np.random.default_rng(0).normal(50, 50, len(BANS)))
    np.testing.assert_allclose(*(numbers(fit(rows)["event_study"][:5]) for rows in (BANS, wild)))
    plain, moved = (pre_trends(regdiag, table(**rows), *TWO_WAYS)["statistic"] for rows in (BANS, wild))
    assert moved == pytest.approx(plain)


@pytest.mark.parametrize("before", [1, 2, 3, 6, 7])
def test_only_the_earliest_periods_are_the_baseline(fit, before):
    rows = BANS[(BANS.year - SINCE).isin([2012, np.inf]) & (BANS.year >= 2012 - before)]
    report = fit(rows, formula="admissions ~ ban")
    assert periods(report) == list(range(max(-5, 1 - before), 8))
    means = rows.groupby([np.isfinite(SINCE), "year"]).admissions.mean()
    gaps = (means[True] - means[False]).to_numpy()
    baseline = max(1, before - 5)
    expected = [*(gaps[baseline:before] - gaps[:baseline].mean()), *(gaps[before:] - gaps[:before].mean())]
    np.testing.assert_allclose(numbers(report["event_study"])[0], expected)


def test_rows_that_cannot_be_imputed_are_left_out_and_counted(fit):
    rows = BANS[np.isfinite(SINCE)].assign(ban=lambda rows: rows.ban | (rows.town == rows.town.iloc[0]))
    kept = rows[(rows.year < 2017) & (rows.town != rows.town.iloc[0])]
    report, expected = fit(rows), fit(kept)
    assert (report["data"]["rows_used"], report["model"]["clusters"]) == (len(kept), [49])
    assert report["data"]["dropped"]["always_treated"] == len(rows) - len(kept)
    for field in ("coefficients", "event_study"):
        np.testing.assert_allclose(numbers(report[field]), numbers(expected[field]))


def test_a_policy_may_be_a_product_or_two_labels(regdiag, table, fit):
    rows = BANS.assign(treated=1 * np.isfinite(SINCE), after=1 * (BANS.year > 2012), size=BANS.population / 7)
    rows = rows.assign(ban=rows.treated * rows.after)
    expected = numbers(fit(rows)["coefficients"][:1])
    product = regdiag.json(
        "fit", table(**rows), "admissions ~ treated*after + size + unemployment", "--did", "after:treated", *PANEL
    )
    assert product["model"]["aliased"] == ["treated", "after", "size"]
    np.testing.assert_allclose(numbers(product["coefficients"][-1:]), expected)
    np.testing.assert_allclose(
        numbers(fit(rows.assign(ban=rows.ban.map({0: "no", 1: "yes"})))["coefficients"][:1]), expected
    )


def test_further_effects_and_clusters(fit):
    rows = BANS.assign(region=BANS.town.str[-1].astype(int) % 2, county=BANS.town.str[-2:].astype(int) // 3)
    clusters = "--cluster", "county", "--cluster", "year"
    absorbed = fit(rows, "--absorb", "region:year", *clusters)
    written = fit(rows, *clusters, formula=f"{FORMULA} + region:factor(year)")
    assert absorbed["coefficients"][0]["estimate"] == pytest.approx(written["coefficients"][0]["estimate"])
    np.testing.assert_allclose(numbers(absorbed["event_study"][5:]), numbers(written["event_study"][5:]), rtol=0.03)


def test_one_cluster_gives_a_period_no_error(regdiag, table, fit):
    rows = BANS.assign(ban=BANS.ban | ((BANS.town == "town01") & (BANS.year > 2007)))
    *_, before, last = fit(rows)["event_study"]
    assert (last["rows"], last["std_error"], last["conf_low"]) == (1, None, None)
    assert before["std_error"] > 0
    alone = rows.assign(ban=rows.ban * (rows.town == "town01"))
    assert "few-treated" in [warning["code"] for warning in fit(alone)["warnings"]]
    assert "1 treated unit" in pre_trends(regdiag, table(**alone), *TWO_WAYS)["skipped"]


@pytest.mark.parametrize(
    ("ban", "words"),
    [
        (BANS.ban + ((BANS.town == "town07") & (BANS.year == 2006)), "ban switches off again in town town07"),
        (BANS.ban * 0, "0 in every row"),
        (BANS.ban * 0 + 1, "no untreated rows"),
        (BANS.ban * 2, "not always 0 or 1"),
        (1 * (BANS.year > 2010), "everywhere at once"),
        (1 * (BANS.town > "town30"), "both before and after"),
    ],
)
def test_what_is_no_policy(regdiag, table, ban, words):
    assert words in " ".join(regdiag.error("fit", table(**BANS.assign(ban=ban)), FORMULA, *DID).split())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((FORMULA, "--did", "ban", "--unit", "town"), "Add --time"),
        ((FORMULA, "--did", "bam", *PANEL), "not a term of the formula"),
        ((FORMULA, "--did", "ban + unemployment", *PANEL), "takes one 0/1 column"),
        (("admissions ~ ban * unemployment", *DID), "say nothing of ban:unemployment"),
        ((FORMULA, *DID, "--cov", "hc3"), "cannot go with --did"),
        ((FORMULA, *DID, "--family", "poisson"), "cannot go with --did"),
    ],
)
def test_refusals(regdiag, arguments, words):
    assert words in " ".join(regdiag.error("fit", "smoking-bans.csv", *arguments).split())


def test_a_unit_that_no_untreated_row_links_with_a_period(regdiag, table):
    town, year = np.repeat(list("abcd"), [3, 2, 2, 2]), [1, 2, 3, 1, 2, 3, 4, 3, 4]
    path = table(town=town, year=year, ban=1 * (np.arange(9) == 2), admissions=np.arange(9) ** 2)
    assert "cannot impute 1 treated row" in regdiag.error("fit", path, "admissions ~ ban", *DID)


def test_pre_trends_is_left_out_without_a_policy_unless_it_is_named(regdiag):
    given = "test", "smoking-bans.csv", "admissions ~ unemployment", *TWO_WAYS
    assert "pre-trends" not in [test["name"] for test in regdiag.json(*given)["tests"]]
    assert "no regressor is a policy" in regdiag.json(*given, "--test", "pre-trends")["tests"][0]["skipped"]


def test_the_plot_of_test_is_the_event_study():
    (plot,) = library.test(BANS, "admissions ~ ban", did="ban", unit="town", time="year").plot().axes
    assert (plot.get_xlabel(), bool(plot.lines)) == ("periods since the switch", True)
