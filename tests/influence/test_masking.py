"""Rows that hide one another: found where they are known to be, and not made up elsewhere."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag as api
from benchmarks.scenarios import near_cluster
from regdiag.commands.shared.workspace import InMemory, Workspace
from regdiag.design.spec import ModelText
from regdiag.engine.starting import start_runner
from regdiag.estimation.linear import fit_linear
from regdiag.estimation.mm import pilot
from regdiag.influence.masking import find_masking
from regdiag.sources.options import ReadOptions
from tests.conftest import ROOT
from tests.influence.test_resistant import REFERENCE, STARS, contaminated, field

DATA = Path(__file__).parent / "data"


@pytest.fixture
def is_masked():
    with start_runner(1, None, None) as runner:
        workspace = Workspace(runner, None, lambda paths: None)

        def check(**columns):
            sample = workspace.load(InMemory(pd.DataFrame(columns)), ModelText("y ~ ."), ReadOptions(), None)
            found = sample.run(find_masking(sample.run(fit_linear(sample.design.model, None)), seed=0))
            return bool(found and found.is_beyond_chance)

        yield check


@pytest.mark.parametrize("name", ["stars", "hbk", "phones"])
def test_the_classic_sets(regdiag, name):
    case = REFERENCE[name]
    report = regdiag.json("outliers", ROOT / case["file"], case["formula"], "--top", 0)
    assert report["masked"]["rows"] == case["rejected"]
    assert field(report["masked"], "estimate") == pytest.approx(case["estimate"], rel=1e-6)
    flagged = {
        flag: {row["row"] for row in report["rows"] if flag in row["flags"]} for flag in ("masked", "influential")
    }
    assert flagged["masked"] == set(case["rejected"])
    assert set(report["refit"]["without"]) == flagged["masked"] | flagged["influential"]


def test_the_screen_names_them_and_offers_the_resistant_fit(regdiag):
    outcome = regdiag("outliers", *STARS[:2], "--fail-on", "flagged", "--plot")
    assert outcome.status == 1
    assert "VIOLATED masked Rows 11, 20, 30 and 34 hide one another" in outcome.text
    assert "Masked rows" in outcome.text
    command = outcome.out.split("Next: regdiag ")[1].splitlines()[0]
    assert regdiag.json(*shlex.split(command))["model"]["method"] == "mm"


def test_a_disagreement_that_chance_could_cause_is_only_a_caution(regdiag):
    model = "outliers", DATA / "stack-loss.csv", "loss ~ ."
    assert "caution masked A resistant fit rejects row 21 and puts temp at 0.580" in regdiag(*model).text
    report = regdiag.json(*model)
    assert (report["masked"], report["flagged"]) == (None, 0)


def test_rows_found_on_a_sample_are_flagged_in_all_the_data(regdiag, table, tmp_path, monkeypatch):
    monkeypatch.setattr(pilot, "PILOT_ROWS", 300)
    rows = tmp_path / "rows.csv"
    report = regdiag.json("outliers", table(**contaminated(6000, 1100)), "y ~ x + z", "--rows", rows)
    assert (report["masked"]["count"], report["masked"]["rows"]) == (1100, list(range(1, 1001)))
    assert list(np.flatnonzero(pd.read_csv(rows)["flags"].str.contains("masked", na=False))) == list(range(1100))


def test_a_far_cluster_too_small_for_the_sample_is_found_by_its_leverage(is_masked, monkeypatch):
    monkeypatch.setattr(pilot, "PILOT_ROWS", 200)
    assert is_masked(**contaminated(20_000, 10))


def test_weights_are_allowed_for(regdiag, table):
    data = contaminated(100, 0)
    data["y"][:10] += 30
    model = "outliers", table(**data, w=np.where(np.arange(100) < 10, 1e-3, 1)), "y ~ x + z"
    assert regdiag.json(*model)["masked"]["rows"] == list(range(1, 11))
    assert regdiag.json(*model, "--weights", "w")["masked"] is None


@pytest.mark.parametrize("n", [60, 400])
def test_planted_groups_are_found(is_masked, n):
    random, bad = np.random.default_rng(n), n // 10
    for _ in range(4):
        x, y = random.normal(size=(2, n))
        y += 2 * x
        is_bad = np.arange(n) < bad
        assert is_masked(x=np.where(is_bad, 7 + x / 3, x), y=np.where(is_bad, y / 3 - 4, y))
        assert is_masked(x=x, y=y + 20 * is_bad)
        assert is_masked(x=np.where(is_bad, 100 * (x + np.sign(x)), x), y=y)


CORRECT = {
    "heavy tails": lambda random, x: random.standard_t(2, len(x)),
    "skew": lambda random, x: random.lognormal(size=len(x)),
    "unequal variance": lambda random, x: np.sqrt(x) * random.normal(size=len(x)),
    "skew and unequal variance": lambda random, x: np.sqrt(x) * random.exponential(size=len(x)),
    "mostly zeros": lambda random, x: (random.random(len(x)) < 0.3) * random.normal(100, 1, len(x)),
    "yes or no": lambda random, x: 1.0 * (random.normal(size=len(x)) < np.log(x)),
}


@pytest.mark.parametrize("errors", CORRECT.values(), ids=CORRECT)
def test_correct_models_have_none(is_masked, errors):
    random = np.random.default_rng(1)
    for n in [30] * 10 + [200] * 4 + [5000]:
        x = random.lognormal(size=n)
        assert not is_masked(x=x, y=errors(random, x))


def test_masked_rows_are_found_within_absorbed_effects(regdiag, table):
    x, e = np.random.default_rng(0).normal(size=(2, 150))
    group = np.arange(150) % 10
    path = table(y=2 * x + group + e, x=x + 10 * (np.arange(150) < 15), right=x, group=group)
    masked = regdiag.json("outliers", path, "y ~ x", "--absorb", "group")["masked"]
    assert masked["rows"] == list(range(1, 16))
    assert field(masked, "estimate") == pytest.approx([2], abs=0.2)
    assert regdiag.json("outliers", path, "y ~ right", "--absorb", "group")["masked"] is None


def test_good_rows_that_masked_ones_expose_are_not_blamed(regdiag):
    """Rows 1 to 10 are the bad ones, and 11 to 14 are good rows of high leverage."""
    text = regdiag("outliers", DATA / "hbk.csv", REFERENCE["hbk"]["formula"]).text
    assert text.index("hide one another") < text.index("Row 14 has a Cook's distance above 1. The resistant fit keeps")


def test_a_resistant_fit_plots_the_rows_that_it_rejects():
    case = REFERENCE["phones"]
    axes = api.fit(ROOT / case["file"], case["formula"], resistant=True).plot().axes[-1]
    assert {text.get_text() for text in axes.texts} == set(map(str, case["rejected"]))


def test_a_cluster_that_captures_the_resistant_fit_is_still_named(regdiag, table):
    model = ("outliers", table(**near_cluster(np.random.default_rng(2))), "sales ~ price + income")
    report = regdiag.json(*model)
    assert report["masked"] is None
    assert report["far_cluster"]["share"] == 60 / 600
    assert "Next: regdiag test" in " ".join(regdiag(*model).out.split())
    assert regdiag.json(*model, "--resistant")["far_cluster"]["conditions"] == report["far_cluster"]["conditions"]
