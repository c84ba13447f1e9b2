"""Whole numbers beyond 2^53, which round to the same float as their neighbours."""

import operator

import numpy as np
import pandas as pd
import pytest

from tests.design.loading import column, least_squares, terms

FIRST = 4_111_222_999_999_999_999
IDS = np.resize(FIRST + np.arange(4), 40)
OTHERS = np.roll(np.repeat(FIRST + np.arange(4), 10), 1)
Y = np.random.default_rng(0).normal(size=40)
COMPARE = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt}


@pytest.fixture(params=["csv", "parquet"])
def ledger(request, tmp_path):
    frame = pd.DataFrame({"y": Y, "id": IDS, "other": OTHERS, "minus": -IDS, "t": range(40)})
    getattr(frame, f"to_{request.param}")(path := tmp_path / f"ledger.{request.param}", index=False)
    return path


@pytest.mark.parametrize("sign", COMPARE)
def test_comparisons_are_exact(regdiag, ledger, sign):
    conditions = {
        f"id {sign} {FIRST + 1}": COMPARE[sign](IDS, FIRST + 1),
        f'id {sign} "{FIRST + 1}"': COMPARE[sign](IDS, FIRST + 1),
        f"-{FIRST + 1} {sign} minus": COMPARE[sign](-FIRST - 1, -IDS),
        f"id {sign} other": COMPARE[sign](IDS, OTHERS),
    }
    for condition, kept in conditions.items():
        assert column(regdiag.json("fit", ledger, "y ~ 1", "--where", condition)) == pytest.approx([Y[kept].mean()])


def test_a_lag_is_compared_exactly(regdiag, ledger):
    report = regdiag.json("fit", ledger, "y ~ I(other == lag(other))", "--time", "t")
    assert column(report) == pytest.approx(least_squares(Y[1:], OTHERS[1:] == OTHERS[:-1]))


def test_terms_stay_apart_in_a_fit_and_in_new_rows(regdiag, ledger, tmp_path):
    formula = f"y ~ I(id == {FIRST}) + I(id == {FIRST + 1})"
    (saved := tmp_path / "fit.json").write_text(regdiag("fit", ledger, formula, "--json").out)
    predictions = regdiag.json("predict", saved, "--new", ledger)["predictions"]
    means = [Y[IDS == FIRST].mean(), Y[IDS == FIRST + 1].mean(), Y[IDS > FIRST + 1].mean()]
    assert [row["prediction"] for row in predictions[:3]] == pytest.approx(means)


def test_levels_groups_and_clusters_keep_their_digits(regdiag, ledger, table):
    names = [f"factor(id)[{FIRST + step}]" for step in (1, 2, 3)]
    assert terms(regdiag.json("fit", ledger, "y ~ factor(id)"))[1:] == names
    models = regdiag.json("fit", ledger, "y ~ 1", "--by", "id")["reports"]
    assert {model["name"]: column(model)[0] for model in models} == pytest.approx(
        {str(label): Y[label == IDS].mean() for label in IDS[:4]}
    )
    short = table(y=Y, id=IDS - FIRST)
    long, expected = (regdiag.json("fit", path, "y ~ 1", "--cluster", "id") for path in (ledger, short))
    assert long["coefficients"] == expected["coefficients"]


def test_a_lone_long_code_is_not_rounded(regdiag, table):
    path = table(y=Y, id=np.resize([7, FIRST], 40))
    assert terms(regdiag.json("fit", path, "y ~ factor(id)"))[1] == f"factor(id)[{FIRST}]"
