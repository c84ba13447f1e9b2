"""A rough model of how the errors' spread moves with the regressors, of the kind that --fgls log fits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.ols import Ols
from regdiag.verdicts.assessment import SUGGESTIVE
from regdiag.verdicts.regressors import MainEffect, can_take_log, is_amount, is_wide
from regdiag.verdicts.rewriting import log_of, uses
from regdiag.verdicts.subsample import Subsample

_MOST_TERMS = 4
_ENOUGH_ROWS = 8  # in effect, by Satterthwaite's formula


class SkedasticFunction(NamedTuple):
    terms: Sequence[str]
    spreads: Floats
    """Each row's, over the median row's."""

    def confirms(self, rows: Subsample, columns: Floats, alpha: float) -> bool:
        """Whether the test of these added columns rests on enough rows, or else rejects with the noisy ones muted."""
        variances = (rows.ols.new_directions(columns) ** 2).sum(axis=1) * self.spreads**2
        if variances.sum() ** 2 > _ENOUGH_ROWS * (variances @ variances):
            return True
        sqrt_weights = np.maximum(self.spreads, 1) ** -2  # twice over, since the model falls short at the extremes
        weighted = rows.reweighted_ols(sqrt_weights)
        return weighted.jackknife_p(weighted.new_directions(rows.reweighted(columns, sqrt_weights))) < alpha


def skedastic_function(effects: Sequence[MainEffect], residuals: Floats, alpha: float) -> SkedasticFunction | None:
    """By forward selection in the regression of log e², with one shape for each regressor.

    None unless a first term enters at level `alpha`, which the regressors share.
    """
    is_used = np.abs(residuals) > 1e-9 * np.abs(residuals).max()
    effects = [each for each in effects if not uses(each.variable, "I")]
    if not (effects and is_used.any()):
        return None
    target, constant = np.log(np.abs(residuals[is_used])), np.ones((len(residuals), 1))
    fit, level = Ols.of(constant[is_used], target), alpha / len(effects)
    shapes = {(place, term): values for place, each in enumerate(effects) for term, values in _shapes(each)}
    chosen: dict[int, str] = {}
    while len(chosen) < _MOST_TERMS:
        added = {key: fit.new_directions(values[is_used]) for key, values in shapes.items() if key[0] not in chosen}
        p_values = {key: fit.classical_p(fit.share(each), each.shape[1]) for key, each in added.items()}
        best = min(p_values, key=p_values.__getitem__, default=None)
        if best is None or not p_values[best] < level:
            break
        chosen[best[0]], fit, level = best[1], fit.plus(added[best]), SUGGESTIVE
    if not chosen:
        return None
    columns = side_by_side(constant, *(shapes[key] for key in chosen.items()))
    log_spreads = columns @ np.linalg.lstsq(columns[is_used], target)[0]
    return SkedasticFunction([chosen[place] for place in sorted(chosen)], np.exp(log_spreads - np.median(log_spreads)))


def _shapes(effect: MainEffect) -> Iterator[tuple[str, Floats]]:
    """The spread of an amount rises no faster than the amount, as it would with its exponential."""
    values = effect.values
    if not (effect.is_continuous and is_amount(effect.variable, values) and is_wide(values)):
        yield effect.text, effect.scaled
        return
    yield f"sqrt({effect.text})", np.sqrt(values / values.max())
    if can_take_log(effect.variable, values):
        yield log_of(effect.variable), np.log(values / values.max())
