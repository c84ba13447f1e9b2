import shlex

import pytest

from regdiag.cli.main import regdiag as group
from regdiag.diagnostics.catalogue import CATALOGUE

MODEL = ("wages.csv", "wage ~ education + age")


@pytest.mark.parametrize(
    ("command", "options", "named"),
    [
        ("fit", "--hac-lags 3", "--cov hac"),
        ("fit", "--floor 0.2 --fgls log", "--fgls linear"),
        ("fit", "--iterate", "--fgls"),
        ("fit", "--skedastic age", "--fgls"),
        ("fit", "--on age", "--model"),
        ("fit", "--on age --model exp-link", "--on"),
        ("fit", "--model kink", "--on"),
        ("fit", "--restrict-method emd", "--restrict"),
        ("fit", "--weights age --fgls log", "--weights cannot go with --fgls"),
        ("fit", "--cluster region --cov hc1", "--cluster and --cov"),
        ("fit", "--cluster region --cluster region", "two different"),
        ("fit", "--model exp-link --start a=1", "--start cannot go with --model"),
        ("fit", "--start a=one", "'a=one'"),
        ("fit", "--omit age --restrict 'age = 0'", "--omit"),
        ("fit", "--level 95", "--level"),
        ("fit", "--level nan", "--level"),
        ("fit", "--memory lots", "256M"),
        ("fit", "--json --format csv", "--json"),
        ("fit", "--tpo 3", "--tpo"),
        ("test", "--lags 2", "--lags"),
        ("test", "--test white --power 2", "--power"),
        ("test", "--test chow", "--break-after"),
        ("test", "--test whit", "'white'"),
        ("outliers", "--restrict 'age = 0' --restrict-method emd", "emd"),
        ("predict", "", "--new"),
        ("predict", "--at education=1,age=2 --alpha 0.1", "--level"),
        ("predict", "--at education=1,age=2 --on age", "--on"),
    ],
)
def test_an_option_is_never_ignored(regdiag, command, options, named):
    message = regdiag.error(command, *MODEL, *shlex.split(options))
    assert named in message
    assert message.startswith("Error: ")
    assert message.count("\n") <= 2


@pytest.mark.parametrize(
    ("command", "flag", "words"),
    [
        ("fit", "--top", "is an option of select and outliers, not of fit"),
        ("test", "--lambda", "is an option of select, not of test"),
        ("outliers", "--by", "is an option of fit, test and predict, not of outliers"),
        ("select", "--fgls", "cannot go with select"),
        ("predict", "--alpha", "use --level"),
        ("outliers", "--did", "those of one regression"),
    ],
)
def test_an_option_that_a_command_does_not_take_is_not_in_its_help_and_is_refused_by_name(
    regdiag, command, flag, words
):
    assert f"  {flag} " not in regdiag(command, "--help").out
    message = regdiag.error(command, *MODEL, f"{flag}=3")
    assert message.startswith(f"Error: {flag} ")
    assert words in message


def test_a_saved_fit_cannot_be_changed(regdiag, tmp_path):
    regdiag("fit", *MODEL, "-o", tmp_path / "fit.json")
    assert "--cov" in regdiag.error("predict", tmp_path / "fit.json", "--at", "education=1,age=2", "--cov", "hc3")


def test_help_names_every_test(regdiag):
    words = set(regdiag("test", "--help").text.replace("- ", "-").replace(",", " ").replace(".", " ").split())
    assert {name for name, entry in CATALOGUE.items() if entry.assumption} <= words


@pytest.mark.parametrize("name", [None, *group.commands])
def test_the_examples_in_help_run(regdiag, name, tmp_path, monkeypatch):
    for file in tmp_path.cwd().iterdir():
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    regdiag("fit", "wages.csv", "wage ~ education", "-o", "model.json")
    examples = (group.commands[name] if name else group).examples.values()
    assert examples
    for example in examples:
        outcome = regdiag(*shlex.split(example)[1:])
        assert outcome.status in ((0, 1) if "--fail-on" in example else (0,)), (example, outcome.err)


@pytest.mark.parametrize(
    ("option", "first", "second", "joint"),
    [
        ("--where", "age > 30", "age < 40", "'&'"),
        ("--restrict", "age = 0", "education = 1", "','"),
        ("--id", "a", "b", ""),
        ("--query", "SELECT * FROM fitted", "SELECT * FROM later", ""),
    ],
)
def test_a_repeated_option_does_not_lose_its_first_value(regdiag, option, first, second, joint):
    message = regdiag.error("fit", *MODEL, option, first, option, second)
    assert f"{option} is given twice" in message
    assert joint in message


def test_a_model_that_is_too_wide_is_refused_before_the_rows_are_read(regdiag, table):
    unreadable = table(y=[1, 2, "oops"], a=[1, 2, 3], b=[1, 2, 3])
    assert "10,001 design columns" in regdiag.error("fit", unreadable, "y ~ poly(a, 100):poly(b, 100)")
