"""A fitted model in place of data and a formula, and the fit that a search or a cure ends with."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

COLUMNS = ["education", "age"]


@pytest.fixture
def people(wages):
    people = wages.assign(rich=(wages.wage > 9).astype(int), dollars=wages.wage.round(), group=np.arange(534) % 30)
    return people.rename(columns={"experience": "years worked"}).set_axis(wages.index[::-1] * 2)


def poisson(formula, rows, **settings):
    return smf.glm(formula, rows, family=sm.families.Poisson(), **settings)


FITS = {
    "formula": lambda rows: smf.ols("np.log(wage) ~ Q('years worked') + C(sector) * age", rows).fit(cov_type="HC3"),
    "gaps": lambda rows: smf.ols("wage ~ age", rows.assign(age=rows.age.mask(rows.age > 60))).fit(),
    "python only": lambda rows: smf.ols("wage ~ age.clip(30, 50) + C(sector, Sum)", rows).fit(),
    "frame": lambda rows: sm.OLS(rows.wage, sm.add_constant(rows[COLUMNS])).fit(cov_type="HC1"),
    "no intercept": lambda rows: sm.OLS(rows.wage.to_numpy(), rows[COLUMNS].to_numpy()).fit(),
    "weights": lambda rows: smf.wls("wage ~ age", rows, weights=1 / rows.education).fit(),
    "clusters": lambda rows: smf.ols("wage ~ age", rows).fit(cov_type="cluster", cov_kwds={"groups": rows.group}),
    "hac": lambda rows: smf.ols("wage ~ age", rows).fit(
        cov_type="HAC", cov_kwds={"maxlags": 3, "use_correction": True}
    ),
    "logit": lambda rows: smf.logit("rich ~ age + gender", rows).fit(disp=0, cov_type="HC1"),
    "probit": lambda rows: smf.glm("rich ~ age", rows, family=sm.families.Binomial(sm.families.links.Probit())).fit(),
    "exposure": lambda rows: poisson("dollars ~ education", rows, exposure=rows.age, var_weights=rows.group + 1).fit(),
}


@pytest.mark.parametrize("name", FITS)
def test_a_statsmodels_fit_keeps_its_estimates_and_errors(people, name):
    theirs = FITS[name](people)
    ours = regdiag.outliers(theirs).coefficients
    np.testing.assert_allclose(np.sort(ours.estimate), np.sort(theirs.params), rtol=1e-5)
    np.testing.assert_allclose(np.sort(ours.std_error), np.sort(theirs.bse), rtol=1e-5)


def test_a_model_is_judged_as_its_data_and_formula_are(people):
    formula = "log(wage) ~ education + sector"
    expected = regdiag.test(people, formula, cov="hc3").to_dict()
    assert regdiag.test(smf.ols(f"np.{formula}", people).fit(cov_type="HC3")).to_dict() == expected
    assert regdiag.test(regdiag.fit(people, formula, cov="hc3", estimate="a = 2 * education")).to_dict() == expected


def test_keywords_overrule_a_models_own(people):
    fit = regdiag.fit(people, "wage ~ education + age + married", cov="hac", hac_lags=2, alpha=0.1)
    assert regdiag.outliers(fit, cluster="group").model["clusters"] == [30]
    assert regdiag.select(fit).selected["terms"] == COLUMNS
    assert regdiag.select(fit, method="lasso").search["method"] == "lasso"


def test_scikit_learn_comes_with_its_data(people):
    x, labels = people[COLUMNS], people.rich.map({0: "poor", 1: "rich"})
    linear = LinearRegression().fit(x, people.wage, sample_weight=people.age)
    found = regdiag.outliers(linear, x, people.wage, weights=people.age)
    np.testing.assert_allclose(found.coefficients.estimate, [linear.intercept_, *linear.coef_])
    assert found.measures.index.equals(people.index)
    logistic = LogisticRegression(C=np.inf).fit(x.to_numpy(), labels)
    estimates = regdiag.test(logistic, x.to_numpy(), labels).coefficients.estimate
    np.testing.assert_allclose(estimates[["x0", "x1"]], logistic.coef_[0], rtol=0.01)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (lambda rows: [smf.ols("wage ~ age + education", rows).fit_regularized(alpha=0.1)], "estimates differ"),
        (lambda rows: [smf.rlm("wage ~ age", rows).fit()], "cannot take a RLM"),
        (lambda rows: [smf.ols("wage ~ age", rows)], "results of the model's fit"),
        (lambda rows: [poisson("dollars ~ age", rows, freq_weights=rows.age).fit()], "freq_weights"),
        (lambda rows: [poisson("dollars ~ age", rows).fit(scale="X2")], "estimated scale"),
        (lambda rows: [LinearRegression().fit(rows[COLUMNS], rows.wage)], "does not keep its data"),
        (lambda rows: [LinearRegression(), rows[COLUMNS], rows.wage], "not fitted"),
        (
            lambda rows: [LinearRegression().fit(rows[COLUMNS][:300], rows.wage[:300]), rows[COLUMNS], rows.wage],
            "differ",
        ),
        (lambda rows: [LinearRegression().fit(rows[COLUMNS], rows.wage), rows[COLUMNS], rows.wage[1:]], "not what"),
        (lambda rows: [LogisticRegression().fit(rows[COLUMNS], rows.rich), rows[COLUMNS], rows.rich], "penalised"),
        (lambda rows: [Ridge().fit(rows[COLUMNS], rows.wage), rows[COLUMNS], rows.wage], "cannot take a Ridge"),
        (lambda rows: [regdiag.fit(rows, "wage ~ age", by="gender")["male"]], "does not hold its rows"),
    ],
)
def test_a_model_that_a_refit_would_change_is_refused(people, arguments, words):
    with pytest.raises(regdiag.Error, match=words):
        regdiag.test(*arguments(people))


def test_a_fit_whose_file_has_changed_is_refused(people, tmp_path):
    people.to_csv(tmp_path / "people.csv")
    fit = regdiag.fit(tmp_path / "people.csv", "wage ~ age")
    assert regdiag.outliers(fit).model["n"] == 534
    people[1:].to_csv(tmp_path / "people.csv")
    with pytest.raises(regdiag.Error, match="have changed"):
        regdiag.outliers(fit)


def test_a_search_ends_with_a_fit(people, tmp_path):
    chosen = regdiag.select(people, "wage ~ education + age + married", weights="age", cov="hc1")
    chosen.fit.save(tmp_path / "fit.json")
    expected = smf.wls("wage ~ education + age", people, weights=people.age).fit(cov_type="HC1")
    np.testing.assert_allclose(regdiag.load(tmp_path / "fit.json").predict(people).prediction, expected.fittedvalues)
    np.testing.assert_allclose(chosen.fit.coefficients.std_error, expected.bse)


def test_a_cure_ends_with_a_fit():
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, 400)
    cured = regdiag.test(pd.DataFrame({"x": x, "y": (x - 2) ** 2 + x + random.normal(0, 0.3, 400)}), "y ~ x", cure=True)
    np.testing.assert_allclose(cured.fit.coefficients.estimate, cured.coefficients.estimate)
    assert cured.fit.predict(at={"x": 2}).prediction.item() == pytest.approx(2, abs=0.15)  # a line gives 3.3


@pytest.mark.parametrize("method", ["lasso", "average"])
@pytest.mark.parametrize("keywords", [{}, {"weights": "age"}, {"absorb": "sector"}])
def test_penalised_and_averaged_fits_predict_with_their_own_coefficients(people, tmp_path, method, keywords):
    people = people.assign(male=people.gender == "male", far=people.group + 1e6)
    penalty = {"lambda_": 0.4} if method == "lasso" else {}
    chosen = regdiag.select(people, "wage ~ education + male + far", method=method, **penalty, **keywords)
    estimates = chosen.coefficients.estimate.to_numpy()
    expected = people[["education", "male", "far"]].to_numpy(float) @ estimates[-3:]
    expected += (
        (people.wage - expected).groupby(people.sector).transform("mean") if len(estimates) == 3 else estimates[0]
    )
    chosen.fit.save(tmp_path / "fit.json")
    full = regdiag.fit(people, "wage ~ education + male + far", **keywords).predict(people)
    for fit in (chosen.fit, regdiag.load(tmp_path / "fit.json")):
        predicted = fit.predict(people)
        np.testing.assert_allclose(predicted.prediction, expected, rtol=1e-8)
        np.testing.assert_allclose(predicted.std_error, np.hypot(full.std_error, expected - full.prediction), rtol=1e-6)


def test_the_command_saves_a_lasso_fit_for_predictions_and_backtests(command, people, tmp_path):
    model = tmp_path / "lasso.json"
    command("select", "wages.csv", "log(wage) ~ education + age", "--method", "lasso", "--lambda", 0.1, "-o", model)
    intercept, *slopes = regdiag.load(model).coefficients.estimate
    errors = np.log(people.wage) - intercept - people[COLUMNS] @ slopes
    (first, *_) = command.json("predict", model, "--new", "wages.csv")["predictions"]
    assert first["original_mean"] == pytest.approx(np.exp(first["prediction"]) * np.exp(errors).mean())
    backtest = command.json("test", model, "--new", "wages.csv")["backtest"]
    assert backtest["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))


def test_a_small_fit_saves_what_it_fitted_though_the_array_under_its_data_changes():
    values = np.random.default_rng(0).normal(size=(50, 2))
    slope, intercept = np.polyfit(values[:, 1], values[:, 0], 1)
    fit = regdiag.fit(pd.DataFrame(values, columns=["y", "x"], copy=False), "y ~ x")
    values[:, 0] += 5
    assert fit.predict(at={"x": 1}).prediction.item() == pytest.approx(intercept + slope)
