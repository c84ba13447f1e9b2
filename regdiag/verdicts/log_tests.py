"""Is the mean better in logs? They can fit far better only because they even out the errors of a straight mean."""

from typing import NamedTuple

import numpy as np

from regdiag.numerics.ols import Ols
from regdiag.verdicts.assessment import SUGGESTIVE
from regdiag.verdicts.logs import InLogs
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.outlying_rows import is_influential
from regdiag.verdicts.screening import Addition, bonferroni, improvement
from regdiag.verdicts.subsample import Subsample

_DECISIVE_GAIN = 10.0  # Kass and Raftery's "very strong"
_ENOUGH_CLUSTERS = 30


class MixOfMeans(NamedTuple):
    """The best mix of the straight mean and a rival's, in the rows that are not influential."""

    share: float
    """The rival's."""
    rejects_rival: bool


def decisive_logs(model: ModelUnderTest) -> list[InLogs]:
    """The models in logs that fit far better, and by more than mere skew of the errors would make them."""
    return [each for each in model.in_logs if each.gain > _DECISIVE_GAIN + 0.1 * model.subsample.n]


def _can_weight_by(rival: InLogs, rows: Subsample) -> bool:
    """Whether its fitted values are in the response's units, in rows that a weighted test can take as they are."""
    return rows.spec.equation.response in rival.logged and not rows.is_autocorrelated


def bends_the_mean(model: ModelUnderTest, rival: InLogs) -> bool:
    """Whether there is some sign that the mean, and not only the errors, is better in logs."""
    rows, columns = model.subsample, rival.as_column(model.subsample)
    if not _can_weight_by(rival, rows):
        return improvement(rows, Addition(columns, bonferroni(2))).p_value < SUGGESTIVE
    # If the rival is right, the spread is in proportion to the mean, and the test is much sharper with weights.
    weights = rival.fitted.min() / rival.fitted
    weighted, columns = rows.reweighted_ols(weights), rows.reweighted(columns, weights)
    direction, is_towards_it = weighted.new_directions(columns), weighted.residuals @ columns[:, 0] > 0
    # There are up to three such rivals.
    return bool(is_towards_it) and weighted.jackknife_p(direction, rows.clusters) < SUGGESTIVE / 3


def mix_of_means(model: ModelUnderTest, rival: InLogs) -> MixOfMeans | None:
    """None where the mean bends towards the rival's, or no sharp test tells the two apart."""
    rows = model.subsample
    if not _can_weight_by(rival, rows) or bends_the_mean(model, rival):
        return None
    is_sharp = rows.clusters is None or rows.clusters.max() >= _ENOUGH_CLUSTERS
    if rows.absorbed_codes:  # the rival's fitted values lack the effects, and are no means
        return MixOfMeans(0.5, rejects_rival=False) if is_sharp else None
    weights, y = ~is_influential(model) * rival.fitted.min() / rival.fitted, rows.fit.model.response(rows.block)
    mean = rival.fitted * np.mean(y / rival.fitted) * rows.sqrt_weights * weights
    beyond = Ols.of(rows.ols.q * weights[:, None], rows.ols.residuals * weights - mean)
    direction = beyond.new_directions(mean)
    excess = float((beyond.residuals @ direction / (mean @ direction)).sum())
    is_rejected = excess < 0 and beyond.jackknife_p(direction, rows.clusters) < SUGGESTIVE
    return MixOfMeans(1 + excess, is_rejected) if is_rejected or is_sharp else None
