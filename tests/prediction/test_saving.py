import io
import json
import random

import numpy as np
import pandas as pd
import pytest

from tests.design.loading import simulated

DATA = simulated().assign(k=lambda data: data.t % 4, flag=lambda data: data.z > 0)


@pytest.fixture
def saved(regdiag, table, tmp_path):
    path = tmp_path / "fit.json"
    assert regdiag("fit", table(**DATA), "log(w) ~ poly(x, 2) + C(k)", "--fgls", "log", "-o", path).status == 0
    return path


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 1", ""),
        ("y ~ . - t - day", "--where x>-1"),
        ("y ~ .", "--weights w --id day --cluster g"),
        ("log(w) ~ 0 + C(k, ref=2):scale(x) + flag + offset(z)", "--cov hc1"),
        ("y ~ bs(x, df=4) + ns(center(z), df=2) + I(g == 'a')", "--cluster k --cluster g"),
        ("y ~ x + I(2*x) + I(t == 3)", "--cov hc3"),
        ("y ~ lag(g) + diff(scale(x)) + day + I(day > '2020-01-20')", "--time day --cov hac"),
        ("y ~ x", "--fgls linear --skedastic poly(z,2)+g --floor 0.5"),
        ("log(w) ~ x + g", "--fgls log --restrict g[b]=g[c]"),
        ("y ~ x + z", "--restrict x+z=0 --weights w"),
        ("y ~ x + z", "--restrict x=1 --restrict-method emd"),
        ("y ~ x", "--restrict Intercept=x=1"),
        ("I(2*x) ~ x", ""),
    ],
)
def test_a_saved_fit_predicts_as_the_direct_fit_does(regdiag, table, tmp_path, formula, options):
    data, new = table(**DATA), table("new.csv", **DATA[:9].assign(x=DATA.x * 3, g=DATA.g.replace("c", "d")))
    direct = regdiag.json("predict", data, formula, *options.split(), "--new", new)["predictions"]
    assert regdiag("fit", data, formula, *options.split(), "-o", tmp_path / "fit.json").status == 0
    data.unlink()
    assert any(row["prediction"] is not None for row in direct)
    found = regdiag.json("predict", tmp_path / "fit.json", "--new", new)["predictions"]
    assert found == [pytest.approx(row) for row in direct]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_reformatting_does_no_harm(regdiag, saved, encoding):
    """jq writes 1.0 as 1, and PowerShell's > writes UTF-16."""
    wanted = regdiag.json("predict", saved, "--at", "x=1,k=2")
    document = json.loads(saved.read_text(), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    saved.write_text(json.dumps({**document, "note": "mine"}, sort_keys=True, indent=4), encoding=encoding)
    assert regdiag.json("predict", saved, "--at", "x=1,k=2") == wanted


def test_from_standard_input(regdiag, saved, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(saved.read_bytes())))
    assert regdiag.json("predict", "-", "--at", "x=1,k=2") == regdiag.json("predict", saved, "--at", "x=1,k=2")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not a saved fit"),
        (lambda text: "y,x\n1,2\n", "give a FORMULA"),
        (lambda text: "[{}]", "not a saved fit"),
        (lambda text: '{"a":' * 100_000, "not a saved fit"),
        (lambda text: json.dumps({**json.loads(text), "schema_version": 2}), "from a later regdiag"),
        (lambda text: json.dumps({**json.loads(text), "command": "test"}), "not a saved fit"),
        (lambda text: text.replace("log(w)", "log2(w)"), "damaged, or has been edited"),
    ],
)
def test_other_files_are_refused_by_name(regdiag, saved, change, cause):
    saved.write_text(change(saved.read_text()))
    message = regdiag.error("predict", saved, "--at", "x=1,k=2")
    assert cause in message
    assert saved.name in message


def places(value):
    """Every field of a document, and the start of every list."""
    items = value[:2] if isinstance(value, list) else []
    for key, child in value.items() if isinstance(value, dict) else enumerate(items):
        yield value, key
        yield from places(child)


def test_damage_is_refused_or_changes_nothing(regdiag, saved):
    text, choices = saved.read_text(), random.Random(0)
    wanted = regdiag.json("predict", saved, "--at", "x=1,k=2")["predictions"]
    for _ in range(120):
        document = json.loads(text)
        parent, key = choices.choice(list(places(document)))
        parent[key] = choices.choice([None, 0, -1, 1e308, 10**400, "", "x", [], {}, True, [parent[key]]])
        if choices.random() < 0.2:
            del parent[key]
        saved.write_text(json.dumps(document))
        outcome = regdiag("predict", saved, "--at", "x=1,k=2", "--json")
        assert outcome.status in (0, 2), outcome.err
        assert outcome.status == 2 or json.loads(outcome.out)["predictions"] == wanted, key


def test_new_rows_are_read_as_the_fitted_ones_were(regdiag, table, tmp_path):
    days = pd.date_range("2020-01-01", periods=len(DATA))
    old = DATA.assign(x=DATA.x.where(DATA.t != 3, 777), day=days.strftime("%d/%m/%Y"))
    fit, options = tmp_path / "fit.json", ("--na", "777", "--case", "fold", "--dates", "dmy", "--time", "day")
    assert regdiag("fit", table(**old), "y ~ x + g + trend()", *options, "-o", fit).status == 0
    new = table("new.csv", x=[777, 1, 1, 888], g=["a", "a", "A", "a"], day="02/01/2020", y=0)
    found = [row["prediction"] for row in regdiag.json("predict", fit, "--new", new, "--na", "888")["predictions"]]
    b = {record["term"]: record["estimate"] for record in json.loads(fit.read_text())["coefficients"]}
    expected = pytest.approx(b["Intercept"] + b["x"] + 2 * b["trend()"])
    assert found == [None, expected, expected, None]
    assert regdiag.json("predict", fit, "--at", "x=777,g=a,day=02/01/2020")["predictions"][0]["prediction"] is None


RANDOM = np.random.default_rng(1)
PEOPLE = pd.DataFrame(
    {
        "person": np.repeat([f"PX{number}" for number in range(4000, 4030)], 6),
        "year": np.tile(np.arange(2010, 2016), 30),
        "wage": RANDOM.uniform(20, 60, 180),
        "debt": RANDOM.uniform(100, 900, 180),
    }
)
PANEL = ("--unit", "person", "--time", "year")


def leaves(value):
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    else:
        yield value


@pytest.mark.parametrize(
    "model",
    [
        ("wage ~ lag(wage)", *PANEL),
        ("diff(log(wage)) ~ lag(debt, 2)", *PANEL, "--ar1"),
        ("cbind(wage, debt) ~ lag(wage)", *PANEL),
        ("wage ~ debt", "--id", "person", "--cluster", "person", "--resistant"),
        ("log(wage) ~ debt + I(year > 2012)", "--fgls", "log"),
        ("I(wage > 40) ~ debt", "--family", "logit"),
    ],
)
def test_a_saved_fit_lists_no_person_and_none_of_their_values(regdiag, table, model):
    found = list(leaves(regdiag.json("fit", table(**PEOPLE), *model)))
    numbers = np.array([leaf for leaf in found if isinstance(leaf, float)])
    assert not [leaf for leaf in found if "PX4" in str(leaf)]
    assert not np.isclose(numbers[:, None], PEOPLE[["wage", "debt"]].to_numpy().ravel(), rtol=1e-9, atol=0).any()


def test_a_panel_keeps_its_last_values_only_if_asked(regdiag, table, tmp_path):
    model, bare, kept = (
        (table(**PEOPLE[PEOPLE.year < 2014]), "wage ~ lag(wage)", *PANEL),
        tmp_path / "a.json",
        tmp_path / "b.json",
    )
    regdiag("fit", *model, "-o", bare)
    regdiag("fit", *model, "--keep-history", "-o", kept)
    assert (
        regdiag.json("predict", kept, "--ahead", 2)["predictions"]
        == regdiag.json("predict", *model, "--ahead", 2)["predictions"]
    )
    assert "--keep-history" in regdiag.error("predict", bare, "--ahead", 1)
    assert "--keep-history" in regdiag.error("test", bare, "--new", table("new.csv", **PEOPLE[PEOPLE.year == 2014]))
    report = regdiag.json(
        "test", bare, "--new", table("new.csv", **PEOPLE[PEOPLE.year >= 2014]), "--fail-on", "violated"
    )
    assert (report["backtest"]["n"], report["warnings"][0]["code"]) == (30, "history-not-saved")
    grown = table("new.csv", **PEOPLE)
    assert (
        regdiag.json("test", bare, "--new", grown)["backtest"] == regdiag.json("test", kept, "--new", grown)["backtest"]
    )
