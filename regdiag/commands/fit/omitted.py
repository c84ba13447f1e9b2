"""The report of leaving terms out."""

import math
from typing import Any

import numpy as np

from regdiag.errors import Undefined
from regdiag.estimation.omitted import Omission
from regdiag.formatting import agree, listing, number, p_clause, percent, size_change
from regdiag.report import Column, Paragraph, Section, Table

_CORRELATED = 0.01  # a partial R² below this leaves the bias under a tenth of the omitted term's own t, in errors
_MOST_READINGS = 6


def describe_omission(omission: Omission, alpha: float) -> tuple[list[dict[str, Any]], list[Section]]:
    long, short = omission.long, omission.short
    labels = [term.label for term in omission.terms]
    try:
        p_value, untested = _relevance(omission), ""
    except Undefined as reason:
        p_value, untested = math.nan, f"The relevance of {listing(labels)} cannot be tested: {reason}."
    relevant = None if math.isnan(p_value) else bool(p_value < alpha)
    records = [
        {
            "term": name,
            "long": long.fit.coefficients[column],
            "short": short.fit.coefficients[place],
            "bias": omission.bias[place],
            "std_error_long": long.std_errors[column],
            "std_error_short": short.std_errors[place],
            "robustness_value": omission.robustness_values[place],
            "shares": dict(zip(labels, omission.shares[place], strict=True)),
            "relevant": relevant,
            "correlated": bool(omission.overlap[place] >= _CORRELATED),
        }
        for place, (name, column) in enumerate(zip(short.fit.names, omission.kept, strict=True))
    ]
    headings = {"long": "long", "short": "short", "bias": "bias", "std_error_long": "error long"}
    headings |= {"std_error_short": "error short", "robustness_value": "robustness"}
    note = (
        "Robustness: the share of the residual variance, in both the response and that regressor, that an unmeasured "
        "confounder would have to explain to bring the long estimate to zero."
    )
    sections: list[Section] = [
        Table(
            f"Leaving out {listing(labels)}",
            [Column("term", "text"), *map(Column, headings.values())],
            [[record["term"], *(record[key] for key in headings)] for record in records],
            [note],
        )
    ]
    if len(labels) > 1:
        rows = [[record["term"], *record["shares"].values()] for record in records]
        sections.append(
            Table("Each omitted term's part of the bias", [Column("term", "text"), *map(Column, labels)], rows)
        )
    if untested:
        sections.append(Paragraph(untested))
    else:
        verb = agree(len(labels), "is", "are")
        finding = f"{verb} relevant" if relevant else f"{verb} not shown to be relevant"
        sections.append(Paragraph(f"{listing(labels)} {finding} ({p_clause(p_value)})."))
        slopes = [record for record in records[long.fit.model.layout.intercept :] if record["std_error_long"] > 0]
        slopes.sort(key=lambda record: -abs(record["bias"]) / record["std_error_long"])
        sections += [
            Paragraph(_reading(record, agree(len(labels), "it", "them"))) for record in slopes[:_MOST_READINGS]
        ]
    return records, sections


def _relevance(omission: Omission) -> float:
    fit = omission.long.fit
    tested = [column for column in omission.omitted if fit.basis.kept[column]]
    return omission.long.test(np.eye(len(fit.names))[tested], np.zeros(len(tested))).p_value


def _reading(record: dict[str, Any], them: str) -> str:
    errors = number(abs(record["bias"]) / record["std_error_long"], 2)
    cost = record["std_error_long"] / record["std_error_short"]
    precision = "" if math.isnan(cost) else f"; keeping {them} makes its error {size_change(cost)}"
    if record["relevant"] and record["correlated"]:
        bias = f"{number(record['bias'])} ({errors} standard errors)"
        case = f"is correlated with {them}, so leaving {them} out biases it by {bias}"
    elif record["relevant"]:
        case = f"is hardly correlated with {them}, so it moves by only {errors} standard errors{precision}"
    elif record["correlated"]:
        case = f"is correlated with {them}, but there is no evidence of bias{precision}"
    else:
        case = f"is hardly correlated with {them}, so neither its estimate nor its precision is at stake"
    strength = percent(record["robustness_value"])
    return f"{record['term']} {case}. To erase its effect, a confounder would have to explain {strength}."
