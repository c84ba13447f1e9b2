"""Whether the units that a policy will reach were already drifting apart from the others."""

import numpy as np

from regdiag.design.policy import FEW_UNITS, Policy, find_policies
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.result import Inapplicable, TestResult
from regdiag.engine.plans import Plan
from regdiag.errors import Undefined
from regdiag.estimation.covariance import CovarianceChoice, Wald
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.untreated import LEADS, Untreated, untreated_rows
from regdiag.formatting import count


def pre_trends(model: FittedModel) -> Plan[TestResult]:
    """Borusyak, Jaravel and Spiess's (2024): the Wald test of up to five leads, fitted to the untreated rows alone."""
    policies = yield from find_policies(model.design)
    if not policies:
        raise Inapplicable("no regressor is a policy: one of two values that switches for good in some units")
    policy = policies[0]
    untreated = yield from before_the_switch(model.fit, policy)
    leads = yield from untreated.with_leads()
    estimates = yield from untreated.run(infer(leads, _clustered(model.covariance, policy)))
    wald = last_columns_wald(estimates, len(LEADS))
    return TestResult.wald(wald, policy=policy.name, leads=wald.restrictions)


def before_the_switch(fit: RegressionFit, policy: Policy) -> Plan[Untreated]:
    """Undefined where those rows can give no test."""
    if not policy.is_ordered:
        raise Undefined("the periods' labels show no order")
    if (units := int(policy.switches.sum())) <= FEW_UNITS:
        raise Undefined(f"clustered errors are far too small with {count(units, 'treated unit')}")
    if (units := int(policy.fewer_side.sum())) <= FEW_UNITS:
        raise Undefined(f"clustered errors are far too small with {count(units, 'control')}")
    return (yield from untreated_rows(fit.model, policy.timing, fit.prior_weighting))


def last_columns_wald(estimates: Estimates, width: int) -> Wald:
    """That those of them which are not aliased are zero."""
    kept = estimates.fit.basis.kept
    tested = np.eye(len(kept))[-width:][kept[-width:]]
    return estimates.test(tested, np.zeros(len(tested)))


def _clustered(choice: CovarianceChoice, policy: Policy) -> CovarianceChoice:
    """As the model's errors are, or else by unit."""
    if choice.clusters and not choice.declared.resampling:
        return choice
    return CovarianceChoice("cluster", clusters=choice.clusters or policy.unit.columns[:1])
