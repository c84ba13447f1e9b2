"""The conditions on which `test` fails a build."""

import math
import operator
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.catalogue import ALIASES, CATALOGUE
from regdiag.errors import UserError, did_you_mean
from regdiag.formatting import listing, number, quoted
from regdiag.mentions import option
from regdiag.report import Notice
from regdiag.verdicts.verdict import ASSUMPTIONS, Verdict

Measures: TypeAlias = Mapping[str, float | None]

_STATUSES = ("violated", "caution")
_NEVER_VIOLATED = ("normality", "collinearity", "population")
_GRADES = ("auc", "gini", "ks", "brier")
_MEASURES = (*_GRADES, "psi", "mean_error", "rmse", "mae", "r_squared", "coverage", "unscored")
_BOUND = re.compile(r"(\w+)\s*([<>]=?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Gate(Struct, frozen=True):
    fail_on: Sequence[str]
    """Statuses, assumptions, tests and bounds on measures, in lower case."""
    known_assumptions: Collection[str] = ASSUMPTIONS
    known_tests: Collection[str] = (*CATALOGUE, *ALIASES)

    def __post_init__(self) -> None:
        known = [*_STATUSES, *self.known_assumptions, *self.known_tests]
        for word in self.fail_on:
            bound = _BOUND.fullmatch(word)
            if bound and bound[1] not in _MEASURES:
                problem = f"there is no measure '{bound[1]}'. There are {listing(_MEASURES, len(_MEASURES))}."
            elif not bound and (word in _MEASURES or set(word) & set("<>=")):
                problem = f"{quoted(word)} needs to be a measure, < or >, and a number, in quotes: 'auc<0.7'."
            elif not bound and word not in known:
                problem = f"there is no test or assumption '{word}'.{did_you_mean(word, known)}"
            else:
                continue
            raise UserError(f"{option('fail_on')}: {problem}")

    @property
    def assumptions(self) -> list[str]:
        return [word for word in self.fail_on if word in self.known_assumptions]

    @property
    def tests(self) -> list[str]:
        return [
            ALIASES.get(word, word)
            for word in self.fail_on
            if word in self.known_tests and word not in self.assumptions
        ]

    def reasons(
        self,
        verdicts: Sequence[Verdict],
        outcomes: Sequence[TestOutcome],
        alpha: float,
        measures: Measures | None = None,
    ) -> str:
        """Why it trips, or nothing. A gate that could not trip is an error."""
        found = {
            outcome.diagnostic.name: outcome.result.p_value if outcome.result else str(outcome.skipped)
            for outcome in outcomes
        }
        return self.reasons_given(verdicts, found, alpha, measures or {})

    def reasons_given(
        self, verdicts: Sequence[Verdict], p_values: Mapping[str, float | str], alpha: float, measures: Measures
    ) -> str:
        """`p_values` has each test's, or else why it was skipped."""
        rejections = []
        for name, p in p_values.items():
            if name not in self.tests:
                continue
            if isinstance(p, str) or math.isnan(p):
                why = f"could not be run: {p}" if isinstance(p, str) else "has no p-value"
                raise UserError(f"{option('fail_on')} names {name}, which {why}.")
            if p < alpha:
                rejections.append(f"{name} rejects")
        by_name = {verdict.name: verdict for verdict in verdicts}
        for name in self.assumptions:
            if name not in by_name or by_name[name].status == "not_checked":
                why = by_name[name].finding if name in by_name else "This kind of model does not have it."
                raise UserError(f"{option('fail_on')} names {name}, which could not be checked. {why}")
        reasons = [f"{verdict.name}: {verdict.status}" for verdict in verdicts if self._trips(verdict)]
        return "; ".join([*reasons, *rejections, *self._beyond_bounds(measures)])

    def _beyond_bounds(self, measures: Measures) -> Iterator[str]:
        known = {name: value for name, value in measures.items() if value is not None and not math.isnan(value)}
        for name, sign, limit in (bound.groups() for bound in map(_BOUND.fullmatch, self.fail_on) if bound):
            if name not in known:
                others = (
                    f"It has {listing(list(known), len(known))}."
                    if known
                    else "It is for a yes-or-no model."
                    if name in _GRADES
                    else f"Try {option('holdout')} or {option('new')}."
                )
                raise UserError(f"{option('fail_on')} bounds {name}, which this report lacks. {others}")
            if _COMPARISONS[sign](known[name], float(limit)):
                yield f"{name} is {number(known[name], 4)}, {sign} {limit}"

    def fields(self, reasons: str) -> dict[str, Any]:
        """For the JSON report."""
        return {"fail_on": list(self.fail_on), "tripped": bool(reasons)}

    def warnings(self, verdicts: Sequence[Verdict], outcomes: Sequence[TestOutcome]) -> list[Notice]:
        """What a gate on the verdicts lets through unseen."""
        if not set(self.fail_on) & set(_STATUSES):
            return []
        tried, messages = {outcome.diagnostic.assumption for outcome in outcomes}, []
        if unchecked := [
            verdict.name for verdict in verdicts if verdict.name in tried and verdict.status == "not_checked"
        ]:
            messages.append(f"{option('fail_on')} cannot trip on {listing(unchecked)}, which could not be checked.")
        for name in (outcome.diagnostic.name for outcome in outcomes if not outcome.diagnostic.assumption):
            if name not in self.tests:
                messages.append(f"No verdict rests on the {name} test. To fail on it, add {option('fail_on', name)}.")
        return [Notice("gate-incomplete", message) for message in messages]

    def _trips(self, verdict: Verdict) -> bool:
        is_named = verdict.name in self.fail_on
        if verdict.status == "caution":
            return "caution" in self.fail_on or (is_named and verdict.name in _NEVER_VIOLATED)
        return verdict.status == "violated" and (is_named or bool(set(self.fail_on) & set(_STATUSES)))
