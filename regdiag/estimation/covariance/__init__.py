"""Every covariance, from a fit's scores."""

from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.clustered import is_one_pass
from regdiag.estimation.covariance.matrix import Covariance, Wald, without_negative_variances
from regdiag.estimation.covariance.sandwich import estimate_covariance

__all__ = [
    "Covariance",
    "CovarianceChoice",
    "Wald",
    "estimate_covariance",
    "is_one_pass",
    "without_negative_variances",
]
