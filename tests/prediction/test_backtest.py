"""Backtests, against refits and the tests' definitions, and their verdict on models that hold or have broken."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regdiag
from tests.design.loading import SAMPLE_DATA

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


def market(seed, n=240, m=60, *, beta=1.0, shift=0.0, spread=1.0, df=30):
    random = np.random.default_rng(seed)
    x, z, e = random.standard_t(df, (3, n + m))
    new = np.arange(n + m) >= n
    y = np.where(new, shift + beta * x + spread * e, x + e) + z / 2
    return pd.DataFrame({"t": np.arange(n + m), "y": y, "x": x, "z": z, "w": random.uniform(0.5, 2, n + m)})


def backtest(data, formula="y ~ x + z", **options):
    return regdiag.test(data, formula, **{"time": "t", "holdout": 60} | options).to_dict()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("route", ["holdout", "new", "saved"])
def test_the_figures_follow_their_definitions(route, weights):
    data = market(1, spread=1.6)
    x, y = np.column_stack([np.ones(299), data.x[1:], data.y[:-1]]), data.y[1:].to_numpy()
    w = data.w[1:].to_numpy() if weights else np.ones(299)

    def fit(rows):
        b, rss = np.linalg.lstsq(x[:rows] * np.sqrt(w[:rows, None]), y[:rows] * np.sqrt(w[:rows]))[:2]
        return b, rss[0]

    (b, rss), new = fit(239), x[239:]
    s2, errors = rss / 236, y[239:] - new @ b
    v = s2 * np.linalg.inv(x[:239].T @ (x[:239] * w[:239, None]))
    z = errors / np.sqrt(s2 / w[239:] + np.einsum("ij,jk,ik->i", new, v, new)) / stats.t.ppf(0.95, 236)
    misses = np.abs(z) > 1
    table = pd.crosstab(misses[:-1], misses[1:])
    expected = [
        errors.mean() / np.sqrt(errors.var(ddof=1) / 60 + new.mean(0) @ v @ new.mean(0)),
        (fit(299)[1] - rss) / (60 * s2),
        2 * (stats.binom.logpmf(misses.sum(), 60, misses.mean()) - stats.binom.logpmf(misses.sum(), 60, 0.1)),
        stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic,
    ]
    model, later = {"time": "t", "weights": weights}, data[240:].sample(frac=1, random_state=0)
    if route == "saved":
        report = regdiag.test(regdiag.fit(data[:240], "y ~ x + lag(y)", **model), new=later, level=0.9)
    elif route == "new":
        report = regdiag.test(data[:240], "y ~ x + lag(y)", new=later, level=0.9, **model)
    else:
        report = regdiag.test(data, "y ~ x + lag(y)", holdout=60, level=0.9, chunk_rows=7, **model)
    found = report.to_dict()
    assert [test["statistic"] for test in found["tests"]] == pytest.approx(expected)
    summary = {key: found["backtest"][key] for key in ("n", "mean_error", "rmse", "mae", "r_squared", "below", "above")}
    rmse, r_squared = np.sqrt(np.mean(errors**2)), 1 - np.mean(errors**2) / y[239:].var()
    figures = [60, errors.mean(), rmse, np.abs(errors).mean(), r_squared, (z < -1).sum(), (z > 1).sum()]
    assert (list(summary.values()), found["model"]["n"]) == (pytest.approx(figures), 239)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"beta": 2}, "slope of x has moved from"),
        ({"shift": 1}, "level has moved"),
        ({"spread": 2.2}, "spread has grown"),
    ],
)
def test_the_verdict_names_what_moved(change, words):
    verdicts = [backtest(market(seed, **change))["assumptions"][0] for seed in range(5)]
    assert all(verdict["status"] == "violated" and words in verdict["finding"] for verdict in verdicts)
    assert sum(verdict["finding"].count(" has ") > 1 for verdict in verdicts) <= 1


def test_a_trifling_change_in_very_many_rows_is_a_caution():
    verdict, _ = backtest(market(0, 40_000, 40_000, shift=0.05), holdout=0.5)["assumptions"]
    assert (verdict["status"], "small beside" in verdict["finding"]) == ("caution", True)


def test_heavy_tails_alone_seldom_fail():
    statuses = [backtest(market(seed, df=3))["assumptions"][0]["status"] for seed in range(60)]
    assert statuses.count("violated") <= 3


def test_the_verdict_does_not_depend_on_units():
    data = market(2, beta=2)
    moved = data.assign(y=1e9 + 1e3 * data.y, x=5e4 + data.x / 100)
    first, second = (backtest(each) for each in (data, moved))
    assert [test["p_value"] for test in second["tests"]] == pytest.approx(
        [test["p_value"] for test in first["tests"]], rel=1e-4
    )
    assert "slope of x" in second["assumptions"][0]["finding"]


def test_under_ar1_a_forecast_uses_the_error_before():
    data = market(3)
    data["y"] += np.convolve(data.z, 0.7 ** np.arange(30))[:300]
    fit = regdiag.fit(data[:240], "y ~ x", time="t", ar1=True)
    u = (data.y - fit.coefficients.estimate.to_numpy() @ [np.ones(300), data.x]).to_numpy()
    errors = u[240:] - fit.to_dict()["ar1"]["rho"] * u[239:-1]
    assert backtest(data, "y ~ x", ar1=True, chunk_rows=11)["backtest"]["mae"] == pytest.approx(np.abs(errors).mean())


def test_a_drawn_holdout_is_seeded_and_left_out_of_what_is_learnt():
    first, again, other = (backtest(market(4), "y ~ scale(x)", time=None, holdout=0.2, seed=seed) for seed in (1, 1, 2))
    assert (first["model"]["n"], first["backtest"]["n"]) == (240, 60)
    assert first["backtest"] == again["backtest"] != other["backtest"]
    assert first["tests"][3]["skipped"]
    data = market(4)
    held, cut = backtest(data, "y ~ bs(x, df=5)"), regdiag.fit(data[:240], "y ~ bs(x, df=5)").coefficients.estimate
    assert [each["estimate"] for each in held["coefficients"]] == pytest.approx(list(cut))


def test_a_panel_holds_out_whole_periods():
    data = market(5).assign(firm=np.arange(300) % 10, t=np.arange(300) // 10)
    report = backtest(data.assign(y=data.y + data.firm), unit="firm", absorb="firm", holdout=55)
    assert (report["backtest"]["n"], report["assumptions"][0]["status"]) == (60, "ok")
    assert "absorbed" in report["tests"][1]["skipped"]


@pytest.mark.parametrize(("method", "skipped"), [("rls", None), ("emd", "it is a test for least squares")])
def test_chows_forecast_test_needs_the_least_sum_of_squares(method, skipped):
    tests = backtest(market(1), restrict="x = 1", restrict_method=method)["tests"]
    assert next(test for test in tests if test["name"] == "chow-forecast")["skipped"] == skipped


def test_the_gate(regdiag, table):
    broken, calm = table("broken.csv", **market(0, beta=2)), table("calm.csv", **market(0))
    options = "y ~ x + z", "--time", "t", "--holdout", "60", "--fail-on"
    assert regdiag("test", broken, *options, "violated").status == 1
    assert regdiag("test", calm, *options, "forecasts,bias").status == 0
    assert "no test or assumption 'white'" in regdiag.error("test", calm, *options, "white")
    assert "Both parts need rows" in regdiag.error("test", calm, "y ~ x", "--holdout", "300")
    assert "no column 'x'" in regdiag.error("test", calm, "y ~ x", "--new", table("new.csv", y=[1, 2], u=1))


@pytest.mark.parametrize("name", ["lags", "kink", "fgls-log", "aliased", "clustered"])
def test_fits_of_version_1_can_be_backtested(name):
    path = Path(__file__).parent / "saved/v1" / f"{name}.json"
    saved = json.loads(path.read_text("utf-8"))
    report = regdiag.test(str(path), new=str(SAMPLE_DATA / Path(saved["data"]["source"]).name)).to_dict()
    assert (report["backtest"]["n"], report["assumptions"][0]["status"] != "violated") == (saved["model"]["n"], True)
    if name != "fgls-log":
        assert report["backtest"]["rmse"] ** 2 == pytest.approx(saved["summary"]["rss"] / saved["model"]["n"])


def test_a_yes_or_no_model_is_scored_by_auc_and_brier():
    data = market(6).assign(y=lambda data: np.where(data.y > 0, "yes", "no"), x=lambda data: data.x.round())
    fit = regdiag.fit(data[:240], "y ~ x", family="logit")
    b, new = fit.coefficients.estimate.to_numpy(), data[240:]
    chances, events = stats.logistic.cdf(b[0] + b[1] * new.x), (new.y == "yes").to_numpy()
    assert list(regdiag.predict(fit, new=new).predictions.prediction) == pytest.approx(chances)
    report = regdiag.test(fit, new=new).to_dict()
    auc = stats.mannwhitneyu(chances[events], chances[~events]).statistic / events.sum() / (~events).sum()
    assert [report["backtest"][key] for key in ("auc", "brier")] == pytest.approx(
        [auc, np.mean((events - chances) ** 2)]
    )
    assert (report["assumptions"][0]["status"], "coverage" in report["backtest"]) == ("ok", False)


def test_one_wild_row_is_enough():
    data = market(0)
    report = regdiag.test(data[:60], "y ~ x + z", new=data[60:61].assign(y=100.0)).to_dict()
    assert report["assumptions"][0]["status"] == "violated"


def test_rows_of_the_fitted_period_give_only_lags_where_later_ones_follow():
    data = market(1, beta=2)
    fit = regdiag.fit(data[:240], "y ~ x + lag(y)", time="t")
    grown, apart = (regdiag.test(fit, new=new).to_dict() for new in (data, data[240:]))
    assert grown["backtest"] == pytest.approx(apart["backtest"])
    assert grown["new_data"] == {"source": "new", "rows_used": 60, "first_time": "240", "last_time": "299"}
    assert [each["code"] for each in grown["warnings"]] == ["fitted-period"]
    assert "shows nothing" in regdiag.test(fit, new=data[:240]).warnings.message["fitted-period"]


def test_a_missing_value_code_in_the_new_rows_is_refused():
    data = market(1)
    data.loc[250, "y"] = -99.99
    fit = regdiag.fit(data[:240], "y ~ x")
    with pytest.raises(regdiag.Error, match=r"holds -99\.99"):
        regdiag.test(fit, new=data[240:])
    assert regdiag.test(fit, new=data[240:], na="-99.99").backtest["n"] == 59


def test_a_saved_fit_allows_for_its_clusters():
    random = np.random.default_rng(3)
    data = market(3, 1500, 300).assign(firm=np.arange(1800) // 60)
    data["y"] += np.append(random.normal(size=25), [1.5, 1.2, -0.8, 1.0, -0.2])[data.firm]
    old, new = data[:1500], data[1500:]
    clustered, plain = regdiag.fit(old, "y ~ x + z", cluster="firm"), regdiag.fit(old, "y ~ x + z")
    direct = regdiag.test(old, "y ~ x + z", cluster="firm", new=new).assumptions
    assert regdiag.test(clustered, new=new).assumptions.equals(direct)
    statuses = [regdiag.test(plain, new=new, cluster=each).assumptions.status.iloc[0] for each in (None, "firm")]
    assert (statuses[0], statuses[1] != "violated") == ("violated", True)
    assert "cluster-missing" in regdiag.test(clustered, new=new.drop(columns="firm")).warnings.index


def portfolios(count):
    random = np.random.default_rng(5)
    x = random.normal(size=180)
    returns = {f"p{j}": x + random.standard_t(5, 180) for j in range(count)}
    returns["p0"][120:] += 2 * x[120:]
    returns["p1"] = x + np.tile([1, 1, -1, -1, 1, -1], 30) + 0.48 * (np.arange(180) >= 120)  # t is about 3
    return pd.DataFrame({"t": np.arange(180), "x": x, **returns}), f"cbind({', '.join(returns)}) ~ x"


def test_among_many_models_only_what_survives_correction_is_violated():
    data, formula = portfolios(20)
    assert backtest(data, "p1 ~ x")["assumptions"][0]["status"] == "violated"
    found = regdiag.test(data, formula, time="t", holdout=60, fail_on="violated")
    statuses = found.assumptions.status.xs("forecasts", level=1)
    assert (statuses["p0"], statuses["p1"], found.failed[:14]) == ("violated", "ok", "1 of 20 models")


def test_a_saved_set_is_backtested_as_its_formulas_are():
    data, formula = portfolios(3)
    fits, direct = regdiag.fit(data[:120], formula, time="t"), regdiag.test(data, formula, time="t", holdout=60)
    saved = regdiag.test(fits, new=data, fail_on="violated")
    pd.testing.assert_frame_equal(saved.backtest, direct.backtest)
    assert "p0 (forecasts: violated)" in saved.failed


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1.5, 2, 30]])
def test_each_group_is_checked_on_its_own_new_rows(labels):
    series = [market(seed, beta=1 + seed).assign(g=label) for seed, label in enumerate(labels)]
    old, new = pd.concat(each[:240] for each in series), pd.concat(each[240:] for each in series[:2])
    reports = regdiag.test(old, "y ~ x + lag(y)", time="t", by="g", new=new).to_dict()["reports"]
    for report, each in zip(reports[:2], series, strict=False):
        assert report["backtest"] == pytest.approx(backtest(each, "y ~ x + lag(y)")["backtest"])
    assert "no rows of this group" in reports[2]["error"]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + lag(y)"])
def test_a_series_is_picked_from_a_long_file_of_new_rows_as_it_was_for_the_fit(formula):
    long = pd.concat(market(seed).assign(fund=fund) for seed, fund in enumerate("AB"))
    fit = regdiag.fit(long, formula, time="t", where='fund == "B" & t < 240')
    assert regdiag.test(fit, new=long).backtest == pytest.approx(backtest(market(1), formula)["backtest"])
    with pytest.raises(regdiag.Error, match="several rows for one t"):
        regdiag.test(fit, new=long.drop(columns="fund"))
