"""A fitted model, with all that the checks of its assumptions look at."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from msgspec import Struct, field

from regdiag.design.policy import Policy, find_policies
from regdiag.design.sample import Sample
from regdiag.design.spec import ModelSpec
from regdiag.diagnostics.battery import TestOutcome
from regdiag.diagnostics.collinearity import Collinearity, collinearity
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation
from regdiag.numerics.arrays import Bools, Floats, lengths
from regdiag.numerics.ols import orthonormal
from regdiag.options import ModelOptions
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers, Measure, measure
from regdiag.verdicts.change import MOST_NEW_TERMS, Change
from regdiag.verdicts.feedback import Feedback, find_feedback
from regdiag.verdicts.outlying import Outlying, find_outlying
from regdiag.verdicts.question import Question
from regdiag.verdicts.subsample import Subsample
from regdiag.verdicts.unused import Label, Unused
from regdiag.verdicts.variables import Variable, columns_in, variables_of
from regdiag.verdicts.wandering import Wandering, find_wandering


class Residuals(Struct, frozen=True, eq=False, dict=True):
    """What depends on the fit alone, and so is shared by the cases that differ only in their errors."""

    sample: Sample
    """The rows that are judged. A resistant fit leaves some out."""
    estimation: Estimation
    rows: Subsample
    question: Question
    contrasts: Floats
    """The effects' gradients in the basis of `rows.fit`."""
    unused: Unused
    alpha: float
    """The chance that a correct model may have of any `violated`."""
    known_outlying: Outlying | None = None
    findings: dict[object, Any] = field(default_factory=dict)
    """By check, and what checks share."""

    @cached_property
    def outlying(self) -> Outlying:
        return self.known_outlying or self.sample.run(find_outlying(self.estimation, self.alpha), "Measuring rows")

    @cached_property
    def collinearity(self) -> Collinearity:
        return collinearity(self.estimation.fit)

    @cached_property
    def variables(self) -> Sequence[Variable]:
        return variables_of(self.sample.design.regressors, self.rows.block, self.question.derived)

    @cached_property
    def labels(self) -> Sequence[Label]:
        return self.unused.labels(self.sample, self.rows)

    def feedback(self, unit: Label) -> Feedback | None:
        if (key := (Feedback, unit.name)) not in self.findings:
            self.findings[key] = find_feedback(self.sample, unit) if self.rows.fit.is_linear else None
        return cast(Feedback | None, self.findings[key])

    def fixed_within(self, label: Label) -> list[Variable]:
        """The variables that never change within a group."""
        variables = variables_of(self.sample.design.regressors, label.rows.block, self.question.derived)
        first = np.unique(label.codes, return_index=True)[1][label.codes]
        return [variable for variable in variables if (variable.values == variable.values[first]).all()]

    @cached_property
    def policies(self) -> Sequence[Policy]:
        found = self.sample.run(find_policies(self.sample.design), "Looking for policies")
        return [policy for policy in found if policy.name not in self.estimation.fit.aliased]

    @cached_property
    def wandering(self) -> Wandering | None:
        has_levels = self.rows.is_series and not self.estimation.has(Trait.LINK)
        return find_wandering(self.rows, self.variables, self.alpha) if has_levels else None

    @cached_property
    def own_directions(self) -> Sequence[Floats]:
        """For each effect, in the basis: what its own terms add to the controls."""
        fit, spans = self.rows.fit, []
        for effect, contrast in zip(self.question.effects, self.contrasts, strict=True):
            own = [
                variable
                for variable in self.variables
                if effect.variable and effect.columns == columns_in(variable.node)
            ]
            names = {name for variable in own for term in variable.terms for name in term.names}
            span = fit.bread[[name in names for name in fit.names]].T
            span = span if span.any() else contrast[:, None]
            spans.append(orthonormal(span, lengths(span)))
        return spans

    def loadings_in(self, rows: Subsample) -> Floats:
        """For each effect, what each row's error is multiplied by in its estimate."""
        # Under a link every coefficient moves an average effect a little, which says nothing of confounding.
        own = [span @ (contrast @ span) for span, contrast in zip(self.own_directions, self.contrasts, strict=True)]
        return np.asarray(rows.ols.q @ rows.gradients(np.transpose(own)))

    @cached_property
    def loadings(self) -> Floats:
        return self.loadings_in(self.rows)


class Case(Struct, frozen=True, eq=False):
    options: ModelOptions
    changes: Sequence[Change]
    """From the user's model to this one."""
    sample: Sample
    estimation: Estimation
    estimates: Estimates
    measure: Measure
    answers: Answers
    residuals: Residuals
    outcomes: Sequence[TestOutcome] = ()
    """Of the textbook tests, which are run on the user's model alone."""
    findings: dict[object, Any] = field(default_factory=dict)

    @property
    def rows(self) -> Subsample:
        return self.residuals.rows

    @property
    def spec(self) -> ModelSpec:
        return self.rows.spec

    @property
    def question(self) -> Question:
        return self.residuals.question

    @property
    def variables(self) -> Sequence[Variable]:
        return self.residuals.variables

    @property
    def exogenous(self) -> list[Variable]:
        """The variables that vary and have no instruments. The others go with the error, and so say nothing of it."""
        endogenous = set(self.spec.endogenous)
        varying = (variable for variable in self.variables if variable.distinct > 1)
        return [variable for variable in varying if not any(term.variables in endogenous for term in variable.terms)]

    @property
    def loadings(self) -> Floats:
        return self.residuals.loadings

    @property
    def level(self) -> float:
        return self.options.confidence_level

    @property
    def every_effect(self) -> Bools:
        return np.ones(len(self.question.effects), dtype=bool)

    @property
    def terms_to_spare(self) -> int:
        """How many more a cure may bring. A difference stands for the term that it replaces."""
        brought = {term for change in self.changes if change.response != "diff" for term in change.new_terms}
        gone = {term for change in self.changes for term in change.replaced}
        return MOST_NEW_TERMS - len(brought - gone)

    def answers_on(self, rows: Sample, choice: CovarianceChoice) -> Answers:
        """Those of the same model on fewer rows."""
        again = rows.run(self.estimation.refit(rows), "Refitting")
        effects = rows.run(measure(self.question, again.fit, rows.design, self.changes))
        return rows.run(effects.answers(rows.run(again.estimates(choice)), choice, self.level))

    def has(self, trait: Trait) -> bool:
        return self.estimation.has(trait)
