"""What the plots of `test` are drawn from."""

import numpy as np
import pandas as pd
import pytest

from regdiag.commands.test import figures
from regdiag.numerics.smoothing import local_trend
from tests.diagnostics.running import report

pytestmark = pytest.mark.usefixtures("without_cures")


@pytest.fixture
def plots(monkeypatch):
    """Gives the figures of a run by their titles."""
    drawn, draw = [], figures.test_figures
    monkeypatch.setattr(figures, "test_figures", lambda *given: drawn.append(draw(*given)) or drawn[-1])

    def of(data, formula, **options):
        report(data, formula, plot=True, **options)
        return {figure.title: figure for figure in drawn[-1][0]}

    return of


def test_a_turbulent_spell_is_shown_over_time(plots):
    x, e = np.random.default_rng(0).normal(size=(2, 400))
    t = np.arange(400)
    found = plots(pd.DataFrame({"y": x + e * (1 + 4 * (abs(t - 250) < 30)), "x": x, "t": t}), "y ~ x", time="t")
    (about_variance,) = [title for title, figure in found.items() if figure.topic == "variance"]
    assert about_variance == "Size of the residuals over time"
    line = found[about_variance].layers[-1]
    assert abs(line.x[np.argmax(line.y)] - 250) < 30
    assert [layer.name for layer in found["The series over time"].layers[1:]] == ["y", "x"]


def test_a_panels_lag_plot_pairs_only_neighbours_in_one_unit(plots):
    x, e = np.random.default_rng(0).normal(size=(2, 30))
    firm, year = np.divmod(np.arange(30), 6)
    data = pd.DataFrame({"y": x + e + 9 * firm, "x": x, "firm": firm, "year": year}).drop(index=8)
    found = plots(data, "y ~ x", unit="firm", time="year")
    assert np.isfinite(found["Residuals against their lag"].layers[1].x).sum() == 5 * 5 - 2
    assert found["Residuals by firm"].names == ["4", "3", "2", "1", "0"]


@pytest.mark.parametrize("seed", range(4))
def test_the_trend_does_not_overshoot_at_the_ends(seed):
    x = np.random.default_rng(seed).lognormal(size=150)
    for y in (np.exp(-2 * x), np.tanh(3 * x - 3)):
        grid, trend = local_trend(x, y)
        assert y.min() <= trend.min() <= trend.max() <= y.max()
        assert trend[[0, -1]] == pytest.approx(np.interp(grid[[0, -1]], np.sort(x), y[np.argsort(x)]), abs=0.1)
