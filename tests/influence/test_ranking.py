"""Which rows are listed and flagged."""

import numpy as np
import pandas as pd
import pytest


@pytest.mark.parametrize(("rank_by", "measure"), [("residual", "studentized"), ("leverage", "leverage")])
def test_rows_can_be_ranked_by_another_measure(regdiag, tmp_path, rank_by, measure):
    model = "outliers", "us-macro.csv", "unemp ~ tbilrate + cpi", "--rank-by", rank_by, "--chunk-rows", 31
    report = regdiag.json(*model, "--top", 5, "--rows", tmp_path / "rows.csv")
    every = pd.read_csv(tmp_path / "rows.csv", index_col="row")
    assert [row["row"] for row in report["rows"]] == list(every[measure].abs().nlargest(5).index)


def test_overdispersion_alone_flags_no_count(regdiag, table):
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    report = regdiag.json(
        "outliers", table(x=x, y=400 * random.poisson(np.exp(3 + x / 3))), "y ~ x", "--family=poisson"
    )
    assert report["rows"][0]["cooks_distance"] > 1
    assert report["flagged"] == 0
