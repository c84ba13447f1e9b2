"""What holds for every built-in kind."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from regdiag.estimators.nonlinear import problem
from regdiag.estimators.nonlinear.curves import growth_slope


def test_exact_fit_converges_without_errors_and_predicts_the_true_mean(regdiag, table, numbers, tmp_path, model):
    report = regdiag.json("fit", table(**model.columns(noise=0)), model.formula, *model.options)
    assert report["summary"]["rss"] == 0
    assert np.isnan([numbers(report, "std_error"), numbers(report, "conf_low")]).all()
    x, q = np.array([0.5, -1, 2]), np.array([2.0, 7, 12])
    new = table("new.csv", x=x, q=q)
    rows = regdiag.json("predict", tmp_path / "table.csv", model.formula, *model.options, "--new", new)["predictions"]
    assert [row["prediction"] for row in rows] == pytest.approx(model.mean(x, q), rel=1e-9)


def test_saved_fit_predicts_as_the_data_do_and_gives_reasons_for_bad_rows(regdiag, table, tmp_path, model):
    arguments = [table(**model.columns()), model.formula, *model.options]
    new = table("new.csv", x=[0.5, np.nan, 1, 1, 1e100], q=[3, 3, np.nan, -2, -1e100])
    assert regdiag("fit", *arguments, "-o", tmp_path / "fit.json").status == 0
    rows = regdiag.json("predict", tmp_path / "fit.json", "--new", new)["predictions"]
    assert rows == regdiag.json("predict", *arguments, "--new", new)["predictions"]
    assert rows[0]["prediction"] == pytest.approx(model.mean(0.5, 3), abs=0.1)
    assert [row["reason"] for row in rows[:3]] == [None, "x is missing", "q is missing"]
    assert (rows[3]["prediction"] is None) == (model.kind in ("power", "box-cox"))


@pytest.mark.parametrize(("unit", "offset", "y_unit"), [(1e-9, 1.7e9, 1e12), (1e9, 2000, 1e-9), (7.0, 0, 1e12)])
def test_units_and_offsets_change_nothing(numbers, model, unit, offset, y_unit):
    offset = 0 if model.kind in ("power", "box-cox") else offset
    y_unit = 1 if model.kind in ("logistic-link", "probit-link") else y_unit
    data = model.columns(seed=int(unit) % 99)
    data["q"] = (data["q"] + offset) - offset  # the digits that survive the offset
    plain = model.fit(data)
    y = (data["y"] + (0 if model.kind.endswith("link") else 1e5)) * y_unit
    report = model.fit({"y": y, "x": data["x"] / unit, "q": (data["q"] + offset) * unit})
    assert report["summary"]["rss"] == pytest.approx(plain["summary"]["rss"] * y_unit**2, rel=1e-4, abs=0)
    assert numbers(report, "statistic")[1] == pytest.approx(numbers(plain, "statistic")[1], rel=1e-4)


def test_whole_weights_act_as_repeated_rows(numbers, model):
    data, weights = model.columns(), np.arange(120) % 3 + 1
    weighted = model.fit({**data, "w": weights}, weights="w")
    expected = model.fit({name: np.repeat(column, weights) for name, column in data.items()})
    assert numbers(weighted) == pytest.approx(numbers(expected), rel=1e-6)


def test_offset_is_taken_from_the_response(numbers, model):
    data, expected = model.columns(), model.plain_fit
    report = model.fit({**data, "y": data["y"] + data["x"] ** 2}, f"{model.formula} + offset(x^2)")
    assert numbers(report) == pytest.approx(numbers(expected), rel=1e-6)
    assert report["summary"]["r_squared"] == pytest.approx(expected["summary"]["r_squared"])


def test_aliased_column_is_dropped_and_named(numbers, model):
    report, expected = model.fit(model.columns(), "y ~ x + I(2*x) + q"), model.plain_fit
    assert report["model"]["aliased"] in (["I(2*x)"], ["I(2*x)", "change[I(2*x)]"])
    assert report["model"]["rank"] == len(expected["coefficients"])
    assert numbers(report)[~np.isnan(numbers(report))] == pytest.approx(numbers(expected), rel=1e-6)


def test_sampled_start_and_small_blocks_reach_the_same_optimum(numbers, monkeypatch, model):
    expected = model.plain_fit
    monkeypatch.setattr(problem, "_MOST_ROWS", 60)
    one, two = (model.fit(model.columns(), chunk_rows=50, threads=threads) for threads in (1, 2))
    assert one == two
    assert numbers(one) == pytest.approx(numbers(expected), rel=1e-6)


def test_fgls_is_the_weighted_fit_at_its_own_weights(numbers, model):
    data = model.columns()
    report = model.fit(data, fgls="log", skedastic="q")
    level, slope = numbers(report["skedastic"])
    expected = model.fit({**data, "w": np.exp(-level - slope * data["q"])}, weights="w")
    assert numbers(report) == pytest.approx(numbers(expected), rel=1e-6)


def test_scans_do_not_carry_the_sample(regdiag, table, monkeypatch, model):
    cloudpickle = pytest.importorskip("cloudpickle")
    from regdiag.engine.threads import Threads

    results = Threads.results

    def by_value(self, jobs, label):
        if label in ("Fitting", "Searching", "Estimating errors"):
            pickle.loads(cloudpickle.dumps([job.call for job in jobs]))  # a runner's locks would not pickle
        return results(self, jobs, label)

    monkeypatch.setattr(Threads, "results", by_value)
    monkeypatch.setattr(problem, "_MOST_ROWS", 100)
    regdiag.json("fit", table(**model.columns()), model.formula, *model.options)


def test_coefficient_out_of_range_is_rebased_and_says_so(regdiag, table, numbers):
    year = np.arange(1990.0, 2021)
    arguments = [table(y=2 + 3 * np.exp(0.5 * (year - 2020)), year=year), "y ~ year"]
    arguments += ["--model", "exp-regressor", "--on", "year"]
    report = regdiag.json("fit", *arguments)
    assert [row["term"] for row in report["coefficients"]] == ["Intercept", "year[rebased]", "rate"]
    assert numbers(report) == pytest.approx([2, 3, 0.5])
    assert "exp(rate × (year − 2020))" in regdiag("fit", *arguments).text


def test_further_coefficient_is_told_from_a_column_of_its_name(regdiag, table, simulated):
    data = simulated("power").columns()
    path = table(y=data["y"], power=data["x"], q=data["q"])
    report = regdiag.json("fit", path, "y ~ power + q", "--model", "power", "--on", "q")
    assert [row["term"] for row in report["coefficients"]] == ["Intercept", "power", "q", "(power)"]


@pytest.mark.parametrize("rate", [0, 1e-12, -0.049, 0.051, -3])
def test_growth_slope_is_smooth_through_zero(rate):
    nodes, weights = np.polynomial.legendre.leggauss(30)
    assert growth_slope(2.0, rate) == pytest.approx(weights @ ((nodes + 1) * np.exp(rate * (nodes + 1))), rel=1e-13)


def test_saved_fits_load_without_the_optimisers():
    code = "import sys, regdiag.estimators.nonlinear.curves; sys.exit('scipy.optimize' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("kind", ["exp-link", "logistic-link"])
def test_rare_categories_that_separate_only_the_sample(regdiag, table, numbers, monkeypatch, kind):
    y, group = np.tile([0, 0, 1, 0, 1], 120), np.repeat(np.arange(30), 20)
    monkeypatch.setattr(problem, "_MOST_ROWS", 60)
    monkeypatch.setattr(problem, "_LEAST_ROWS_PER_COLUMN", 2)
    report = regdiag.json("fit", table(y=y, g=group), "y ~ 0 + factor(g)", "--model", kind)
    assert numbers(report) == pytest.approx(np.log(0.4 if kind == "exp-link" else 0.4 / 0.6))
