"""A policy that starts at different times, so that two-way effects compare later units with those already treated."""

from functools import partial

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.imputable import Imputable, rows_imputable_for
from regdiag.design.policy import FEW_UNITS, Policy, Timing
from regdiag.design.sample import Sample
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, total
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import infer
from regdiag.estimation.imputation import ImputedFit, impute
from regdiag.estimation.regression import RegressionFit
from regdiag.formatting import p_clause, percent
from regdiag.language.terms import label
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats, ratio, side_by_side
from regdiag.numerics.distributions import two_sided_t_p
from regdiag.numerics.ols import group_totals
from regdiag.records import replace
from regdiag.sources.frame import Field
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers, measure
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage, no_fault, worst_of
from regdiag.verdicts.policies import clusters_of, policies_in_focus, time_of, unit_of


class Staggered(Check):
    """Staggered policies. Two-way effects and imputation estimate the same thing if a policy's effect is one number.
    Their difference is tested with clustered errors, and the cure is `--did`. Where the difference is within chance,
    the checked interval still allows for it. Where `--did` does not apply, an effect that grows or fades is a fault
    with no cure."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.2
    needs_panel = True

    def find(self, case: Case, alpha: float) -> Finding | None:
        staggered = [(p, effects) for p, effects in policies_in_focus(case) if p.is_staggered and p.is_ordered]
        if case.has(Trait.IMPUTES):
            return None
        return worst_of(_compared(case, policy, effects, alpha / len(staggered)) for policy, effects in staggered)


def _compared(case: Case, policy: Policy, effects: Bools, alpha: float) -> Finding:
    sample, fit, clusters = case.residuals.sample, case.rows.fit, clusters_of(case, policy)
    negative = sample.run(_share_weighted_negatively(fit, policy))
    weights = f"{percent(negative)} of its rows have" if negative else "none of its rows has"
    opening = f"{policy.name} starts at different times, and {weights} a negative weight."
    if policy.switches.sum() <= FEW_UNITS:
        return Finding(f"{opening} That misleads if its effect varies.", "caution") if negative else no_fault()
    if not case.has(Trait.ORDINARY):
        return _by_growth(case, policy, effects, opening, alpha)
    timing = policy.timing.as_zero_and_one()
    keep = sample.run(rows_imputable_for(sample.design, timing.layout, timing.column))
    fewer = sample if keep.is_every_row else sample.where(keep)
    try:
        imputed = fewer.run(impute(replace(fit.model, layout=timing.layout), timing, fit.weighting), "Imputing")
    except UserError:
        return _by_growth(case, policy, effects, opening, alpha)
    p_value = sample.run(_p_of_difference(fit, imputed, keep, policy.timing, clusters))
    change = _imputing(case, policy) if timing is policy.timing else None
    if not p_value < alpha:
        return Finding(opening, "ok", precaution=change)
    text = f"{opening} Its effect differs by start, or over time ({p_clause(p_value)})."
    # Any other effect that is built on a recoded policy has lost its meaning.
    is_own = np.array(case.question.names) == policy.name
    scales = np.where(is_own, 1 / policy.timing.coding.step, np.where(effects & (change is None), np.nan, 1))
    instead = partial(_answers, case, fewer, imputed, clusters, scales)
    return Finding(text, changes=[change] if change else [], gain=np.inf, instead=instead, proviso="By imputation")


def _by_growth(case: Case, policy: Policy, effects: Bools, opening: str, alpha: float) -> Finding:
    """Where imputation does not apply: whether the effect grows, and by enough to part the estimate from its mean."""
    rows, timing = case.rows, policy.timing
    since = timing.since(rows.block).clip(0) * policy.switches[timing.units(rows.block)]
    growth = rows.ols.partial_out(rows.weighted_within(since))
    sums = group_totals(
        side_by_side(growth[:, 0] * rows.ols.residuals, growth**2), rows.codes(clusters_of(case, policy))
    )
    if not (p_value := _p_of_sum(sums[:, 0], sums[:, 1], float((since**2) @ rows.sqrt_weights**2))) < alpha:
        return no_fault()
    slope = rows.ols.residuals @ growth[:, 0] / (growth**2).sum()
    loading, treated = rows.fit.q(rows.block) @ rows.fit.bread[timing.column], timing.treated(rows.block)
    estimated = (loading * rows.sqrt_weights) @ since / ((loading * rows.sqrt_weights) @ treated)
    bias = slope * (estimated - since[treated].mean())
    text = f"{opening} Its effect changes over time ({p_clause(p_value)})"
    if abs(bias / timing.coding.step) <= case.estimates.std_errors[timing.column] / 2:
        return Finding(f"{text}, which hardly moves the estimate.", "caution")
    return Finding(f"{text}, so the estimate is no average of it.", overturns=effects)


def _share_weighted_negatively(fit: RegressionFit, policy: Policy) -> Plan[float]:
    """Of the treated rows (de Chaisemartin and D'Haultfœuille 2020)."""
    timing, direction = policy.timing, fit.bread[policy.timing.column] * policy.timing.coding.step
    rounding = 1e-8 * float(np.linalg.norm(direction)) / np.sqrt(fit.n)
    rows = yield from total(lambda block: int((timing.treated(block) & (fit.q(block) @ direction < -rounding)).sum()))
    return float(rows / policy.period_rows[:, 1].sum())


def _p_of_difference(
    fit: RegressionFit, imputed: ImputedFit, keep: Imputable, timing: Timing, clusters: Field
) -> Plan[float]:
    """Both estimates are weighted sums of the response, so their difference is one of the residuals."""
    column = timing.column

    def scores(block: Block) -> Floats:
        multipliers = np.where(keep(block), imputed.q(block) @ imputed.bread[column] / timing.coding.step, 0)
        multipliers -= fit.q(block) @ fit.bread[column]
        return side_by_side(multipliers * fit.residuals(block), multipliers**2)

    products, squares = (yield from group_sums(lambda block: block.frame.columns[clusters], scores))[1].T
    return _p_of_sum(products, squares, float(fit.bread[column] @ fit.bread[column]))


def _p_of_sum(products: Floats, squares: Floats, scale: float) -> float:
    """From each cluster's sums of a column times the residuals, and of its squares, whose usual size is `scale`.

    It is the jackknife, with as many degrees of freedom as the clusters' unequal shares leave.
    """
    if not squares.sum() > 1e-12 * scale:
        return 1.0
    shares = squares / squares.sum()
    left_out = ratio(products - shares * products.sum(), 1 - shares)
    return float(
        two_sided_t_p(ratio(products.sum(), float(np.linalg.norm(left_out))), max(1.0, 1 / (shares @ shares) - 1))
    )


def _imputing(case: Case, policy: Policy) -> Change:
    unit, time = unit_of(policy), time_of(case, policy)
    others = [
        f"{label(term)}[{', '.join(slope.text for slope in slopes)}]" if slopes else label(term)
        for term, fields, slopes in zip(
            case.spec.absorbed_terms, case.spec.absorbed, case.spec.absorbed_slopes, strict=True
        )
        if slopes or ":".join(field.name for field in fields) not in (unit, time)
    ]
    options = {"did": policy.term.label, "unit": unit, "time": time, "absorb": " + ".join(others) or None}
    errors = {"cov": None, "hac_lags": None}
    return Change(option("did", policy.term.label), options=options | errors)


def _answers(case: Case, rows: Sample, imputed: ImputedFit, clusters: Field, scales: Floats, mended: Case) -> Answers:
    """Where `--did` cannot be typed, as when a unit has several rows in a period. `scales` give the user's units."""
    choice = CovarianceChoice("cluster", clusters=(clusters,))
    effects = rows.run(measure(case.question, imputed, rows.design, case.changes))
    return rows.run(effects.answers(rows.run(infer(imputed, choice)), choice, case.level)).times(scales)
