"""Each model of a set is what the single command gives on its rows."""

import io
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.commands.many import batch
from regdiag.commands.many.expansion import Expansion

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


@pytest.fixture
def command(regdiag):
    return regdiag


@pytest.fixture
def data():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(120, 4)), columns=["y", "u", "x", "z"])
    data = data.assign(t=random.permutation(120) + 1900, g=random.choice(["b", "a", 'say "c"'], 120))
    data = data.assign(k=random.choice([10, 9, -1], 120), w=random.uniform(1, 3, 120), f=random.choice(list("pq"), 120))
    data["c"] = random.integers(0, 12, 120)
    data.loc[[5, 40], "y"] = np.nan
    return data


@pytest.fixture(params=["singly", "stacked"])
def way(request, monkeypatch):
    monkeypatch.setattr(batch, "LEAST_MODELS", 1 if request.param == "stacked" else 10**9)


def flat(value, path=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for name, each in items for key, leaf in flat(each, f"{path}/{name}").items()}
    return {path: value}


def assert_same(member, single, *, without=()):
    left_out = {"name", "warnings", "vcov", "predictor", "checksum", *without}
    member, single = ({key: value for key, value in each.items() if key not in left_out} for each in (member, single))
    assert flat(member) == {
        key: pytest.approx(each, rel=1e-9) if isinstance(each, float) else each for key, each in flat(single).items()
    }


def test_responses_and_formulas_keep_their_own_rows(data):
    formulas = ["cbind(y, exp(u)) ~ x", "cbind(y, exp(u)) ~ x + z"]
    reports = regdiag.fit(data, formulas).to_dict()["reports"]
    expected = [(left, formula) for left in ("y", "exp(u)") for formula in formulas]
    assert [each["name"] for each in reports] == [" / ".join(each) for each in expected]
    for report, (left, formula) in zip(reports, expected, strict=True):
        assert report == {"name": report["name"], **regdiag.fit(data, f"{left} ~{formula.split('~')[1]}").to_dict()}


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize(
    ("formula", "by", "keywords"),
    [
        ("y ~ x + f", "g", {"where": "z > -1"}),
        ("y ~ x * z", "k", {"cov": "hac", "weights": "w", "level": 0.9}),
        ("y ~ x", "k", {"cov": "hc2", "chunk_rows": 7}),
        ("y ~ poly(x, 2)", "g", {"cluster": "k"}),
        ("y ~ x + f", "g", {"cluster": "c", "weights": "w", "where": "z > -1"}),
        ("y ~ x + I(c == 3)", "k", {"cluster": "c"}),
        ("y ~ x + z + u", "g", {"cluster": "k"}),
        ("y ~ lag(x) + trend()", "g", {"time": "t"}),
    ],
)
def test_a_group_is_what_a_filter_would_keep(data, formula, by, keywords):
    reports = regdiag.fit(data, formula, by=by, **keywords).to_dict()["reports"]
    assert [each["name"] for each in reports] == [str(level) for level in sorted(set(data[by]))]
    for report in reports:
        assert_same(report, regdiag.fit(data, formula, **keywords | {"where": report["data"]["where"]}).to_dict())
        rows = data.query(keywords.get("where", "t > 0")).dropna()
        assert 0 <= (rows[by].astype(str) == report["name"]).sum() - report["model"]["n"] <= ("lag" in formula)


@pytest.mark.parametrize(
    "term", ["f", "factor(k) + z + f", "factor(f, ref='q')", "I(k > 9)", "code", "cut(z, c(-2, 0, 1.8, 9))"]
)
@pytest.mark.parametrize("keywords", [{}, {"weights": "w", "cluster": "c"}], ids=["plain", "clustered"])
def test_stacked_groups_that_lack_levels_are_as_their_own_fits(monkeypatch, term, keywords):
    random = np.random.default_rng(1)
    rows = pd.DataFrame(random.normal(size=(720, 3)), columns=list("yxz")).assign(g=np.arange(720) % 18)
    rows = rows.assign(w=random.uniform(1, 3, 720), c=random.integers(8, size=720))
    for name, levels in {"f": list("pqrs"), "k": [8, 9, 10], "code": ["2", "10", "a", "b", "c"]}.items():
        held = [random.choice(levels, 3) for _ in range(18)]
        rows[name] = [random.choice(held[group]) for group in rows.g]
    rows.loc[::50, "x"] = np.nan
    rows["code"] = rows.code.astype("category")
    singles, single = [], Expansion._single
    monkeypatch.setattr(Expansion, "_single", lambda *arguments: singles.append(1) or single(*arguments))
    one_by_one, fitted_singly = regdiag.fit(rows, f"y ~ x + {term}", by="g", **keywords).to_dict(), len(singles)
    monkeypatch.setattr(batch, "LEAST_MODELS", 1)
    stacked = regdiag.fit(rows, f"y ~ x + {term}", by="g", **keywords).to_dict()
    assert len(singles) - fitted_singly < 0.7 * fitted_singly
    for member, expected in zip(stacked["reports"], one_by_one["reports"], strict=True):
        assert_same(member, expected)
        assert member.get("warnings") == expected.get("warnings")
    assert [notice["code"] for notice in stacked["warnings"]] == [notice["code"] for notice in one_by_one["warnings"]]


def test_each_group_of_a_long_file_is_its_own_series(data):
    long = pd.concat([data.assign(g="a"), data.assign(g="b", y=data.u)]).sample(frac=1, random_state=0)
    fits = regdiag.fit(long, "y ~ lag(y) + trend()", time="t", by="g")
    alone = regdiag.fit(long[long.g == "b"], "y ~ lag(y) + trend()", time="t")
    pd.testing.assert_frame_equal(fits.coefficients.loc["b"], alone.coefficients)


@pytest.mark.usefixtures("way")
def test_groups_that_span_parts_give_the_same(data, monkeypatch):
    whole = regdiag.fit(data, "y ~ x", by="k").coefficients
    monkeypatch.setattr("regdiag.commands.many.groups._CELLS_IN_A_PART", 200)
    monkeypatch.setattr("regdiag.sources.arrow.memory.in_batches", batches_of_25)
    pd.testing.assert_frame_equal(regdiag.fit(data, "y ~ x", by="k").coefficients, whole)


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("labels", [[0, 7, 300], [-1, 7, 70_000], [0.5, 1, 2], [1, 2, np.nan], [1, 2, 1e30]])
def test_numbered_groups_of_unequal_size_and_condition_get_their_own_rows(labels):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 130))
    rows = pd.DataFrame({"x": x, "y": x + noise, "g": random.permutation(np.repeat(labels, [40, 44, 46]))})
    rows["y"] = rows.y.mask(rows.g == labels[1], x + noise / 1e3)  # too close a fit for the Gram product
    with warnings.catch_warnings(action="ignore"):
        slopes = regdiag.fit(rows, "y ~ x", by="g", where="g < 1e9").coefficients["estimate"].to_numpy()[1::2]
    expected = [np.polyfit(own.x, own.y, 1)[0] for _, own in rows[rows.g < 1e9].groupby("g")]
    assert slopes == pytest.approx(expected, rel=1e-11)


def batches_of_25(table):
    from regdiag.sources.table import in_batches

    return (batch for start in range(0, len(table), 25) for batch in in_batches(table.slice(start, 25)))


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize(
    ("formula", "keywords"),
    [
        ("y ~ x + f", {}),
        ("y ~ lag(y) + trend()", {"cov": "hc1", "weights": "w", "chunk_rows": 7}),
        ("y ~ x + I(t > 1990)", {"cov": "hac"}),
        ("y ~ scale(x)", {"where": "z < 1"}),
    ],
)
@pytest.mark.parametrize("step", [9, 50])
def test_a_window_is_the_fit_of_its_rows(data, formula, keywords, step):
    reports = regdiag.fit(data, formula, time="t", window=30, step=step, **keywords).to_dict()["reports"]
    assert reports[-1]["name"] == regdiag.fit(data, formula, time="t", **keywords).data["last_time"]
    for report in reports:
        where = f"{keywords.get('where', 't > 0')} & t >= {report['data']['first_time']} & t <= {report['name']}"
        single = regdiag.fit(data, formula, time="t", **keywords | {"where": where}).to_dict()
        assert_same(report, single, without=["data"])
        assert single["model"]["n"] == 30


@pytest.mark.usefixtures("way")
@pytest.mark.parametrize("keywords", [{}, {"cov": "hac", "weights": "w"}, {"cluster": "c"}])
def test_an_expanding_window_is_the_fit_of_the_rows_so_far(data, keywords):
    reports = regdiag.fit(data, "y ~ x + f", time="t", window=30, step=25, expanding=True, **keywords).to_dict()[
        "reports"
    ]
    assert [report["model"]["n"] for report in reports] == [43, 68, 93, 118]
    for report in reports:
        single = regdiag.fit(data, "y ~ x + f", time="t", where=f"t <= {report['name']}", **keywords).to_dict()
        assert_same(report, single, without=["data"])


def test_expanding_windows_need_no_look_at_their_rows(data, monkeypatch):
    monkeypatch.setattr(batch, "LEAST_MODELS", 1)
    keywords = {"time": "t", "window": 10, "expanding": True}
    looked = regdiag.fit(data, "y ~ x + t", **keywords).coefficients
    monkeypatch.setattr("regdiag.commands.many.windows._MOST_ROWS_FOR_HC3", 0)
    monkeypatch.setattr("regdiag.commands.many.windows._MOST_WINDOWS_AT_ONCE", 40)
    updated = regdiag.fit(data, "y ~ x + t", **keywords).coefficients
    assert updated.robust_std_error.isna().all()
    np.testing.assert_allclose(updated[["estimate", "std_error"]], looked[["estimate", "std_error"]], rtol=1e-9)


def test_clustered_groups_are_fitted_at_once_with_the_warnings_of_single_fits(data, monkeypatch):
    data["x"] *= np.where(data.c == 3, 15, 1)
    singly = regdiag.fit(data, "y ~ x", by="k", cluster="c").warnings
    assert {"few-clusters", "dominant-cluster"} <= set(singly.index)
    monkeypatch.setattr(batch, "LEAST_MODELS", 1)
    monkeypatch.setattr("regdiag.commands.many.expansion.Expansion._single", None)
    pd.testing.assert_frame_equal(regdiag.fit(data, "y ~ x", by="k", cluster="c").warnings, singly)


def test_windows_keep_their_digits_under_offsets_and_after_a_spike():
    random = np.random.default_rng(1)
    x, y = random.integers(-50, 50, (2, 900)).astype(float)
    x[100], y[300] = 1e9, 1e10
    shifted = pd.DataFrame({"x": x + 2.0**40, "y": y + 2.0**40, "t": range(900)})
    slopes = regdiag.fit(shifted, "y ~ x", time="t", window=40).coefficients.xs("x", level="term")["estimate"]
    expected = [np.polyfit(x[end - 40 : end], y[end - 40 : end], 1)[0] for end in range(40, 901)]
    np.testing.assert_allclose(slopes, expected, rtol=1e-7)


@pytest.mark.usefixtures("way")
def test_a_group_that_cannot_be_fitted_does_not_stop_the_others(data):
    data.loc[0, "g"] = "lone"
    fits = regdiag.fit(data, "y ~ x + z", by="g")
    assert list(fits.to_dict()["reports"][2]) == ["name", "error"]
    assert list(fits.summary["r_squared"].isna()) == [False, False, True, False]
    assert "not-fitted" in fits.warnings.index
    assert "lone" in regdiag.test(data, "y ~ x + z", by="g", fail_on="violated").failed


def test_a_dot_leaves_out_the_other_responses_and_the_groups(data):
    fits = regdiag.fit(data[["y", "u", "x", "k"]], "cbind(y, u) ~ .", by="k")
    assert set(fits.coefficients.index.get_level_values("term")) == {"Intercept", "x"}


def test_the_file_is_read_once(data, monkeypatch):
    from regdiag.sources.loading import Loading

    reads, run = [], Loading.run
    monkeypatch.setattr(Loading, "run", lambda *arguments: reads.append(1) or run(*arguments))
    regdiag.fit(data, ["cbind(y, u) ~ x", "y ~ z"], by="k", time="t", window=20, step=10)
    assert len(reads) == 1


def test_rival_formulas_on_different_rows_are_warned_of(data):
    assert "rows-differ" in regdiag.fit(data, ["u ~ x", "u ~ x + y"]).warnings.index
    assert "rows-differ" not in regdiag.fit(data, ["u ~ x", "u ~ x + z"]).warnings.index


def test_one_model_of_a_set_can_predict(data):
    fits = pickle.loads(pickle.dumps(regdiag.fit(data, "cbind(y, u) ~ x")))
    pd.testing.assert_frame_equal(fits["u"].predict(at={"x": 1}), regdiag.fit(data, "u ~ x").predict(at={"x": 1}))
    with pytest.raises(regdiag.Error, match="Choose one model"):
        fits.predict(at={"x": 1})


@pytest.mark.parametrize(
    ("name", "keywords", "message"),
    [
        ("fit", {"step": 2}, "without window"),
        ("fit", {"window": 20}, "time="),
        ("fit", {"window": 500, "time": "t"}, "more than the 118 rows"),
        ("fit", {"window": 20, "time": "t", "unit": "g"}, "unit="),
        ("fit", {"by": "gg"}, "gg"),
        ("fit", {"formula": "cbind(y, y) ~ x"}, "given twice"),
        ("select", {"formula": "cbind(y, u) ~ x"}, "only fit and test"),
        ("outliers", {"formula": ["y ~ x", "u ~ x"]}, "Only fit and test"),
    ],
)
def test_refusals(data, name, keywords, message):
    with pytest.raises(regdiag.Error, match=message):
        getattr(regdiag, name)(data, **{"formula": "y ~ x"} | keywords)


@pytest.mark.parametrize("keywords", [{"by": "t"}, {"window": 10, "time": "t"}])
def test_too_many_models_are_refused(data, monkeypatch, keywords):
    monkeypatch.setattr("regdiag.commands.many.formulas.MOST_MODELS", 100)
    with pytest.raises(regdiag.Error, match="the limit is 100"):
        regdiag.fit(data, "y ~ x", **keywords)


@pytest.mark.parametrize(("name", "inner"), [("fit", "term"), ("test", "test")])
def test_csv_is_one_long_table(command, name, inner):
    table = pd.read_csv(io.StringIO(command(name, "wages.csv", "wage ~ age", "--by", "gender", "--format", "csv").out))
    single = command(name, "wages.csv", "wage ~ age", "--where", 'gender == "male"', "--format", "csv").out
    assert list(table.columns[:2]) == ["name", inner]
    np.testing.assert_allclose(table[table.name == "male"].statistic, pd.read_csv(io.StringIO(single)).statistic)


def test_the_table_for_a_paper_has_errors_in_brackets_and_nothing_to_run(command):
    models = ("fit", "wages.csv", "wage ~ education", "wage ~ education + age")
    error = command.json(*models)["reports"][0]["coefficients"][1]["std_error"]
    for format in ("table", "markdown", "latex", "html"):
        assert f"{error:.5f})"[1:] in command(*models, "--format", format).out
    latex = command(*models, "--format", "latex").out
    assert (latex.count(r"\toprule"), latex.count(r"\midrule"), "regdiag" in latex) == (1, 2, False)


@pytest.mark.parametrize("name", ["fit", "test"])
def test_sets_have_plots(data, name):
    assert getattr(regdiag, name)(data, "cbind(y, u) ~ x").plot().axes


def test_windows_are_plotted_as_paths(data):
    fits = regdiag.fit(data, "y ~ x", time="t", window=100)
    path = fits.plot().axes[1].lines[0]
    np.testing.assert_array_equal(path.get_ydata(), fits.coefficients.xs("x", level="term")["estimate"])
    assert path.get_xdata()[-1] == data.t.max()


def test_a_violation_that_could_be_chance_among_the_models_is_none():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    data = pd.DataFrame({"x": x, **{f"y{j}": x + j * x**2 / 50 + random.normal(size=200) for j in range(20)}})
    alone = [regdiag.test(data, f"{name} ~ x").assumptions.status["form"] for name in data.columns[1:]]
    together = regdiag.test(data, f"cbind({', '.join(data.columns[1:])}) ~ x").assumptions.status[:, "form"]
    changes = set(zip(alone, together[data.columns[1:]], strict=True))
    assert {("ok", "ok"), ("violated", "ok"), ("violated", "violated")} <= changes
    assert all(before == "violated" for before, after in changes if after == "violated")


def test_a_gate_on_a_test_allows_for_the_models():
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    data = pd.DataFrame({"x": x, **{f"y{j}": x + random.normal(size=200) for j in range(12)}})
    data["bent"] = x + x**2 + random.normal(size=200)
    # At this level several of the correct models fail alone.
    keywords = {"alpha": 0.4, "test": "reset", "fail_on": "reset"}
    alone = [name for name in data.columns[1:] if regdiag.test(data, f"{name} ~ x", **keywords).failed]
    together = regdiag.test(data, f"cbind({', '.join(data.columns[1:])}) ~ x", **keywords)
    p_values = together.tests.xs("reset", level="test")["p_value"]
    assert list(together.reports.index[together.reports["gate"].str.get("tripped")]) == list(
        p_values.index[p_values < 0.4 / 13]
    )
    assert len(alone) > (p_values < 0.4 / 13).sum()
    assert together.assumptions.loc[("bent", "form"), "status"] == "violated"
    assert str(together).index("bent", str(together).index("Verdicts")) < str(together).rindex("y0")


def test_a_label_may_hold_both_kinds_of_quote(data):
    fits = regdiag.fit(data.replace({"g": {"a": "O'Hare 5\""}}), "u ~ x", by="g")
    assert fits["O'Hare 5\""].model["n"] == (data.g == "a").sum()


def test_without_a_look_at_the_rows_windows_keep_their_classical_errors(data, monkeypatch):
    monkeypatch.setattr(batch, "LEAST_MODELS", 1)
    looked = regdiag.fit(data, "y ~ x", time="t", window=110).coefficients
    monkeypatch.setattr("regdiag.commands.many.windows._MOST_ROWS_FOR_HC3", 0)
    fits = regdiag.fit(data, "y ~ x", time="t", window=110)
    pd.testing.assert_series_equal(fits.coefficients["std_error"], looked["std_error"])
    assert fits.to_dict()["reports"][0]["coefficients"][0]["robust_std_error"] is None


@pytest.mark.parametrize(
    ("code", "formula", "keywords"),
    [
        ("influential-row", "wild ~ x", {"by": "k", "weights": "w"}),
        ("influential-row", "wild ~ x", {"time": "t", "window": 40, "step": 9, "cov": "hc3"}),
        ("autocorrelated", "drifting ~ x", {"time": "t", "window": 40, "step": 9}),
        ("linear-probability", "I(1 * (u > 0)) ~ x", {"by": "k"}),
    ],
)
def test_models_fitted_at_once_warn_as_single_ones_do(data, monkeypatch, code, formula, keywords):
    data = data.assign(wild=data.u, drifting=data.u + 3 * np.sin(data.t / 5) * (data.t > 1960))
    data.loc[17, ["x", "wild"]] = 5, 30
    singly = regdiag.fit(data, formula, **keywords).to_dict()
    monkeypatch.setattr(batch, "LEAST_MODELS", 1)
    at_once = regdiag.fit(data, formula, **keywords).to_dict()
    assert code in [each["code"] for each in at_once["warnings"]]
    assert [each["warnings"] for each in at_once["reports"]] == [each["warnings"] for each in singly["reports"]]


@pytest.mark.usefixtures("way")
def test_a_missing_value_code_is_refused_though_another_group_spans_it(data):
    data.loc[data.k == 9, "x"] *= 1000
    data.loc[data.index[data.k == 10][0], "x"] = -999
    reports = regdiag.fit(data, "u ~ x", by="k").to_dict()["reports"]
    assert ["holds -999" in each.get("error", "") for each in reports] == [False, False, True]


def test_the_screen_of_a_set_shows_what_was_asked_of_each_model(command):
    model, women = ("wages.csv", "wage ~ education + age"), ("--where", "gender == 'female'")
    ratio = command.json("fit", *model, *women, "--estimate", "r = education / age")["estimates"][0]["estimate"]
    screen = command("fit", *model, "--by", "gender", "--estimate", "r = education / age", "--omit", "age").text
    assert (f"female r {ratio:.4g}" in screen, "Leaving out age" in screen) == (True, True)
    assert "male became" in command("test", *model, "--by", "gender", "--cure").text
