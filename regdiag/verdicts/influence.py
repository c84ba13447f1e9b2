"""Do a few rows decide the fit?"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from regdiag.estimation.estimates import Estimates
from regdiag.influence.masking import why_unchecked
from regdiag.mentions import option
from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.ols import Ols
from regdiag.report import Status
from regdiag.structs import dataclass
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage, not_checked
from regdiag.verdicts.far_rows import FarCluster, find_far_cluster
from regdiag.verdicts.form import decisive_logs, is_straighter_in_levels, log_cure
from regdiag.verdicts.influential_rows import InfluentialRows
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.rewriting import with_terms

_ALONE = 0.95  # a leverage
_APART = 1.5
_NEARLY_ALL = 0.95
_FAR = 4.0  # standard errors


@dataclass(frozen=True)
class Influence(Evidence):
    rows: InfluentialRows
    estimates: Estimates
    is_masked: bool


def check_influence(model: ModelUnderTest) -> Assessment:
    rows = model.influence
    if rows.worst is None:
        why = "the model fits exactly, so no row" if model.subsample.fit.is_exact else "no row"
        return not_checked("influence", f"{why} has a Cook's distance")
    is_masked = rows.masking is not None and rows.masking.is_beyond_chance
    evidence = Influence(rows, model.estimates, is_masked)
    far = find_far_cluster(model)
    if far and not (is_masked and _are_rejected(model, far)):
        return Assessment("influence", "violated", far.evidence, [_own_line(model, far)])
    if rows.influential and model.subsample.fit.n < model.estimates.fit.n:
        return Assessment("influence", "caution", evidence, is_allowed_for=True)  # the resistant fit bounds their pull
    if rows.influential or is_masked:
        return Assessment("influence", "violated", evidence, list(_cures(model, evidence, far)))
    status: Status = "violated" if rows.unit_leverage else "caution" if rows.singletons or rows.masking else "ok"
    return Assessment("influence", status, evidence)


def _cures(model: ModelUnderTest, evidence: Influence, far: FarCluster | None) -> Iterator[Cure]:
    """Rows that stand out in levels may be ordinary in logs. If not, the fit must resist them.

    A curve can reach a separate cluster of rows whatever they are, so there it is not tried first.
    """
    is_apart = bool(far) or (evidence.is_masked and _lie_apart(model))
    for rival in decisive_logs(model):
        cure = log_cure(model, rival, Stage.SEPARATE_ROWS if is_apart else Stage.MEAN, "influence")
        # Logs also tame errors that grow with a straight mean, and then the form was not at fault.
        is_form = is_apart or not is_straighter_in_levels(model, rival)
        yield cure if is_form else replace(cure, assumption="influence", evidence=evidence)
    if not model.options.resistant:
        changes = {"resistant": True, "cov": model.options.serial_cov, "absorb": None}  # its own errors are robust
        dummies = [":".join(f"factor({each.text})" for each in term) for term in model.spec.absorbed_terms]
        remedy = Remedy(with_terms(model.spec.equation, dummies) if dummies else None, changes)
        stage = Stage.SEPARATE_ROWS if is_apart else Stage.ROWS
        if not (dummies and why_unchecked(model.subsample.fit)):
            yield Cure("influence", evidence, remedy, stage, option("resistant", True), must_clear="influence")
    if far:
        yield _own_line(model, far)


def _own_line(model: ModelUnderTest, far: FarCluster) -> Cure:
    remedy = Remedy(with_terms(model.spec.equation, far.terms))
    return Cure("influence", far.evidence, remedy, Stage.SEPARATE_ROWS, " + ".join(far.terms), -1)


def _are_rejected(model: ModelUnderTest, far: FarCluster) -> bool:
    assert model.influence.masking
    members = model.subsample.block.positions[far.is_member]
    return bool(np.isin(members, model.influence.masking.positions).mean() > _NEARLY_ALL)


def _lie_apart(model: ModelUnderTest) -> bool:
    """Whether the masked rows lie together, and away from the others, in the regressors."""
    rows, masking = model.subsample, model.influence.masking
    is_masked = np.isin(rows.block.positions, masking.positions if masking else [])
    if not 2 < is_masked.sum() < rows.ols.df - 2:
        return False
    _, points = _without(rows.ols, is_masked)
    centre = np.median(points[~is_masked], axis=0)
    distances, middle = np.linalg.norm(points - centre, axis=1), np.median(points[is_masked], axis=0)
    gap, spread = np.linalg.norm(middle - centre), np.linalg.norm(points[is_masked] - middle, axis=1)
    return bool(gap > _APART * np.quantile(distances[~is_masked], 0.9) and np.quantile(spread, 0.75) < gap / 3)


def still_stand_out(before: ModelUnderTest, after: ModelUnderTest) -> bool:
    """Whether most of the rows that were masked lie far from the new model's fit to the other rows, or
    the new term merely follows an influential row."""
    masking, worst, rows = before.influence.masking, before.influence.worst, after.subsample
    if (
        worst
        and before.influence.influential
        and (rows.ols.leverages[rows.block.frame.rows == worst.number] > _ALONE).any()
    ):
        return True
    if not (masking and masking.is_beyond_chance):
        return False
    numbers = before.subsample.block.frame.rows[np.isin(before.subsample.block.positions, masking.positions)]
    is_masked = np.isin(rows.block.frame.rows, numbers)
    if not 0 < is_masked.sum() < rows.ols.df - 2:
        return False
    kept, points = _without(rows.ols, is_masked)
    errors = rows.ols.residuals - points @ (rows.ols.residuals[~is_masked] @ kept.q)
    variances = kept.rss / kept.df * (1 + np.einsum("ij,ij->i", points, points))
    return bool((errors**2 > _FAR**2 * variances)[is_masked].mean() > 0.5)


def _without(fit: Ols, is_masked: Bools) -> tuple[Ols, Floats]:
    """The fit to the other rows, and every row's regressors in that fit's coordinates."""
    kept = Ols.of(fit.q[~is_masked], fit.residuals[~is_masked])
    return kept, fit.q @ np.linalg.lstsq(fit.q[~is_masked], kept.q)[0]
