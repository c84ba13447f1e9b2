"""Where the rows that stand out lie, and whether they still do after a cure."""

import numpy as np

from regdiag.numerics.arrays import Bools, Floats
from regdiag.numerics.ols import Ols
from regdiag.verdicts.model import ModelUnderTest

_ALONE = 0.95  # a leverage
_APART = 1.5
_FAR, _WILD = 4.0, 6.0  # standard errors


def is_influential(model: ModelUnderTest) -> Bools:
    """For each row of the subsample, by its Cook's distance there."""
    fit = model.subsample.ols
    leverages = np.minimum(fit.leverages, _ALONE)
    distances = fit.residuals**2 * leverages / (model.subsample.fit.k * fit.rss / fit.df * (1 - leverages) ** 2)
    return np.asarray(distances > model.influence.limit)


def capped_errors(model: ModelUnderTest) -> Floats | None:
    """Each row's distance from the fit to the ordinary rows, but no more than the largest of theirs."""
    fit, stands_out = model.subsample.ols, is_influential(model) | _is_masked(model)
    if stands_out.sum() >= fit.df - 2:
        return None
    sizes = np.abs(fit.residuals - fit.q @ np.linalg.lstsq(fit.q[~stands_out], fit.residuals[~stands_out])[0])
    return np.asarray(np.minimum(sizes, sizes[~stands_out].max()))


def lie_apart(model: ModelUnderTest) -> bool:
    """Whether the masked rows lie together, and away from the others, in the regressors."""
    rows, is_masked = model.subsample, _is_masked(model)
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
    numbers = before.subsample.block.frame.rows[_is_masked(before)]
    is_masked = np.isin(rows.block.frame.rows, numbers)
    if not 0 < is_masked.sum() < rows.ols.df - 2:
        return False
    kept, points = _without(rows.ols, is_masked)
    errors = rows.ols.residuals - points @ (rows.ols.residuals[~is_masked] @ kept.q)
    variances = kept.rss / kept.df * (1 + np.einsum("ij,ij->i", points, points))
    return bool((errors**2 > _FAR**2 * variances)[is_masked].mean() > 0.5)


def is_still_wild(before: ModelUnderTest, after: ModelUnderTest) -> bool:
    """Whether the worst row, or most of the masked ones, lie far from the new fit even for their own spread."""
    was, now = before.influence.worst, after.influence.worst
    is_wild = was and now and was.number == now.number and abs(now.studentized) > _WILD
    return bool(is_wild) or still_stand_out(before, after)


def _without(fit: Ols, is_masked: Bools) -> tuple[Ols, Floats]:
    """The fit to the other rows, and every row's regressors in that fit's coordinates."""
    kept = Ols.of(fit.q[~is_masked], fit.residuals[~is_masked])
    return kept, fit.q @ np.linalg.lstsq(fit.q[~is_masked], kept.q)[0]


def _is_masked(model: ModelUnderTest) -> Bools:
    """For each row of the subsample."""
    masking = model.influence.masking
    return np.isin(model.subsample.block.positions, masking.positions if masking else [])
