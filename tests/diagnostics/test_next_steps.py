"""Every suggested command runs."""

import shlex

import numpy as np
import pytest

from tests.diagnostics.definitions import columns

OPTIONS = [
    "",
    "--weights w",
    "--fgls linear --floor 0.2 --skedastic x",
    "--restrict v=0",
    "--restrict v=0 --restrict-method emd",
    "--cluster tied",
    "--cov hac --hac-lags 2 --level 0.9 --alpha 0.1",
    "--model exp-link",
    "--model kink --on v",
    "--where 't < 5 | t > 8' --id g",
    "--test all --on x --skedastic z --lags 2 --break-after 100",
]


def faulty():
    """Curved, broken, autocorrelated, skewed and collinear, with unequal variance and one wild row."""
    data = columns(220)
    data["z"] = data["x"] + data["z"] / 9
    data["y"] += 30 + data["x"] ** 2 + 3 * (data["t"] > 100) + np.exp(data["o"] / 2 + data["x"] / 2)
    data["y"][0], data["z"][0] = 30, data["z"][0] + 2
    return data


def steps(report):
    assert all(
        (each["next_step"] is None) == (each["status"] in ("ok", "not_checked")) for each in report["assumptions"]
    )
    return {each["name"]: shlex.split(each["next_step"])[1:] for each in report["assumptions"] if each["next_step"]}


@pytest.mark.parametrize("options", OPTIONS)
def test_every_next_step_runs(regdiag, table, options):
    found = steps(
        regdiag.json("test", table("my data.csv", **faulty()), "y ~ x + z + v", "--time", "t", *shlex.split(options))
    )
    assert len(found) >= 4
    for command in {tuple(each) for each in found.values()}:
        outcome = regdiag(*command)
        assert outcome.status == 0, (command, outcome.err)


@pytest.mark.parametrize(
    ("typed", "assumption", "part"),
    [
        ("us-macro.csv realcons~realdpi", "form", "realcons~realdpi + I(realdpi^2)"),
        ("wages.csv wage~education --test box-cox", "form", "log(wage)~education"),
        ("wages.csv wage~education+experience --test box-cox,koenker", "form", "log(wage)~"),
        ("state-crime.csv murder~poverty+single", "form", "--plot"),
        ("state-crime.csv murder~poverty+single", "variance", "--cov hc3"),
        ("state-crime.csv murder~poverty+single --cov hc3", "variance", "--fgls log"),
        ("state-crime.csv murder~poverty+single", "influence", "outliers"),
        ("us-macro.csv realcons~realdpi --time quarter", "independence", "--cov hac"),
        ("us-macro.csv unemp~lag(unemp) --time quarter", "independence", "--plot"),
        ("us-macro.csv realcons~realdpi --time quarter --id cpi", "stability", '--where quarter > "1985Q2"'),
        ("us-macro.csv realcons~scale(realdpi) --time quarter --id cpi", "stability", "--break-after 1985Q2"),
        ("us-macro.csv realcons~realdpi --test sup-f", "stability", "--break-after 106"),
        ("us-macro.csv realcons~realdpi --test cusum", "stability", "--plot"),
        ("wages.csv wage~education", "normality", "--interval empirical"),
        ("state-crime.csv murder~poverty", "normality", "outliers"),
        ("cement.csv heat~.", "collinearity", "select"),
        ("cement.csv heat~. --fgls log", "collinearity", "fit"),
    ],
)
def test_the_remedy_suits_the_fault(regdiag, typed, assumption, part):
    command = steps(regdiag.json("test", *typed.split()))[assumption]
    assert part in " ".join(command)
    assert regdiag(*command).status == 0


def test_names_that_need_quoting_survive(regdiag, table):
    data = faulty()
    path = table(**{"net pay": data["y"], "it's x": data["x"], "day no": data["t"]})
    found = steps(regdiag.json("test", path, "`net pay` ~ `it's x`", "--time", "day no"))
    assert "I(`it's x`^2)" in found["form"][2]
    assert [regdiag(*found[name]).status for name in ("form", "stability")] == [0, 0]
