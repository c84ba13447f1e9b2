"""Are the instruments strong, needed and valid?"""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.diagnostics.added_columns import add_columns, wald_test
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan, all_of, total
from regdiag.errors import Undefined
from regdiag.estimation.auxiliary import AuxiliaryFit
from regdiag.estimation.covariance import CovarianceChoice, estimate_covariance
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.estimators.instruments.fitting import TwoStageEstimation
from regdiag.estimators.instruments.strength import conditional_wald, outside_part, relevance
from regdiag.estimators.instruments.two_stage import TwoStageFit
from regdiag.numerics.arrays import Floats, lengths
from regdiag.records import replace


def stages_of(estimation: Estimation) -> TwoStageFit:
    assert isinstance(estimation, TwoStageEstimation)
    return estimation.stages


def first_stage(model: FittedModel) -> Plan[TestResult]:
    """The smallest of Sanderson and Windmeijer's (2016) conditional Fs, or the plain F of one endogenous column."""
    stages = stages_of(model.estimation)
    plans = [conditional_wald(stages, at, model.covariance) for at in range(len(stages.columns))]
    walds = yield from all_of(plans)
    term, weakest = min(zip(stages.names, walds, strict=True), key=lambda pair: pair[1].f)
    return TestResult.wald(weakest, term=term)


def wu_hausman(model: FittedModel) -> Plan[TestResult]:
    """Matches the diagnostics of summary.ivreg in R."""
    stages = stages_of(model.estimation)
    plain = stages.least_squares
    sizes = np.sqrt([stage.rss for stage in stages.first_stages])
    noise = np.array([stage.rounding for stage in stages.first_stages]) / sizes
    residuals = plain.weighted_columns(lambda block: stages.unexplained(block) / sizes)
    augmented = yield from add_columns(plain, residuals, "the first-stage residuals", noise)
    return (yield from wald_test(augmented, model.covariance))


class _SpareMoments(AuxiliaryFit, frozen=True, eq=False):
    """The moment conditions that the estimate did not use up, and their sums."""

    fit: RegressionFit
    first: RegressionFit
    directions: Floats

    @property
    def n(self) -> int:
        return self.fit.n

    @property
    def df_residual(self) -> int:
        return self.n

    @property
    def variance(self) -> float:
        return self.fit.rss / self.n

    @property
    def coefficients(self) -> Floats:
        return np.zeros(self.directions.shape[1])

    def q(self, block: Block) -> Floats:
        return self.first.q(block) @ self.directions

    def residuals(self, block: Block) -> Floats:
        return self.fit.residuals(block)

    def leverages(self, block: Block) -> Floats:
        return np.zeros(len(block))


def sargan(model: FittedModel) -> Plan[TestResult]:
    return overidentification(stages_of(model.estimation), model.covariance)


def overidentification(stages: TwoStageFit, choice: CovarianceChoice) -> Plan[TestResult]:
    """Sargan's (1958) nR², or Hansen's (1982) J under a robust covariance.

    The two-step criterion at its minimum is the Wald statistic of the spare moments, so no second fit is needed.
    """
    spare = stages.outside_rank - len(stages.columns)
    if not spare:
        raise Undefined("the model is exactly identified, so no instrument is left to test the others")
    first, predicted = stages.first_stages[0], relevance(stages)
    unused = np.linalg.qr(predicted / lengths(predicted), mode="complete")[0][:, -spare:]
    moments = _SpareMoments(stages.fit, first, outside_part(stages, first)[0].T @ unused)
    sums = yield from total(lambda block: moments.scores(block).sum(axis=0))
    covariance = yield from estimate_covariance(_without_corrections(choice), moments)
    wald = covariance.wald(np.eye(spare), sums)
    if choice.kind == "ewc":
        return TestResult.wald(wald)
    factor = 1.0
    if (choice.clusters and not choice.strata) or choice.period:
        factor = (covariance.df + 1) / covariance.df * (moments.n - 1) / moments.n
    return TestResult.chi_squared(wald.chi_squared * factor, spare)


def _without_corrections(choice: CovarianceChoice) -> CovarianceChoice:
    if choice.clusters and not choice.strata:
        return replace(choice, kind="cluster")
    return replace(choice, kind="hc0") if choice.kind.startswith("hc") else choice
