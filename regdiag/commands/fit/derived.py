"""Functions of the coefficients, as a report shows them."""

from collections.abc import Sequence
from dataclasses import asdict, astuple
from typing import Any

from regdiag.errors import UserError
from regdiag.estimation.delta import delta_method
from regdiag.estimation.estimates import Estimates
from regdiag.mentions import option
from regdiag.phrasing import quoted
from regdiag.report import Column, Section, Table


def describe_derived(
    texts: Sequence[str], estimates: Estimates, level: float
) -> tuple[list[dict[str, Any]], list[Section]]:
    """The records of the JSON report, and the sections of the screen."""
    found = [delta_method(text, estimates, level) for text in texts]
    names = [each.name for each in found]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UserError(f"{option('estimate')} names {quoted(repeated)} twice. Give each its own name.")
    columns = [
        Column("name", "text"),
        Column("estimate"),
        Column("std error"),
        Column("t" if estimates.covariance.df < float("inf") else "z", "statistic"),
        Column("p", "p"),
        Column(f"{100 * level:g}% low", is_secondary=True),
        Column("high", is_secondary=True),
    ]
    table = Table("Functions of the coefficients, by the delta method", columns, list(map(astuple, found)))
    return list(map(asdict, found)), [table]
