"""Regressions on the untreated rows alone: the model without its policy, and with the policy's leads."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.layout import CodedTerm
from regdiag.design.policy import Timing
from regdiag.engine.plans import BUDGET, Plan, Scan
from regdiag.errors import Undefined
from regdiag.estimation.absorb.absorption import Absorption, absorption
from regdiag.estimation.basis import Weighting
from regdiag.estimation.least_squares import solve
from regdiag.estimation.linear import fit_of
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import Solution
from regdiag.numerics.arrays import Floats
from regdiag.records import replace

T = TypeVar("T")

LEADS = (-1, -2, -3, -4, -5)
"""Later columns are aliased first, so where there are too few periods it is the earliest that is the baseline."""


class TimedTerm(CodedTerm, frozen=True, eq=False):
    """Columns that depend on the periods since the switch, which are -infinity in a unit that never has one."""

    timing: Timing
    labels: Sequence[str]
    columns: Callable[[Floats], Floats]

    @property
    def width(self) -> int:
        return len(self.labels)

    @property
    def is_categorical(self) -> bool:
        return False

    @property
    def names(self) -> list[str]:
        return list(self.labels)

    def fill(self, columns: Floats, block: Block) -> None:
        columns[:] = self.columns(self.timing.since(block))


class Untreated(Struct, frozen=True, eq=False):
    """It holds no labels, so scans may take it along."""

    timing: Timing
    model: Model
    """Without the policy."""
    within: Absorption

    def run(self, plan: Plan[T]) -> Plan[T]:
        return _on_untreated_rows(self.timing, plan)

    def solve(self) -> Plan[Solution]:
        return self._solve(self.model)

    def with_leads(self) -> Plan[RegressionFit]:
        """They are its last columns."""
        labels = [f"lead {-since}" for since in LEADS]
        return self._with(TimedTerm((), (), self.timing, labels, lambda since: np.equal.outer(LEADS, since).T * 1.0))

    def with_drift(self) -> Plan[RegressionFit]:
        """Its last column is one trend for all the units that will switch."""
        return self._with(
            TimedTerm((), (), self.timing, ["drift"], lambda since: np.nan_to_num(since, neginf=0)[:, None])
        )

    def _with(self, term: TimedTerm) -> Plan[RegressionFit]:
        model = replace(self.model, layout=replace(self.model.layout, terms=[*self.model.layout.terms, term]))
        solution = yield from self._solve(model)
        if not solution.basis.kept[-term.width :].any():
            raise Undefined("too few periods before the switch have untreated units to compare with")
        return fit_of(model, self.within.weighting, solution)

    def _solve(self, model: Model) -> Plan[Solution]:
        return self.run(solve(model.layout, model.target, self.within.weighting, intercept=False, within=self.within))


def untreated_rows(model: Model, timing: Timing, weighting: Weighting) -> Plan[Untreated]:
    layout = model.layout
    others = [term for term, place in zip(layout.terms, layout.slices, strict=True) if place.start != timing.column]
    within = yield from _on_untreated_rows(timing, absorption(model.effects, weighting))
    assert within
    return Untreated(timing, replace(model, layout=replace(layout, terms=others)), within)


def _on_untreated_rows(timing: Timing, plan: Plan[T]) -> Plan[T]:
    """Its scans see no other rows, so that the counts of rows and of clusters are theirs too."""
    summaries: Any = None
    while True:
        try:
            scans = plan.send(summaries)
        except StopIteration as finished:
            return finished.value  # type: ignore[no-any-return]
        summaries = yield [
            scan if scan is BUDGET else Scan(partial(_summarise, timing, scan), partial(_merge, scan)) for scan in scans
        ]


def _summarise(timing: Timing, scan: Scan[T], block: Block) -> T | None:
    rows = block.remember((timing, "untreated"), lambda: block.at(np.flatnonzero(timing.since(block) < 0)))
    return scan.summarise(rows) if len(rows) else None


def _merge(scan: Scan[T], earlier: T | None, later: T | None) -> T | None:
    return later if earlier is None else earlier if later is None else scan.merge(earlier, later)
