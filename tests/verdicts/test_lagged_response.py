"""A panel's own earlier response among its regressors."""

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from regdiag.verdicts import subsample, unused
from tests.verdicts.test_advice import violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PANEL = {"unit": "firm", "time": "year"}


def firms(count=400, years=6, rho=0.5, second=0.0, spread=1.0, memory=0.0):
    random = np.random.default_rng(1)
    levels, (x, errors) = spread * random.normal(size=count), random.normal(size=(2, years + 40, count))
    y = np.zeros_like(x)
    for t in range(2, len(y)):
        errors[t] += memory * errors[t - 1]
        y[t] = rho * y[t - 1] + second * y[t - 2] + x[t] + levels + errors[t]
    year, firm = np.divmod(np.arange(years * count), count)
    columns = {"y": y[40:], "x": x[40:], "last": y[39:-1]}
    return pd.DataFrame({"firm": firm, "year": 2000 + year} | {name: cells.ravel() for name, cells in columns.items()})


def judged(rows, formula, focus, **options):
    report = library.test(rows, formula, focus=focus, **options).to_dict()
    return violated(report), report["effects"][0]


def covers(figures, truth):
    return figures["conf_low"] < truth < figures["conf_high"]


@pytest.mark.parametrize(
    ("formula", "options", "truth"),
    [
        ("y ~ lag(y) + x", {**PANEL, "absorb": "firm + year"}, 0.5),
        ("y ~ last + x", {"absorb": "firm", "cluster": "firm"}, 0.5),
        ("diff(y) ~ lag(y) + x", {**PANEL, "absorb": "firm"}, -0.5),
        ("y ~ last + x", {}, 0.5),
    ],
)
def test_the_checked_estimate_is_free_of_the_bias(formula, options, truth):
    faults, effect = judged(firms().sample(frac=1, random_state=0), formula, formula.split()[2], **options)
    assert (faults, effect["status"]) == ({"form"}, "moves")
    assert covers(effect["checked"], truth)
    assert not covers(effect["given"], truth)


def test_it_solves_nickells_equation():
    rows, years = firms(), 6
    within = rows[["y", "last"]] - rows.groupby("firm")[["y", "last"]].transform("mean")
    rho = judged(rows, "y ~ last", "last", absorb="firm")[1]["checked"]["estimate"]
    residuals = within.y - rho * within["last"]
    mean_covariance = (1 - (1 - rho**years) / (years * (1 - rho))) / (1 - rho)
    variance = residuals @ residuals / (len(rows) - 401)
    assert within["last"] @ residuals == pytest.approx(-400 * variance * mean_covariance, rel=1e-4)


def test_dummies_and_a_second_lag_are_allowed_for():
    rows = firms(100, 10, second=0.2)
    effect = judged(rows, "y ~ lag(y) + lag(y, 2) + x + factor(firm)", "lag(y)", **PANEL)[1]
    assert (effect["status"], covers(effect["checked"], 0.5)) == ("moves", True)


def test_a_sample_of_long_units_still_shows_the_lag(monkeypatch):
    for module in (subsample, unused):
        monkeypatch.setattr(module, "MOST_ROWS", 2_100)
    effect = judged(firms(200, 25, rho=0.3), "y ~ last + x", "last", absorb="firm")[1]
    assert (effect["status"], covers(effect["checked"], 0.3)) == ("moves", True)


@pytest.mark.parametrize(
    ("rows", "focus", "options"),
    [(firms(spread=0), "last", {}), (firms(5, 400), "last", {"absorb": "firm"}), (firms(), "year", {"absorb": "firm"})],
    ids=["no levels", "long", "another focus"],
)
def test_where_it_does_not_matter_the_effect_holds(rows, focus, options):
    faults, effect = judged(rows, "y ~ last + x + year", focus, **options)
    assert (faults, effect["status"]) == (set(), "holds")


@pytest.mark.parametrize("lag", ["last", "lag(y)"])
@pytest.mark.parametrize(("spread", "options", "status"), [(1, {"absorb": "firm"}, "moves"), (0, {}, "holds")])
def test_gaps_in_the_periods_are_allowed_for(lag, spread, options, status):
    rows = firms(1_000, 10, spread=spread).sample(frac=0.7, random_state=0)
    effect = judged(rows, f"y ~ {lag} + x", lag, **PANEL, **options)[1]
    assert (effect["status"], covers(effect["checked"], 0.5)) == (status, True)


def test_anderson_and_hsiaos_cure_is_not_told_to_absorb():
    lag = "lag(diff(y))"
    faults, _ = judged(firms(1_000), f"diff(y) ~ {lag} + diff(x)", lag, **PANEL, instrument=f"{lag} ~ lag(y, 2)")
    assert "form" not in faults


def walks():
    levels = np.random.default_rng(2).normal(size=(6, 400)).cumsum(axis=0).ravel()
    return firms().assign(y=levels * np.linspace(1, 1.3, len(levels)))


@pytest.mark.parametrize(
    ("rows", "terms", "options"),
    [
        (walks(), "lag(y)", {"absorb": "firm"}),
        (firms(1_000, 10, rho=0.3, memory=0.5), "lag(y) + x", {"absorb": "firm"}),
        (firms(years=10), "lag(y) + x", {"absorb": "firm[year]"}),
        (firms().assign(z=lambda rows: rows.x.round()), "lag(y) + x", {"absorb": "firm", "instrument": "x ~ z"}),
    ],
    ids=["unit root", "autocorrelated", "trends", "instruments"],
)
def test_where_the_bias_cannot_be_measured_the_lag_is_unknown(rows, terms, options):
    faults, effect = judged(rows, f"y ~ {terms}", "lag(y)", **PANEL, **options)
    assert ("form" in faults, effect["status"], effect["checked"]) == (True, "unknown", None)


DIFFERENCES = "diff(y) ~ lag(diff(y)) + diff(x)"


@pytest.mark.parametrize(("focus", "truth"), [("lag(diff(y))", 0.5), ("diff(x)", 1)])
def test_least_squares_on_differences_gets_anderson_and_hsiaos_instrument(focus, truth):
    rows = firms(years=8)
    report = library.test(rows, DIFFERENCES, focus=focus, level=0.99, **PANEL).to_dict()
    (effect,) = report["effects"]
    assert (violated(report), effect["status"]) == ({"form"}, "moves")
    assert covers(effect["checked"], truth)
    assert not covers(effect["given"], truth)
    assert "--instrument 'lag(diff(y)) ~ lag(y, 2)'" in report["next_steps"][0]
    assert "--absorb" not in report["next_steps"][0]


@pytest.mark.parametrize("cause", ["a second lag", "differences made beforehand"])
def test_differences_without_a_valid_instrument_are_unknown(cause):
    rows, formula, options = firms(count=1500, years=9, second=0.3), DIFFERENCES, PANEL
    if cause == "differences made beforehand":
        rows, formula, options = firms(years=8), "dy ~ dlast + dx", {}
        steps = rows.groupby("firm")[["y", "last", "x"]].diff().add_prefix("d")
        rows = rows[["firm", "year"]].join(steps).dropna()
    faults, effect = judged(rows, formula, formula.split()[2], **options)
    assert (faults, effect["status"], effect["checked"]) == ({"form"}, "unknown", None)


def test_the_other_reading_is_told_beside_other_findings():
    report = library.test(firms(years=4), DIFFERENCES, focus="lag(diff(y))", absorb="firm", **PANEL).to_dict()
    assert "needs --instrument 'lag(diff(y)) ~ lag(y, 2)'" in report["assumptions"][0]["finding"]


@pytest.mark.parametrize("options", [{}, {"absorb": "firm"}], ids=["pooled", "absorbed"])
def test_a_longer_difference_gets_no_instrument_that_holds_its_error(options):
    formula = "diff(y, 2) ~ lag(diff(y, 2)) + diff(x, 2)"
    assert "~ lag(y, 2)" not in str(library.test(firms(years=8), formula, **PANEL, **options).to_dict())


def test_shocks_that_every_unit_shares_do_not_pass_for_errors_that_cancel():
    rows = firms(count=50, years=30, spread=0)
    rows["y"] += 4 * np.random.default_rng(2).normal(size=30)[rows.year - 2000]
    rows[["y", "x"]] = rows.groupby("firm")[["y", "x"]].cumsum()
    report = library.test(rows, DIFFERENCES, focus="lag(diff(y))", **PANEL).to_dict()
    assert "cancel" not in report["assumptions"][0]["finding"]


@pytest.mark.parametrize(("years", "is_told"), [(6, True), (20, False)])
def test_a_model_of_growth_holds_and_only_a_short_one_is_told_of_the_other_reading(years, is_told):
    rows = firms(years=years, spread=0)
    rows[["y", "x"]] = rows.groupby("firm")[["y", "x"]].cumsum()
    report = library.test(rows, DIFFERENCES, focus="lag(diff(y))", **PANEL).to_dict()
    assert (violated(report), report["effects"][0]["status"]) == (set(), "holds")
    assert ("differences of a model in levels" in report["assumptions"][0]["finding"]) == is_told
