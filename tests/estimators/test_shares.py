"""Successes out of trials, and fractional responses."""

import json

import numpy as np
import pytest

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

TRIALS = {"family": "logit", "trials": "trials"}


def test_trials_are_their_outcomes_one_by_one(rows):
    each = rows.loc[rows.index.repeat(rows.trials)]
    each = each.assign(yes=1 * (each.groupby(level=0).cumcount() < each.successes))
    expected = regdiag.fit(each, "yes ~ x + f", family="logit").to_dict()
    report = regdiag.fit(rows, "successes ~ x + f", cov="classical", **TRIALS).to_dict()
    assert report["model"]["n"] == len(rows)
    assert report["summary"]["auc"] == pytest.approx(expected["summary"]["auc"])
    for key in ("coefficients", "marginal_effects"):
        for record, other in zip(report[key], expected[key], strict=True):
            assert [record["estimate"], record["std_error"]] == pytest.approx([other["estimate"], other["std_error"]])


@pytest.mark.parametrize(
    ("successes", "trials", "message"),
    [
        (23, 20, "more successes"),
        (1, 0, "more successes"),
        (-1, 5, "negative"),
        (0.4, 5, "whole.*weights"),
        (1, np.inf, "whole"),
    ],
)
def test_a_bad_row_is_named(rows, successes, trials, message):
    bad = rows.astype({"successes": float, "trials": float})
    bad.loc[16, ["successes", "trials"]] = successes, trials
    with pytest.raises(regdiag.Error, match=f"row 17: successes is {successes} and trials is {trials}.*{message}"):
        regdiag.fit(bad, "successes ~ x", **TRIALS)
    with pytest.raises(regdiag.Error, match=f"row 17: .*{message}"):
        regdiag.test(rows, "successes ~ x", new=bad, **TRIALS)


def test_rows_without_trials_and_the_dot(rows):
    few = rows[["successes", "trials", "x"]].astype(float)
    few.loc[3, ["successes", "trials"]], few.loc[4, "trials"] = 0, np.nan
    report = regdiag.fit(few, "successes ~ .", **TRIALS).to_dict()
    assert report["data"]["dropped"] == {"filtered": 0, "missing": 1, "zero_weight": 1}
    assert [record["term"] for record in report["coefficients"]] == ["Intercept", "x"]


def test_refusals(rows):
    with pytest.raises(regdiag.Error, match=r'"successes ~ x", family="logit", trials="trials"'):
        regdiag.fit(rows, "cbind(successes, trials - successes) ~ x", family="logit")
    with pytest.raises(regdiag.Error, match="no column 'trials'"):
        regdiag.test(rows, "successes ~ x", new=rows[["successes", "x"]], **TRIALS)
    with pytest.raises(regdiag.Error, match="trials"):
        regdiag.fit(rows, "successes ~ x", family="logit")
    with pytest.raises(regdiag.Error, match="would do nothing"):
        regdiag.fit(rows, "successes ~ x", family="poisson", trials="trials")
    with pytest.raises(regdiag.Error, match="no likelihood"):
        regdiag.select(rows, "share ~ x + z", family="logit", method="backward")
    with pytest.raises(regdiag.Error, match=r"Separation: share never varies in f\[b\]"):
        regdiag.fit(rows.assign(share=rows.share.mask(rows.f == "b", 1)), "share ~ x + f", family="logit")


@pytest.mark.parametrize(("response", "options"), [("successes", TRIALS), ("share", {"family": "probit"})])
def test_a_saved_fit_is_backtested_and_predicts_without_trials(rows, tmp_path, response, options):
    old, new, path = rows[::2], rows[1::2], tmp_path / "fit.json"
    path.write_text(json.dumps(regdiag.fit(old, f"{response} ~ x + z", **options).to_dict()))
    report = regdiag.test(path, new=new).to_dict()
    assert report["backtest"] == regdiag.test(old, f"{response} ~ x + z", new=new, **options).to_dict()["backtest"]
    assert report["backtest"]["observed"] == pytest.approx(new[response].sum())
    assert report["assumptions"][0]["status"] == "ok"
    halved = new.assign(successes=new.successes // 2, share=new.share / 2)
    assert regdiag.test(path, new=halved).to_dict()["assumptions"][0]["status"] == "violated"
    assert 0 < regdiag.predict(path, new=new[["x", "z"]]).to_dict()["predictions"][0]["prediction"] < 1
