"""A policy's average effect on the treated rows, by imputation."""

from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import Terms
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.formatting import listing
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class Imputation(Estimator):
    name, title = "did", "imputation"
    estimation = "regdiag.estimators.did.fitting:ImputationEstimation"
    chosen_by = (Option("did"),)
    declares = {
        "did": Declaration(
            Terms("TERM"),
            "The average effect of this 0/1 policy on the treated rows, by imputation, with an event study.",
            ESTIMATOR,
        )
    }
    traits = frozenset({Trait.MEAN, Trait.FREE_VARIANCE, Trait.IMPUTES})
    combines_with = frozenset({"weights", "absorb"})
    refusals = {"outliers": f"whose measures are those of one regression. Use {option('absorb')} in its place"}

    def check(self) -> None:
        if missing := [option(name, placeholder="COLUMN") for name in ("unit", "time") if name not in self.options]:
            raise UserError(f"{self.mention} follows each unit over time. Add {listing(missing)}.")
        for name, value in (("cov", self.options.get("cov")), ("strata", self.options.get("strata"))):
            if value not in (None, "cr1"):
                raise UserError(
                    f"{option(name, value)} cannot go with {self.mention}, whose errors are clustered and count "
                    f"its first stage. Drop {option(name)}."
                )

    def model_text(self) -> dict[str, Any]:
        from regdiag.language.parser import spell_name

        unit, time = (self.options.get(name, "") for name in ("unit", "time"))
        terms = [":".join(map(spell_name, unit.split(":"))), spell_name(time), self.options.get("absorb")]
        return {"absorb": " + ".join(filter(None, terms)), "policy": self.options["did"]}
