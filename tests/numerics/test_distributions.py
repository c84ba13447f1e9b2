import math

import numpy as np
import pytest
from scipy import stats

from regdiag.numerics.distributions import chi_squared_p, f_p, holm, normal_p, t_critical, two_sided_t_p
from regdiag.numerics.hashing import uniform_at
from regdiag.numerics.limit_distributions import negative_form_p
from regdiag.numerics.quadrature import GaussRule
from regdiag.numerics.smoothing import local_trend


def test_far_tails_keep_their_digits():
    found = [chi_squared_p(1000, 2), f_p(1e60, 2, 2), two_sided_t_p(-1e80, 1), normal_p(30)]
    closed_forms = [math.exp(-500), 1e-60, 2e-80 / math.pi, math.erfc(30 / math.sqrt(2)) / 2]
    assert found == pytest.approx(closed_forms, rel=1e-10, abs=0)


def test_t_critical():
    assert t_critical(0.9, 1) == pytest.approx(math.tan(0.45 * math.pi))
    assert math.isnan(t_critical(0.9, 0))


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6, 0.7])) == pytest.approx([0.12, 0.05, 0.12, 1, 1])


@pytest.mark.parametrize(("above", "below", "ratio"), [(1, 1, 1), (3, 20, 0.1), (40, 60, 0.02), (5, 5, 30)])
def test_a_quadratic_form_with_two_eigenvalues_follows_f(above, below, ratio):
    eigenvalues = np.array([1 / above] * above + [-ratio / below] * below)
    assert negative_form_p(eigenvalues) == pytest.approx(stats.f.cdf(ratio, above, below), rel=1e-6, abs=0)


def test_draws_are_splitmix64_at_each_position():
    assert uniform_at(np.array([1, 0]), seed=0) == pytest.approx(
        [0x6E789E6AA1B965F4 / 2**64, 0xE220A8397B1DCDAF / 2**64]
    )
    assert stats.kstest(uniform_at(np.arange(5000), seed=3), "uniform").pvalue > 0.01


@pytest.mark.parametrize("distinct", [1, 3, 500])
def test_merged_gauss_rules_keep_the_mean_of_a_smooth_function(distinct):
    random = np.random.default_rng(0)
    values = random.choice(random.standard_t(5, distinct), 500)
    rule = GaussRule.of(values[:170], np.ones(170)).merge(GaussRule.of(values[170:], np.ones(330)))
    assert len(rule.nodes) <= 20
    assert rule.weights @ np.exp(rule.nodes) == pytest.approx(np.exp(values).sum(), rel=1e-10)


def test_the_trend_of_a_line_is_the_line():
    x = 1.7e9 + np.random.default_rng(0).uniform(0, 100, 80)
    grid, trend = local_trend(x, 2 * (x - 1.7e9))
    assert trend == pytest.approx(2 * (grid - 1.7e9), abs=0.01)


DFS = [0.3, 1, 2, 3, 7.5, 23, 24, 100, 1992, 2e6, 1e9]
TAILS = [1 - 1e-9, 0.999, 0.7, 0.5, 0.3, 0.08, 0.05, 1e-3, 1e-12]


@pytest.mark.parametrize("df", DFS)
def test_t_matches_scipy(df):
    statistics = np.array([0, 1e-5, 0.5, 1, -1.73, 1.74, 3, -9, 30, np.inf, np.nan])
    expected = 2 * stats.t.sf(np.abs(statistics), df)
    assert two_sided_t_p(statistics, df) == pytest.approx(expected, rel=1e-11, abs=0, nan_ok=True)
    for copies in (20, 2_000):
        many = two_sided_t_p(np.tile(statistics, (copies, 1)), df)
        assert many[-1] == pytest.approx(expected, rel=1e-11, abs=0, nan_ok=True)
    for level in (0.001, 0.02, 0.5, 0.95, 0.999, 1 - 2**-40):
        assert t_critical(level, df) == pytest.approx(stats.t.isf((1 - level) / 2, df), rel=1e-11)


@pytest.mark.parametrize("df", DFS[:-1])
def test_chi_squared_and_f_match_scipy(df):
    for statistic in stats.chi2.isf(TAILS, df):
        assert chi_squared_p(statistic, df) == pytest.approx(stats.chi2.sf(statistic, df), rel=1e-9, abs=0)
        for below in DFS[:-1]:
            expected = stats.f.sf(statistic / df, df, below)
            assert f_p(statistic / df, df, below) == pytest.approx(expected, rel=1e-9, abs=1e-250)


def test_the_ends_of_the_distributions():
    assert [f_p(-1, 2, 3), f_p(0, 2, 3), f_p(np.inf, 2, 3), chi_squared_p(1e300, 5)] == [1, 1, 0, 0]
    assert np.isnan([f_p(np.nan, 2, 3), f_p(1, 0, 3), f_p(1, 2, 0), f_p(1, 2, np.nan), two_sided_t_p(1, -1)]).all()
    assert t_critical(0.95, np.inf) == pytest.approx(1.959963984540054, rel=1e-14)
