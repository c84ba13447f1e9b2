import shlex

import numpy as np
import pytest

from regdiag.cli.commands import select as command
from regdiag.selection.settings import METHODS
from tests.selection.refitting import plain_data


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--model exp-link", "--model"),
        ("--start b=1", "--start"),
        ("--restrict ferrite=0", "--restrict"),
        ("--fgls log", "--fgls"),
        ("--alpha 0.1", "--alpha"),
        ("--folds 5", "--folds"),
        ("--fold-column ferrite", "--fold-column"),
        ("--focus ferrite", "--focus"),
        ("--lambda 0", "--lambda"),
        ("--candidate heat~1", "--candidate"),
        ("--keep nothing", "--keep"),
        ("--criterion fic", "--focus"),
        ("--criterion fic --focus ferite", "'ferrite'"),
        ("--criterion cv --folds 3 --fold-column ferrite", "--folds"),
        ("--method compare", "--candidate"),
        ("--method compare --candidate heat~1 --keep ferrite", "--keep"),
        ("--method gts --criterion aic", "--criterion"),
        ("--method lasso --criterion loo", "--criterion loo"),
        ("--method lasso --cov hc3", "--cov"),
        ("--method lasso --lambda 1 --top 3", "--top"),
        ("--method average --criterion hq", "--criterion hq"),
        ("--method average --cluster ferrite", "--cluster"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused_by_name(regdiag, options, named):
    assert named in regdiag.error("select", "cement.csv", "heat ~ .", *options.split())


@pytest.mark.parametrize("example", command.examples.values())
def test_help_examples_run(regdiag, example):
    assert regdiag(*shlex.split(example)[1:]).status == 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("formula", ["heat ~ .", "heat ~ 1", "heat ~ ferrite - 1"])
def test_every_method_draws_its_screen_and_plots(regdiag, method, formula):
    rival = ["--candidate", "heat ~ aluminate"] * (method == "compare")
    outcome = regdiag("select", "cement.csv", formula, "--method", method, *rival, "--plot")
    assert outcome.status == 0, outcome.err
    assert max(map(len, outcome.out.splitlines())) <= 80
    assert ("exact best" in outcome.text) == (method == "subsets")


def test_the_screen_holds_forty_two_terms_in_eighty_columns(regdiag, table):
    data = plain_data(0, 42, n=400)
    outcome = regdiag("select", table(**data.columns), data.formula)
    grid = outcome.out.partition("The best models")[2].partition("\n\n")[0].splitlines()
    assert grid[1].split() == ["model", *map(str, range(1, 11))]
    assert max(map(len, grid)) <= 80
    assert "p-values are too small" in outcome.text


def test_the_screen_says_where_the_usual_rules_differ(regdiag):
    """Hald's cement data: AIC keeps a third term that BIC and the t test drop."""
    text = regdiag("select", "cement.csv", "heat ~ .").text
    assert "Selected: heat ~ aluminate + silicate3 " in text
    assert "BIC and general-to-specific at 0.01 choose this model. AIC chooses this model plus silicate2." in text
    assert text.endswith("Next: regdiag test cement.csv 'heat ~ aluminate + silicate3'")


def test_all_models_share_their_rows_and_the_report_says_so(regdiag, table):
    data = plain_data(0, 2, effect=2)
    data.columns["x2"][:10] = np.nan
    data.columns["w"][-5:] = 0
    report = regdiag.json("select", table(**data.columns), data.formula, "--weights", "w")
    assert (report["selected"]["terms"], report["model"]["n"]) == (["x1"], data.n - 15)
    assert "rows-differ" in [warning["code"] for warning in report["warnings"]]
