"""Inputs on which regression tools commonly go wrong without saying so."""

import numpy as np
import pytest

from tests.design.loading import codes, column, least_squares, simulated, terms

DATA = simulated()


def test_degrees_of_freedom_come_from_the_rank(regdiag, table):
    path = table(**DATA, a=(DATA.g == "a") * 1, b=(DATA.g == "b") * 1, c=(DATA.g == "c") * 1, zero=0)
    report = regdiag.json("fit", path, "y ~ zero + a + b + c + x", "--cov", "hc1")
    plain = regdiag.json("fit", path, "y ~ a + b + x", "--cov", "hc1")
    assert (report["model"]["aliased"], report["model"]["df_resid"]) == (["zero", "c"], 44)
    assert report["summary"] == pytest.approx(plain["summary"])
    assert column(report, "std_error")[[0, 2, 3, 5]] == pytest.approx(column(plain, "std_error"))


def test_r_squared_is_centred_when_dummies_make_up_the_constant(regdiag, table):
    summary = regdiag.json("fit", table(**DATA), "y ~ 0 + g")["summary"]
    assert summary["r_squared"] == pytest.approx(DATA.groupby("g").y.transform("mean").var() / DATA.y.var())


def test_the_scale_of_the_weights_does_not_matter(regdiag, table):
    reports = [regdiag.json("fit", table(**DATA.assign(w=DATA.w * k)), "y ~ x", "--weights", "w") for k in (1, 1e-20)]
    assert column(reports[0], "std_error") == pytest.approx(column(reports[1], "std_error"))
    assert reports[0]["summary"]["aic"] == pytest.approx(reports[1]["summary"]["aic"])


def test_a_negative_weight_names_its_row(regdiag, table):
    path = table(**DATA.assign(w=DATA.w.where(DATA.t != 6, -2)))
    assert "row 7: the weight w is negative" in regdiag.error("fit", path, "y ~ x", "--weights", "w")


@pytest.mark.parametrize("cov", ["classical", "hc3"])
@pytest.mark.parametrize(
    ("y", "x", "r_squared"),
    [([0.3, 0.5, 0.7, 0.9], [0.1, 0.2, 0.3, 0.4], 1), ([0.1] * 4, [1, 2, 3, 5], None), ([3, 5], [2, 7], 1)],
    ids=["exact", "constant", "n = k"],
)
def test_rounding_noise_is_not_reported_as_precision(regdiag, table, y, x, r_squared, cov):
    report = regdiag.json("fit", table(y=y, x=x), "y ~ x", "--cov", cov)
    assert column(report) == pytest.approx(least_squares(y, x))
    assert np.isnan([column(report, "std_error"), column(report, "p_value")]).all()
    assert [report["summary"][key] for key in ("r_squared", "f_statistic", "aic")] == [r_squared, None, None]
    assert "errors-undefined" in codes(report)


def test_one_row(regdiag, table):
    path = table(y=[3], x=[2])
    assert column(regdiag.json("fit", path, "y ~ 1")) == [3]
    assert "1 row to use, too few for 2 coefficients" in regdiag.error("fit", path, "y ~ x")


def test_a_coefficient_that_rests_on_one_row_has_no_hc3_error(regdiag, table):
    report = regdiag.json("fit", table(**DATA), "y ~ x + I(t == 5)", "--cov", "hc3")
    without = regdiag.json("fit", table(**DATA.drop(5)), "y ~ x", "--cov", "hc3")
    assert column(report, "std_error") == pytest.approx([*column(without, "std_error"), np.nan], nan_ok=True)


def test_too_few_clusters_give_nulls(regdiag, table):
    path = table(**DATA, one="all")
    assert np.isnan(column(regdiag.json("fit", path, "y ~ x", "--cluster", "one"), "std_error")).all()
    assert regdiag.json("fit", path, "y ~ x + z + w", "--cluster", "g")["summary"]["f_statistic"] is None


def test_ids_that_are_equal_as_numbers_stay_apart(regdiag, table):
    ids = ["1", "01", "001", "1e0", "9007199254740992", "9007199254740993"] * 8
    assert regdiag.json("fit", table(**DATA, id=ids), "y ~ x", "--cluster", "id")["model"]["clusters"] == [6]


def test_the_last_row_can_bring_a_decimal_a_gap_or_a_level(regdiag, tmp_path):
    n = 300_000
    rows = "".join(f"{row % 7},{row % 5},{'ab'[row % 2]},1\n" for row in range(n))
    (path := tmp_path / "late.csv").write_text(f"y,x,g,u\n{rows}9,2.5,c,NA\n")
    y, x = np.append(np.arange(n) % 7, 9), np.append(np.arange(n) % 5, 2.5)
    wanted = least_squares(y, x, np.append(np.arange(n) % 2, 0), np.arange(n + 1) == n)
    assert column(regdiag.json("fit", path, "y ~ x + g")) == pytest.approx(wanted, abs=1e-9)
    assert regdiag.json("fit", path, "y ~ x + u")["data"]["dropped"]["missing"] == 1


def test_arithmetic_means_what_it_says(regdiag, table):
    big = DATA.t * 10**9
    report = regdiag.json("fit", table(**DATA, big=big), "y - z ~ I(t^2) + I(big*big*big)")
    assert column(report) * [1, 1, 1e27] == pytest.approx(least_squares(DATA.y - DATA.z, DATA.t**2, DATA.t**3))


def test_columns_may_be_named_like_functions_and_constants(regdiag, table):
    names = ["C", "log", "Intercept", "pi", "größe", "my col", "a`b", "x.1"]
    values = np.random.default_rng(0).uniform(1, 2, (len(names), 48))
    path = table(y=DATA.y, **dict(zip(names, values, strict=True)))
    report = regdiag.json("fit", path, "y ~ . + log(log)")
    assert terms(report) == [
        "Intercept",
        "C",
        "log",
        "`Intercept`",
        "pi",
        "größe",
        "`my col`",
        "`a``b`",
        "x.1",
        "log(log)",
    ]
    assert column(report) == pytest.approx(least_squares(DATA.y, *values, np.log(values[1])))
    assert list(
        column(regdiag.json("fit", path, "y ~ Intercept + pi", "--restrict", "`Intercept` = 2, pi = 3"))[1:]
    ) == [2, 3]


def test_fgls_that_does_not_settle_is_an_error(regdiag, table, monkeypatch):
    monkeypatch.setattr("regdiag.estimators.fgls.fitting.MAX_ITERATIONS", 2)
    assert "did not settle" in regdiag.error("fit", table(**DATA), "y ~ x", "--fgls", "log", "--iterate")


def test_log_fgls_leaves_out_a_residual_that_is_zero(regdiag, table):
    report = regdiag.json("fit", table(**DATA), "y ~ x + I(t == 5)", "--fgls", "log", "--skedastic", "x")
    rest = DATA.drop(5)
    residuals = rest.y - np.polyval(np.polyfit(rest.x, rest.y, 1), rest.x)
    assert column(report["skedastic"]) == pytest.approx(least_squares(np.log(residuals**2), rest.x))


def test_fgls_of_an_exact_fit_is_refused(regdiag, table):
    assert "fits exactly" in regdiag.error("fit", table(**DATA), "I(2 * x) ~ x", "--fgls", "log")


def test_restrictions_that_others_imply_are_not_counted(regdiag, table):
    report = regdiag.json("fit", table(**DATA), "y ~ x + z + w", "--restrict", "x + z = 0.3, x - z = 0.1, x = 0.2")
    assert (report["model"]["df_resid"], list(column(report, "std_error")[1:3])) == (46, [0, 0])
    intercept, slope = least_squares(DATA.y - 0.2 * DATA.x - 0.1 * DATA.z, DATA.w)
    assert column(report) == pytest.approx([intercept, 0.2, 0.1, slope])


@pytest.mark.parametrize("method", ["rls", "emd"])
def test_every_coefficient_may_be_fixed(regdiag, table, method):
    report = regdiag.json("fit", table(**DATA), "y ~ x", "--restrict", "Intercept = x = 1", "--restrict-method", method)
    assert report["summary"]["sigma"] == pytest.approx(np.sqrt(((DATA.y - 1 - DATA.x) ** 2).mean()))


def test_an_aliased_coefficient_cannot_be_restricted(regdiag, table):
    assert "aliased" in regdiag.error("fit", table(**DATA), "y ~ x + I(2*x)", "--restrict", "I(2*x) = 1")


@pytest.mark.parametrize("more", [[], ["--restrict-method", "emd"], ["--cluster", "g", "--cov", "cr2"]])
def test_a_function_that_a_restriction_fixes_has_no_error_and_no_test(regdiag, table, more):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 60))
    path = table(a=a, b=b, y=a - b + noise, g=np.arange(60) % 12)
    functions = [word for text in ("a + 3*b", "exp(a + 3*b)", "a + b") for word in ("--estimate", text)]
    report = regdiag.json("fit", path, "y ~ a + b", "--restrict", "a + 3*b = 0.7", *functions, *more)
    *fixed, free = report["estimates"]
    for record, value in zip(fixed, [0.7, np.exp(0.7)], strict=True):
        assert (record["std_error"], record["statistic"], record["p_value"]) == (0, None, None)
        assert [record[key] for key in ("estimate", "conf_low", "conf_high")] == pytest.approx([value] * 3)
    assert free["std_error"] == pytest.approx(2 * report["coefficients"][2]["std_error"])  # a + b = 0.7 − 2b
