"""Wald tests that the user states: linear equations in the coefficients, and further terms."""

import numpy as np

from regdiag.diagnostics.added_columns import Enlarged, add_columns, wald_test
from regdiag.diagnostics.result import Result
from regdiag.diagnostics.subject import Subject
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.restrictions import read_restrictions
from regdiag.numerics.arrays import lengths
from regdiag.numerics.rank import INPUT_NOISE, span_of


def hypothesis(subject: Subject) -> Plan[Result]:
    """Matches car::linearHypothesis in R."""
    assert subject.hypothesis is not None
    fit = subject.fit
    equations = read_restrictions(subject.hypothesis, fit, "--hypothesis")
    whole = lengths((equations.multipliers @ fit.unrestricted.basis.to_coefficients).T)
    free = span_of((equations.multipliers @ fit.to_coefficients).T, 1e-10 * whole)
    if subject.estimation.unrestricted and not free.kept.all():
        raise Undefined("--restrict already settles some of it")
    estimates = yield from subject.estimates()
    return Result.wald(estimates.test(equations.multipliers, equations.values), hypothesis=subject.hypothesis)


def added(subject: Subject) -> Plan[Result]:
    result = yield from wald_test((yield from with_added_terms(subject)), subject.choice)
    return result.with_details(terms=subject.design.statement.spec.added)


def with_added_terms(subject: Subject) -> Plan[Enlarged]:
    fit, layout = subject.fit, subject.design.enlarged
    assert layout is not None
    present = set(fit.model.layout.names)
    fresh = [j for j, name in enumerate(layout.names) if j >= layout.intercept and name not in present]
    if not fresh:
        raise Undefined("the model already has those terms")
    spread = yield from extent(lambda block: layout.matrix(block)[:, fresh])
    centre = spread.mean * subject.is_plain
    size = np.maximum(spread.high - centre, centre - spread.low)
    size[size == 0] = 1
    return (
        yield from add_columns(
            fit,
            lambda block: fit.weigh((layout.matrix(block)[:, fresh] - centre) / size, block),
            "the added terms",
            noise=4 * INPUT_NOISE * np.abs(centre) / size,
        )
    )
