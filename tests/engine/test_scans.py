"""Every scan gives the answer for the whole column, however the rows are split into parts and blocks."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.engine import groups
from regdiag.engine.columns import RowWise, extent, factor, factor_quickly, gram, moments
from regdiag.engine.dataset import Dataset, Part
from regdiag.engine.gather import gather, order_statistics, quantiles, top
from regdiag.engine.runner import Job
from regdiag.engine.threads import Threads
from regdiag.engine.windows import factor_windows, lagged, windows
from regdiag.numerics.arrow import texts

N = 60
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(N, 3)) + np.array([0, 5, -2])
TIED = RANDOM.integers(0, 9, N).astype(float)

splits = st.tuples(st.lists(st.integers(0, N), max_size=8), st.integers(1, N))


def run(plan, split):
    """Each block is an array of row numbers. Equal cuts make parts without rows."""
    cuts, size = split
    with Threads(2, 1 << 20) as runner:
        jobs = [Job(lambda rows=rows: [(rows, None)]) for rows in np.split(np.arange(N), sorted(cuts))]
        parts = Dataset(runner, [Part(held) for ((held, _),) in runner.keep(jobs, "")])
        return parts.expand(lambda rows: (rows[i : i + size] for i in range(0, len(rows), size))).run(plan)


@given(splits, st.integers(1, 9), st.sampled_from([4, 7, 70]))
def test_the_gram_product_of_columns_made_a_few_rows_at_a_time(split, rows_at_once, width):
    mixing = np.random.default_rng(width).normal(size=(3, width))
    made = RowWise(
        lambda rows: (X[rows], TIED[rows]), lambda matrix, x, tied: np.copyto(matrix, x @ mixing + tied[:, None]), width
    )
    whole = X @ mixing + TIED[:, None]
    with mock.patch("regdiag.engine.columns._ROWS_IN_CACHE", rows_at_once):
        assert run(gram(made), split) == pytest.approx(whole.T @ whole)
    assert made(np.arange(N)) == pytest.approx(whole)


@given(splits)
def test_extent(split):
    found = run(extent(X.__getitem__), split)
    assert (found.n, list(found.low), list(found.high)) == (N, list(X.min(axis=0)), list(X.max(axis=0)))
    assert found.mean == pytest.approx(X.mean(axis=0))


@given(splits)
def test_mean_of_a_constant_is_exact(split):
    assert run(extent(lambda rows: np.full(len(rows), 0.1)), split).mean == 0.1


@given(splits, st.sampled_from([0, 1e6]))
def test_moments(split, offset):
    found, centred = run(moments(lambda rows: X[rows, 0] + offset), split), X[:, 0] - X[:, 0].mean()
    assert [found.squares, found.cubes, found.fourths] == pytest.approx([(centred**p).sum() for p in (2, 3, 4)])
    assert found.deviation == pytest.approx(centred.std())


@given(splits)
def test_gram(split):
    assert run(gram(X.__getitem__), split) == pytest.approx(X.T @ X)


@pytest.mark.parametrize("method", [factor, factor_quickly])
@given(splits, st.sampled_from([0, 1e7]))
def test_triangle(method, split, offset):
    found = run(method(lambda rows: X[rows] + offset), split)
    assert np.abs(found) == pytest.approx(np.abs(np.linalg.qr(X + offset, mode="r")), rel=1e-6, abs=1e-6)


@given(splits)
def test_gather(split):
    assert np.array_equal(run(gather(X.__getitem__), split), X)


@given(splits, st.integers(1, N + 5))
def test_top_prefers_the_earlier_row(split, count):
    found = run(top(lambda rows: np.column_stack([TIED[rows], rows]), count), split)
    assert list(found[:, 1]) == sorted(range(N), key=lambda row: -TIED[row])[:count]


@pytest.mark.parametrize("values", [X[:, 0], np.sort(X[:, 0]), TIED], ids=["random", "sorted", "tied"])
@given(splits, st.integers(1, N))
def test_order_statistics_are_exact_from_any_sketch(values, split, sketch_size):
    found = run(order_statistics(values.__getitem__, range(N), N, sketch_size), split)
    assert list(found) == sorted(values)


@given(splits)
def test_quantiles(split):
    shares = np.linspace(0, 1, 8)
    assert run(quantiles(lambda rows: X[rows, 0], shares, N), split) == pytest.approx(np.quantile(X[:, 0], shares))


@given(splits, st.sampled_from([0, 10, 1000]))
def test_group_sums(split, backlog):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(groups, "_SMALLEST_BACKLOG", backlog)
        labels, sums = run(groups.group_sums(lambda rows: texts(map(str, TIED[rows])), X.__getitem__), split)
    first_seen = list(dict.fromkeys(TIED))
    assert labels.to_pylist() == list(map(str, first_seen))
    assert sums == pytest.approx(np.array([X[label == TIED].sum(axis=0) for label in first_seen]))


@given(splits, st.integers(0, N - 1), st.booleans(), st.booleans())
def test_each_window_is_seen_once_and_in_order(split, lags, before, after):
    def listed(rows):
        return [list(rows[i : i + lags + 1]) for i in range(len(rows) - lags)]

    found = run(windows(lambda rows: rows + 1.0, lags, listed, zeros_before=before, zeros_after=after), split)
    assert found == listed([0] * lags * before + list(range(1, N + 1)) + [0] * lags * after)


@given(splits, st.integers(1, 5), st.sampled_from([0, 1e6]))
def test_triangle_of_lags(split, lags, offset):
    series = X[:, 0] + offset
    found = run(factor_windows(series.__getitem__, lags, lambda rows: lagged(rows, lags).copy()), split)
    whole = np.column_stack([series[lags - back : N - back] for back in range(1, lags + 1)])
    assert np.abs(found) == pytest.approx(np.abs(np.linalg.qr(whole, mode="r")), rel=1e-6, abs=1e-6)
