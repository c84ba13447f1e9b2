"""The measures of a yes-or-no model against R's glm and pROC, on forecasts with many ties. See grading.R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.numerics import probabilities
from regdiag.numerics.probabilities import ForecastTally
from tests.design.loading import SAMPLE_DATA

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

REFERENCE = json.loads((Path(__file__).parent / "grading.json").read_text())
ROWS = pd.read_csv(SAMPLE_DATA / "labour-force.csv")
ODD, EVEN, FORMULA = ROWS[::2], ROWS[1::2], "works ~ age + education"


def statistics(report):
    return {name: report.tests.statistic[name] for name in ("hosmer-lemeshow", "spiegelhalter")}


def assert_agrees(report, expected):
    found = report.to_dict()
    found["discrimination"].pop("auc_fitted", None)
    assert found["discrimination"] == pytest.approx(expected["discrimination"], rel=1e-5)
    assert found["calibration"]["groups"] == [pytest.approx(group, rel=1e-5) for group in expected["groups"]]
    for key in ("intercept", "slope"):
        assert found["calibration"][key] == pytest.approx(expected[key], abs=1e-5)


@pytest.mark.parametrize("is_binned", [False, True])
def test_new_rows(is_binned, monkeypatch):
    fit = regdiag.fit(ODD, FORMULA, family="probit")
    monkeypatch.setattr(probabilities, "_MOST_SORTED", 0 if is_binned else 1000)
    report = regdiag.test(fit, new=EVEN, chunk_rows=50)
    assert_agrees(report, REFERENCE["new"])
    assert statistics(report) == pytest.approx(REFERENCE["new"]["tests"], rel=1e-5)
    assert report.discrimination["auc_fitted"] == pytest.approx(REFERENCE["fitted"]["discrimination"]["auc"])
    assert report.tests.df["hosmer-lemeshow"] == [10]


def test_the_page_is_a_validation_report(tmp_path):
    regdiag.test(ODD, FORMULA, family="probit", new=EVEN, output=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert [title for title in ("Discrimination", "Calibration", "Population") if f"<h2>{title}<" not in page] == []
    assert ('alt="Calibration' in page, 'alt="ROC curve' in page, "event: yes" in page) == (True, True, True)


def test_the_tests_of_the_fitted_rows():
    report = regdiag.test(ODD, FORMULA, family="probit")
    assert statistics(report) == pytest.approx(REFERENCE["fitted"]["tests"], rel=1e-4)
    assert report.tests.df["hosmer-lemeshow"] == [8]


def test_a_gate_can_bound_the_fitted_rows_grades():
    fit = regdiag.fit(ODD, FORMULA, family="probit")
    events, others = (fit.fitted[ODD.works == label].to_numpy() for label in ("yes", "no"))
    auc = np.mean(np.sign(np.subtract.outer(events, others).round(12)) + 1) / 2
    reports = [regdiag.test(fit, fail_on=f"auc<{auc + margin:.4f}", quiet=True) for margin in (-0.001, 0.001)]
    assert [bool(report.failed) for report in reports] == [False, True]
    assert reports[0].discrimination["auc"] == pytest.approx(auc)
    assert reports[0].calibration["groups"].observed.sum() == len(events)


def test_a_weight_counts_as_so_many_rows():
    random = np.random.default_rng(0)
    p, weights = random.uniform(size=80), random.integers(1, 4, 80)
    y = 1.0 * (random.uniform(size=80) < p)
    weighted = ForecastTally.of(p, y, weights.astype(float), 80).ranking()
    repeated = ForecastTally.of(p.repeat(weights), y.repeat(weights), None, 240).ranking()
    assert weighted.discrimination(0.9) == pytest.approx(repeated.discrimination(0.9))
    assert weighted.calibration_line() == pytest.approx(repeated.calibration_line())


@pytest.mark.parametrize(("outcomes", "auc"), [([0, 0, 0, 0], np.nan), ([0, 0, 1, 1], 1)])
def test_outcomes_that_are_all_alike_or_separated_have_no_slope(outcomes, auc):
    ranking = ForecastTally.of(np.array([0.1, 0.2, 0.3, 0.4]), np.array(outcomes, float), None, 4).ranking()
    assert [ranking.discrimination(0.95).auc, ranking.calibration_line()[1]] == pytest.approx(
        [auc, np.nan], nan_ok=True
    )


@pytest.mark.parametrize(
    ("outcomes", "usual", "other"),
    [(["bad", "good"], "good", "BAD"), ([0, 1], "1", 0), ([False, True], "TRUE", "false"), ([1, 2], None, 1)],
)
def test_the_event_is_named_and_can_be_chosen(outcomes, usual, other):
    codes = pd.factorize(ODD.works, sort=True)[0]
    data, plain = ODD.assign(works=np.array(outcomes)[codes]), regdiag.fit(ODD, FORMULA, family="logit")
    chosen = regdiag.fit(data, FORMULA, family="logit", event=other)
    assert list(chosen.coefficients.estimate) == pytest.approx(-plain.coefficients.estimate)
    assert chosen.model["event"].casefold() == str(other).casefold()
    report = regdiag.test(chosen, new=data)
    assert (report.backtest["observed"], f"event: {chosen.model['event']}" in str(report)) == ((codes == 0).sum(), True)
    if usual:
        assert f"event: {usual}" in str(regdiag.fit(data, FORMULA, family="logit"))


def test_an_unknown_event_is_refused():
    with pytest.raises(regdiag.Error, match="is no outcome of works, which is"):
        regdiag.fit(ODD, FORMULA, family="logit", event="maybe")
    with pytest.raises(regdiag.Error, match="would do nothing"):
        regdiag.fit(ODD, "age ~ education", event="1")
