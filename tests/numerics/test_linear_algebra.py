import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.numerics.arrays import lengths
from regdiag.numerics.r_factors import merge_r_factors, r_factor, r_factor_from_gram
from regdiag.numerics.rank import column_noise, inverse_form, span_of

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(0, 12))
def test_merged_triangles_are_that_of_the_whole(seed, cut):
    x = np.random.default_rng(seed).normal(size=(12, 5))
    merged = merge_r_factors(r_factor(x[:cut]), r_factor(x[cut:]))
    assert np.abs(merged) == pytest.approx(np.abs(np.linalg.qr(x, mode="r")))


@pytest.mark.parametrize("second", [[1, 1, 1 + 1e-6], [0, 0, 0], [1, 2, np.inf]])
def test_a_gram_product_is_not_trusted_where_it_loses_digits(second):
    x = np.column_stack([np.ones(3), second])
    assert r_factor_from_gram(x.T @ x) is None


@given(seeds, st.lists(st.integers(-40, 40), min_size=6, max_size=6))
def test_the_later_column_is_aliased_in_any_units(seed, exponents):
    a, b, c, d, y = np.random.default_rng(seed).normal(size=(5, 20))
    units = 10.0 ** np.array(exponents)
    x = np.column_stack([a, 0 * a, b, a - 3 * b, c, c + 1e-7 * d]) * units
    span = span_of(np.column_stack([x, y]), column_noise(lengths(x), lengths(x)))
    assert list(span.kept) == [True, False, True, False, True, True]
    plain = np.column_stack([a, b, c, d])
    assert x @ span.coefficients[:, 0] == pytest.approx(plain @ np.linalg.lstsq(plain, y)[0], abs=1e-6)


def test_inverse_form():
    assert inverse_form(np.array([[2.0, 1], [1, 2]]), np.array([1.0, 1])) == pytest.approx(2 / 3)
    assert inverse_form(np.ones((2, 2)), np.ones(2)) is None
    assert inverse_form(np.full((1, 1), np.nan), np.ones(1)) is None
