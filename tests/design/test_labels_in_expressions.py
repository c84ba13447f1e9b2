import pytest


@pytest.fixture
def cities(table):
    return table(y=[1, 2, 3, 10, 12, 20, 24], g=["South", "South", "SOUTH", "North", "north", "East", "East"])


def test_a_quoted_label_matches_in_any_case_under_fold(regdiag, cities):
    report = regdiag.json("fit", cities, 'y ~ factor(g, ref="NORTH")', "--case", "fold", "--where", 'g != "south"')
    assert [each["estimate"] for each in report["coefficients"]] == pytest.approx([11, 11])


def test_a_saved_fit_remembers_to_fold_case(regdiag, cities, tmp_path):
    regdiag("fit", cities, "y ~ g", "--case", "fold", "-o", tmp_path / "fit.json")
    (row,) = regdiag.json("predict", tmp_path / "fit.json", "--at", "g=east")["predictions"]
    assert row["prediction"] == pytest.approx(22)


def test_a_label_without_quotes_is_explained(regdiag):
    assert '"male" in quotes' in regdiag.error("fit", "wages.csv", "wage ~ age", "--where", "gender == male")


def test_dates_used_as_categories_are_pointed_out(regdiag, table):
    path = table(y=[1, 2, 4, 3], day=["2020-01-01", "2020-01-02"] * 2, built=["1960-64", "1965-69"] * 2)
    reports = [regdiag.json("fit", path, f"y ~ {x}") for x in ("day", "factor(day)", "built")]
    assert [[warning["code"] for warning in report["warnings"]] for report in reports] == [
        ["dates-as-categories"],
        [],
        [],
    ]


def test_a_transform_cannot_hold_a_parameter(regdiag):
    assert "parameter" in regdiag.error("fit", "wages.csv", "wage ~ a * scale(age * b)", "--start", "a=1,b=1")


def test_a_mistyped_label_in_a_formula_is_pointed_out(regdiag):
    assert '"Sales"' in regdiag("fit", "wages.csv", 'wage ~ I(occupation == "worker" | occupation == "Sales")').err


def test_a_two_digit_year_of_either_century_is_refused(regdiag, table):
    path = table(y=[1, 2, 4, 3], day=["03/31/59", "03/31/65", "03/31/70", "03/31/99"])
    assert "four-digit" in regdiag.error("fit", path, "y ~ 1", "--time", "day")


def test_a_gap_between_new_rows_gives_a_missing_lag(regdiag, table):
    new = table(quarter=["2009Q3", "2009Q4", "2015Q1"], realdpi=[1, 2, 3])
    assert (
        "In 2 new rows, lag(realdpi, 1) is missing"
        in regdiag("predict", "us-macro.csv", "realcons ~ lag(realdpi)", "--time", "quarter", "--new", new).err
    )
