"""Answers do not depend on how the work is spread. The file has several parts, and exceeds the smallest budget."""

import numpy as np
import pandas as pd
import pytest

from regdiag.engine.cache import BlockCache
from tests.design.loading import column, least_squares, simulated

N = 110_000
FORMULA = "y ~ x + lag(z) + lag(x, 3) + g"


@pytest.fixture(scope="module")
def data():
    return simulated(N).drop(columns="day")


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    order = np.random.default_rng(0).permutation(N)
    for number, rows in enumerate(np.split(order, [2, 30_000, 70_000])):
        data.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    return folder


def test_sorting_and_lags_on_disk_match_numpy(regdiag, data, folder, monkeypatch):
    spills, spill = [], BlockCache._spill
    monkeypatch.setattr(BlockCache, "_spill", lambda *arguments: spills.append(1) or spill(*arguments))
    report = regdiag.json("fit", folder, FORMULA, "--time", "t", "--memory", "1M", "--cov", "hac", "--hac-lags", 2)
    x = np.column_stack([np.ones(N), data.x, data.z.shift(), data.x.shift(3), data.g == "b", data.g == "c"])[3:]
    estimates = least_squares(data.y[3:], x[:, 1:])
    scores = x * (data.y[3:].to_numpy() - x @ estimates)[:, None]
    half = scores.T @ scores / 2 + sum((1 - lag / 3) * scores[lag:].T @ scores[:-lag] for lag in (1, 2))
    bread = np.linalg.inv(x.T @ x)
    assert len(spills) > 4
    assert column(report) == pytest.approx(estimates, rel=1e-9)
    assert report["vcov"] == pytest.approx(bread @ (half + half.T) @ bread * (N - 3) / (N - 9), rel=1e-8, abs=0)


def test_a_lag_reaches_over_whole_parts(regdiag, data, folder):
    report = regdiag.json("fit", folder, "y ~ lag(x, 105000)", "--time", "t", "--memory", "1M")
    assert column(report) == pytest.approx(least_squares(data.y[105_000:], data.x[:5000]))


@pytest.mark.parametrize("options", [["--fgls", "log"], ["--weights", "w", "--cluster", "t"]])
def test_threads_and_memory_change_no_byte(regdiag, folder, options):
    running = [["--threads", 1], ["--threads", 3], ["--threads", 2, "--memory", "1M"]]
    outcomes = [regdiag("fit", folder, "y ~ ns(x, df=3) + g", *options, *each, "--json") for each in running]
    assert {(each.status, each.out) for each in outcomes} == {(0, outcomes[0].out)}


def test_predictions_stream_in_the_order_of_the_new_rows(regdiag, data, folder, tmp_path):
    output = tmp_path / "out.parquet"
    assert regdiag("predict", folder, "y ~ x", "--new", folder, "--id", "t", "--memory", "1M", "-o", output).status == 0
    found, new = pd.read_parquet(output), pd.read_parquet(folder)
    assert np.array_equal(found.row, np.arange(1, N + 1))
    assert np.array_equal(found.id.astype(int), new.t)
    assert np.allclose(found.prediction, np.polyval(np.polyfit(data.x, data.y, 1), new.x))
