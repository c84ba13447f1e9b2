"""Linear restrictions Rβ = r: restricted least squares and efficient minimum distance."""

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Choice, Terms
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option
from regdiag.traits import LEAST_SQUARES_TRAITS, Trait


class Restricted(Estimator):
    name = "rls"
    estimation = "regdiag.estimators.restricted.fitting:RestrictedEstimation"
    chosen_by = (Option("restrict"),)
    declares = {
        "restrict": Declaration(
            Terms("EQUATIONS", joint=","), "Impose linear restrictions, as in 'a + b = 1, c = 0'.", ESTIMATOR
        ),
        "restrict_method": Declaration(
            Choice(("rls", "emd")), "Restricted least squares (the default) or efficient minimum distance.", ESTIMATOR
        ),
    }
    traits = LEAST_SQUARES_TRAITS - {Trait.ORDINARY} | {Trait.RESTRICTED}
    combines_with = frozenset({"weights", "absorb", "fgls", "ar1", "restrict_method"})


class MinimumDistance(Estimator):
    name = "emd"
    estimation = "regdiag.estimators.restricted.fitting:MinimumDistanceEstimation"
    chosen_by = (Option("restrict_method", "emd"),)
    traits = Restricted.traits - {Trait.EXACT_DELETION} | {Trait.WEIGHS_BY_COVARIANCE}
    combines_with = frozenset({"weights", "absorb", "fgls", "restrict"})
    refusals = {"ar1": "use rls", "outliers": "whose measures are for least squares. Use rls"}
    default_cov = "hc1"
