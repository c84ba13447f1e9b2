"""a:b in the options that name a column of groups."""

import numpy as np
import pandas as pd
import pytest

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


@pytest.fixture
def rows():
    random = np.random.default_rng(0)
    pairs = [(a, b) for a in ("p", "q", "r", "s") for b in (9, 10, 11)]
    rows = pd.DataFrame([(*pair, t) for pair in pairs for t in range(12)], columns=["a", "b", "t"])
    return rows.assign(x=random.normal(size=144), y=random.normal(size=144)).sample(frac=1, random_state=0)


def pasted(rows):
    return rows.assign(pair=rows.a + ":" + rows.b.astype(str))


@pytest.mark.parametrize("name", ["fit", "test", "outliers", "select"])
@pytest.mark.parametrize(("keyword", "formula"), [("cluster", "y ~ x"), ("unit", "y ~ x + lag(x)")])
def test_a_combination_is_the_column_that_pastes_its_parts(rows, name, keyword, formula):
    time = {"time": "t"} if keyword == "unit" else {}
    ours, theirs = (getattr(regdiag, name)(pasted(rows), formula, **{keyword: by}, **time) for by in ("a:b", "pair"))
    assert ours.model["clusters"] == [12]
    pd.testing.assert_frame_equal(ours.coefficients, theirs.coefficients)


def test_groups_are_in_order_and_their_filters_pick_them(rows, tmp_path):
    rows.to_csv(path := tmp_path / "rows.csv.gz", index=False)
    fits = regdiag.fit(path, "y ~ .", by="a:b")
    assert list(fits)[:4] == ["p:9", "p:10", "p:11", "q:9"]
    alone = regdiag.fit(rows.query("a == 'q' & b == 10"), "y ~ t + x").coefficients
    pd.testing.assert_frame_equal(fits["q:10"].coefficients, alone)
    pd.testing.assert_frame_equal(regdiag.fit(path, "y ~ t + x", where=fits["q:10"].data["where"]).coefficients, alone)


def test_a_combined_unit_is_found_in_new_rows(rows):
    new = pasted(pd.DataFrame({"a": ["q", "p"], "b": [10, 9], "t": 12}))
    ours, theirs = (
        regdiag.predict(pasted(rows), "y ~ lag(y)", unit=unit, time="t", new=new).predictions
        for unit in ("a:b", "pair")
    )
    assert ours.prediction.notna().all()
    pd.testing.assert_frame_equal(ours, theirs)


def test_colons_in_labels_merge_no_groups_and_a_gap_drops_the_row(rows):
    rows = rows.assign(a=np.resize(["u:v", "u", None], 144), b=np.resize(["w", "v:w", "w"], 144))
    fit = regdiag.fit(rows, "y ~ .", cluster="a:b")
    assert (fit.model["clusters"], fit.model["n"], list(fit.coefficients.index)) == ([2], 96, ["Intercept", "t", "x"])


def test_a_column_of_that_very_name_comes_first_and_a_missing_part_is_named(rows):
    assert regdiag.fit(rows.assign(**{"a:b": rows.t % 5}), "y ~ x", cluster="a:b").model["clusters"] == [5]
    with pytest.raises(regdiag.Error, match="no column 'c'"):
        regdiag.fit(rows, "y ~ x", cluster="a:c")
