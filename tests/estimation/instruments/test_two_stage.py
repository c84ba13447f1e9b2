"""Two-stage least squares against R's AER::ivreg, and its tests against their definitions."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import regdiag as api
from tests.design.loading import SAMPLE_DATA, column

REFERENCE = json.loads((Path(__file__).parent / "reference.json").read_text())
FORMULA, INSTRUMENT = "log(wage) ~ education + age + black", "education ~ near_college + urban + south"
TWO = {
    "formula": "log(wage) ~ education + experience + black",
    "instrument": "education + experience ~ near_college + urban + south + age + I(age^2)",
}
CASES = {
    "classical": {},
    "hc1": {"cov": "hc1"},
    "weights": {"weights": "w"},
    "cluster": {"cluster": "g"},
    "hac": {"cov": "hac", "hac_lags": 3, "time": "t"},
    "absorbed": {"formula": "log(wage) ~ education + black", "absorb": "age"},
    "two": TWO,
    "category": {"formula": "log(wage) ~ education + black", "instrument": "education ~ factor(place)"},
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def men():
    frame = pd.read_csv(SAMPLE_DATA / "schooling.csv").head(600)
    t = np.arange(1, 601)
    return frame.assign(w=1 + frame.age % 3, g=t % 40, t=t, place=frame.south + 2 * frame.urban)


def fit(data, formula=FORMULA, instrument=INSTRUMENT, **options):
    return api.fit(data, formula, instrument=instrument, **options).to_dict()


def result(data, name, formula=FORMULA, instrument=INSTRUMENT, **options):
    (record,) = api.test(data, formula, instrument=instrument, test=name, **options).to_dict()["tests"]
    return record


def matrices(men):
    one = np.ones(len(men))
    z = np.column_stack([one, men[["age", "black", "near_college", "urban", "south"]]])
    return np.log(men.wage.to_numpy()), np.column_stack([one, men[["education", "age", "black"]]]), z


def two_stage(y, x, z):
    projected = z @ np.linalg.lstsq(z, x)[0]
    slopes = np.linalg.lstsq(projected, y)[0]
    return slopes, y - x @ slopes, projected


def rss(y, x):
    return ((y - x @ np.linalg.lstsq(x, y)[0]) ** 2).sum()


@pytest.mark.parametrize("case", CASES)
def test_against_r(men, case):
    expected, options = REFERENCE[case], CASES[case]
    report = fit(men, **options, chunk_rows=250)
    listed = slice(1 if case == "absorbed" else 0, None)
    assert column(report) == pytest.approx(expected["estimate"][listed], rel=1e-8)
    assert column(report, "std_error") == pytest.approx(expected["std_error"][listed], rel=1e-8)
    if "first_stage" in expected:
        assert column(report, "f_statistic", "first_stage") == pytest.approx(expected["first_stage"], rel=1e-8)
        assert result(men, "wu-hausman", **options)["statistic"] == pytest.approx(expected["wu_hausman"], rel=1e-7)
    if case in ("classical", "absorbed", "two", "category"):
        assert result(men, "sargan", **options)["statistic"] == pytest.approx(expected["sargan"], rel=1e-8)


def test_predictions_need_no_instruments(men, tmp_path):
    fitted = api.fit(men, FORMULA, instrument=INSTRUMENT)
    fitted.save(tmp_path / "fit.json")
    for model in (fitted, api.load(tmp_path / "fit.json")):
        row = model.predict(pd.DataFrame({"education": [16], "age": [30], "black": [1]})).iloc[0]
        assert [row.prediction, row.std_error] == pytest.approx(
            [REFERENCE["prediction"], REFERENCE["prediction_error"]]
        )
        assert not row.extrapolation


def test_the_delta_method(men):
    (record,) = fit(men, cov="hc1", estimate="gain = 100 * (exp(4 * education) - 1) / age")["estimates"]
    assert record["name"] == "gain"
    assert [record["estimate"], record["std_error"]] == pytest.approx(REFERENCE["delta"])
    assert record["conf_high"] == pytest.approx(record["estimate"] + stats.t.ppf(0.975, 596) * record["std_error"])


@pytest.mark.parametrize("case", ["hc1", "cluster", "weights"])
def test_hansen_j_is_the_two_step_criterion(men, case):
    root = np.sqrt(men.w.to_numpy()) if case == "weights" else np.ones(len(men))
    y, x, z = ((each.T * root).T for each in matrices(men))
    scores = z * two_stage(y, x, z)[1][:, None]
    if case == "cluster":
        scores = pd.DataFrame(scores).groupby(men.g).sum().to_numpy()
    weight = np.linalg.inv(scores.T @ scores)
    moments = z.T @ (y - x @ np.linalg.solve(x.T @ z @ weight @ z.T @ x, x.T @ z @ weight @ z.T @ y))
    options = CASES[case] if case != "weights" else {"weights": "w", "cov": "hc3"}
    assert result(men, "sargan", **options)["statistic"] == pytest.approx(moments @ weight @ moments, rel=1e-7)


@pytest.mark.parametrize("cov", ["classical", "hc3", "ewc"])
def test_the_anderson_rubin_limits_are_where_p_is_alpha(men, cov):
    noise = np.random.default_rng(1).normal(size=(2, 600))
    men = men.assign(urban=men.education + 9 * noise[0], south=men.education + 9 * noise[1])
    options = {"cov": cov, "instrument": "education ~ urban + south", "time": "t"}
    limits = result(men, "anderson-rubin", **options)["details"]
    assert limits["conf_low"] < limits["conf_high"]
    for limit in (limits["conf_low"], limits["conf_high"]):
        shifted = men.assign(y=np.log(men.wage) - limit * men.education)
        tested = api.test(shifted, "y ~ age + black + urban + south", hypothesis="urban, south", cov=cov, time="t")
        assert tested.to_dict()["tests"][0]["p_value"] == pytest.approx(0.05, rel=1e-6)


@pytest.mark.parametrize("instruments", ["sin(t)", "urban + south"])
def test_useless_and_invalid_instruments_leave_no_interval(men, instruments):
    tested = api.test(men, FORMULA, instrument=f"education ~ {instruments}", test="anderson-rubin")
    details = tested.to_dict()["tests"][0]["details"]
    assert (details["conf_low"], details["conf_high"]) == (None, None)


def test_columns_that_each_look_strong_are_weak_together():
    random = np.random.default_rng(0)
    a, b, u, v, e = random.normal(size=(5, 300))
    data = pd.DataFrame({"y": e + u, "p": a + b + u, "q": a + b + v, "a": a, "b": b})
    model = {"formula": "y ~ p + q", "instrument": "p + q ~ a + b"}
    assert column(fit(data, **model), "f_statistic", "first_stage").min() > 100
    one, z = np.ones((300, 1)), np.column_stack([np.ones(300), a, b])
    freed = [two_stage(data[x], np.column_stack([one, data[other]]), z)[1] for x, other in ("pq", "qp")]
    expected = min((rss(each, one) - rss(each, z)) / (rss(each, z) / 297) for each in freed)
    record = result(data, "first-stage", **model)
    assert (record["statistic"], record["df"]) == (pytest.approx(expected), [1, 297])
    assert expected < 10
    assert "weak" in str(api.fit(data, **model))


def test_pagan_hall(men):
    y, x, z = matrices(men)
    _, e, projected = two_stage(y, x, z)
    n, psi = len(y), z[:, 1:] - z[:, 1:].mean(axis=0)
    variance, third, fourth = ((e**power).mean() for power in (2, 3, 4))
    d, gamma = psi.T @ (e**2 - variance) / n, psi.T @ (x * e[:, None]) / n
    bread = np.linalg.inv(projected.T @ projected / n)
    crossed = -2 * third * (psi.T @ projected / n) @ bread @ gamma.T
    b = (fourth - variance**2) * psi.T @ psi / n + crossed + crossed.T + 4 * variance * gamma @ bread @ gamma.T
    record = result(men, "breusch-pagan")
    assert (record["statistic"], record["df"]) == (pytest.approx(n * d @ np.linalg.solve(b, d)), [5])


def test_pesaran_taylor_and_added_terms(men):
    y, x, z = matrices(men)
    slopes, _, projected = two_stage(y, x, z)
    forecast = projected @ slopes - (projected @ slopes).mean()
    for record, added in [
        (result(men, "reset"), np.column_stack([forecast**2, forecast**3])),
        (
            result(men, "added", add="I(age^2) + near_junior_college"),
            np.column_stack([men.age**2, men.near_junior_college]),
        ),
    ]:
        slopes, e, projected = two_stage(y, np.hstack([x, added]), np.hstack([z, added]))
        covariance = e @ e / (len(y) - 6) * np.linalg.inv(projected.T @ projected)
        assert record["statistic"] == pytest.approx(
            slopes[4:] @ np.linalg.solve(covariance[4:, 4:], slopes[4:]) / 2, rel=1e-5
        )


@pytest.mark.parametrize(
    "name", ["first-stage", "wu-hausman", "sargan", "anderson-rubin", "reset", "breusch-pagan", "white-reduced"]
)
def test_units_and_offsets_do_not_matter(men, name):
    moved = men.assign(
        wage=men.wage * 1e9, education=1e-6 * men.education + 1, urban=men.urban * 1e8, south=men.south + 1e6
    )
    assert result(moved, name, cov="hc1")["statistic"] == pytest.approx(
        result(men, name, cov="hc1")["statistic"], rel=1e-5
    )


def test_a_factor_of_many_levels_among_the_controls(men):
    data = men.assign(h=men.t % 60)
    listed, absorbed = fit(data, FORMULA + " + factor(h)", cov="hc1"), fit(data, absorb="h", cov="hc1")
    for field in ("estimate", "std_error"):
        assert column(listed, field)[1:4] == pytest.approx(column(absorbed, field))
    assert listed["summary"]["r_squared"] == pytest.approx(absorbed["summary"]["r_squared"])


@pytest.mark.parametrize(
    ("formula", "instrument", "message"),
    [
        ("education + age", "education + age ~ urban", "too few instruments: 1 for 2"),
        ("education + age", "education + age ~ urban + I(2 * urban)", "too few instruments: 1 for 2"),
        ("education + age", "education ~ I(age + 1)", "too few instruments: 0 for 1"),
        ("education + age", "education ~ age", "not a term of the formula"),
        ("education", "education ~ education", "education cannot be an instrument: it is endogenous"),
        ("education", "education ~ log(education)", "made from education"),
        ("education", "education ~ wage", "is the response"),
        ("education + age", "education ~ experience", "explain education exactly"),
        ("education * black", "education ~ urban", "education:black is made from education"),
        ("education", "educaton ~ urban", "no column 'educaton'"),
        ("education", "age ~ urban", "age as endogenous, but it is not a term"),
        ("education", "urban", "endogenous terms ~ outside instruments"),
        ("education", "education ~ .", "cannot use '.'"),
    ],
)
def test_bad_instruments(men, formula, instrument, message):
    with pytest.raises(api.Error, match=message):
        fit(men, f"log(wage) ~ {formula}", instrument)


def test_an_interaction_may_be_endogenous_beside_its_exogenous_part(men):
    report = fit(men, "log(wage) ~ education * black", "education + education:black ~ urban + urban:black")
    x = np.column_stack([np.ones(600), men.education, men.black, men.education * men.black])
    z = np.column_stack([np.ones(600), men.urban, men.black, men.urban * men.black])
    assert column(report) == pytest.approx(two_stage(np.log(men.wage), x, z)[0])


def test_serial_correlation_allows_for_the_estimates(men):
    """Cumby and Huizinga's statistic, from its matrices."""
    y, x, z = matrices(men)
    _, e, projected = two_stage(y, x, z)
    lags = np.column_stack([np.append(np.zeros(lag), e[:-lag]) for lag in (1, 2)])
    freed = lags - projected @ np.linalg.solve(projected.T @ projected, x.T @ lags)
    sums, scores = lags.T @ e, freed * e[:, None]
    found = result(men, "breusch-godfrey", time="t", lags=2, chunk_rows=250)
    assert found["statistic"] == pytest.approx(sums @ np.linalg.solve(freed.T @ freed, sums) / np.mean(e**2))
    robust = stats.chi2.sf(sums @ np.linalg.solve(scores.T @ scores, sums), 2)
    assert found["details"]["robust_p_value"] == pytest.approx(robust)


def test_a_break_is_tested_on_the_projected_regressors(men):
    y, x, z = matrices(men)
    slopes, e, projected = two_stage(y, x, z)
    target, wider = projected @ slopes + e, np.hstack([projected, projected * (men.t > 300).to_numpy()[:, None]])
    expected = (e @ e - rss(target, wider)) / 4 / (rss(target, wider) / (len(y) - 8))
    assert result(men, "chow", time="t", break_after="300")["statistic"] == pytest.approx(expected)


def test_the_first_stage_is_plotted(men):
    _, x, z = matrices(men)
    axes = api.fit(men, FORMULA, instrument=INSTRUMENT).plot().axes
    (first,) = [each for each in axes if "outside instruments" in each.get_xlabel()]
    points = max((line.get_xydata() for line in first.lines), key=len)
    assert (points**2).sum(axis=0) == pytest.approx([rss(x[:, 1], z[:, :3]) - rss(x[:, 1], z), rss(x[:, 1], z[:, :3])])


def test_an_exact_fit_with_a_weak_instrument_has_no_anderson_rubin_limits():
    x, z = np.random.default_rng(0).normal(size=(2, 200))
    with pytest.warns(UserWarning, match="exact"):
        report = api.test(pd.DataFrame({"y": 2 * x, "x": x, "z": z}), "y ~ x", instrument="x ~ z").to_dict()
    (effect,) = report["effects"]
    assert (effect["given"]["estimate"], effect["checked"]) == (pytest.approx(2), None)
