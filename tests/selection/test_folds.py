import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.selection.assignment import shuffled
from tests.selection.refitting import plain_data, score


@given(st.integers(1, 3000), st.integers(0, 2**40))
def test_shuffling_is_a_permutation_whatever_the_block(n, seed):
    places = shuffled(np.arange(n), n, seed)
    assert sorted(places) == list(range(n))
    assert list(shuffled(np.arange(n // 2, n), n, seed)) == list(places[n // 2 :])


def test_neighbouring_rows_share_a_fold_by_chance_alone():
    folds = shuffled(np.arange(100_000), 100_000, 0) % 10
    for lag in (1, 10, 317):
        assert np.mean(folds[lag:] == folds[:-lag]) == pytest.approx(0.1, abs=0.005)


@pytest.fixture
def cv_score(regdiag, table):
    def run(data, *options):
        path = table(**data.columns)
        report = regdiag.json("select", path, data.formula, "--criterion", "cv", "--keep", "x1 + x2", *options)
        return report["selected"]["score"]

    return run


def test_random_folds_depend_on_the_seed_alone(cv_score):
    data = plain_data(0, 2)
    assert cv_score(data, "--chunk-rows", 7, "--threads", 2) == pytest.approx(cv_score(data), rel=1e-12)
    assert cv_score(data, "--seed", 1) != pytest.approx(cv_score(data), rel=1e-6)


def test_as_many_folds_as_rows_is_leave_one_out(cv_score):
    data = plain_data(0, 2, n=25)
    assert cv_score(data, "--folds", 25) == pytest.approx(score(data, data.terms, "loo"))


def test_folds_are_consecutive_in_time(cv_score):
    data = plain_data(0, 2)
    time = np.random.default_rng(0).permutation(data.n)
    data.columns |= {"t": time, "fold": time // 30}
    assert cv_score(data, "--time", "t", "--folds", 4) == pytest.approx(score(data, data.terms, "cv"))


def test_folds_keep_clusters_whole(cv_score):
    data = plain_data(0, 2)
    clusters = data.columns["fold"]
    found = cv_score(data, "--cluster", "fold", "--folds", 2, "--chunk-rows", 7)
    possible = []
    for partner in "jkl":
        data.columns["fold"] = np.isin(clusters, ["i", partner])
        possible.append(pytest.approx(score(data, data.terms, "cv")))
    assert found in possible


def test_too_few_units_for_the_folds_is_an_error(regdiag):
    assert "13 rows" in regdiag.error("select", "cement.csv", "heat ~ .", "--criterion", "cv", "--folds", 14)
    options = ["--criterion", "cv", "--fold-column", "union", "--where", "union == 'no'"]
    assert "only 1 union value" in regdiag.error("select", "wages.csv", "wage ~ age", *options)
