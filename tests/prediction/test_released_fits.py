"""Fits saved by earlier releases must go on opening. The files under saved/ are never regenerated."""

import json
import shlex
from pathlib import Path

import pytest

from regdiag.prediction.saving import SAVED_VERSION

SAVED = Path(__file__).parent / "saved"
WAGES = "wages.csv 'log(wage) ~ education + experience'"

MACRO = "--time quarter --where 'quarter >= \"1995Q1\"'"
FIRMS = "--unit firm --time year"

V1 = {
    "transforms": "wages.csv 'log(wage) ~ poly(age, 2) + ns(education, df=2) + scale(experience):gender' --cov hc3",
    "aliased": "wages.csv 'wage ~ . - sector - married + offset(age / 10) + I(2 * age)' --case fold",
    "weighted": "wages.csv 'log(wage) ~ bs(age, df=4) + factor(region, ref=\"south\")' --weights education",
    "clustered": "grunfeld.parquet 'invest ~ value + capital' --cluster firm --cluster year --id firm",
    "lags": "us-macro.csv 'diff(unemp) ~ lag(diff(realgdp), 2) + I(quarter > \"1980Q1\")' --time quarter --cov hac",
    "fgls-log": f"{WAGES} --fgls log --skedastic 'log(age) + gender'",
    "fgls-linear": "wages.csv 'wage ~ education + experience' --fgls linear --floor 0.5",
    "rls": f"{WAGES} --restrict 'education = 0.1'",
    "emd": f"{WAGES} --restrict 'education = 8 * experience' --restrict-method emd",
    "free-form": "wages.csv 'wage ~ a * education^b + c * experience' --start a=1,b=1,c=0",
    "exp-link": "wages.csv 'wage ~ education + gender' --model exp-link",
    "logistic-link": "wages.csv 'I(union == \"yes\") ~ age + gender' --model logistic-link",
    "probit-link": "wages.csv 'I(union == \"yes\") ~ age + gender' --model probit-link",
    "power": "wages.csv 'wage ~ education + age' --model power --on education",
    "box-cox": "wages.csv 'wage ~ education + age' --model box-cox --on age",
    "exp-regressor": f"{WAGES} --model exp-regressor --on experience",
    "kink": f"{WAGES} --model kink --on experience",
    "threshold": f"{WAGES} --model threshold --on experience",
    "smooth-transition": "us-macro.csv 'unemp ~ 1' --model smooth-transition --on cpi --where 'cpi < 110'",
}
V2 = {
    "plain": "cement.csv 'heat ~ aluminate + silicate3'",
    "absorb": "grunfeld.parquet 'invest ~ value + capital' --absorb firm --cluster firm --cov cr2",
    "absorb-two-way": "grunfeld.parquet 'log(invest) ~ log(value)' --absorb 'firm + year' --weights capital",
    "absorb-disconnected": "grunfeld.parquet 'invest ~ value' --absorb 'firm + year' "
    '--where \'(firm == "IBM" | firm == "Chrysler") == (year > 1944)\'',
    "absorb-poisson": "grunfeld.parquet 'invest ~ log(value)' --absorb firm --family poisson",
    "panel-lags": f"grunfeld.parquet 'invest ~ lag(invest) + lag(value, 2)' --absorb firm {FIRMS}",
    "panel-trend": f"grunfeld.parquet 'log(invest) ~ trend()' --absorb firm {FIRMS} --cov hac",
    "panel-ar1": f"grunfeld.parquet 'diff(log(invest)) ~ diff(log(value))' --ar1 {FIRMS}",
    "ar1": f"us-macro.csv 'diff(unemp) ~ trend()' --ar1 {MACRO}",
    "resistant": "stars.csv 'log_light ~ log_temperature' --resistant",
    "instruments": "state-crime.csv 'murder ~ poverty + urban' --instrument 'poverty ~ hs_grad + single'",
    "logit": "labour-force.csv 'works ~ education + city' --family logit --where 'age > 54'",
    "probit": "labour-force.csv 'works ~ education + young_children' --family probit --where 'age < 32'",
    "poisson": "doctor-visits.csv 'visits ~ health + offset(log(diseases))' --family poisson --where 'diseases > 25'",
    "lags": f"us-macro.csv 'unemp ~ lag(unemp, 1:2) + lag(log(cpi), 2)' {MACRO} --cov ewc",
    "differences": f"us-macro.csv 'diff(log(realgdp)) ~ lag(diff(log(realgdp)))' {MACRO}",
    "calendar": "industry-returns.csv 'energy ~ trend() + quarter(month) + I(month(month) == 1) + I(year(month)^2)' "
    "--time month --where 'month >= \"2013-01\"'",
    "nonlinear-lags": f"us-macro.csv 'unemp ~ a + b * log(lag(unemp))' --start a=1,b=1 {MACRO}",
}
V3 = {
    "panel-lags": f"{V2['panel-lags']} --keep-history",
    "missing-code": "wages.csv 'log(wage) ~ poly(age, 2) + education + gender' --na 12 --case fold",
    "bins": "loans.csv 'status ~ coalesce(income, 0) + is.na(income) + cut(burden, c(0, 20, 40, Inf)) + addNA(home)' "
    "--family logit --event default",
    "negbin": "doctor-visits.csv 'visits ~ health + diseases' --family negbin --where 'diseases > 20'",
    "tobit": "doctor-visits.csv 'visits ~ health + diseases' --family tobit --where 'diseases > 20'",
    "trials": "wages.csv 'experience ~ education + gender' --family logit --trials age",
    "quantile": f"{WAGES} --quantile 0.75",
    "random": "grunfeld.parquet 'log(invest) ~ log(value)' --random firm",
    "absorb-slopes": "grunfeld.parquet 'invest ~ value' --absorb 'firm[year]'",
    "did": "smoking-bans.csv 'admissions ~ ban + unemployment' --did ban --unit town --time year",
    "lasso": "wages.csv 'wage ~ education + experience + age' --method lasso",
    "fgls-curve": "wages.csv 'wage ~ education + gender' --model exp-link --fgls log",
    **{
        name: V2[name] for name in ("absorb-two-way", "ar1", "resistant", "instruments", "logit", "poisson", "calendar")
    },
}
FITS = {"v1": V1, "v2": V2, "v3": V3}
OF_FIT = sorted(path for path in SAVED.glob("*/*.json") if path.stem != "lasso")
GO_AHEAD = ["panel-lags", "panel-trend", "ar1", "lags", "differences", "calendar", "nonlinear-lags"]
NUMBERS = ("prediction", "std_error", "conf_low", "forecast_low", "forecast_high", "original_mean", "original_high")


def assert_same_predictions(old, fresh):
    for key in NUMBERS:
        expected = [row[key] for row in fresh["predictions"] if row.get(key) is not None]
        assert [row[key] for row in old["predictions"] if row.get(key) is not None] == pytest.approx(expected, rel=1e-5)


def test_each_version_up_to_the_current_one_has_its_files():
    assert {folder.name: {path.stem for path in folder.iterdir()} for folder in SAVED.iterdir()} == {
        f"v{version}": set(FITS[f"v{version}"]) for version in range(1, SAVED_VERSION + 1)
    }


@pytest.mark.parametrize("path", OF_FIT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_fit_predicts_as_a_fresh_one_does(regdiag, path):
    data, *model = shlex.split(FITS[path.parent.name][path.stem])
    model = [word for word in model if word != "--keep-history"]
    wanted = (
        "--new",
        data,
        "--level",
        "0.8",
        *([] if {"--family", "--quantile", "--did"} & set(model) else ["--interval", "empirical"]),
    )
    old, fresh = regdiag.json("predict", path, *wanted), regdiag.json("predict", data, *model, *wanted)
    saved = json.loads(path.read_text("utf-8"))["model"]
    assert old["model"] == saved
    assert_same_predictions(old, fresh)
    assert sum(row["conf_low"] is not None for row in old["predictions"]) >= saved["n"] - 1


@pytest.mark.parametrize("name", ["missing-code", "bins", "negbin", "absorb-two-way"])
def test_a_released_fit_is_backtested_as_a_fresh_one_is(regdiag, name):
    data, *model = shlex.split(V3[name])
    wanted = ("--new", data, *([] if name == "bins" else ["--interval", "adaptive"]))
    old, fresh = (
        regdiag.json("test", SAVED / "v3" / f"{name}.json", *wanted),
        regdiag.json("test", data, *model, *wanted),
    )
    for key in ("n", "unscored", "rmse", "auc" if name == "bins" else "coverage"):
        assert old["backtest"][key] == pytest.approx(fresh["backtest"][key], rel=1e-5)
    before, now = ({shift["term"]: shift["psi"] for shift in report["population"]} for report in (old, fresh))
    assert before == pytest.approx(now, abs=1e-3)
    assert before


def test_a_released_lasso_predicts_with_its_own_coefficients(regdiag):
    saved, row = SAVED / "v3" / "lasso.json", {"education": 12, "experience": 5, "age": 30}
    records = json.loads(saved.read_text("utf-8"))["coefficients"]
    expected = sum(record["estimate"] * (row | {"Intercept": 1})[record["term"]] for record in records)
    found = regdiag.json("predict", saved, "--at", ",".join(f"{name}={value}" for name, value in row.items()))
    assert found["predictions"][0]["prediction"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in ("v2", "v3") for name in GO_AHEAD if name in FITS[version]]
)
def test_a_released_fit_goes_ahead_as_a_fresh_one_does(regdiag, version, name):
    old = regdiag.json("predict", SAVED / version / f"{name}.json", "--ahead", 2)
    fresh = regdiag.json("predict", *shlex.split(V2[name]), "--ahead", 2)
    assert_same_predictions(old, fresh)
    assert [row["time"] for row in old["predictions"]] == [row["time"] for row in fresh["predictions"]]
    assert all(row["forecast_low"] is not None for row in old["predictions"])


@pytest.mark.parametrize("path", ["v1/weighted", "v2/logit"])
def test_an_older_fit_says_what_it_cannot_be_checked_for(regdiag, path):
    saved, new = SAVED / f"{path}.json", shlex.split(FITS[path[:2]][path[3:]])[0]
    report = regdiag.json("test", saved, "--new", new)
    assert (report["population"], report["assumptions"][1]["status"]) == ([], "not_checked")
    assert "older saved fit" in regdiag.error("test", saved, "--new", new, "--fail-on", "population")
    if "logit" in path:
        assert report["discrimination"]["auc_fitted"] == json.loads(saved.read_text("utf-8"))["summary"]["auc"]
    else:
        assert "older saved fit" in regdiag.error("predict", saved, "--new", new, "--interval", "adaptive")
