import copy
import json
import shlex
from importlib.resources import files

import jsonschema
import pytest

SCHEMA = json.loads((files("regdiag") / "report.schema.json").read_text())

COMMANDS = [
    "fit wages.csv 'log(wage) ~ education + age + experience + gender' --omit gender",
    "fit wages.csv 'wage ~ education + gender' --fgls linear --omit gender",
    "fit wages.csv 'wage ~ education + age' --restrict 'age = 0.1' --restrict-method emd",
    "fit wages.csv 'log(wage) ~ education' --model threshold --on experience",
    "fit wages.csv 'wage ~ a * education^b' --start a=1,b=1",
    "fit grunfeld.parquet 'invest ~ value' --cluster firm --cluster year",
    "test us-macro.csv 'diff(unemp) ~ diff(log(realgdp))' --time quarter --test all --cov hac",
    "test cement.csv 'heat ~ .' --hypothesis 'ferrite = 0'",
    "test cement.csv 'I(2 * ferrite) ~ ferrite'",
    "test grunfeld.parquet 'invest ~ value + capital' --focus value --cluster firm",
    "outliers state-crime.csv 'murder ~ poverty + urban' --id state --sensitivity urban",
    "outliers cement.csv 'I(2 * ferrite) ~ ferrite'",
    "predict wages.csv 'log(wage) ~ education + gender' --at education=9,gender=male --at education=9,gender=x",
    "predict state-crime.csv 'murder ~ poverty' --new state-crime.csv --id state --interval empirical",
    *(f"select cement.csv 'heat ~ .' --method {method}" for method in ("subsets", "gts", "stepwise", "mcp", "average")),
    "fit wage-panel.csv 'log_wage ~ union' --absorb person --unit person --time year --cov cr2",
    "fit schooling.csv 'log(wage) ~ education' --instrument 'education ~ near_college' --estimate 'r = 2 * education'",
    "fit labour-force.csv 'works ~ age + education' --family logit",
    "fit doctor-visits.csv 'visits ~ diseases' --family poisson --absorb health",
    "fit stars.csv 'log_light ~ log_temperature' --resistant",
    "fit us-macro.csv 'unemp ~ tbilrate' --time quarter --ar1 --cov ewc",
    "fit wages.csv 'cbind(wage, age) ~ education' --by gender",
    "fit industry-returns.csv 'energy ~ market' --time month --window 100",
    "test wages.csv 'wage ~ education' 'wage ~ log(age - 99)'",
    "test wages.csv 'wage ~ education + age' --cure",
    "test stars.csv 'log_light ~ log_temperature' --resistant",
    "test wage-panel.csv 'log_wage ~ union' --unit person --time year",
    "test schooling.csv 'log(wage) ~ education' --instrument 'education ~ near_college'",
    "test industry-returns.csv 'energy ~ market' --time month --holdout 24",
    "test labour-force.csv 'works ~ age' --family probit --holdout 0.2",
    "outliers stars.csv 'log_light ~ log_temperature'",
    "predict us-macro.csv 'unemp ~ lag(unemp)' --time quarter --ahead 2 --ar1",
    "select cement.csv 'heat ~ ferrite' --method compare --candidate 'log(heat) ~ aluminate'",
]


def closed(schema):
    """A copy that allows no field which the schema does not name."""
    schema = copy.deepcopy(schema)
    for name, definition in schema["$defs"].items():
        definition["additionalProperties"] = name == "Report"  # which has only the common fields
    return schema


@pytest.mark.parametrize("command", COMMANDS)
def test_the_schema_describes_every_field(regdiag, command):
    jsonschema.validate(regdiag.json(*shlex.split(command)), closed(SCHEMA))


def test_the_schema_refuses_a_report_that_lacks_a_field(regdiag):
    report = regdiag.json("fit", "cement.csv", "heat ~ ferrite")
    del report["summary"]["aic"]
    with pytest.raises(jsonschema.ValidationError, match="aic"):
        jsonschema.validate(report, SCHEMA)
