"""What every estimator must do. A new one passes these tests as they stand."""

import json
from contextlib import suppress

import numpy as np
import pytest
from distributed import LocalCluster

import regdiag
from regdiag.commands.many import batch
from regdiag.errors import UserError
from regdiag.estimators import REGISTRY, named
from regdiag.traits import Trait

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

NUMBERS = ("estimate", "std_error", "p_value")


def run(command, example, rows, **more):
    return getattr(regdiag, command)(rows, example.formula, **example.options | more).to_dict()


def table_of(report, keys=NUMBERS):
    return np.array([[record[key] for key in keys] for record in report["coefficients"]], dtype=float)


def record_of(report, term):
    return next(record for record in report["coefficients"] if record["term"] == term)


def assert_same(report, other, keys=NUMBERS, rtol=1e-6):
    assert np.isfinite(table_of(report, keys)).all()
    np.testing.assert_allclose(table_of(report, keys), table_of(other, keys), rtol=rtol, atol=1e-12)


def test_it_is_chosen_and_named(example, rows):
    estimator = example.estimator
    assert type(estimator) is example.kind
    assert named(estimator.names, estimator.options).traits == estimator.traits
    assert [kind.name for kind in REGISTRY].count(estimator.name) == 1
    report = run("fit", example, rows)
    assert report["model"]["method"] == estimator.name
    assert record_of(report, "x")["conf_low"] > 0 > record_of(report, "z")["conf_high"]


def test_it_refuses_or_uses_every_other_estimator(example, rows):
    others = {"weights": "w", "absorb": "half", "fgls": "log", "restrict": "z = 0", "resistant": True}
    others |= {"family": "poisson", "instrument": "x ~ outside", "model": "exp-link"}
    alone = table_of(run("fit", example, rows))
    for name in others.keys() - example.options.keys():
        with suppress(UserError):
            both = table_of(run("fit", example, rows, **{name: others[name]}))
            assert both.shape != alone.shape or not np.allclose(both, alone), f"{name} is ignored"


def test_chunks_and_threads(example, rows):
    assert_same(run("fit", example, rows), run("fit", example, rows, chunk_rows=37, threads=2))


@pytest.fixture(scope="module")
def scheduler():
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=1, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        yield cluster.scheduler_address


@pytest.mark.xdist_group("cluster")
def test_a_cluster(example, rows, table, scheduler):
    path = table(**rows)
    assert run("fit", example, path, scheduler=scheduler) == run("fit", example, path)


@pytest.mark.parametrize(("scale", "offset"), [(1e15, 0), (1e-12, 0), (1, 1e4)])
def test_units_and_offset_of_a_regressor(example, rows, scale, offset):
    plain, moved = run("fit", example, rows), run("fit", example, rows.assign(z=scale * rows.z + offset))
    for key in ("estimate", "std_error"):
        assert record_of(moved, "x")[key] == pytest.approx(record_of(plain, "x")[key], rel=1e-5)
        assert record_of(moved, "z")[key] * scale == pytest.approx(record_of(plain, "z")[key], rel=1e-5)


def test_units_of_the_response(example, rows):
    if example.estimator.has(Trait.BINARY) or example.estimator.has(Trait.COUNTS):
        pytest.skip("its response has no units")
    scaled = rows.assign(**{example.response: rows[example.response] * 1e9})
    plain, moved = (record_of(run("fit", example, table), "x") for table in (rows, scaled))
    assert moved["statistic"] == pytest.approx(plain["statistic"], rel=1e-5)


def test_weights(example, rows):
    if "weights" not in example.kind.combines_with:
        with pytest.raises(UserError, match=r"weights.* cannot go with"):
            run("fit", example, rows, weights="w")
        return
    is_kept = rows.t % 7 > 0
    zeroed = run("fit", example, rows.assign(w=rows.w * is_kept), weights="w")
    assert_same(zeroed, run("fit", example, rows[is_kept], weights="w"))
    assert_same(run("fit", example, rows.assign(w=1), weights="w"), run("fit", example, rows))
    if "unit" in example.options:  # whose rows cannot be repeated
        return
    if example.estimator.has(Trait.RANDOM_LEVELS):  # which learns the rows' variance from how a level's rows differ
        return
    # A resistant fit judges a row by its weighted residual, and minimum distance goes by the errors.
    if not (example.estimator.has(Trait.REJECTS_ROWS) or example.estimator.has(Trait.RESTRICTED)):
        repeated = run("fit", example, rows.loc[rows.index.repeat(rows.w)])
        assert_same(run("fit", example, rows, weights="w"), repeated, ["estimate"])


def test_missing_rows(example, rows):
    holed = rows.assign(z=rows.z.mask(rows.t % 31 == 2), **{example.response: rows[example.response].mask(rows.t == 8)})
    report = run("fit", example, holed)
    assert report["data"]["dropped"]["missing"] == 9
    assert_same(report, run("fit", example, holed.dropna()))


def test_a_saved_fit_predicts_as_the_live_one(example, rows, tmp_path):
    new, path = rows[::20].reset_index(drop=True), tmp_path / "fit.json"
    path.write_text(json.dumps(run("fit", example, rows)))
    live, saved = run("predict", example, rows, new=new), regdiag.predict(path, new=new).to_dict()
    assert saved["predictions"] == live["predictions"]
    for record in live["predictions"]:
        assert record["conf_low"] < record["prediction"] < record["conf_high"]


def test_predictions_of_the_fitted_rows_are_the_fitted_values(example, rows):
    fitted = regdiag.fit(rows, example.formula, **example.options).fitted
    predictions = run("predict", example, rows, new=rows)["predictions"]
    np.testing.assert_allclose([record["prediction"] for record in predictions], fitted, rtol=1e-8)


@pytest.mark.parametrize("least_stacked", [2, 101])
def test_groups_are_fitted_as_they_would_be_alone(example, rows, monkeypatch, least_stacked):
    monkeypatch.setattr(batch, "LEAST_MODELS", least_stacked)
    reports = run("fit", example, rows, by="half")["reports"]
    for report, half in zip(reports, ["first", "second"], strict=True):
        assert report["model"]["method"] == example.kind.name
        assert_same(report, run("fit", example, rows[rows.half == half]))


def test_the_commands_agree(example, rows):
    report = run("fit", example, rows)
    assert_same(run("test", example, rows), report)
    if report["model"]["method"] == "logit" and report["summary"]["aic"] is None:
        with pytest.raises(UserError, match="no likelihood"):
            run("select", example, rows, method="backward")
    elif "select" in example.kind.combines_with:
        assert_same(run("select", example, rows, method="backward", keep=example.formula.split("~")[1]), report)
    else:
        with pytest.raises(UserError, match="cannot go with select"):
            run("select", example, rows)
    if "outliers" not in example.kind.refusals:
        assert_same(run("outliers", example, rows), report)


def test_a_refit_is_the_fit_of_the_other_rows(example, rows):
    if example.kind.wraps or "outliers" in example.kind.refusals:
        pytest.skip("a refit holds the model of the errors, or is not offered")
    refit = run("outliers", example, rows, id="t", without="3,50")["refit"]
    expected = table_of(run("fit", example, rows[~rows.t.isin([3, 50])]), ["estimate"])
    np.testing.assert_allclose(table_of(refit, ["estimate_without"]), expected, rtol=1e-6)


def test_the_screen_and_the_plots(example, rows, regdiag, table):
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in example.options.items()
    ]
    outcome = regdiag("fit", table(**rows), example.formula, *flags, "--plot")
    assert outcome.status == 0, outcome.err
    assert outcome.out.count("Coefficients") >= 2
