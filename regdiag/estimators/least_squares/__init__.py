"""Ordinary and weighted least squares."""

from regdiag.estimation.estimator import Estimator
from regdiag.traits import LEAST_SQUARES_TRAITS


class LeastSquares(Estimator):
    name = "ols"
    estimation = "regdiag.estimators.least_squares.fitting:LeastSquaresEstimation"
    traits = LEAST_SQUARES_TRAITS
    combines_with = frozenset({"weights", "absorb", "omit", "select", "fgls", "ar1"})
