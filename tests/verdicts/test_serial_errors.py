"""Errors with a long memory are told from a missing lag, a shift, a season, groups and a unit root."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import regdiag

ERRORS = {
    "strong AR(1)": ([1], [1, -0.9]),
    "AR(2)": ([1], [1, -0.4, -0.35]),
    "a cycle": ([1], [1, -1.1, 0.5]),
    "ARMA(1, 1)": ([1, -0.6], [1, -0.9]),
    "overlapping sums": ([1] * 6, [1]),
}


def series(n, errors, seed=0):
    x, shocks = np.random.default_rng(seed).normal(size=(2, n))
    x = lfilter([1], [1, -0.6], x)
    return pd.DataFrame({"t": range(n), "x": x, "y": x + lfilter(*errors, shocks)})


def cured(data, **options):
    report = regdiag.test(data, "y ~ x", time="t", cure=True, **options).to_dict()
    assert "violated" not in [each["status"] for each in report["assumptions"]]
    return report["model"]["formula"], [each["assumption"] for each in report["cure"]]


@pytest.mark.parametrize("n", [3_000, 15_000])
@pytest.mark.parametrize("kind", ERRORS)
def test_the_formula_stays(kind, n):
    assert cured(series(n, ERRORS[kind])) == ("y ~ x", ["independence"])


def test_a_missing_lag_is_told_from_the_errors():
    data = series(3_000, ERRORS["AR(2)"])
    data["y"] += 0.6 * data["x"].shift(fill_value=0)
    assert cured(data) == ("y ~ x + lag(x)", ["form", "independence"])


def test_a_dynamic_response_still_gets_its_lag():
    data = series(3_000, ([1], [1]))
    data["y"] = lfilter([1], [1, -0.8], data["y"])
    assert cured(data) == ("y ~ x + lag(y)", ["form"])


@pytest.mark.parametrize(("options", "steps"), [({}, ["independence"]), ({"cov": "ewc"}, []), ({"ar1": True}, [])])
def test_the_years_of_a_series_are_not_groups(options, steps):
    data = series(1_200, ([1], [1, -0.6]))
    data = data.assign(year=1900 + data["t"] // 12, rota=data["t"] // 30 % 10)
    assert cured(data, **options) == ("y ~ x", steps)


def test_noise_does_not_hide_a_random_walk():
    steps, other, noise, more = np.random.default_rng(0).normal(size=(4, 600))
    data = pd.DataFrame({"t": range(600), "y": steps.cumsum() + 2 * noise, "x": other.cumsum() + 2 * more})
    formula, cures = cured(data)
    assert (formula, cures[0]) == ("diff(y) ~ diff(x)", "stationarity")


def test_random_walks_are_known_from_a_sample_of_runs():
    y, x = np.random.default_rng(0).normal(size=(2, 80_000)).cumsum(axis=1)
    assert cured(pd.DataFrame({"t": range(len(y)), "y": y, "x": x})) == ("diff(y) ~ diff(x)", ["stationarity"])


@pytest.mark.parametrize(
    ("until", "slope", "terms"),
    [
        (np.inf, 0, "I(t > 44321)"),
        (81_234, 0, "I(t > 44321 & t <= 81234)"),
        (np.inf, 3, "I(t > 44321) + x:I(t > 44321)"),
    ],
)
def test_a_break_in_a_large_series_is_dated_to_the_row(until, slope, terms):
    data = series(120_000, ([1], [1]))
    data["y"] += (20 + slope * data["x"]) * data["t"].between(44_322, until)
    step = regdiag.test(data, "y ~ x").to_dict()["next_steps"][0]
    assert step.endswith(f"'y ~ x + {terms}' --time t")


def test_a_daily_cycle_is_a_season():
    data = series(1_000, ([1], [1, -0.5]))
    cycle = 2 * np.sin(data["t"] * np.pi / 12)
    data = data.assign(t=pd.date_range("2021-01-01", periods=1_000, freq="h"), x=data["x"] + cycle)
    assert cured(data.assign(y=data["y"] + 2 * cycle)) == ("y ~ x + hour(t)", ["form", "independence"])


def test_groups_that_alternate_in_a_series_are_still_found():
    data, random = series(1_200, ([1], [1])), np.random.default_rng(1)
    clerk = random.integers(30, size=len(data))
    level, usual = random.normal(size=(2, 30))[:, clerk]
    data = data.assign(clerk=np.char.add("c", clerk.astype(str)), x=data["x"] + usual, y=data["y"] + usual + level)
    step = regdiag.test(data, "y ~ x", time="t", cov="ewc").to_dict()["next_steps"][0]
    assert "'y ~ x'" in step
    assert "--cluster clerk" in step


def test_a_shift_is_found_beside_absorbed_effects():
    data = series(400, ([1], [1]))
    data = data.assign(y=data["y"] + 4 * (data["t"] > 250), g=np.random.default_rng(1).integers(9, size=400))
    assert cured(data, absorb="g") == ("y ~ x + I(t > 250)", ["stability"])


@pytest.mark.parametrize("seed", range(8))
def test_errors_that_repeat_each_year_are_no_unit_root(seed):
    x, errors = lfilter([1], [1, 0, 0, 0, -0.8], np.random.default_rng(seed).normal(size=(2, 120)))
    assert "stationarity" not in cured(pd.DataFrame({"t": range(120), "x": x, "y": x + errors}), cov="ewc")[1]
