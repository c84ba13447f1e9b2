"""Rows by unit and time, periods, lags within units, and singletons. Expected values are from pandas."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

from regdiag.design.singletons import LevelTotals
from regdiag.engine.gather import gather
from regdiag.numerics.labels import SEPARATOR
from regdiag.sources.text import delimited
from tests.design.loading import codes, column, least_squares, loaded, simulated

YEARS = [2000, 2001, 2002, 2005, 2006, 2010, 2011]


@pytest.fixture(params=[200, 1 << 20], ids=["in pieces", "whole"])
def pieces(request, monkeypatch):
    monkeypatch.setattr(delimited, "PIECE_BYTES", request.param)


def panel(share=0.8):
    random = np.random.default_rng(2)
    data = pd.DataFrame([(f"f{firm}", year) for firm in range(12) for year in YEARS], columns=["firm", "year"])
    data[["x", "y"]] = random.normal(size=(len(data), 2))
    return data.sample(frac=share, random_state=3).reset_index(drop=True)


def lagged(data, name, lag):
    later = data.assign(year=data.year + lag)
    return data[["firm", "year"]].merge(later, how="left")[name]


def values(sample, variable=0):
    node = sample.design.spec.variables[variable]
    rows = sample.run(gather(lambda block: block.frame.rows))
    return pd.Series(sample.run(gather(lambda block: np.asarray(block.values(node)))), rows - 1)


@pytest.mark.usefixtures("pieces")
@pytest.mark.parametrize(("term", "lag"), [("lag(x)", 1), ("lag(x, 2)", 2), ("lag(lag(x))", 2), ("lag(x, 6)", 6)])
def test_lags_count_periods_within_a_unit(table, term, lag):
    data = panel()
    with loaded(table(**data), f"y ~ {term}", unit="firm", time="year") as sample:
        found = values(sample)
    assert found.sort_index().to_dict() == pytest.approx(lagged(data, "x", lag).dropna().to_dict())
    ordered = data.loc[found.index]
    assert (ordered.firm != ordered.firm.shift()).sum() == ordered.firm.nunique()
    assert ordered.groupby("firm").year.is_monotonic_increasing.all()


@pytest.mark.usefixtures("pieces")
def test_only_gaps_bring_a_warning(table):
    whole = panel(1).query("firm != 'f3' or year > 2002")
    whole = whole.assign(year=2002 + whole.year.map(YEARS.index))
    for data, expected in ((whole, []), (whole.query("firm != 'f5' or year != 2005"), ["rows-dropped"])):
        with loaded(table(**data), "y ~ lag(x, 2)", unit="firm", time="year") as sample:
            assert [warning.code for warning in sample.warnings] == expected


@pytest.mark.usefixtures("pieces")
def test_a_trend_is_the_number_of_the_period(table):
    data = panel()
    with loaded(table(**data), "y ~ trend()", unit="firm", time="year", where="year > 2001") as sample:
        assert values(sample).to_dict() == (data.year[data.year > 2001] - 1999).to_dict()


@pytest.mark.usefixtures("pieces")
def test_a_trend_is_counted_before_the_mask(regdiag, table):
    data = simulated().assign(y=lambda data: data.y.where(data.t != 20))
    report = regdiag.json("fit", table(**data[::-1]), "y ~ trend()", "--time", "day", "--where", "trend() > 5")
    used = data[5:].dropna()
    assert (column(report), codes(report)) == (pytest.approx(least_squares(used.y, used.t + 1)), ["rows-dropped"])


def test_a_repeated_unit_and_time(regdiag, table):
    data = panel()
    path = table(**pd.concat([data.assign(kind="a"), data[4:5].assign(kind="b")]))
    arguments = "fit", path, "y ~ lag(x)", "--time", "year"
    assert "--unit" in regdiag.error(*arguments)
    assert f"firm {data.firm[4]} and year {data.year[4]}" in regdiag.error(*arguments, "--unit", "firm")
    report = regdiag.json(*arguments, "--unit", "firm", "--where", "kind == 'a'")
    assert report["model"]["n"] == lagged(data, "x", 1).count()


def separated(data, terms):
    """By linear programming: the zeros that the effects can push down while no other row moves up."""
    dummies = np.hstack([np.eye(len(data))[data.groupby(term).ngroup()] for term in terms])
    is_zero, width = (data.y == 0).to_numpy(), dummies.shape[1]
    slack = np.eye(len(data))[:, is_zero]
    costs, bounds = [0] * width + [-1] * is_zero.sum(), [(None, None)] * width + [(0, 1)] * is_zero.sum()
    rows = np.hstack([dummies, slack])
    best = linprog(costs, rows[is_zero], np.zeros(is_zero.sum()), rows[~is_zero], np.zeros((~is_zero).sum()), bounds)
    return slack @ best.x[width:] > 0.5


def without_singletons(data, terms, counts=None):
    while True:
        stays = np.logical_and.reduce([data.duplicated(term, keep=False) for term in terms])
        for term in terms if counts else ():
            stays &= data.groupby(term)[counts].transform("sum") > 0
        if stays.all() and counts:
            for pair in combinations(terms, 2):
                stays &= ~separated(data, pair)
        if stays.all():
            return data
        data = data[stays]


@pytest.mark.usefixtures("pieces")
@pytest.mark.parametrize("family", [None, "poisson"])
@pytest.mark.parametrize("absorb", ["a", "a + b", "a + b + c", "a + c:d"])
def test_singletons_are_dropped_repeatedly(table, absorb, family):
    random = np.random.default_rng(5)
    levels = {name: random.integers(size, size=200) for name, size in zip("abcd", [70, 50, 20, 2], strict=True)}
    data = pd.DataFrame({**levels, "y": random.poisson(0.9, 200), "x": random.normal(size=200)})
    terms = [term.split(":") for term in absorb.split(" + ")]
    expected = without_singletons(data, terms, family and "y")
    with loaded(table(**data), "y ~ x", absorb=absorb, family=family) as sample:
        assert list(values(sample).index) == list(expected.index)
        assert sample.row_counts.dropped == 200 - len(expected) > 0
        for term, effect in zip(terms, sample.effects, strict=True):
            found = sample.run(gather(lambda block, field=effect.field: block.frame.columns[field]))
            labels = expected[term].astype(str).agg(SEPARATOR.join, axis=1)
            assert (effect.labels.take(found).to_pylist(), effect.count) == (list(labels), len(set(labels)))


def test_a_long_chain_of_singletons_unravels_without_the_rows():
    links = np.arange(2000)
    totals = LevelTotals(2)
    totals.add(np.stack([links // 2, (links + 1) // 2]), [1000, 1001])
    assert (totals.drop_singletons(), totals.rows[0].any(), totals.rows[1].any()) == (2000, False, False)


@pytest.mark.usefixtures("pieces")
def test_a_sample_can_be_narrowed_and_restated(table):
    data = simulated()
    with loaded(table(**data), "y ~ x", chunk_rows=3) as sample:
        node = sample.design.spec.variables[0]
        narrowed = sample.where(lambda block: block.values(node) > 0.5)
        assert list(values(narrowed).index) == list(data.index[data.x > 0.5])
        assert list(narrowed.run(gather(lambda block: block.positions))) == list(range(narrowed.n))
        assert narrowed.with_spec(sample.design.spec).n == 48


@pytest.mark.usefixtures("pieces")
def test_zeros_that_two_terms_predict_are_dropped_and_counted(regdiag, table):
    random = np.random.default_rng(1)
    worker = np.repeat(np.arange(80), 5)
    firm = np.where(random.random(400) < 0.2, random.integers(25, size=400), worker % 25)
    data = pd.DataFrame({"a": worker, "b": firm, "x": random.normal(size=400), "y": random.poisson(0.6, 400)})
    report = regdiag.json("fit", table(**data), "y ~ x", "--family", "poisson", "--absorb", "a + b")
    assert report["data"]["dropped"]["separated"] > 0
    assert report["data"]["rows_used"] == len(without_singletons(data, [["a"], ["b"]], "y"))
    assert column(report) == pytest.approx([-0.04652247061], rel=1e-6)  # fixest::fepois(y ~ x | a + b)


CALENDARS = {
    "absent years": (lambda firm, t: 2000 + t, "No unit"),
    "absent decades": (lambda firm, t: 1900 + 10 * t, "No unit"),
    "coded months": (lambda firm, t: 200000 + 100 * ((t + 8) // 12) + (t + 8) % 12 + 1, "No unit"),
    "weeks": (lambda firm, t: np.datetime64("2020-01-03") + 7 * t, "No unit"),
    "fiscal years": (lambda firm, t: f"{2000 + t}-{['03-31', '06-30', '12-31'][firm % 3]}", "different dates"),
    "52 or 53 weeks": (lambda firm, t: f"{2001 + t}-01-02" if (firm + t) % 2 else f"{2000 + t}-12-28", "different"),
}


@pytest.mark.usefixtures("pieces")
@pytest.mark.parametrize("calendar", CALENDARS)
def test_lags_and_predictions_follow_the_calendar(regdiag, table, calendar):
    time_of, words = CALENDARS[calendar]
    data = panel()
    data["when"] = [str(time_of(int(firm[1:]), year - 2000)) for firm, year in zip(data.firm, data.year, strict=True)]
    path, lags = table(**data), lagged(data, "x", 1)
    arguments = path, "y ~ lag(x)", "--unit", "firm", "--time", "when"
    report = regdiag.json("fit", *arguments)
    intercept, slope = least_squares(data.y[lags.notna()], lags.dropna())
    assert column(report) == pytest.approx([intercept, slope])
    assert any(words in warning["message"] for warning in report["warnings"])
    predictions = [row["prediction"] for row in regdiag.json("predict", *arguments, "--new", path)["predictions"]]
    assert np.array(predictions, float) == pytest.approx((intercept + slope * lags).to_numpy(), nan_ok=True)


def test_times_that_keep_to_no_step_are_counted_as_they_occur_with_a_warning(regdiag, table):
    data = panel(1)
    data["year"] = data.year.map(dict(zip(YEARS, [1970, 1975, 1980, 1987, 1992, 1995, 2000], strict=True)))
    report = regdiag.json("fit", table(**data), "y ~ lag(x)", "--unit", "firm", "--time", "year")
    assert (report["model"]["n"], codes(report)) == (12 * 6, ["uneven-time", "few-clusters"])
