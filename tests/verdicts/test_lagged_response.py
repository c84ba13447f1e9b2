"""A panel's own earlier response among its regressors."""

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from regdiag.verdicts import subsample, unused
from tests.verdicts.test_advice import violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PANEL = {"unit": "firm", "time": "year"}


def firms(count=400, years=6, rho=0.5, second=0.0, spread=1.0):
    random = np.random.default_rng(1)
    levels, (x, errors) = spread * random.normal(size=count), random.normal(size=(2, years + 40, count))
    y = np.zeros_like(x)
    for t in range(2, len(y)):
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


def test_near_a_unit_root_the_lag_is_unknown():
    rows = firms()
    rows["y"] = np.random.default_rng(2).normal(size=(6, 400)).cumsum(axis=0).ravel() * (1 + (rows.year - 2000) / 20)
    effect = judged(rows, "y ~ lag(y)", "lag(y)", **PANEL, absorb="firm")[1]
    assert effect["status"] == "unknown"
    assert effect["given"]["estimate"] < effect["checked"]["estimate"]
