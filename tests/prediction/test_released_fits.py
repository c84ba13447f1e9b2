"""Fits saved by earlier releases must go on opening. The files under saved/ are never regenerated."""

import json
import shlex
from pathlib import Path

import pytest

SAVED = Path(__file__).parent / "saved"
WAGES = "wages.csv 'log(wage) ~ education + experience'"

FITS = {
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


def test_every_estimator_has_a_file_of_the_current_version(regdiag):
    version = regdiag.json("fit", "cement.csv", "heat ~ 1")["schema_version"]
    assert {path.stem for path in (SAVED / f"v{version}").iterdir()} == set(FITS)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_fit_predicts_as_a_fresh_one_does(regdiag, path):
    data, *model = shlex.split(FITS[path.stem])
    wanted = ("--new", data, "--interval", "empirical", "--level", "0.9")
    old, fresh = regdiag.json("predict", path, *wanted), regdiag.json("predict", data, *model, *wanted)
    assert old["model"] == json.loads(path.read_text("utf-8"))["model"]
    for key in ("prediction", "std_error", "forecast_low", "forecast_high", "original_mean"):
        expected = [row[key] for row in fresh["predictions"] if row.get(key) is not None]
        assert [row[key] for row in old["predictions"] if row.get(key) is not None] == pytest.approx(expected, rel=1e-5)
    assert sum(row["forecast_low"] is not None for row in old["predictions"]) > 190
