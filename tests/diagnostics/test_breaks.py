"""sup-f and bai-perron: against R, and against searches by brute force."""

import json
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from regdiag.diagnostics.stability import bai_perron
from regdiag.numerics.elimination import inverse_forms
from tests.diagnostics.definitions import rss
from tests.diagnostics.running import CHUNKS, MACRO, run

pytestmark = pytest.mark.usefixtures("without_cures")

R = json.loads((Path(__file__).parent / "series_reference.json").read_text())


def series(n, seed=0, level=0, slope=1):
    x, e = np.random.default_rng(seed).normal(size=(2, n))
    return pd.DataFrame({"y": level + slope * x + e, "x": x, "t": np.arange(n)})


@CHUNKS
@pytest.mark.parametrize("case", R["bai_perron"], ids=lambda case: case["formula"])
def test_bai_perron_matches_strucchange(case, chunk_rows):
    test = run(MACRO, case["formula"], "bai-perron", time="quarter", chunk_rows=chunk_rows)["bai-perron"]
    assert (test["details"]["breaks"], test["p_value"]) == (case["breaks"], None)
    found = [list(segment["coefficients"].values()) for segment in test["details"]["segments"]]
    assert np.array(found) == pytest.approx(np.array(case["coefficients"]), rel=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_bai_perron_finds_the_best_weighted_partition(seed):
    t = np.arange(40)
    data = series(40, seed, level=8 * ((t > 11) & (t < 27))).assign(w=1 + t % 3)
    y, x = (np.sqrt(data[["w"]].to_numpy()) * each for each in (data[["y"]].to_numpy(), np.vander(data["x"], 2)))
    cuts = run(data, "y ~ x", "bai-perron", time="t", weights="w")["bai-perron"]["details"]["breaks"]
    parts = {(a, b): rss(y[a:b], x[a:b]) for a, b in combinations(range(41), 2) if b - a >= 6}

    def bic(cuts):
        return 40 * np.log(sum(parts.get(ends, np.inf) for ends in pairwise([0, *cuts, 40]))) + 3 * len(cuts) * np.log(
            40
        )

    assert tuple(cuts) == min((each for m in range(5) for each in combinations(range(6, 35), m)), key=bic)


def test_a_thinned_search_finds_large_breaks_at_their_rows_and_adds_none(monkeypatch):
    monkeypatch.setattr(bai_perron, "_MOST_CUTS", 25)
    t = np.arange(3_000)
    data = series(3_000, level=50 * (t >= 777) - 30 * (t >= 2_003))
    details = run(data, "y ~ x", "bai-perron", time="t", chunk_rows=500)["bai-perron"]["details"]
    assert details["breaks"] == [777, 2_003]
    assert "thinned" in details


def test_a_coefficient_that_a_segment_does_not_determine_is_null():
    t = np.arange(100)
    data = series(100, level=20 * (t >= 50)).assign(late=1.0 * (t > 70) * (t % 2))
    found = run(data, "y ~ x + late", "bai-perron,sup-f", time="t")
    first, second = (each["coefficients"] for each in found["bai-perron"]["details"]["segments"])
    assert (first["late"], second["late"]) == (None, pytest.approx(0, abs=1))
    assert [found["sup-f"]["details"]["changes"][2][key] for key in ("before", "statistic")] == [None, None]


@CHUNKS
@pytest.mark.parametrize("cov", R["sup_f"])
def test_sup_f_and_its_changes_take_the_chosen_covariance(cov, chunk_rows):
    expected = R["sup_f"][cov]
    test = run(MACRO, "tbilrate ~ unemp + log(cpi)", "sup-f", time="quarter", cov=cov, chunk_rows=chunk_rows)["sup-f"]
    assert test["details"]["break_after"] == expected["break_after"]
    assert test["statistic"] == pytest.approx(expected["statistic"], rel=1e-7)
    for ours, theirs in (("before", "before"), ("after", "after"), ("statistic", "t")):
        assert [each[ours] for each in test["details"]["changes"][:3]] == pytest.approx(expected[theirs], rel=1e-7)


@pytest.mark.parametrize("offset", [0, 1_000])
def test_sup_f_tells_a_shift_of_level_from_a_change_of_slope_whatever_the_offset(offset):
    after = np.arange(200) >= 120
    for data, moved in ((series(200, level=3 * after), "level at the means"), (series(200, slope=1 + 2 * after), "x")):
        details = run(data.assign(x=data["x"] + offset), "y ~ x", "sup-f", time="t")["sup-f"]["details"]
        assert details["moved"] == [moved]


@pytest.mark.parametrize("start", [10, 190])
def test_a_break_beyond_the_search_gets_no_date(start):
    test = run(series(200, level=6 * (np.arange(200) >= start)), "y ~ x", "sup-f", time="t")["sup-f"]
    assert test["reject"]
    assert [test["details"][key] for key in ("break_after", "break_label", "break_time")] == [None] * 3


@pytest.mark.parametrize("width", [1, 6, 45])
def test_inverse_forms_of_singular_matrices(width):
    random = np.random.default_rng(width)
    factors = random.normal(size=(width + 1, width, width)) * np.tri(width + 1, width, -1)[:, None, :]
    weights = random.normal(size=(width + 1, width)) * np.tri(width + 1, width, -1)
    forms, ranks = inverse_forms(factors @ factors.mT, np.einsum("cij,cj->ci", factors, weights), 1e-9)
    assert ranks.tolist() == list(range(width + 1))
    assert forms == pytest.approx((weights**2).sum(axis=1))


def test_a_minimum_distance_fit_has_the_breaks_of_restricted_least_squares():
    """Its residuals are not orthogonal to the regressors, which must not pass for a break."""
    rls, emd = (
        run(
            MACRO,
            "tbilrate ~ unemp + cpi",
            "sup-f",
            time="quarter",
            restrict="unemp=1",
            restrict_method=method,
            cov="hc1",
        )["sup-f"]
        for method in ("rls", "emd")
    )
    assert emd["statistic"] == pytest.approx(rls["statistic"])
