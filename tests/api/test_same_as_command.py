"""The two clients take the same options, refuse the same values and give the same reports."""

import inspect
import shlex

import duckdb
import polars
import pyarrow as pa
import pytest

import regdiag
from regdiag.cli.main import regdiag as group

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")

FORMULA = "wage ~ education + age + gender"


@pytest.mark.parametrize("name", group.commands)
def test_every_option_is_a_keyword(name):
    flags = {each.name for each in group.commands[name].params if each.expose_value}
    assert set(inspect.signature(getattr(regdiag, name)).parameters) - {"y"} == flags


@pytest.mark.parametrize(
    ("name", "flags", "keywords"),
    [
        ("fit", "--cluster region --cluster sector --level 0.9", {"cluster": ["region", "sector"], "level": 0.9}),
        ("fit", "--fgls log --na -99", {"fgls": "LOG", "iterate": False, "na": -99, "where": None}),
        ("test", "--hypothesis 'age = 0' --seed 3", {"hypothesis": "age = 0", "seed": 3}),
        ("select", "--method lasso --lambda 0.1", {"method": "lasso", "lambda_": 0.1}),
        ("outliers", "--without 3 --without 5 --top 0", {"without": [3, 5], "top": 0}),
        ("predict", "--at education=9,age=30,gender=male", {"at": {"education": 9, "age": 30, "gender": "male"}}),
    ],
)
def test_to_dict_is_the_commands_json(command, name, flags, keywords):
    expected = command.json(name, "wages.csv", FORMULA, *shlex.split(flags))
    results = getattr(regdiag, name)("wages.csv", FORMULA, **keywords)
    assert results.to_dict() == expected
    assert "--" not in str(results) + results._repr_html_()


@pytest.mark.parametrize(
    "convert",
    [lambda frame: frame, pa.table, polars.from_pandas, duckdb.from_df, lambda frame: pa.table(frame).to_reader()],
)
def test_every_kind_of_table_gives_the_files_numbers(command, wages, convert):
    results = regdiag.fit(convert(wages), FORMULA)
    assert results.to_dict()["coefficients"] == command.json("fit", "wages.csv", FORMULA)["coefficients"]
    assert results.plot().axes  # which needs the rows again, even of a stream


@pytest.mark.parametrize(
    ("name", "keyword", "value"),
    [
        ("fit", "cov", "hc9"),
        ("fit", "level", 95),
        ("fit", "level", float("nan")),
        ("fit", "hac_lags", 3),
        ("fit", "seed", 1.5),
        ("fit", "threads", 0),
        ("fit", "memory", "lots"),
        ("fit", "robust", True),
        ("test", "power", 11),
        ("select", "top", 0),
        ("select", "lambda_", float("inf")),
        ("select", "fgls", "log"),
        ("fit", "top", 3),
        ("fit", "time", ""),
        ("outliers", "cook", 0),
        ("outliers", "fail_on", "violated"),
    ],
)
def test_both_refuse_the_same_values(command, name, keyword, value):
    command.error(name, "wages.csv", FORMULA, f"--{keyword.rstrip('_').replace('_', '-')}", value)
    with pytest.raises(regdiag.Error) as refusal:
        getattr(regdiag, name)("wages.csv", FORMULA, **{keyword: value})
    assert "--" not in str(refusal.value)
    assert keyword in str(refusal.value).lower()


@pytest.mark.parametrize(
    "keywords", [{"covv": "hc3"}, {"where": 3}, {"iterate": "yes"}, {"cluster": [1]}, {"seed": True}]
)
def test_a_wrong_name_or_type_is_also_a_type_error(wages, keywords):
    with pytest.raises(regdiag.Error, match=next(iter(keywords))) as refusal:
        regdiag.fit(wages, FORMULA, **keywords)
    assert isinstance(refusal.value, TypeError)


def test_a_saved_fit_is_the_commands_file(command, tmp_path):
    command("fit", "wages.csv", FORMULA, "-o", tmp_path / "command.json")
    fit = regdiag.fit("wages.csv", FORMULA, output=tmp_path / "keyword.json")
    fit.save(tmp_path / "method.json")
    regdiag.load(tmp_path / "method.json").save(tmp_path / "again.json")
    assert len({path.read_text() for path in tmp_path.iterdir()}) == 1
