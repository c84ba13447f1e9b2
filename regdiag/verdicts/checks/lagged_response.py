"""A lag of the response beside an effect for each unit."""

from functools import partial

import numpy as np

from regdiag.formatting import listing
from regdiag.numerics.arrays import Floats, ratio
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.check import Check, Finding, Stage
from regdiag.verdicts.feedback import AUTOCORRELATION_ALPHA, Feedback
from regdiag.verdicts.unused import Label

_SHRINKS = 0.95  # slower steps would magnify the errors twentyfold
_SETTLED = 1e-6  # of a standard error
_LONG = 30  # periods, at which the bias is about 0.05


class LaggedResponse(Check):
    """A lag of the response is biased by its unit's effect, most in a short panel (Nickell 1981). The checked figures
    take that out (Breitung, Kripfganz and Hayakawa 2022). Its size is unknown under autocorrelated errors, a unit root,
    absorbed slopes, or another estimator than least squares."""

    assumption, stage = "form", Stage.ERRORS

    def find(self, case: Case, alpha: float) -> Finding | None:
        if not (found := _in_units(case)):
            return None
        (unit, feedback), fit = found, case.estimates.fit
        names = [fit.names[column] for column in feedback.columns]
        lags = [variable for variable in case.exogenous if variable.text in names]
        text = f"With an effect for each {unit.name}, the earlier response in {listing(names)} brings Nickell's bias."
        is_own = np.isin(case.question.names, names)
        if not (case.has(Trait.ORDINARY) and lags and all(lag.is_straight for lag in lags)):
            if not (lags and is_own.any() and feedback.periods < _LONG):
                return None
            return Finding(text, overturns=is_own, no_cure="It is measured only for a plain lag under least squares.")
        corrected, step, is_settled = _corrected(case, feedback)
        if not (moves := case.answers.move_to(corrected)).any():
            return None
        if not is_settled:
            doubt = "So near a unit root"
        elif any(case.spec.absorbed_slopes):
            doubt = "Beside the absorbed slopes"
        elif feedback.p_of_autocorrelation(fit.bread @ step) < AUTOCORRELATION_ALPHA:
            doubt = "As the errors are autocorrelated too"
        else:
            return Finding(text, instead=partial(_in_the_cure, corrected), proviso="Without that bias")
        return Finding(f"{text} {doubt}, its size is unknown.", overturns=moves, no_cure="")


def _in_units(case: Case) -> tuple[Label, Feedback] | None:
    """The finest groups that have effects, absorbed or as dummies."""
    names = [term[0].name for term in case.spec.absorbed if len(term) == 1]
    names += [v.column[0] for v in case.variables if v.levels and v.column and v.own_terms]
    labels = (label for label in case.residuals.labels if label.name in names and not label.is_time) if names else ()
    found = ((label, case.residuals.feedback(label)) for label in sorted(labels, key=lambda label: -label.codes.max()))
    return next(((label, feedback) for label, feedback in found if feedback), None)


def _corrected(case: Case, feedback: Feedback) -> tuple[Answers, Floats, bool]:
    """At the coefficients that would be biased to the fit's own, or else at the nearest.

    With the step to those, and whether there are such.
    """
    fit = case.estimates.fit
    given, directions = fit.mean.coefficients, fit.bread[list(feedback.columns)]

    def bias_at(step: Floats) -> Floats:
        """Both are in the fit's basis, and point away from its estimates."""
        variance = (fit.rss + step @ step) / fit.df_residual
        return np.asarray(variance * fit.n * feedback.covariances(given + fit.bread @ step) @ directions)

    step: Floats = np.zeros(directions.shape[1])
    unit, contrasts, gap = np.sqrt(fit.variance), case.measure.contrasts(fit), np.inf
    with np.errstate(all="ignore"):
        while gap > _SETTLED * unit:
            gap, earlier = float(np.linalg.norm((following := bias_at(step)) - step)), gap
            if not gap < _SHRINKS * earlier:
                return case.answers.centred_on(case.answers.values + contrasts @ step), step, False
            step = following
    # The bias grows with the coefficients, which magnifies their errors. It does so only along these directions.
    span = np.linalg.qr(directions.T)[0]
    slopes = np.column_stack([bias_at(step + 1e-4 * unit * way) - bias_at(step) for way in span.T]) / (1e-4 * unit)
    covariance = case.estimates.covariance
    magnified = contrasts @ np.linalg.inv(np.eye(len(step)) - slopes @ span.T)
    factors = np.sqrt(ratio(covariance.variances(magnified), covariance.variances(contrasts)))
    return case.answers.widened(factors).centred_on(case.answers.values + contrasts @ step), step, True


def _in_the_cure(found: Answers, cured: Case) -> Answers:
    """The cure may have fewer terms than the model in which the bias was `found`."""
    in_units = _in_units(cured)
    return _corrected(cured, in_units[1])[0] if in_units else found
