import numpy as np
import pytest

from tests.design.loading import column, least_squares, simulated

DATA = simulated()


def predicted(report, field="prediction"):
    return column(report, field, of="predictions")


def reasons(report):
    return [row["reason"] for row in report["predictions"]]


def test_rows_that_cannot_be_predicted_keep_their_place_and_say_why(regdiag, table):
    new = table("new.csv", name=list("pqrst"), w=[1, None, 1, 0, 2], g=["a", "a", "d", "a", "b"])
    report = regdiag.json("predict", table(**DATA, name="n"), "y ~ log(w) + g", "--new", new, "--id", "name")
    a, b, c, _ = least_squares(DATA.y, np.log(DATA.w), DATA.g == "b", DATA.g == "c")
    assert [(row["row"], row["id"]) for row in report["predictions"]] == list(enumerate("pqrst", 1))
    assert predicted(report) == pytest.approx([a, np.nan, np.nan, np.nan, a + b * np.log(2) + c], nan_ok=True)
    assert reasons(report)[1:4] == [
        "w is missing",
        "g has a level that no fitted row has (not a, b or c)",
        "log(w) is infinite or undefined",
    ]


def test_where_does_not_filter_new_rows(regdiag, table):
    report, used = regdiag.json("predict", table(**DATA), "y ~ x", "--where", "x > 0", "--at", "x=-1"), DATA[DATA.x > 0]
    assert predicted(report) == pytest.approx([least_squares(used.y, used.x) @ [1, -1]])


def test_an_aliased_model_predicts_only_rows_that_keep_the_relation(regdiag, table):
    path = table(**DATA, s=DATA.x + DATA.z, zero=0)
    rows = ["--at=x=1,z=2,s=3,zero=0", "--at=x=1,z=2,s=3.01,zero=0", "--at=x=1,z=2,s=3,zero=1e-9"]
    wanted = [least_squares(DATA.y, DATA.x, DATA.z) @ [1, 1, 2], np.nan, np.nan]
    assert predicted(regdiag.json("predict", path, "y ~ x + z + s + zero", *rows)) == pytest.approx(wanted, nan_ok=True)


def test_no_fitted_row_is_an_extrapolation_but_an_unusual_pair_is(regdiag, table):
    path = table(**DATA.assign(z=DATA.x + DATA.z / 10))
    assert not predicted(regdiag.json("predict", path, "y ~ x + z", "--new", path), "extrapolation").any()
    assert predicted(regdiag.json("predict", path, "y ~ x + z", "--at", "x=1,z=-1"), "extrapolation") == [1]


def test_a_forecast_under_weights_needs_the_new_weight(regdiag, table):
    rows = ["--at=x=1,w=4", "--at=x=1", "--at=x=1,w=0"]
    report = regdiag.json("predict", table(**DATA), "y ~ x", "--weights", "w", *rows)
    assert list(np.isnan(predicted(report, "forecast_low"))) == [False, True, True]
    assert len(set(predicted(report, "conf_low"))) == 1
    assert "w is missing" in reasons(report)[1]


def test_an_overflow_has_a_reason(regdiag, table):
    report = regdiag.json("predict", table(**DATA), "log(w) ~ x", "--at", "x=1e9")
    assert (report["predictions"][0]["original_high"], reasons(report)) == (
        None,
        ["a result is too large to represent"],
    )


def test_an_empirical_interval_needs_enough_rows(regdiag, table):
    options = ["y ~ x", "--at", "x=0", "--interval", "empirical", "--level", 0.9]
    assert "needs 19 of them" in regdiag.error("predict", table(**DATA[:18]), *options)
    assert np.isfinite(predicted(regdiag.json("predict", table(**DATA[:19]), *options), "forecast_low"))


@pytest.mark.parametrize(
    ("values", "at", "row"),
    [
        (["10%", "20%", "40%"], "a b=20%", 1),
        (["10%", "20%", "40%"], " `a b` = 0.4 ", 2),
        (["p, q", "r=s", "t"], "a b=p, q", 0),
        (["p, q", "r=s", "t"], "A B=r=s", 1),
        (["p, q", "r=s", "t"], "a b='t'", 2),
        (["u", "001", "x"], "a b=001", 1),
        ([True, False, False], "a b=true", 0),
    ],
)
def test_typed_values_are_read_as_cells_are(regdiag, table, values, at, row):
    path = table(y=DATA.y, **{"a b": values * 16})
    wanted = predicted(regdiag.json("predict", path, "y ~ `a b`", "--new", path))[row]
    assert predicted(regdiag.json("predict", path, "y ~ `a b`", "--at", at)) == pytest.approx([wanted])


def test_a_name_in_backticks_may_hold_anything(regdiag, table):
    report = regdiag.json("predict", table(y=DATA.y, **{"a=`b,c": DATA.x}), "y ~ .", "--at", "`a=``b,c`=1")
    assert predicted(report) == pytest.approx([least_squares(DATA.y, DATA.x).sum()])


def test_numeric_levels_match_by_value(regdiag, table):
    report = regdiag.json("predict", table(y=DATA.y, k=DATA.t % 3), "y ~ factor(k)", "--at", "k=2.0", "--at", "k=2.5")
    assert predicted(report) == pytest.approx([DATA.y[2::3].mean(), np.nan], nan_ok=True)


@pytest.mark.parametrize("formula", ["y ~ p + q", 'y ~ I(p == "Yes") + q'])
def test_case_is_folded_to_each_columns_own_labels(regdiag, table, formula):
    path = table(y=DATA.y, p=np.where(DATA.x > 0, "Yes", "No"), q=np.where(DATA.z > 0, "yes", "no"))
    report = regdiag.json("predict", path, formula, "--case", "fold", "--at", "p=yes,q=Yes")
    assert predicted(report) == pytest.approx([least_squares(DATA.y, DATA.x > 0, DATA.z > 0).sum()])


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("x=1", "no value for g"),
        ("x=1 g=a", "Put commas between the values"),
        ("x=1,g=a,xx=2", "'xx' is not among"),
        ("x=1,g=a,x=2", "each name once"),
        ("x=one,g=a", "'one'"),
    ],
)
def test_bad_typed_rows(regdiag, table, at, cause):
    assert cause in regdiag.error("predict", table(**DATA), "y ~ x + g", "--at", at)


class TestLags:
    coefficients = least_squares(DATA.y[1:], DATA.y[:-1], DATA.x.diff()[1:])

    @pytest.fixture
    def command(self, table):
        return ["predict", table(**DATA), "y ~ lag(y) + diff(x)", "--time", "day"]

    @pytest.mark.parametrize("at", ["lag(y)=2,x=5,lag(x, 1)=1", "lag( y,1 )=2,x=5,lag(`x`, k = 1)=1,day=2021-01-01"])
    def test_typed(self, regdiag, command, at):
        assert predicted(regdiag.json(*command, "--at", at)) == pytest.approx([self.coefficients @ [1, 2, 4]])

    def test_a_value_that_would_be_ignored_is_refused(self, regdiag, command):
        assert "'y' is not among" in regdiag.error(*command, "--at", "y=3,lag(y)=2,x=5,lag(x)=1")

    def test_taken_within_the_new_file(self, regdiag, command, table):
        report = regdiag.json(*command, "--new", table("new.csv", day=DATA.day[:2], y=[2, None], x=[1, 5]))
        assert predicted(report) == pytest.approx([np.nan, self.coefficients @ [1, 2, 4]], nan_ok=True)

    def test_given_as_columns(self, regdiag, command, table):
        report = regdiag.json(*command, "--new", table("new.csv", **{"lag(y)": [2], "x": [5], "lag(x, 1)": [1]}))
        assert predicted(report) == pytest.approx([self.coefficients @ [1, 2, 4]])

    def test_are_taken_in_time_order_and_the_rows_keep_their_own(self, regdiag, command, table):
        rising, falling = (regdiag.json(*command, "--new", table("new.csv", **DATA[::step])) for step in (1, -1))
        assert predicted(falling)[::-1] == pytest.approx(predicted(rising), nan_ok=True)
        assert "needs the column 'day'" in regdiag.error(*command, "--new", table("new.csv", **DATA[["x", "y"]]))


def test_the_screen_gives_each_reason_once(regdiag, table):
    text = regdiag("predict", table(**DATA), "y ~ x", "--new", table("new.csv", x=[None, 9, None], u=1)).text
    assert "In rows 1 and 3, x is missing." in text
    assert "2 !" in text


def test_the_id_may_be_in_the_new_rows_alone(regdiag, table):
    command = ["predict", table(**DATA), "y ~ x", "--new", table("new.csv", x=[1], name=["Ann"]), "--id"]
    assert regdiag.json(*command, "name")["predictions"][0]["id"] == "Ann"
    assert "no column 'nmae'" in regdiag.error(*command, "nmae")


@pytest.mark.parametrize("formula", ["y ~ x + g", "y ~ g / x", "y ~ poly(x, 2) + once"])
@pytest.mark.parametrize("most_rows", [20, 50_000])
def test_a_rare_category_hides_no_extrapolation(regdiag, table, monkeypatch, formula, most_rows):
    monkeypatch.setattr("regdiag.prediction.fitted_rows._MOST_ROWS", most_rows)
    x = np.linspace(5, 25, 60)
    columns = {"x": x, "g": np.where(np.arange(60) == 30, "rare", ["a", "b"] * 30), "once": 1 * (np.arange(60) == 30)}
    data, new = table(y=np.sin(x), **columns), table("new.csv", x=[15, 28, 2], g="a", once=0)
    assert [row["extrapolation"] for row in regdiag.json("predict", data, formula, "--new", new)["predictions"]] == [
        False,
        True,
        True,
    ]
    assert not any(row["extrapolation"] for row in regdiag.json("predict", data, formula, "--new", data)["predictions"])
