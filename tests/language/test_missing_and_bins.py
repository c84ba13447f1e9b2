"""is.na, coalesce, addNA, cut, %in%, qlogis and qnorm, against columns that numpy and pandas make."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

from tests.design.loading import codes, column, least_squares, terms


@pytest.fixture
def data():
    random, n = np.random.default_rng(0), 200
    frame = pd.DataFrame({"x": random.integers(0, 10, n) * 1.0, "z": random.normal(size=n), "p": random.random(n)})
    frame["g"], frame["k"] = random.choice(["own", "Rent", "A"], n), random.choice([2, 10, -1], n)
    frame["y"], frame["t"] = np.exp(frame.x / 5) + random.normal(size=n), range(n)
    frame["late"] = 1 * (random.random(n) < special.expit(frame.x / 3 - 1))
    return frame.assign(**{name: frame[name].mask(random.random(n) < 0.2) for name in "xzgk"})


@pytest.fixture
def path(data, table):
    return table(**data)


COLUMNS = {
    "coalesce(x, 0) + is.na(x)": lambda d: [d.x.fillna(0), d.x.isna()],
    "coalesce(x, z)": lambda d: [d.x.fillna(d.z)],
    "coalesce(x, z, -1)": lambda d: [d.x.fillna(d.z).fillna(-1)],
    "is.na(g) + x": lambda d: [d.g.isna(), d.x],
    "I(coalesce(x, 0) * z)": lambda d: [d.x.fillna(0) * d.z],
    "ifelse(is.na(x), z, x)": lambda d: [d.x.fillna(d.z)],
    "I(is.na(x) | x > 3)": lambda d: [~(d.x <= 3)],
    "I(!is.na(x) & z > 0)": lambda d: [(1.0 * (d.z > 0)).mask(d.z.isna()).mask(d.x.isna(), 0)],
    "center(coalesce(x, 0))": lambda d: [d.x.fillna(0) - d.x.fillna(0).mean()],
    "addNA(g)": lambda d: [d.g == "Rent", d.g == "own", d.g.isna()],
    "addNA(factor(k, ref=2))": lambda d: [d.k == -1, d.k == 10, d.k.isna()],
    'coalesce(g, "own")': lambda d: [d.g == "Rent", d.g.fillna("own") == "own"],
    'I(g %in% c("own", "A"))': lambda d: [d.g.isin(["own", "A"])],
    "I(!x + 1 %in% 1 > 4)": lambda d: [(1.0 * (d.x + 1 <= 4)).mask(d.x.isna())],
    "I(k %in% c(-1, 8:10))": lambda d: [d.k.isin([-1, 10])],
    "addNA(cut(x, c(0, 4, 8)))": lambda d: [(d.x > 4) & (d.x <= 8), ~((d.x > 0) & (d.x <= 8))],
    "coalesce(lag(x), 0)": lambda d: [d.x.shift().fillna(0)],
    "qlogis(p) + qnorm(p)": lambda d: [np.log(d.p / (1 - d.p)), stats.norm.ppf(d.p)],
}


@pytest.mark.parametrize("right", COLUMNS)
def test_a_row_is_dropped_only_if_a_term_is_missing(regdiag, data, path, right):
    columns = np.column_stack(COLUMNS[right](data)).astype(float)
    kept = ~np.isnan(columns).any(axis=1)
    report = regdiag.json("fit", path, f"y ~ {right}", "--time", "t", "--chunk-rows", 37)
    assert report["data"]["rows_used"] == kept.sum()
    assert column(report) == pytest.approx(least_squares(data.y[kept], *columns[kept].T))


@pytest.mark.parametrize(
    ("options", "breaks", "levels"),
    [
        ("", [0, 2, 7.5, np.inf], ["(2,7.5]", "(7.5,Inf]"]),
        (", right=FALSE", [-np.inf, 2, 4, 9], ["[2,4)", "[4,9)"]),
        (", include.lowest=TRUE", [0, 2, 8], ["(2,8]"]),
        (", right=FALSE, include.lowest=TRUE", [1, 2, 8], ["[2,8]"]),
        (', c("young", "old", "aged")', [-1, 2, 7, 1000], ["old", "aged"]),
    ],
)
def test_bins(regdiag, data, path, options, breaks, levels):
    term = f"cut(x, c({', '.join(map(str, breaks)).replace('inf', 'Inf')}){options})"
    bins = pd.cut(data.x, breaks, right="right" not in options, labels=False)
    if "lowest" in options:
        bins = bins.mask(data.x == breaks[0], 0).mask(data.x == breaks[-1], len(breaks) - 2)
    report, means = regdiag.json("fit", path, f"y ~ {term}"), data.y.groupby(bins).mean().to_numpy()
    assert terms(report)[1:] == [f"{term}[{level}]" for level in levels]
    assert column(report) == pytest.approx([means[0], *(means[1:] - means[0])])
    dropped = {"x": data.x.isna().sum(), term: (bins.isna() & data.x.notna()).sum()}
    assert report["data"]["missing_by_column"] == {cause: rows for cause, rows in dropped.items() if rows}


def test_the_missing_level_comes_last(regdiag, data, path, tmp_path):
    assert terms(regdiag.json("fit", path, "y ~ addNA(k)"))[1:] == ["addNA(k)[2]", "addNA(k)[10]", "addNA(k)[NA]"]
    data.assign(g=pd.Categorical(data.g, ["own", "Rent", "A"])).to_parquet(stored := tmp_path / "a.parquet")
    assert terms(regdiag.json("fit", stored, "y ~ addNA(g)"))[1:] == ["addNA(g)[Rent]", "addNA(g)[A]", "addNA(g)[NA]"]


def test_filters(regdiag, data, path):
    conditions = {
        "!is.na(g)": data.g.notna(),
        '!g %in% c("own")': data.g != "own",
        'cut(x, c(0, 3, 9)) == "(3,9]"': data.x > 3,
        "coalesce(x, Inf) > 3": ~(data.x <= 3),
    }
    for condition, kept in conditions.items():
        report = regdiag.json("fit", path, "y ~ 1", "--where", condition)
        assert column(report) == pytest.approx([data.y[kept].mean()])
    assert codes(regdiag.json("fit", path, "y ~ 1", "--where", 'g %in% c("own", "rented")')) == ["label-not-found"]


def test_a_saved_fit_scores_rows_with_missing_values(regdiag, path, table, tmp_path):
    formula = "y ~ coalesce(x, 0) + is.na(x) + addNA(g) + cut(p, c(0, 0.5, 1))"
    (saved := tmp_path / "fit.json").write_text(regdiag("fit", path, formula, "--json").out)
    base, slope, no_x, _, own, no_g, high = column(regdiag.json("fit", path, formula))
    new = table("new.csv", x=[None, 2, 2, 2], g=[None, "own", "A", "A"], p=[0.5, 0.6, 1.1, None])
    rows = regdiag.json("predict", saved, "--new", new)["predictions"]
    assert [row["prediction"] for row in rows[:2]] == pytest.approx([base + no_x + no_g, base + 2 * slope + own + high])
    assert [row["reason"] for row in rows[2:]] == ["p is outside the breaks of cut(p, c(0, 0.5, 1))", "p is missing"]
    (typed,) = regdiag.json("predict", saved, "--at", "x=NA,g=,p=0.5")["predictions"]
    assert typed["prediction"] == pytest.approx(base + no_x + no_g)


def test_marginal_effects(regdiag, data, path):
    report = regdiag.json("fit", path, "late ~ coalesce(x, 0) + is.na(x) + qnorm(p) + qlogis(p)", "--family", "logit")

    def mean(x=data.x, p=data.p, is_missing=None):
        flag = x.isna() if is_missing is None else np.full(len(x), is_missing)
        columns = np.column_stack([np.ones(len(x)), x.fillna(0), flag, special.ndtri(p), special.logit(p)])
        return special.expit(columns @ column(report)).mean()

    expected = {
        "x": (mean(x=data.x + 1e-6) - mean(x=data.x - 1e-6)) / 2e-6,
        "is.na(x)[TRUE]": mean(is_missing=1) - mean(is_missing=0),
        "p": (mean(p=data.p + 1e-8) - mean(p=data.p - 1e-8)) / 2e-8,
    }
    assert {row["term"]: row["estimate"] for row in report["marginal_effects"]} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("mean", ["ifelse(is.na(x), a, exp(b * x))", "coalesce(exp(b * x), a)"])
def test_a_nonlinear_mean(regdiag, data, path, mean):
    known = data.dropna(subset="x")
    (slope,), _ = optimize.curve_fit(lambda x, b: np.exp(b * x), known.x, known.y, [0.1])
    arguments = path, f"y ~ {mean}", "--start", "a=1,b=0.1"
    assert column(regdiag.json("fit", *arguments)) == pytest.approx([data.y[data.x.isna()].mean(), slope], rel=1e-5)
    assert regdiag.json("test", *arguments)["data"]["rows_used"] == len(data)


@pytest.mark.parametrize("command", ["test", "outliers", "select"])
def test_every_command_keeps_the_rows_and_draws_them(regdiag, data, path, tmp_path, command):
    formula = "y ~ coalesce(x, 0) + is.na(x) + addNA(g) + cut(p, c(0, 0.5, 1)) + I(k %in% 2)"
    assert regdiag.json(command, path, formula)["data"]["rows_used"] == len(data)
    assert regdiag(command, path, formula, "--plot").status == 0


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        ("cut(x, c(0, 5, 2))", "2 follows 5"),
        ("cut(x, c(0, 5, 5, 9))", "5 follows 5"),
        ("cut(x, 4)", "two or more numbers"),
        ('cut(x, c("a", "b"))', "two or more numbers"),
        ("cut(x, c(0, z))", "z is not a constant"),
        ('cut(x, c(0, 1, 2), c("a"))', "each of its 2 bins"),
        ("cut(x, c(0, 1, 2), right=1)", "TRUE or FALSE"),
        ("cut(x, c(20, 30, 40))", "No rows"),
        ("cut(g, c(0, 1, 2))", "not a number"),
        ("cut(scale(x), c(0, 1, 2))", "learnt from them"),
        ("coalesce(scale(x), 0)", "scale(coalesce(x, 0))"),
        ('coalesce(x, "none")', "addNA"),
        ("coalesce(x)", "wrong arguments"),
        ("g %in% k", "k is not a constant"),
        ('g %in% c("a")', "write I("),
        ("I(g %in% c())", "one set of values"),
        ("I(x %in% 1:1000000)", "limit"),
        ("c(g)", "C(x)"),
        ("qlogis(late)", "is infinite at late = "),
        ("log(coalesce(x, 0) - 1)", "To leave such rows out"),
    ],
)
def test_refusals(regdiag, path, right, cause):
    assert cause in regdiag.error("fit", path, f"y ~ {right}")


def test_a_label_na_is_not_merged_with_the_missing(regdiag, table):
    path = table(y=range(6), g=["NA", "ZA", None] * 2)
    assert "has a label NA" in regdiag.error("fit", path, "y ~ addNA(g)", "--na", "")


@pytest.mark.parametrize("right", ["coalesce(x, 0) + is.na(x)", "addNA(g) + cut(p, c(0.1, 0.5, 1))"])
def test_groups_and_windows_use_the_same_rows(regdiag, path, right):
    formula = f"y ~ {right}"
    for report in regdiag.json("fit", path, formula, "--by", "late")["reports"]:
        assert column(report) == pytest.approx(
            column(regdiag.json("fit", path, formula, "--where", report["data"]["where"]))
        )
    last = regdiag.json("fit", path, formula, "--time", "t", "--window", 150)["reports"][-1]
    assert column(last) == pytest.approx(
        column(regdiag.json("fit", path, formula, "--where", f"t >= {last['data']['first_time']}"))
    )


def test_a_backtest_scores_every_row(regdiag, path):
    report = regdiag.json("test", path, "y ~ coalesce(x, 0) + is.na(x) + addNA(g)", "--time", "t", "--holdout", 50)
    assert report["backtest"]["n"] == 50
