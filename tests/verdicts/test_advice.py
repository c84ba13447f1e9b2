"""The cause is named, every offered command runs, and the advice ends."""

import shlex

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from benchmarks.scenarios import CORRECT, FAULTY, ar1, cross_section, fan, plus, series
from tests.design.loading import least_squares
from tests.diagnostics.definitions import columns

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def violated(report):
    return {each["name"] for each in report["assumptions"] if each["status"] == "violated"}


def verdict(report, name):
    return next(each for each in report["assumptions"] if each["name"] == name)


def judged(make, formula="sales ~ price + income", **options):
    return library.test(pd.DataFrame(make(np.random.default_rng(0))), formula, **options).to_dict()


def followed(regdiag, *arguments):
    """The reports of a user who takes the first next step for as long as anything is violated."""
    reports, taken = [regdiag.json("test", *arguments)], []
    while violated(reports[-1]) and reports[-1]["next_steps"]:
        command = shlex.split(reports[-1]["next_steps"][0])[1:]
        assert (command[0], command in taken, len(taken) < 4) == ("test", False, True)
        taken.append(command)
        reports.append(regdiag.json(*command))
    return reports


@pytest.mark.parametrize("scenario", FAULTY, ids=lambda each: each.description)
def test_the_planted_fault_is_named_and_cured(scenario):
    for seed in range(2):  # the faintest faults are missed in one sample of five
        data = scenario.data(np.random.default_rng(seed))
        if (named := violated(library.test(data, scenario.formula, **scenario.options).to_dict())) == set(
            scenario.causes
        ):
            break
    assert named == set(scenario.causes)
    cured = library.test(data, scenario.formula, cure=True, **scenario.options).to_dict()
    assert (violated(cured), {each["assumption"] for each in cured["cure"]}) == (set(), set(scenario.causes))
    price = next(each for each in cured["coefficients"] if "price" in each["term"])
    assert abs(price["estimate"] - scenario.truth) < 3 * price["std_error"]


def test_correct_models_seldom_fail():
    random = np.random.default_rng(0)
    reports = [library.test(sound.data(random), sound.formula, **sound.options).to_dict() for sound in CORRECT * 3]
    assert sum(bool(violated(report)) for report in reports) <= 5  # of 66: a 5% rate gives more 1 time in 9


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--weights w",
        "--fgls linear --floor 0.2 --skedastic x",
        "--restrict v=0 --restrict-method emd",
        "--cov hac --hac-lags 2 --level 0.9 --alpha 0.1",
        "--model kink --on v",
        "--where 't < 5 | t > 8' --id g",
        "--test reset,chow,breusch-godfrey --lags 2 --break-after 100 --hypothesis x=1",
    ],
)
def test_advice_ends_and_keeps_the_users_options(regdiag, table, options):
    """The data are curved, broken, autocorrelated, skewed and collinear, with unequal variance and one wild row."""
    data = columns(220)
    data["z"] = data["x"] + data["z"] / 9
    data["y"] += 30 + data["x"] ** 2 + 3 * (data["t"] > 100) + np.exp(data["o"] / 2 + data["x"] / 2)
    data["y"][0], data["z"][0] = 30, data["z"][0] + 2
    first, *later = followed(
        regdiag, table("my data.csv", **data), "y ~ x + z + v", "--time", "t", *shlex.split(options)
    )
    assert later
    kept = {word for word in shlex.split(options) if word.startswith("--")} - {
        "--cov",
        "--hypothesis",
        "--hac-lags",
        "--restrict",
        "--restrict-method",
    }
    assert kept <= set(shlex.split(first["next_steps"][0]))
    assert ("--where" in first["next_steps"][0]) == ("--where" in options)


def test_a_cure_says_what_it_does_to_a_coefficient():
    random = np.random.default_rng(0)
    w, noise, errors = random.normal(size=(3, 300))
    x = noise + 0.4 * w**2
    y = x + 0.5 * w**2 + errors
    before, after = least_squares(y, x, w)[1], least_squares(y, x, w, w**2)[1]
    report = library.test(pd.DataFrame({"y": y, "x": x, "w": w}), "y ~ x + w").to_dict()
    assert f"With I(w^2), x moves from {before:#.3g} to {after:#.3g}." in verdict(report, "form")["finding"]


def test_a_symptom_names_its_cause():
    report = judged(series(200, plus(lambda data: 3.0 * (data["step"] > 120))), time="month")
    assert violated(report) == {"stability"}
    assert (verdict(report, "independence")["status"], verdict(report, "independence")["explained_by"]) == (
        "caution",
        "stability",
    )
    assert 'I(month > "2000-01")' in report["next_steps"][0]


def test_two_real_faults_are_both_violated():
    report = judged(cross_section(400, lambda random, data: fan(random, data) + 0.6 * data["income"] ** 2))
    assert violated(report) - {"influence"} == {"form", "variance"}


def test_a_slight_fault_in_many_rows_is_a_caution():
    report = judged(cross_section(60_000, plus(lambda data: 0.04 * data["income"] ** 2)))
    assert (verdict(report, "form")["status"], violated(report)) == ("caution", set())


@pytest.mark.parametrize("chunk_rows", [None, 999])
def test_faults_are_found_in_a_sample_of_large_data(chunk_rows):
    def make(random):
        step = np.arange(30_000)
        return {
            "t": step,
            "x": (x := random.normal(size=len(step))),
            "y": x + (step > 20_000) + ar1(random, len(step), 0.3),
        }

    assert violated(judged(make, "y ~ x", time="t", chunk_rows=chunk_rows)) == {"stability", "independence"}


def test_verdicts_do_not_depend_on_units_or_offsets():
    data = FAULTY[1].data(np.random.default_rng(0))
    moved = data.assign(income=1e6 + 1e3 * data["income"], sales=1e-9 * data["sales"])
    first, second = (library.test(each, FAULTY[1].formula).to_dict()["next_steps"] for each in (data, moved))
    assert first == second
    assert "I(income^2)" in first[0]


def test_unused_columns_that_predict_or_cannot_be_read_are_no_fault(regdiag, table):
    random = np.random.default_rng(0)
    data = cross_section(500)(random)
    age = (40 + 8 * data["price"] + random.normal(0, 5, 500)).round()
    data |= {
        "sales": data["sales"] + age / 10,
        "age": age,
        "date": np.resize(["2020-01-31", "soon", "13/13/13", ""], 500),
    }
    ordered = {name: column[np.argsort(data["sales"])] for name, column in data.items()}
    assert not violated(regdiag.json("test", table(id=range(500), **ordered), "sales ~ price + income"))


def test_an_endogenous_regressor_says_nothing_of_the_spread():
    (scenario,) = [sound for sound in CORRECT if "instrument" in sound.options]
    data = scenario.data(np.random.default_rng(4))
    assert not violated(library.test(data, scenario.formula, **scenario.options).to_dict())


def test_a_log_is_not_logged_again():
    def make(random):
        data = cross_section(400)(random)
        return {"price": data["price"], "income": data["income"], "log_sales": np.exp(1 + 0.4 * data["sales"])}

    report = judged(make, "log_sales ~ price + income")
    assert violated(report)
    assert "log(" not in "".join(report["next_steps"])


def test_without_a_cure_none_is_offered(regdiag):
    report = regdiag.json(
        "test",
        "schooling.csv",
        "log(wage) ~ education + age",
        "--instrument",
        "education ~ near_junior_college",
        "--test",
        "first-stage",
        "--where",
        "south == 1",
    )
    assert (violated(report), report["next_steps"]) == ({"instruments"}, [])
    assert "better instruments" in verdict(report, "instruments")["finding"]


def test_names_that_need_quoting_survive(regdiag, table):
    data = series(200, plus(lambda data: data["price"] ** 2 + 3.0 * (data["step"] > 120)))(np.random.default_rng(0))
    path = table(**{"net pay": data["sales"] + data["income"], "it's x": data["price"], "day no": range(200)})
    *_, last = followed(regdiag, path, "`net pay` ~ `it's x`", "--time", "day no")
    assert last["model"]["formula"] == "`net pay` ~ `it's x` + I(`it's x`^2) + I(`day no` > 120)"


@pytest.mark.parametrize(
    ("typed", "cause", "cure"),
    [
        ("stars.csv log_light~log_temperature", "influence", "--resistant"),
        ("wage-panel.csv log_wage~union+married+experience", "form", "--absorb"),
        ("us-macro.csv log(cpi)~log(realgdp) --time quarter", "stationarity", "diff(log(cpi))"),
        ("grunfeld.parquet invest~value+capital", "independence", "--cluster firm"),
    ],
)
def test_real_data_get_their_textbook_cure(regdiag, typed, cause, cure):
    first, *_ = followed(regdiag, *typed.split())
    assert cause in violated(first)
    assert cure in first["next_steps"][0]


def test_cure_ends_with_the_report_that_its_last_command_gives(regdiag):
    arguments = "test", "wages.csv", "wage ~ education + experience + gender"
    cured = regdiag.json(*arguments, "--cure", "--fail-on", "violated")
    assert cured["coefficients"] == regdiag.json(*shlex.split(cured["cure"][-1]["command"])[1:])["coefficients"]
    assert cured["gate"] == {"fail_on": ["violated"], "tripped": False}
    assert "needs new data to confirm it" in regdiag(*arguments, "--cure").text


def test_variance_is_judged_along_the_terms_that_the_user_names():
    def make(random):
        size = random.normal(size=300)
        return cross_section(300, lambda random, _: np.exp(size / 2) * random.normal(size=300))(random) | {"size": size}

    assert violated(judged(make)) == set()
    assert "grows with size" in verdict(judged(make, skedastic="size"), "variance")["finding"]
