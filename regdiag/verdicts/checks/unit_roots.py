"""Series that wander, whose fit may be spurious."""

from collections.abc import Iterable
from itertools import product

import numpy as np

from regdiag.design.codebook import Level, level_name
from regdiag.design.layout import INTERCEPT, CodedTerm, Factor
from regdiag.formatting import agree, listing
from regdiag.language.kinds import unwrapped
from regdiag.language.syntax import Call, ColumnRef
from regdiag.language.terms import label
from regdiag.numerics.arrays import Floats
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, no_fault
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.variables import columns_in, is_call

_MOST_INDICATORS = 12


class UnitRoots(Check):
    """The restricted likelihood of AR(1) errors puts ρ at 0.7 or more and cannot reject 1, with or without their
    earlier changes filtered out, and the response and a regressor may have unit roots too. The cure takes differences
    of both sides, but not of seasons. A model with the response's own lag is exempt."""

    assumption, stage = "stationarity", Stage.DIFFERENCES

    def find(self, case: Case, alpha: float) -> Finding | None:
        if not case.rows.is_series:
            return None
        if not (wandering := case.residuals.wandering):
            return no_fault()
        series = [case.spec.equation.response.text, *(variable.text for variable in wandering.regressors)]
        walks = f"{listing(series)} may wander like {agree(len(series), 'a random walk', 'random walks')}"
        if not wandering.is_spurious:
            return no_fault(f"{walks}, but the residuals do not: they move together (cointegration).")
        columns = frozenset().union(*(columns_in(variable.node) for variable in wandering.regressors))
        overturns = case.question.involving(columns) if columns else None
        text = f"{walks}, and so may the residuals. The fit may be spurious."
        return Finding(text, changes=differences(case), spoils=True, overturns=overturns)


def differences(case: Case) -> list[Change]:
    """Each design column is differenced, and a linear trend becomes the intercept. Empty if there is no such form."""
    model, equation = case.rows.fit.model, case.spec.equation
    seasons, outside = _seasons(case.rows), model.outside.terms if model.outside else ()
    trends = [v.text for v in case.variables if v.is_continuous and v.is_trend and v.text in model.layout.names]
    terms = [term for term in (*model.layout.terms, *outside) if term not in seasons]
    changes = {term.label: [] if term.label in trends else _differenced(term) for term in terms}
    powers = {term.label: found for term in terms if (found := _differenced_powers(term, case))}
    changes |= powers
    has_no_form = not all(changes[term.label] or term.label in trends for term in terms)
    if equation.mean or equation.terms.offsets or is_call(equation.response, "diff") or has_no_form:
        return []

    def side(labels: Iterable[str]) -> str:
        return " + ".join(new for old in labels for new in changes.get(old, [old])) or "1"

    instrument = f"{side(map(label, model.endogenous))} ~ {side(term.label for term in outside)}" if outside else None
    renames: dict[str, str | None] = {name: None for term in seasons for name in term.names}
    for term in terms:
        kept = [None] * term.width if term.label in powers else changes[term.label] or [INTERCEPT]
        renames |= zip(term.names, kept, strict=True)
    return [
        Change("differences", (), changes, "diff", options={"ar1": False, "instrument": instrument}, renames=renames)
    ]


def _differenced(term: CodedTerm) -> list[str]:
    """A term for the difference of each of its columns; none where they are too many, or have no spelling."""
    columns = [" * ".join(reversed(parts)) for parts in product(*map(_as_numbers, reversed(term.factors)))]
    return [f"diff({column})" for column in columns] if len(columns) == term.width <= _MOST_INDICATORS else []


def _differenced_powers(term: CodedTerm, case: Case) -> list[str]:
    """Of a poly() that is not in focus. They span the same, though no coefficient keeps its meaning."""
    poly, *others = term.variables
    is_in_focus = case.question.has_focus and case.question.is_about(poly)
    if others or is_in_focus or not (is_call(poly, "poly") and poly.text.startswith("poly")):
        return []
    x = poly.children[0]
    base = x.text if isinstance(x, ColumnRef | Call) else f"I({x.text})"
    return [f"diff({base}^{power})" if power > 1 else f"diff({base})" for power in range(1, term.width + 1)]


def _as_numbers(factor: Factor) -> list[str]:
    """A number as it is written, and a category as an indicator for each level that has a coefficient."""
    inner = unwrapped(factor.variable)
    subject = (
        inner.arguments[0].text if isinstance(inner, Call) and inner.function == "factor" else factor.variable.text
    )

    def indicator(level: Level) -> str:
        if isinstance(level, bool):
            return subject if level else f"I(!{subject})"
        quote = "" if not isinstance(level, str) else "'" if '"' in level else '"'
        return f"I({subject} == {quote}{level_name(level)}{quote})"

    return [*map(indicator, factor.levels[-len(factor.suffixes) :])] or [factor.variable.text]


def _seasons(rows: Subsample) -> list[CodedTerm]:
    """The categories whose levels follow one another in a cycle, and so span their own differences."""
    layout, follows = rows.fit.model.layout, ~rows.starts

    def is_cycle(indicators: Floats) -> bool:
        levels = indicators @ np.arange(1, indicators.shape[1] + 1)
        pairs = np.unique(np.column_stack([levels, np.roll(levels, 1)])[follows], axis=0)
        return len(pairs) == len(np.unique(pairs[:, 0]))

    matrix, terms = layout.matrix(rows.block), zip(layout.terms, layout.slices, strict=True)
    return [term for term, columns in terms if term.is_categorical and is_cycle(matrix[:, columns])]
