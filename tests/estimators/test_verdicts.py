"""What `test` makes of each estimator's own assumptions, and where it offers one."""

import numpy as np
import pandas as pd
import pytest

import regdiag

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


@pytest.fixture(scope="module")
def draws():
    rng, shop = np.random.default_rng(3), np.arange(600) // 6
    x, z, e = rng.normal(size=(3, 600))
    return pd.DataFrame({"x": x, "z": z, "e": e, "shop": shop, "level": rng.normal(size=100)[shop]})


def judged(rows, y, **options):
    report = regdiag.test(rows[["x", "z", "shop"]].assign(y=y), "y ~ x + z", **options).to_dict()
    return report, {verdict["name"]: verdict for verdict in report["assumptions"]}


def violated(verdicts):
    return [name for name, verdict in verdicts.items() if verdict["status"] == "violated"]


def test_every_estimator_takes_a_focus(example, rows):
    report = regdiag.test(rows, example.formula, focus="x", **example.options).to_dict()
    (effect,) = report["effects"]
    assert 0 < effect["given"]["conf_low"] < effect["given"]["estimate"]
    assert effect["checked"]["estimate"] > 0


@pytest.mark.parametrize("focus", [None, "x"])
def test_random_levels_that_follow_a_regressor_are_absorbed(draws, focus):
    y = draws.x + draws.level + draws.e
    assert not violated(judged(draws, y, random="shop", focus=focus)[1])
    report, verdicts = judged(draws.assign(x=draws.x + draws.level), y + draws.level, random="shop", focus=focus)
    assert violated(verdicts) == ["form"]
    assert "--absorb shop" in report["next_steps"][0]
    assert "random" not in report["next_steps"][0]
    given, checked = (report["effects"][0][key] for key in ("given", "checked"))
    assert checked["conf_low"] < 1 < checked["conf_high"] < given["estimate"]


@pytest.mark.parametrize("fault", ["variance", "normality"])
def test_a_tobit_needs_normal_errors_of_one_variance(draws, fault):
    assert not violated(judged(draws, np.maximum(draws.x + draws.e, 0), family="tobit", focus="x")[1])
    errors = draws.e * np.exp(0.6 * draws.x) if fault == "variance" else np.exp(draws.e) - 1.6
    report, verdicts = judged(draws, np.maximum(draws.x + errors, 0), family="tobit", focus="x")
    assert len(violated(verdicts)) == 1  # though each fault sets off the other's test
    assert "before censoring" in verdicts[fault]["finding"]
    assert "tobit" not in report["next_steps"][0]
    report, verdicts = judged(draws, draws.x + errors, family="tobit", lower=0, focus="x")
    assert (len(violated(verdicts)), report["effects"][0]["status"]) == (1, "unknown")  # no rival censors


def test_a_finding_offers_the_model_that_describes_it(draws):
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(1 + draws.x / 2) * rng.exponential(size=600))
    assert "negbin" in judged(draws, counts, family="poisson")[1]["variance"]["finding"]
    assert "negbin" not in judged(draws, counts, family="poisson", focus="x")[1]["variance"]["finding"]
    assert "quantile" in judged(draws, draws.e * np.exp(draws.x / 2))[1]["variance"]["finding"]
    grouped = draws.assign(z=draws.z + np.sin(draws.shop))
    assert "--random shop" in judged(grouped, draws.level + draws.e)[1]["independence"]["finding"]
