import numpy as np
import pytest

from tests.design.loading import least_squares, simulated


def test_significance_that_depends_on_the_errors_is_marked(regdiag):
    text = regdiag("fit", "state-crime.csv", "murder ~ urban").text
    assert "! urban is significant only with classical errors" in text


def test_fgls_shows_the_variance_model_and_the_gain(regdiag):
    text = regdiag("fit", "wages.csv", "wage ~ education + experience + gender", "--fgls", "linear").text
    for part in ("Weighted residual standard error", "Variance model: e²", "raised to the floor", "% smaller"):
        assert part in text


@pytest.mark.parametrize(
    ("relevant", "correlated", "reading"),
    [
        (1, 1, "leaving it out biases it by"),
        (1, 0, "it moves by only"),
        (0, 1, "no evidence of bias"),
        (0, 0, "neither its estimate nor its precision is at stake"),
    ],
)
def test_omit_says_which_case_holds(regdiag, table, relevant, correlated, reading):
    x, u, e = np.linalg.qr(np.random.default_rng(0).normal(size=(200, 3)))[0].T
    z = u + correlated * x
    assert reading in regdiag("fit", table(y=x + relevant * z + e, x=x, z=z), "y ~ x + z", "--omit", "z").text


@pytest.fixture
def figures(regdiag, monkeypatch):
    """The figure data of a command, by title."""

    def run(*arguments):
        reports = []
        monkeypatch.setattr("regdiag.cli.running.deliver", lambda report, _: reports.append(report))
        outcome = regdiag(*arguments, "--plot")
        assert outcome.status == 0, outcome.err
        return {figure.title: figure for figure in reports[0].figures}

    return run


def test_an_added_variable_plot_shows_the_residuals_on_the_others(figures, table):
    data = simulated()
    points = figures("fit", table(**data), "y ~ x + z")["Added variable: x"].layers[0]
    for found, values in [(points.x, data.x), (points.y, data.y)]:
        assert found == pytest.approx(values - np.polyval(least_squares(values, data.z)[::-1], data.z))


def test_the_curve_holds_the_other_columns_at_the_first_new_row(figures, table):
    data = simulated()
    found = figures("predict", table(**data), "y ~ x + I(x^2) + z", "--at", "x=1,z=2", "--on", "X")
    line, (a, b, c, d) = found["Predictions along x"].layers[3], least_squares(data.y, data.x, data.x**2, data.z)
    assert line.y == pytest.approx(a + b * line.x + c * line.x**2 + d * 2)
    assert found["Forecast intervals"].names == ["x=1,z=2"]


def test_there_is_no_curve_along_a_category(regdiag):
    message = regdiag.error("predict", "wages.csv", "wage ~ gender", "--at", "gender=male", "--on", "gender", "--plot")
    assert "gender is not a numeric regressor" in message


def test_a_model_without_slopes_shows_its_intercept(figures, table):
    assert figures("fit", table(y=[1, 2, 4], zero=0), "y ~ zero")["Coefficients"].names == ["Intercept"]


def test_omit_says_why_relevance_is_untested(regdiag):
    text = regdiag("fit", "wages.csv", "wage ~ age + sector", "--omit", "sector", "--cluster", "gender").text
    assert "cannot be tested: 2 clusters can test at most 1 restriction" in text


def test_omit_leaves_out_a_cost_that_is_undefined(regdiag, table):
    outcome = regdiag("fit", table(**simulated(24)), "y ~ t * g + w", "--omit", "w", "--cluster", "g")
    assert "confounder" in outcome.text
    assert "nan" not in outcome.text
