"""Absorbing must change nothing but the listing, and must hold on hard data."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.estimation.absorb import equations, joint

JOBS = Path(__file__).with_name("jobs.csv")


@pytest.fixture(params=["inverted", "iterated", "inverted for leverages", "inverted after a step"])
def route(request, monkeypatch):
    if request.param == "iterated":
        monkeypatch.setattr(equations, "_MOST_INVERTED", 0)
    elif request.param != "inverted":
        monkeypatch.setattr(joint, "_QUICK_TO_INVERT", 0)
        monkeypatch.setattr(joint, "_STEPS_TRIED", 1 if request.param.endswith("step") else 100)


def listed(report, key="estimate"):
    return {each["term"]: each[key] for each in report["coefficients"] if each["term"] in ("hours", "load", "x")}


@pytest.mark.parametrize(
    "options",
    [
        ("--restrict", "hours = 2"),
        ("--fgls", "log", "--skedastic", "load"),
        ("--cov", "hc2", "--weights", "w"),
        ("--cov", "hac", "--unit", "worker", "--time", "year"),
        ("--cov", "cr2", "--cluster", "team"),
        ("--cov", "cr3", "--cluster", "worker", "--weights", "w"),
    ],
    ids=" ".join,
)
def test_other_options_agree_with_the_dummies(regdiag, options):
    absorbed = regdiag.json("fit", JOBS, "pay ~ hours + load", "--absorb", "worker + year", *options)
    plain = regdiag.json("fit", JOBS, "pay ~ hours + load + factor(worker) + factor(year)", *options)
    assert absorbed["model"]["rank"] == plain["model"]["rank"]
    for key in ("estimate", "std_error"):
        assert listed(absorbed, key) == pytest.approx(listed(plain, key))


def test_added_columns_are_taken_within_the_effects(regdiag):
    options = ("--weights", "w", "--test", "reset,reset-robust,squares,box-cox,added", "--add", "hours:load + team")
    absorbed = regdiag.json("test", JOBS, "pay ~ hours + load", "--absorb", "worker + plant", *options)
    plain = regdiag.json("test", JOBS, "pay ~ hours + load + factor(worker) + factor(plant)", *options)
    assert len(absorbed["tests"]) == 5
    for ours, theirs in zip(absorbed["tests"], plain["tests"], strict=True):
        assert ours["df"] == theirs["df"]
        assert ours["statistic"] == pytest.approx(theirs["statistic"], rel=1e-6)


def test_omitting_a_term_keeps_the_effects(regdiag):
    absorbed = regdiag.json("fit", JOBS, "pay ~ hours + load", "--absorb", "plant", "--omit", "load")["omitted"]
    short = regdiag.json("fit", JOBS, "pay ~ hours + factor(plant)")
    long = regdiag.json("fit", JOBS, "pay ~ hours + load + factor(plant)")
    assert absorbed[0]["bias"] == pytest.approx(listed(short)["hours"] - listed(long)["hours"])


def test_a_refit_may_empty_a_level(regdiag):
    jobs = pd.read_csv(JOBS)
    rows = ",".join(map(str, jobs.index[jobs.worker == 1] + 1))
    model = (JOBS, "pay ~ hours + load", "--absorb", "worker + plant")
    refit = regdiag.json("outliers", *model, "--without", rows)["refit"]
    fewer = regdiag.json("fit", *model, "--where", "worker != 1")
    assert listed(refit, "estimate_without") == pytest.approx(listed(fewer))
    assert listed(refit, "p_value_without") == pytest.approx(listed(fewer, "p_value"), rel=1e-6, abs=0)


def chain(levels, random):
    """Each worker links two neighbouring firms, which is as loosely as levels can be connected."""
    worker = np.repeat(np.arange(levels), 4)
    firm = worker + np.tile([0, 0, 1, 1], levels)
    x = random.normal(size=len(worker))
    effects = np.cumsum(random.normal(size=levels + 1))[firm] + random.normal(size=levels)[worker]
    return {"worker": worker, "firm": firm, "x": x, "y": x + effects + random.normal(size=len(x))}, effects


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-30)])
@pytest.mark.usefixtures("route")
def test_what_the_effects_explain_is_aliased_and_never_noise(regdiag, table, offset, scale):
    columns, effects = chain(400, np.random.default_rng(1))
    path = table(**columns, whole=offset + scale * effects, mixed=offset + scale * (effects + columns["x"]))
    report = regdiag.json("fit", path, "y ~ whole + x + mixed", "--absorb", "worker + firm")
    assert report["model"]["aliased"] == ["whole", "mixed"]
    cells = pd.DataFrame(columns).groupby(["worker", "firm"])  # in a chain, each cell has a free effect
    x, y = (columns[name] - cells[name].transform("mean") for name in "xy")
    assert listed(report)["x"] == pytest.approx(x @ y / (x @ x), rel=1e-9)


def test_a_constant_in_long_levels_is_aliased(regdiag, table):
    random = np.random.default_rng(2)
    level, x = np.repeat([0, 1, 2], 8000), random.normal(size=24000)
    path = table(y=x + random.normal(size=24000), x=x, level=level, fixed=np.array([0.1, 0.7, 1 / 3])[level])
    assert regdiag.json("fit", path, "y ~ fixed + x", "--absorb", "level")["model"]["aliased"] == ["fixed"]


@pytest.mark.usefixtures("route")
def test_a_little_variation_within_large_effects_is_kept(regdiag, table):
    columns, effects = chain(100, np.random.default_rng(3))
    model = ("y ~ x", "--absorb", "worker + firm")
    plain = regdiag.json("fit", table(**columns), *model)
    buried = regdiag.json("fit", table(**columns | {"x": columns["x"] + 1e6 * effects}), *model)
    assert listed(buried) == pytest.approx(listed(plain), rel=1e-6)


def test_integers_are_not_demeaned_as_integers(regdiag, tmp_path):
    rows = pd.DataFrame({"g": [1, 1, 2, 2, 2], "x": [0, 1, 0, 0, 1], "y": [1, 2, 5, 6, 9]}, dtype="int8")
    rows.to_parquet(tmp_path / "small.parquet")
    report = regdiag.json("fit", tmp_path / "small.parquet", "y ~ x", "--absorb", "g")
    assert listed(report)["x"] == pytest.approx((1 / 2 + 7 / 3) / (1 / 2 + 2 / 3))


def test_effects_that_explain_every_regressor_are_an_error(regdiag):
    assert "explain team exactly" in " ".join(regdiag.error("fit", JOBS, "pay ~ team", "--absorb", "worker").split())
    assert "no coefficient" in regdiag.error("fit", JOBS, "pay ~ 1", "--absorb", "worker")


@pytest.mark.usefixtures("route")
def test_effects_that_explain_the_response_leave_nulls(regdiag):
    report = regdiag.json("fit", JOBS, "I(worker / 7 + plant / 3) ~ load", "--absorb", "worker + plant")
    assert (report["summary"]["within_r_squared"], report["coefficients"][0]["std_error"]) == (None, None)


def test_an_aliased_regressor_does_not_stop_predictions(regdiag, table):
    path = table(g=[1, 1, 2, 2, 3, 3], x=[0, 0, 1, 2, 4, 1], z=[0.1, 0.1, 0.7, 0.7, 0.3, 0.3], y=[1, 2, 4, 7, 9, 3])
    rows = ("--at", "g=1,x=0,z=0.1", "--at", "g=1,x=0,z=0.2")
    kept, broken = regdiag.json("predict", path, "y ~ x + z", "--absorb", "g", *rows)["predictions"]
    assert (kept["prediction"], broken["prediction"]) == (pytest.approx(1.5), None)


def test_tables_that_cannot_fit_are_refused_with_their_size(regdiag, monkeypatch):
    monkeypatch.setattr("regdiag.estimation.absorb.absorption._BYTES_PER_LEVEL", 10 << 20)
    message = regdiag.error("fit", JOBS, "pay ~ hours", "--absorb", "worker", "--memory", "256M")
    assert "--memory 384M" in " ".join(message.split())


@pytest.mark.parametrize("options", [(), ("--cov", "hac", "--chunk-rows", 50)], ids=["classical", "hac"])
def test_tests_of_every_coefficient_write_the_effects_out(regdiag, table, options):
    names = "goldfeld-quandt,durbin-watson,sup-f,chow,cusum,bai-perron"
    options = (*options, "--time", "quarter", "--test", names, "--on", "unemp", "--break-after", "1979Q3")
    macro = pd.read_csv("us-macro.csv")
    path = table(**macro, season=np.arange(len(macro)) % 4)
    absorbed = regdiag.json("test", path, "tbilrate ~ unemp", "--absorb", "season", *options)
    plain = regdiag.json("test", path, "tbilrate ~ unemp + factor(season)", *options)
    assert len(absorbed["tests"]) == 6
    for ours, theirs in zip(absorbed["tests"], plain["tests"], strict=True):
        assert ours["df"] == theirs["df"]
        assert ours["statistic"] == pytest.approx(float(theirs["statistic"]), rel=1e-6)
        if ours["name"] == "sup-f":
            assert ours["details"]["changes"][0] == pytest.approx(theirs["details"]["changes"][1])


def test_too_many_levels_are_not_written_out(regdiag):
    options = ("--absorb", "person", "--test", "goldfeld-quandt", "--on", "experience")
    (test,) = regdiag.json("test", "wage-panel.csv", "log_wage ~ union", *options)["tests"]
    assert "545 levels" in test["skipped"]
