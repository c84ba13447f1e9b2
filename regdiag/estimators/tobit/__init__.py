"""The tobit model: a normal response that is seen only between limits."""

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Real
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class Tobit(Estimator):
    name = title = "tobit"
    estimation = "regdiag.estimators.tobit.fitting:TobitEstimation"
    chosen_by = (Option("family", "tobit"),)
    declares = {
        "lower": Declaration(
            Real(), "A tobit's response is censored here and below. Default, without --upper: its least.", ESTIMATOR
        ),
        "upper": Declaration(Real(), "A tobit's response is censored here and above.", ESTIMATOR),
    }
    traits = frozenset({Trait.MEAN, Trait.LIKELIHOOD, Trait.LINK, Trait.CENSORED, Trait.DISTRIBUTION})
    combines_with = frozenset({"weights", "select"})
    refusals = {"absorb": "many effects would bias its estimates. Put a few effects in the formula as factor()"}

    def check(self) -> None:
        lower, upper = self.options.get("lower"), self.options.get("upper")
        if lower is not None and upper is not None and lower >= upper:
            raise UserError(f"{option('lower', lower)} must be below {option('upper', upper)}.")
