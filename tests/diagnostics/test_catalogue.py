"""Which tests a model gets, and what a refusal says."""

import pytest

from regdiag.design.spec import ModelText
from regdiag.diagnostics.battery import TestSettings, choose_tests
from regdiag.estimators.binary import Logit
from regdiag.estimators.poisson import Poisson
from tests.diagnostics.running import MACRO, report, run

pytestmark = pytest.mark.usefixtures("without_cures")

PANEL = MACRO[:60].assign(firm=[row // 10 for row in range(60)], year=[row % 10 for row in range(60)])
PLAIN = {"reset", "reset-robust", "breusch-pagan", "white", "white-reduced", "jarque-bera"}


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ({}, PLAIN),
        ({"time": "t"}, PLAIN | {"arch", "breusch-godfrey", "sup-f", "adf", "engle-granger"}),
        ({"unit": "u"}, PLAIN | {"unit-effects", "mundlak"}),
        ({"unit": "u", "time": "t"}, PLAIN | {"unit-effects", "mundlak", "wooldridge", "pesaran-cd"}),
        ({"traits": Logit.traits, "time": "t"}, {"reset", "hosmer-lemeshow", "spiegelhalter"}),
        ({"traits": Poisson.traits}, {"reset", "dispersion"}),
    ],
)
def test_the_default_battery_suits_the_model(model, expected):
    assert {each.name for each in choose_tests(TestSettings(), (), (), ModelText("y ~ x", **model))} == expected


@pytest.mark.parametrize(
    ("name", "options", "named"),
    [
        ("breusch-godfrey", {"unit": "firm", "time": "year"}, "wooldridge"),
        ("wooldridge", {"time": "quarter"}, "breusch-godfrey"),
        ("wooldridge", {"unit": "firm"}, "--time COLUMN"),
        ("white", {"instrument": "unemp ~ cpi"}, "breusch-pagan"),
        ("sargan", {}, "--instrument"),
    ],
)
def test_a_refusal_names_what_would_do(name, options, named):
    assert named in run(PANEL, "tbilrate ~ unemp", name, **options)[name]["skipped"]


def test_an_option_of_tests_that_do_not_apply_is_refused():
    with pytest.raises(ValueError, match="cannot test this kind of model"):
        run(PANEL, "tbilrate ~ unemp", unit="firm", time="year", lags=2)


def test_hausman_names_the_tests_that_share_its_name():
    screen = str(report(PANEL, "tbilrate ~ unemp", "hausman"))
    assert "mundlak" in screen
    assert "wu-hausman" in screen


def test_holms_family_leaves_out_unit_roots_and_what_has_no_p():
    found = run(MACRO, "diff(unemp) ~ diff(cpi)", "reset,adf,engle-granger,bai-perron", time="quarter")
    assert [test["p_adjusted"] for test in found.values()] == [test["p_value"] for test in found.values()]
