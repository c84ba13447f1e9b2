"""Errors that follow an AR(1), by iterated Prais-Winsten."""

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Switch
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class PraisWinsten(Estimator):
    name, title = "ar1", "Prais-Winsten"
    estimation = "regdiag.estimators.ar1.fitting:Ar1Estimation"
    chosen_by = (Option("ar1", True),)
    declares = {"ar1": Declaration(Switch(), "Model errors that follow an AR(1), by Prais-Winsten.", ESTIMATOR)}
    traits = frozenset({Trait.MODELS_AUTOCORRELATION})
    combines_with = frozenset({"restrict", "restrict_method"})
    wraps = True

    def check(self) -> None:
        if "time" not in self.options:
            raise UserError(f"{self.mention} needs the rows' order. Add {option('time', placeholder='COLUMN')}.")
