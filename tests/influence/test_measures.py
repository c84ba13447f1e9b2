"""Each row's measures, against R and against leaving the row out."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.influence import ranking
from tests.diagnostics.definitions import columns

REFERENCE = json.loads((Path(__file__).parents[1] / "diagnostics" / "reference.json").read_text())["influence"]
CRIME = ("outliers", "state-crime.csv", "murder ~ poverty + single", "--id", "state")


@pytest.mark.parametrize("chunks", [(), ("--chunk-rows", 7)], ids=["whole", "chunked"])
@pytest.mark.parametrize("name", REFERENCE)
def test_measures_match_r(regdiag, name, chunks):
    case = REFERENCE[name]
    rows = regdiag.json(*case["arguments"], "--top", 99, *chunks)["rows"]
    distances = [row["cooks_distance"] for row in rows]
    assert distances == sorted(distances, reverse=True)
    rows.sort(key=lambda row: row["row"])
    for key, expected in case["measures"].items():
        assert [row[key] for row in rows] == pytest.approx(expected, rel=1e-8, abs=0), key
    dfbetas = [[value for value in row["dfbetas"].values() if value is not None] for row in rows]
    assert np.array(dfbetas) == pytest.approx(np.array(case["dfbetas"]), rel=1e-8)


def test_a_restricted_fit_has_the_measures_of_the_substituted_model(regdiag, table):
    path = table(**columns(40))
    restricted = regdiag.json("outliers", path, "y ~ x + z", "--restrict", "x + z = 2")["rows"]
    substituted = regdiag.json("outliers", path, "y ~ I(x - z) + offset(2*z)")["rows"]
    for key in ("row", "fitted", "studentized", "leverage", "cooks_distance", "covratio", "p_bonferroni"):
        assert [row[key] for row in restricted] == pytest.approx([row[key] for row in substituted]), key


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_rows_file_holds_every_row_as_the_report_does(regdiag, tmp_path, suffix):
    path = tmp_path / f"rows.{suffix}"
    report = regdiag.json(*CRIME, "--where", "state != 'Alaska'", "--top", 99, "--rows", path, "--chunk-rows", 7)
    written = pd.read_csv(path) if suffix == "csv" else pd.read_parquet(path)
    expected = pd.json_normalize(report["rows"]).sort_values("row", ignore_index=True)
    assert list(written["row"]) == [1, *range(3, 52)]
    assert list(written["flags"].fillna("")) == [";".join(flags) for flags in expected.pop("flags")]
    pd.testing.assert_frame_equal(written[expected.columns], expected, check_dtype=False, rtol=1e-12)


def test_flagged_rows_are_listed_beyond_top_and_trip_the_gate(regdiag):
    report = regdiag.json(*CRIME, "--top", 0, "--cook", 0.3, "--fail-on", "flagged", status=1)
    assert [(row["id"], row["flags"]) for row in report["rows"]] == [
        ("District of Columbia", ["influential", "outlier"]),
        ("Mississippi", ["influential"]),
    ]
    assert (report["flagged"], report["refit"]["without"]) == (2, [9, 25])
    assert regdiag.json(*CRIME, "--cook", 5, "--alpha", 0.001, "--fail-on", "flagged")["flagged"] == 0


def test_the_list_of_flagged_rows_has_a_limit_but_their_count_does_not(regdiag, table):
    report = regdiag.json("outliers", table(**columns(1_100)), "y ~ x", "--cook", 1e-30)
    assert (len(report["rows"]), report["flagged"], report["refit"]) == (ranking.MOST_FLAGGED_LISTED, 1_100, None)


def test_a_row_of_leverage_one_comes_first_with_nulls(regdiag, table):
    first = regdiag.json("outliers", table(**columns(30)), "y ~ x + I(t == 7)")["rows"][0]
    assert (first["row"], first["leverage"], first["residual"], first["flags"]) == (8, 1, 0, ["fixes-coefficient"])
    undefined = [first[key] for key in ("standardized", "studentized", "cooks_distance", "dffits", "p_bonferroni")]
    assert {*undefined, *first["dfbetas"].values()} == {None}


def test_an_exact_fit_has_only_leverages(regdiag, table):
    report = regdiag.json("outliers", table(**columns(30)), "I(0.3 + 0.7*x) ~ x")
    assert (report["flagged"], report["refit"]) == (0, None)
    assert {(row["residual"], row["cooks_distance"], row["studentized"]) for row in report["rows"]} == {(0, None, None)}


def test_one_row_off_an_exact_line_is_an_outlier_without_a_made_up_statistic(regdiag, table):
    first = regdiag.json("outliers", table(**columns(30)), "I(0.3 + 0.7*x + (t == 4)) ~ x")["rows"][0]
    assert (first["row"], first["studentized"], "outlier" in first["flags"]) == (5, None, True)


@pytest.mark.parametrize("unit", [0.1, 0.7, 1.1, 3.3])
def test_a_distance_exactly_at_the_limit_is_not_above_it(regdiag, table, unit):
    report = regdiag.json("outliers", table(y=unit * (np.arange(12) == 1)), "y ~ 1")
    assert report["rows"][0]["cooks_distance"] == pytest.approx(1)
    assert "influential" not in report["rows"][0]["flags"]
    assert report["refit"]["coefficients"][0]["estimate_without"] == 0
