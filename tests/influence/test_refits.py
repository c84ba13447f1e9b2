"""Refits and --sensitivity, against fitting a file without those rows."""

import shlex

import numpy as np
import pytest
from scipy import stats

from regdiag.influence import sensitivity
from tests.diagnostics.definitions import Model, columns, residuals

CRIME = ("outliers", "state-crime.csv", "murder ~ poverty + single", "--id", "state")


def field(records, key):
    return np.array([record[key] for record in records])


@pytest.mark.parametrize(
    "options",
    ["", "--weights w --cov hc3", "--cluster tied", "--cov hac --time t", "--restrict x+z=2", "--model exp-link"],
)
def test_the_refit_is_the_fit_without_those_rows(regdiag, table, options):
    model = table(**columns(60)), "y ~ x + z + g", *options.split()
    report = regdiag.json("outliers", *model, "--id", "t", "--without", "30,2", "--without", "3", "--chunk-rows", 7)
    whole, fewer = (
        regdiag.json("fit", *model, *where)["coefficients"] for where in ([], ["--where", "t != 2 & t != 3 & t != 30"])
    )
    found = report["refit"]["coefficients"]
    assert report["refit"]["without"] == [3, 4, 31]
    assert field(found, "estimate_without") == pytest.approx(field(fewer, "estimate"))
    assert field(found, "p_value_without") == pytest.approx(field(fewer, "p_value"), rel=1e-5, abs=0)
    shifts = (field(fewer, "estimate") - field(whole, "estimate")) / field(whole, "std_error")
    assert field(found, "shift_in_se") == pytest.approx(shifts, abs=1e-6)


def test_a_refit_holds_the_fgls_weights_fixed(regdiag, table):
    data = columns(60)
    x = np.column_stack([np.ones(60), data["x"]])
    target = np.log(residuals(data["y"], x) ** 2)
    root = np.exp((residuals(target, x) - target) / 2)
    expected = np.linalg.lstsq((x * root[:, None])[1:], (data["y"] * root)[1:])[0]
    refit = regdiag.json("outliers", table(**data), "y ~ x", "--fgls", "log", "--without", 1)["refit"]
    assert field(refit["coefficients"], "estimate_without") == pytest.approx(expected)


def test_the_refit_says_which_conclusions_and_verdicts_change(regdiag):
    refit = regdiag.json(*CRIME)["refit"]
    assert refit["without"] == [9]
    assert refit["conclusions_changed"] == ["poverty becomes significant (p 0.0042, was 0.067)."]
    assert {"name": "variance", "status": "violated", "status_without": "ok"} in refit["verdicts_changed"]


def test_with_no_influential_row_the_refit_leaves_out_the_worst(regdiag):
    report = regdiag.json("outliers", "cement.csv", "heat ~ .")
    assert report["refit"]["without"] == [report["rows"][0]["row"]] == [8]


@pytest.mark.parametrize("options", ["", "--restrict single=0.5", "--fgls log", "--model kink --on single"])
def test_the_suggested_command_runs(regdiag, options):
    command = shlex.split(regdiag(*CRIME, *options.split()).out.partition("Next:")[2].replace("\\\n", ""))
    assert "sensitivity" in regdiag.json(*command[1:])
    assert "--sensitivity" in command


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--without", "Atlantis"], "Atlantis"),
        (["--without", ","], "names no row"),
        (["--without", "Utah", "--where", "state != 'Utah'"], "already left out"),
        (["--without", ",".join(map(str, range(1, 51)))], "too few"),
        (["--sensitivity", "povrty"], "'poverty'"),
        (["--sensitivity", "single", "--restrict", "single = 1"], "fixed"),
    ],
)
def test_slips_are_refused(regdiag, options, said):
    assert said in regdiag.error(*CRIME, *options)


def slope_and_p(x, y, kind):
    e, inverse = residuals(y, x), np.linalg.pinv(x)
    variances = e @ e / (len(y) - 3) if kind == "classical" else e**2 * len(y) / (len(y) - 3)
    slope = inverse[1] @ y
    return slope, 2 * stats.t.sf(abs(slope) / np.sqrt((inverse[1] ** 2 * variances).sum()), len(y) - 3)


@pytest.mark.parametrize("brackets", [False, True], ids=["every prefix", "bracketed"])
@pytest.mark.parametrize("kind", ["classical", "hc1"])
@pytest.mark.parametrize(("seed", "slope"), [(0, 0.1), (1, 0.3), (2, 0), (3, -0.2), (4, 5)])
def test_sensitivity_is_confirmed_and_no_larger_than_the_shortest_prefix(
    regdiag, table, monkeypatch, seed, slope, kind, brackets
):
    monkeypatch.setattr(sensitivity, "_EVERY_PREFIX_UP_TO", 0 if brackets else 100)
    data = columns(150, seed)
    data["y"] = slope * data["x"] + data["z"] + data["v"]
    options = "--weights", "w", "--cov", kind, "--sensitivity", "x"
    found = regdiag.json("outliers", table(**data), "y ~ x + z", *options)["sensitivity"]
    naive = Model(np.column_stack([np.ones(150), data["x"], data["z"]]), data["y"], data["w"], np.zeros(150))

    def without(positions):
        return slope_and_p(np.delete(naive.x, positions, axis=0), np.delete(naive.y, positions), kind)

    whole, whole_p = without([])
    towards_zero = np.argsort(-np.sign(whole) * np.linalg.pinv(naive.x)[1] * naive.e)
    goals = {
        "sign": (towards_zero, lambda estimate, p: estimate * whole < 0),
        "significance": (towards_zero[:: 1 if whole_p < 0.05 else -1], lambda _, p: (p < 0.05) != (whole_p < 0.05)),
    }
    for key, (order, is_met) in goals.items():
        shortest = next((size for size in range(1, 16) if is_met(*without(order[:size]))), None)
        removal = found[key]
        if removal is None:
            assert shortest is None
        else:
            refitted = without(np.array(removal["rows"]) - 1)
            assert is_met(*refitted)
            assert [removal["estimate"], removal["p_value"]] == pytest.approx(refitted, rel=1e-7, abs=0)
            assert len(removal["rows"]) == removal["rows_removed"] <= (shortest or 15)


def test_an_estimate_of_zero_has_no_sign_to_flip(regdiag, table):
    path = table(x=np.arange(20) / 10, y=np.where(np.arange(20) == 19, 0.7, 0.1))
    report = regdiag.json("outliers", path, "y ~ x", "--sensitivity", "x")
    assert report["sensitivity"]["sign"] is None
    assert report["refit"]["coefficients"][1]["estimate_without"] == 0
    assert not any("changes sign" in each for each in report["refit"]["conclusions_changed"][1:])


def test_the_refit_leaves_out_a_row_that_fixes_a_slope_alone(regdiag, table):
    data = table(x=[8] * 7 + [19] + [8] * 3, y=[6.58, 5.76, 7.71, 8.84, 8.47, 7.04, 5.25, 12.5, 5.56, 7.91, 6.89])
    refit = regdiag.json("outliers", data, "y ~ x")["refit"]
    assert refit["without"] == [8]
    assert refit["conclusions_changed"][0].startswith("x can no longer be estimated")


@pytest.mark.parametrize("options", ["--absorb g", "--instrument x~w", "--family poisson", "--resistant"])
def test_other_estimators_refit_as_themselves(regdiag, table, options):
    data = columns(60)
    data["w"] = np.exp(data["x"]) + data["w"]
    model = table(**data), "abs(y) ~ x + z", *options.split()
    found = regdiag.json("outliers", *model, "--without", "1,2")["refit"]["coefficients"]
    fewer = regdiag.json("fit", *model, "--where", "t > 1")["coefficients"]
    assert field(found, "estimate_without") == pytest.approx(field(fewer, "estimate"))
    assert field(found, "p_value_without") == pytest.approx(field(fewer, "p_value"), rel=1e-5)


def test_many_labels_are_each_found(regdiag, table):
    data = table(**columns(400), name=[f"n{row // 2}" for row in range(400)])
    labels = ",".join(f"n{label}" for label in range(150, 0, -3))
    refit = regdiag.json("outliers", data, "y ~ x", "--id", "name", "--without", labels, "--chunk-rows", 37)["refit"]
    assert refit["without"] == [2 * label + extra for label in range(3, 151, 3) for extra in (1, 2)]
