"""The errors of marginal effects. Absorbed effects have errors too, and count as their dummies would."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import factor
from regdiag.engine.plans import Plan, all_of
from regdiag.estimation.absorb.demeaning import demean
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.basis import Values
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.glm.joint_errors import JointEstimates
from regdiag.estimation.glm.nuisance import NuisanceFamily
from regdiag.estimation.marginal import MarginalEffects
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.rank import span_of
from regdiag.records import replace
from regdiag.sources.frame import Field

_NUDGE = 1e-4  # in the log of a link's own parameter

JACKKNIFE_LIKE = ("cr2", "cr3")
"""Under these, an effect that rests on one cluster has no error, and so neither has a marginal effect."""


class _WithEffects(AuxiliaryFit, frozen=True, eq=False):
    """The fit, with some orthonormal combinations of its dummies beside its own columns."""

    fit: RegressionFit
    combinations: Values
    count: int
    variance: float = 1.0

    @property
    def n(self) -> int:
        return self.fit.n

    @property
    def df_residual(self) -> int:
        return self.fit.df_residual

    @property
    def df_inference(self) -> float:
        return self.fit.df_inference

    @property
    def coefficients(self) -> Floats:
        return np.zeros(self.fit.basis.rank + self.count)

    def df_clustered(self, clusters: Sequence[Field]) -> Plan[int]:
        return self.fit.df_clustered(clusters)

    def q(self, block: Block) -> Floats:
        return side_by_side(self.fit.q(block), self.combinations(block))

    def residuals(self, block: Block) -> Floats:
        return self.fit.residuals(block)

    def leverages(self, block: Block) -> Floats:
        return self.fit.leverages(block)


def infer_marginal(
    fit: RegressionFit, effects: MarginalEffects, estimates: Estimates, choice: CovarianceChoice, level: float
) -> Plan[dict[str, Floats]]:
    """By the delta method. Matches it on R's glm with the dummies.

    Under a log link, the gradient in the dummies is the regression on them of each row's relative effect.
    """
    relative, contrasts = effects.relative, effects.contrasts
    if isinstance(estimates, JointEstimates) and effects.under:
        assert isinstance(fit.link, NuisanceFamily)
        below, above = yield from all_of([effects.under(fit.link.stepped(step)) for step in (-_NUDGE, _NUDGE)])
        return estimates.joint_inference(effects.values, contrasts, (above.values - below.values) / (2 * _NUDGE), level)
    if not (fit.within and relative and effects.names):
        return estimates.inference(effects.values, contrasts, level)
    if choice.kind in JACKKNIFE_LIKE:
        return estimates.inference(effects.values, np.full_like(contrasts, np.nan), level)
    is_defined = np.isfinite(effects.values)
    demeaned = yield from demean(fit.within, lambda block: np.where(is_defined, relative(block), 0))
    gradients = fit.weighted_columns(demeaned.explained.values)
    span = span_of((yield from factor(lambda block: np.asfortranarray(gradients(block)))), demeaned.noise)
    wider = _WithEffects(fit, lambda block: gradients(block) @ span.whitener, span.rank)
    covariance = yield from estimate_covariance(choice, wider)
    contrasts = side_by_side(contrasts, span.coordinates.T / effects.weight_sum)
    return replace(estimates, covariance=covariance).inference(effects.values, contrasts, level)
