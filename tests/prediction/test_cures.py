"""`test --cure --holdout`, on data whose true mean is known."""

import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


def bent(seed=0, n=800):
    random = np.random.default_rng(seed)
    x, z = random.uniform(-2, 2, (2, n))
    return pd.DataFrame({"t": np.arange(n), "x": x, "z": z, "y": 2 * x**2 + z + random.normal(size=n)})


def prices(seed=0, n=3000):
    random = np.random.default_rng(seed)
    size, land = random.lognormal(0, 0.4, (2, n))
    view = random.integers(2, size=n)
    mean = 100 * size**1.3 * land**0.6 * 1.8**view
    return pd.DataFrame({"size": size, "land": land, "view": view, "price": mean * random.gamma(40, 1 / 40, n)}), mean


def cure(data, formula, **options):
    return regdiag.test(data, formula, cure=True, **{"holdout": 200, **options})


def test_both_backtests_are_those_of_their_own_commands(regdiag, tmp_path):
    bent().to_csv(path := tmp_path / "bent.csv", index=False)
    given = ("test", path, "y ~ x + z", "--holdout", 0.25, "--seed", 3)
    report = regdiag.json(*given, "--cure")
    assert report["backtest_given"] == regdiag.json(*given)["backtest"]
    assert report["backtest"] == regdiag.json(*shlex.split(report["cure"][-1]["command"])[1:])["backtest"]
    assert report["backtest"]["rmse"] < 1.15 < 2 < report["backtest_given"]["rmse"]


def test_the_cured_model_goes_on_straight():
    forecasts = cure(bent(), "y ~ x + z").fit.predict({"x": [3, 10, 17], "z": [0, 0, 0]}).prediction
    first, second = np.diff(forecasts)
    assert first == pytest.approx(second)


@pytest.mark.parametrize("options", [{"time": "t"}, {}], ids=["series", "draw"])
def test_the_held_out_outcomes_have_no_part_in_the_choice(options):
    data = bent()
    fitted, new = data[:600], data[600:]
    spoilt = new.assign(y=50 * new.x * new.z)
    if options:
        plain, other = (cure(pd.concat([fitted, rows]), "y ~ x + z", **options) for rows in (new, spoilt))
    else:
        plain, other = (cure(fitted, "y ~ x + z", holdout=None, new=rows) for rows in (new, spoilt))
    assert list(plain.cure.finding) == list(other.cure.finding)
    assert "ns(x" in other.model["formula"]


def test_a_correct_model_is_seldom_changed():
    samples = (bent(seed, 300).assign(y=lambda rows: rows.y - 2 * rows.x**2 + rows.x) for seed in range(20))
    assert sum(cure(data, "y ~ x + z", holdout=60).model["formula"] != "y ~ x + z" for data in samples) <= 1


def test_prices_are_forecast_on_their_own_scale_with_intervals_that_hold_in_each_fifth():
    data, mean = prices()
    report = cure(data[:1500], "price ~ size + land + view", holdout=None, new=data[1500:])
    best = np.sqrt(np.mean((data.price - mean)[1500:] ** 2))
    assert report.backtest["rmse"] < 1.03 * best < 0.8 * report.backtest_given["rmse"]
    assert report.backtest["coverage_by_fifth"] == pytest.approx([0.95] * 5, abs=0.035)
    assert report.backtest_given["coverage_by_fifth"][-1] < 0.9
    found = report.fit.predict(data[1500:], interval="adaptive").assign(price=data.price).sort_values("prediction")
    inside = found.price.between(found.forecast_low, found.forecast_high).to_numpy()
    assert inside.reshape(5, -1).mean(axis=1) == pytest.approx(report.backtest["coverage_by_fifth"])


@pytest.mark.parametrize("least", [0.001, 5], ids=["near zero", "zero only in the new rows"])
def test_a_column_that_may_be_zero_has_no_log(least):
    random = np.random.default_rng(1)
    spend = least + random.exponential(20, 600)
    data = pd.DataFrame({"t": np.arange(600), "spend": spend, "y": 10 * np.log(spend) + random.normal(size=600)})
    data.loc[599, "spend"] = 0 if least > 1 else 1
    report = cure(data, "y ~ spend", time="t")
    assert ("log" in report.model["formula"], report.backtest["n"]) == (False, 200)
    assert report.backtest["mae"] < report.backtest_given["mae"] / 2


@pytest.mark.parametrize(("missed", "term"), [("memory", "lag(y)"), ("trend", "trend()"), ("season", "season(12)")])
def test_a_series_gains_what_it_lacks_and_keeps_its_held_out_rows(missed, term):
    data, errors = bent(n=401), np.random.default_rng(2).normal(size=401)
    rest = {"memory": lfilter([1], [1, -0.9], errors), "trend": data.t / 20, "season": 4 * (data.t % 12 == 5)}[missed]
    report = cure(data.assign(y=data.z + rest + errors / 2), "y ~ z", time="t", holdout=0.5)
    assert term in report.model["formula"]
    assert report.backtest["n"] == report.backtest_given["n"]
    assert report.backtest["rmse"] < 0.8 * report.backtest_given["rmse"]


@pytest.mark.parametrize(
    "options",
    [{"absorb": "g"}, {"random": "g"}, {"quantile": 0.5}, {"weights": "w"}, {"family": "logit"}, {"family": "poisson"}],
    ids=lambda options: str(*options.values()),
)
def test_a_missing_curve_is_found_under_other_estimators(options):
    data = bent().assign(g=lambda rows: rows.t % 10, w=lambda rows: 1 + rows.t % 3)
    responses = {"logit": 1 * (data.y > 2.5), "poisson": np.maximum(data.y, 0).round()}
    report = cure(data.assign(y=responses.get(options.get("family"), data.y)), "y ~ x + z", **options)
    assert report.backtest["rmse"] < 0.7 * report.backtest_given["rmse"]


def test_chosen_intervals_stand_and_the_gate_is_on_the_cured_model():
    report = cure(bent(), "y ~ x + z", interval="empirical", fail_on="rmse>1.5")
    assert (report.interval, list(report.cure.assumption), report.failed) == ("empirical", ["form"], None)


def test_a_few_rows_are_left_as_they_are():
    report = cure(bent(n=18), "y ~ x", holdout=3)
    assert (len(report.cure), report.backtest) == (0, report.backtest_given)
    assert "too few" in str(report)


@pytest.mark.parametrize("mean", [2, 300], ids=["many zeros", "large and overdispersed"])
def test_adaptive_intervals_of_counts_hold_in_each_fifth(mean):
    random, fifths = np.random.default_rng(4), []
    for _ in range(10):
        x = random.normal(size=2400)
        data = pd.DataFrame({"x": x, "y": random.poisson(mean * np.exp(x / 3) * random.gamma(1, 1, 2400))})
        report = regdiag.test(data[:400], "y ~ x", family="poisson", new=data[400:], interval="adaptive")
        fifths.append(report.backtest["coverage_by_fifth"])
    assert np.mean(fifths, axis=0) == pytest.approx([0.96] * 5, abs=0.03)
