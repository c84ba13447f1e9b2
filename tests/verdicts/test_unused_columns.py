"""A time, a unit or a group is found in the columns that a model does not use, however the file is laid out."""

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from benchmarks.scenarios import ar1
from tests.verdicts.test_advice import violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def panel(firms, years, follows=1.0):
    """Each firm has a level, which x follows."""
    random = np.random.default_rng(0)
    firm, year = np.divmod(np.arange(firms * years), years)
    (level, usual), (x, errors) = random.normal(size=(2, firms))[:, firm], random.normal(size=(2, len(firm)))
    x = x + usual + follows * level
    return pd.DataFrame({"firm": np.char.add("f", firm.astype(str)), "year": year, "x": x, "y": x + 2 * level + errors})


def advice(data):
    return library.test(data, "y ~ x", focus="x").to_dict()["next_steps"][0]


def with_a_blank(data, name):
    return data.assign(**{name: data[name].mask(np.arange(len(data)) == 17)})


@pytest.mark.parametrize(
    "make",
    [
        lambda: panel(20_000, 4).sort_values("year"),
        lambda: panel(50, 2_000),
        lambda: panel(100, 6).sample(frac=1, random_state=0),
        lambda: with_a_blank(panel(100, 6), "firm"),
        lambda: panel(100, 6).set_index(["firm", "year"]),
        lambda: panel(100, 6).assign(notes=[[1, 2]] * 600, ratio=np.inf),
    ],
    ids=["by year", "long units", "shuffled", "a blank id", "an index", "unreadable columns"],
)
def test_a_panel_is_found(make):
    assert "--absorb firm" in advice(make())


def test_a_label_without_a_time_widens_the_errors_but_is_not_absorbed():
    step = advice(panel(100, 6).drop(columns="year"))
    assert ("--cluster firm" in step, "--absorb" in step) == (True, False)


def test_few_groups_are_found():
    assert "--cluster firm" in advice(panel(18, 10, follows=0))


def test_numbered_groups_with_an_unfamiliar_name_are_seldom_taken_for_a_measure():
    data = panel(200, 10, follows=0).drop(columns="year")
    numbers = (np.random.default_rng(seed).permutation(200).repeat(10) for seed in range(30))
    found = ["--cluster kebele" in advice(data.drop(columns="firm").assign(kebele=ids)) for ids in numbers]
    assert sum(found) >= 29


@pytest.mark.parametrize(
    ("name", "is_group"),
    [("schoolid", True), ("district", True), ("paper_id", True), ("cost_per_person", False), ("km_to_city", False)],
)
def test_numbers_that_rise_with_the_response_are_groups_only_by_name(name, is_group):
    data = panel(50, 10, follows=0)
    numbers = (data.y - data.x).groupby(data.firm).transform("mean").rank(method="dense")
    assert ("--cluster" in advice(data[["x", "y"]].assign(**{name: numbers.astype(int)}))) == is_group


def test_a_label_never_shrinks_the_errors():
    data = panel(30, 10, follows=0).drop(columns="year")
    data["x"] -= data.groupby("firm").x.transform("mean")
    (effect,) = library.test(data, "y ~ x", focus="x").to_dict()["effects"]
    assert effect["checked"]["std_error"] >= effect["given"]["std_error"]


def test_neither_a_blank_date_nor_an_unnamed_index_hides_a_series():
    random = np.random.default_rng(0)
    x, errors = ar1(random, 300, 0.7), ar1(random, 300, 0.7)
    data = pd.DataFrame({"date": pd.date_range("2020-01-01", periods=300), "x": x, "y": x + errors})
    assert "--time date" in advice(with_a_blank(data, "date"))
    assert "--time index" in advice(data.set_index("date").rename_axis(None))


@pytest.mark.parametrize("kind", ["a count", "a count with a word", "a grade"])
def test_a_measure_or_a_band_of_the_response_is_no_group(kind):
    random = np.random.default_rng(0)
    x, other, errors = random.normal(size=(3, 1_000))
    count = np.round(20 + 4 * (x + other)).astype(int)
    y = x + other + errors
    column = {
        "a count": count,
        "a count with a word": np.where(count < 10, "none", count.astype(str)),
        "a grade": np.array(list("ABCDEFGHIJKL"))[pd.qcut(y, 12, labels=False)],
    }[kind]
    assert not violated(library.test(pd.DataFrame({"x": x, "y": y, "adverts": column}), "y ~ x", focus="x").to_dict())


def test_a_time_that_cannot_be_used_is_named(regdiag, table):
    x, errors = np.random.default_rng(0).normal(size=(2, 100))
    dates = pd.date_range("2020-01-01", periods=100).strftime("%Y-%m-%d").to_list()
    dates[40] = "soon"
    assert (
        "date looks like a time, but cannot be used"
        in regdiag("test", table(date=dates, x=x, y=x + errors), "y ~ x").text
    )
