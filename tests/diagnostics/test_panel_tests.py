"""The panel tests on data whose truth is known, and where they are undefined."""

import numpy as np
import pandas as pd
import pytest

from regdiag.diagnostics.panel import dependence as panel_dependence

PANEL = ("--unit", "unit", "--time", "t", "--test", "unit-effects,mundlak,wooldridge,pesaran-cd")


def simulate(fault=None, units=60, periods=8):
    random = np.random.default_rng(4)
    x, errors = random.normal(size=(2, units, periods))
    effect = random.normal(size=(units, 1))
    if fault in ("unit-effects", "mundlak"):
        errors += effect
    if fault == "mundlak":
        x += effect
    if fault == "wooldridge":
        errors[:, 1:] += 0.9 * errors[:, :-1]
    if fault == "pesaran-cd":
        errors += random.normal(size=periods)
    unit, t = np.indices(x.shape)
    return {"unit": unit.ravel(), "t": t.ravel(), "x": x.ravel(), "y": (x + errors).ravel()}


def by_name(report):
    return {test["name"]: test for test in report["tests"]}


@pytest.mark.parametrize("name", PANEL[-1].split(","))
def test_each_finds_its_fault_and_passes_a_sound_model(regdiag, table, name):
    assert by_name(regdiag.json("test", table(**simulate(name)), "y ~ x", *PANEL))[name]["p_value"] < 1e-3
    assert by_name(regdiag.json("test", table(**simulate()), "y ~ x", *PANEL))[name]["p_value"] > 0.01


def test_units_and_offsets_change_nothing(regdiag, table):
    columns = simulate("mundlak")
    plain = regdiag.json("test", table(**columns), "y ~ x + factor(t)", *PANEL)["tests"]
    moved = table(**columns | {"x": 1e-9 * (columns["x"] + 1e6), "y": 1e12 * (columns["y"] - 1e5)})
    for ours, theirs in zip(regdiag.json("test", moved, "y ~ x + factor(t)", *PANEL)["tests"], plain, strict=True):
        assert (ours["df"], ours["statistic"]) == (theirs["df"], pytest.approx(theirs["statistic"], rel=1e-6))


@pytest.mark.parametrize(
    ("shape", "skipped"),
    [((1, 30), PANEL[-1]), ((30, 1), PANEL[-1]), ((30, 2), "wooldridge")],
)
def test_too_few_units_or_periods_give_a_reason(regdiag, table, shape, skipped):
    report = regdiag.json("test", table(**simulate(None, *shape)), "y ~ x", *PANEL, "--cov", "classical")
    assert {test["name"] for test in report["tests"] if test["skipped"]} == set(skipped.split(","))


def test_very_many_units_are_sampled(regdiag, table, monkeypatch):
    monkeypatch.setattr(panel_dependence, "_MOST_UNITS", 20)
    path = table(**simulate("pesaran-cd"))
    whole, chunked = (regdiag.json("test", path, "y ~ x", *PANEL, "--chunk-rows", rows) for rows in (1000, 17))
    test = by_name(whole)["pesaran-cd"]
    assert (test["details"]["units"], test["details"]["is_sampled"]) == (20, True)
    assert test["p_value"] < 1e-3
    assert by_name(chunked)["pesaran-cd"]["statistic"] == pytest.approx(test["statistic"])


def test_modelled_autocorrelation_is_not_found_again(regdiag, table):
    columns = simulate(units=150)
    errors = np.random.default_rng(5).normal(size=(150, 8))
    errors[:, 0] /= 0.8
    for t in range(1, 8):
        errors[:, t] += 0.6 * errors[:, t - 1]
    path = table(**columns | {"y": columns["x"] + errors.ravel()})
    assert by_name(regdiag.json("test", path, "y ~ x", *PANEL))["wooldridge"]["p_value"] < 1e-3
    tests = by_name(regdiag.json("test", path, "y ~ x", *PANEL, "--ar1"))
    assert tests["wooldridge"]["p_value"] > 0.01
    assert tests["unit-effects"]["skipped"]


def test_pesaran_cd_is_scaled_by_the_pairs_that_overlap(regdiag, table):
    data = pd.DataFrame(simulate("pesaran-cd", units=30, periods=16))
    data = data[(data.t - 4 * (data.unit % 4)).between(0, 3)]
    residuals = data.assign(e=data.y - np.polyval(np.polyfit(data.x, data.y, 1), data.x))
    correlations = residuals.pivot_table("e", "t", "unit").corr().to_numpy()[np.triu_indices(30, 1)]
    expected = 2 * np.nansum(correlations) / np.sqrt(np.isfinite(correlations).sum())
    found = by_name(regdiag.json("test", table(**data), "y ~ x", *PANEL))["pesaran-cd"]
    assert found["statistic"] == pytest.approx(expected)
