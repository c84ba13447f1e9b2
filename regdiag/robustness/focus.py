"""The effects in focus: which terms describe them, and what a refit says of them."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from regdiag.design.design import Model
from regdiag.design.sample import Sample
from regdiag.errors import Undefined, UserError
from regdiag.estimation.regression import RegressionFit
from regdiag.influence.sensitivity import changes_meaning
from regdiag.numerics.arrays import Floats
from regdiag.verdicts.answers import measure
from regdiag.verdicts.case import Case
from regdiag.verdicts.question import Effect
from regdiag.verdicts.variables import entering, respelt

_MOST_REFITS = 64
_REFIT_CELLS = 5_000_000  # rows times columns, over all the refits of one part


class Focus(Struct, frozen=True, eq=False, dict=True):
    case: Case

    @property
    def fit(self) -> RegressionFit:
        return self.case.estimates.fit

    @property
    def values(self) -> Floats:
        return self.case.answers.values

    @cached_property
    def contrasts(self) -> Floats:
        """A row for each effect: its gradient in the fit's basis."""
        return self.case.measure.contrasts(self.fit)

    def terms_of(self, effect: Effect) -> list[int]:
        """The places of the terms that describe an effect."""
        terms = respelt(self.fit.model.layout, self.case.question.derived).terms
        if effect.variable:
            return [j for j, term in enumerate(terms) if any(map(entering(effect.variable), term.variables))]
        # A coefficient means something else without the interactions that are built on its term.
        own = [set(term.variables) for term in self.fit.model.layout.terms if effect.name in term.names]
        return [j for j, term in enumerate(self.fit.model.layout.terms) if own and own[0] <= set(term.variables)]

    @cached_property
    def kept(self) -> list[int]:
        """The terms that are no controls: those of the effects, their parts, and any that are instrumented."""
        model = self.fit.model
        own = [model.layout.terms[j].variables for effect in self.case.question.effects for j in self.terms_of(effect)]
        wholes = [set(variables) for variables in (*own, *model.endogenous)]
        return [j for j, term in enumerate(model.layout.terms) if any(set(term.variables) <= whole for whole in wholes)]

    @property
    def affordable_refits(self) -> int:
        """It is counted in cells and not in seconds, so that a report does not depend on the machine."""
        return min(_MOST_REFITS, _REFIT_CELLS // (self.fit.n * max(len(self.fit.names), 8)))

    def refitted(self, sample: Sample, model: Model | None = None) -> Floats:
        """The effects on other rows or with other terms. NaN for one that can no longer be estimated."""
        values = np.full(len(self.values), np.nan)
        try:
            fit = sample.run(self.case.estimation.refit(sample, model=model), "Refitting").fit
            found = sample.run(measure(self.case.question, fit, sample.design, ()))
        except (UserError, Undefined):
            return values
        averaged = dict(zip(found.averages.names, found.averages.values, strict=True))
        for place, (name, column) in enumerate(zip(found.names, found.coefficients, strict=True)):
            if column is None:
                values[place] = averaged.get(name, np.nan)
            elif model or not changes_meaning(self.fit, fit, column):
                values[place] = fit.coefficients[column]
        return values
