"""Inputs on which regression tools are known to be silently wrong."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.diagnostics.definitions import columns

EVERYTHING = ("--time", "t", "--test", "all", "--on", "x")


def numbers(regdiag, path, formula, *options, without=()):
    """Of both commands: all that should depend on the model alone."""
    report = regdiag.json("test", path, formula, *EVERYTHING, *options)
    statuses = {verdict["name"]: verdict["status"] for verdict in report["assumptions"]}
    found = {"status": [status for name, status in statuses.items() if name not in ("collinearity", "missing")]}
    for test in report["tests"]:
        if test["name"] not in without:
            found |= {test["name"]: test["statistic"], f"{test['name']} df": test["df"]}
    found |= {f"vif {j}": term["vif"] for j, term in enumerate(t for t in report["collinearity"]["terms"] if t["df"])}
    for row in regdiag.json("outliers", path, formula, "--time", "t", "--top", 3, *options)["rows"]:
        found |= {(row["id"], key): row[key] for key in ("studentized", "leverage", "cooks_distance", "covratio")}
    return found


def assert_same(found, expected, rel=1e-8):
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        assert found[key] == (pytest.approx(value, rel=rel, abs=0) if isinstance(value, float) else value), key


@pytest.mark.usefixtures("without_cures")
@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    x=st.sampled_from([(1e-17, 0), (1e17, 0), (1024, 1.7e9), (1, 2020)]),
    y=st.sampled_from([(1, 1e9), (1e-17, 0), (1e40, 0), (3, -100)]),
    options=st.sampled_from(["", "--weights w", "--cov hc3", "--fgls log"]),
)
def test_no_statistic_depends_on_units_or_offsets(regdiag, table, seed, x, y, options):
    data = columns(60, seed)
    for name in "xy":  # so that an offset costs them no digits
        data[name] = np.round(data[name] * 1024) / 1024
    moved = data | {"x": data["x"] * x[0] + x[1], "y": data["y"] * y[0] + y[1], "w": data["w"] * 1e-20}
    before, after = (
        numbers(regdiag, table(**each), "y ~ x + z + g", *options.split(), without=["box-cox"])
        for each in (data, moved)
    )
    del before["status"], after["status"]  # in which Box-Cox has a say, and it does depend on the offset
    assert_same(after, before, rel=1e-5)


def test_degrees_of_freedom_come_from_ranks(regdiag, table):
    path = table(**columns(60))
    aliased = numbers(regdiag, path, "y ~ x + g + I(2*x) + I(1 * (g == 'a'))")
    assert_same(aliased, numbers(regdiag, path, "y ~ x + g"))
    assert aliased["white df"] == [6]  # neither the squares nor the product of the two indicators is new


def test_zero_weights_and_missing_values_remove_their_rows_and_no_others(regdiag, table):
    data = columns(60)
    kept = {name: np.delete(values, [3, 20, 41]) for name, values in data.items()}
    data["w"][3], data["x"][20], data["y"][41] = 0, np.nan, np.nan
    options = "y ~ x + z", "--weights", "w", "--skedastic", "v"
    assert_same(numbers(regdiag, table(**data), *options[:3]), numbers(regdiag, table(**kept), *options[:3]))
    first, second = (regdiag.json("test", table(**each), *options)["tests"] for each in (data, kept))
    assert [test["statistic"] for test in first] == pytest.approx([test["statistic"] for test in second])


def test_rows_keep_their_numbers_in_the_file_when_sorted_or_dropped(regdiag, table):
    data = columns(60)
    data["y"] += 50 * (data["t"] > 29)
    data["y"][40] += 40
    data["x"][55] = np.nan
    report = regdiag.json("test", table(**{name: v[::-1] for name, v in data.items()}), "y ~ x", "--time", "t")
    (details,) = [test["details"] for test in report["tests"] if test["name"] == "sup-f"]
    assert (details["break_after"], details["break_time"]) == (31, "29")
    report = regdiag.json(
        "outliers", table(**{name: v[::-1] for name, v in data.items()}), "y ~ x + I(t > 29)", "--time", "t"
    )
    assert (report["rows"][0]["row"], report["rows"][0]["id"]) == (20, "40")


def test_ids_are_text(regdiag, table):
    path = table(**columns(12), id=["01", "001", "1", "1.0", *"abcdefgh"])
    assert regdiag.json("outliers", path, "y ~ x", "--id", "id", "--without", "001")["refit"]["without"] == [2]


@pytest.mark.usefixtures("without_cures")
@pytest.mark.parametrize(
    ("formula", "options", "name", "why"),
    [
        ("I(0.3 + 0.7*x) ~ x", "", "breusch-pagan", "fits exactly"),
        ("I(0.3 + 0*x) ~ x", "", "jarque-bera", "fits exactly"),
        ("y ~ g", "", "reset", "already explain"),
        ("y ~ g", "--test squares", "squares", "two values"),
        ("y ~ 1", "", "white", "no regressor varies"),
        ("y ~ 1", "", "reset", "do not vary"),
        ("y ~ x", "--add I(2*x+1)", "added", "already explain"),
        ("y ~ x", "--add x", "added", "already has"),
        ("y ~ x", "--cluster g --where g=='a'", "reset", "one cluster"),
        ("y ~ x + z", "--cluster g --hypothesis x=0,z=0,Intercept=0", "hypothesis", "at most 2"),
        ("y ~ x + z", "--restrict x=1 --hypothesis x=2", "hypothesis", "--restrict"),
        ("y ~ x + z", "--where t<5", "reset", "too few rows"),
        ("y ~ x + z", "--where t<4", "jarque-bera", "one degree of freedom"),
        ("y ~ x + z", "--where t<15 --test sup-f", "sup-f", "too few"),
        ("y ~ x", "--test arch --lags 20", "arch", "too few rows"),
        ("y ~ x", "--test ljung-box --lags 50", "ljung-box", "too few rows"),
        ("x ~ z", "--test box-cox", "box-cox", "positive"),
        ("I(0.1 * (-1)^t) ~ g", "--where t<36", "breusch-pagan", "same size"),
    ],
)
def test_what_is_undefined_is_null_with_a_reason(regdiag, table, formula, options, name, why):
    report = regdiag.json("test", table(**columns(40)), formula, *options.split())
    (test,) = [each for each in report["tests"] if each["name"] == name]
    assert [test[key] for key in ("statistic", "p_value", "p_adjusted", "reject")] == [None] * 4
    assert why in test["skipped"]


def test_a_curve_that_the_added_terms_fit_exactly_is_still_a_violation(regdiag, table):
    report = regdiag.json("test", table(x=range(20), y=np.arange(20) ** 2), "y ~ x")
    assert (report["tests"][0]["statistic"], report["assumptions"][0]["status"]) == (None, "violated")


def degenerate(seed):
    random = np.random.default_rng(seed)
    n = random.choice([3, 4, 6, 12, 30])
    t = np.arange(n)
    kinds = [random.normal(size=n), random.integers(2, size=n), random.integers(1, 4, n) / 10, np.full(n, 0.3)]
    kinds += [0.7 * (t == 1), t / 10, (-1.0) ** t, 1.0 * (t >= n // 2)]
    x, z, e = random.choice(kinds, 3)
    y = random.choice([e, e + 2, 0.3 + 0.7 * x, 0.3 + 0.7 * x + e, x * x + 1])
    g, h = random.choice(list("aaabbc"), n), random.choice(list("uvw")[: random.integers(1, 4)], n)
    return {"y": y, "x": x, "z": z, "g": g, "h": h, "w": random.choice([0, 0.5, 1, 1, 2], n), "t": t}


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    formula=st.sampled_from(["y ~ x", "y ~ x + z", "y ~ x - 1", "y ~ x * g", "y ~ 0 + g + x", "y ~ x + offset(z)"]),
    options=st.sampled_from(
        ["", "--weights w", "--cov hc3", "--cov hac", "--cluster h", "--fgls log", "--restrict x=1"]
    ),
)
def test_degenerate_data_give_results_or_reasons(regdiag, table, seed, formula, options):
    model = table(**degenerate(seed)), formula, *options.split()
    outcome = regdiag("test", *model, *EVERYTHING, "--json")
    assert outcome.status in (0, 2), outcome.err
    if outcome.status == 0:
        rechunked = regdiag.json("test", *model, *EVERYTHING, "--chunk-rows", 5)["tests"]
        for test, again in zip(json.loads(outcome.out)["tests"], rechunked, strict=True):
            assert (test["statistic"] is None) == bool(test["skipped"])
            assert (test["p_value"] is None) == bool(test["skipped"] or test["name"] == "bai-perron")
            assert abs(test["statistic"] or 0) < 1e12
            assert again["p_value"] == pytest.approx(test["p_value"], abs=1e-4)  # rounding noise would not repeat
    for command in (["test", "--time", "t"], ["outliers", "--sensitivity", "x"]):
        outcome = regdiag(*command, *model, "--plot")
        assert outcome.status in (0, 2), outcome.err
        assert not {"nan", "inf"} & set(outcome.out.split())
