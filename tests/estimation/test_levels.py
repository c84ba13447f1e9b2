"""The short cut for a factor of many levels must change nothing but the time."""

import numpy as np
import pandas as pd
import pytest

from regdiag.estimation.levels import Split


@pytest.fixture
def panel(table):
    random = np.random.default_rng(3)
    firm = np.append(random.integers(60, size=399), 60)  # the last firm has one row, of leverage 1
    x = random.normal(size=400) + firm / 20
    return table(
        y=x + np.sin(firm) + random.normal(size=400) * (1 + np.abs(x)),
        x=x,
        stamp=1.7e9 + random.integers(1000, size=400),
        size=np.sqrt(firm),  # constant within firms, so aliased
        firm=[f"f{each:02}" for each in firm],
        year=random.integers(4, size=400),
        w=random.uniform(0.2, 3, 400),
    )


def numbers(report):
    if isinstance(report, dict):
        return [
            each for key, value in report.items() if key not in ("predictor", "checksum") for each in numbers(value)
        ]
    if isinstance(report, list):
        return [each for value in report for each in numbers(value)]
    return [] if isinstance(report, str) else [np.nan if report is None else float(report)]


@pytest.mark.parametrize(
    "arguments",
    [
        ("fit",),
        ("fit", "--weights", "w", "--cov", "hc3"),
        ("fit", "--cov", "hc1", "--restrict", "x = 1"),
        ("fit", "--cluster", "year", "--omit", "stamp"),
        ("fit", "--resistant", "--weights", "w"),
        ("test", "--weights", "w", "--test", "reset,breusch-pagan,white-reduced"),
        ("test", "--test", "reset-robust,squares,skedastic-wald", "--skedastic", "firm + x + I(x > 0)"),
        ("test", "--restrict", "x = 1", "--cov", "hc2", "--test", "reset,breusch-pagan"),
        ("outliers", "--without", "1,2,400"),
        ("predict", "--weights", "w", "--at", "x=1,stamp=1700000100,firm=f04,year=2,size=2,w=2"),
    ],
)
def test_the_results_are_those_of_the_plain_path(regdiag, panel, monkeypatch, arguments):
    command, *options = arguments
    typed = (command, panel, "y ~ x + stamp + firm + factor(year) + size", *options, "--chunk-rows", 64)
    taken = []
    monkeypatch.setattr(Split, "extent", lambda self, plain=Split.extent: taken.append(self) or plain(self))
    quick = regdiag.json(*typed)
    assert taken
    monkeypatch.setattr(Split, "of", lambda layout: None)
    assert numbers(quick) == pytest.approx(numbers(regdiag.json(*typed)), rel=1e-7, abs=1e-9, nan_ok=True)


def test_a_column_that_is_constant_within_large_levels_is_aliased(regdiag, tmp_path):
    """A long sum of one value drifts, and the drift must not pass for variation within the level."""
    random = np.random.default_rng(0)
    firm = np.repeat(np.arange(60), [60_000] * 2 + [5] * 58)
    columns = {"y": random.normal(size=len(firm)), "firm": firm, "size": random.uniform(size=60)[firm]}
    pd.DataFrame(columns).to_parquet(tmp_path / "panel.parquet")
    report = regdiag.json("fit", tmp_path / "panel.parquet", "y ~ factor(firm) + size", "--chunk-rows", 10**6)
    assert report["model"]["aliased"] == ["size"]


@pytest.mark.parametrize("cov", ["cr1", "cr2", "cr3"])
@pytest.mark.parametrize("cluster", ["g", "nest", "across"])
def test_clusters_cut_down_by_level_give_the_same_errors(regdiag, table, monkeypatch, cov, cluster):
    random = np.random.default_rng(3)
    g, (x, y) = random.integers(55, size=700), random.normal(size=(2, 700))
    path = table(g=g, nest=g // 4, across=random.integers(9, size=700), x=x, y=y, w=np.exp(x))
    given = "fit", path, "y ~ x + I(x^2) + factor(g)", "--weights", "w", "--cluster", cluster, "--cov", cov
    quick = pd.DataFrame(regdiag.json(*given, "--chunk-rows", 90)["coefficients"])
    monkeypatch.setattr("regdiag.estimation.levels.Split.of", lambda _: None)
    pd.testing.assert_frame_equal(quick, pd.DataFrame(regdiag.json(*given)["coefficients"]), rtol=1e-6)
