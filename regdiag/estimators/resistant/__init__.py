"""The MM-estimate: a linear fit that up to half of the rows cannot move."""

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Switch
from regdiag.errors import UserError
from regdiag.estimation.covariance_kinds import BY_OPTION
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class Resistant(Estimator):
    name = "mm"
    estimation = "regdiag.estimators.resistant.fitting:ResistantEstimation"
    chosen_by = (Option("resistant", True),)
    declares = {"resistant": Declaration(Switch(), "An MM-estimate, which bad rows cannot move.", ESTIMATOR)}
    traits = frozenset({Trait.REJECTS_ROWS, Trait.FREE_VARIANCE})
    combines_with = frozenset({"weights"})

    def check(self) -> None:
        cov, drop = self.options.get("cov"), f"Drop {option('cov')}"
        if cov == "classical":
            raise UserError(f"{self.mention} has no classical errors: its own allow for unequal variance. {drop}.")
        if cov in BY_OPTION and BY_OPTION[cov].needs is Trait.LEVERAGES:
            own = f"{drop}: the resistant fit's own errors allow for unequal variance."
            instead = f"Use {option('cov', 'cr1')}." if cov in ("cr2", "cr3") else own
            raise UserError(
                f"{option('cov', cov)} corrects for the leverages of least squares, so it does not apply to "
                f"{self.mention}. {instead}"
            )
