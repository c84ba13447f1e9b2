"""Nonlinear least squares: a named kind of curve, or a free-form mean."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from regdiag.declaring.fields import NONLINEAR, Declaration
from regdiag.declaring.values import Assignments, Choice
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.formatting import quoted
from regdiag.mentions import Option, option
from regdiag.traits import Trait

LINKS = ("exp-link", "logistic-link", "probit-link")
_KINDS_ON_A_COLUMN = ("power", "box-cox", "exp-regressor", "kink", "smooth-transition", "threshold")


class Nonlinear(Estimator):
    name = "nlls"
    estimation = "regdiag.estimators.nonlinear.fitting:NonlinearEstimation"
    chosen_by = (Option("model"), Option("start"))
    declares = {
        "model": Declaration(Choice((*LINKS, *_KINDS_ON_A_COLUMN), "NAME"), "A nonlinear mean: {choices}.", NONLINEAR),
        "start": Declaration(
            Assignments("B1=X,...", joint=","),
            "Read the right side as an expression in these parameters, and start the search at these values.",
            NONLINEAR,
        ),
    }
    traits = frozenset({Trait.MEAN, Trait.LEAST_SQUARES, Trait.NONLINEAR, Trait.FREE_VARIANCE, Trait.LEVERAGES})
    combines_with = frozenset({"weights", "fgls"})
    refusals = {
        "start": "it finds its own starting values",
        "restrict": f"write the restriction into the formula of a {option('start')} model instead",
    }

    @property
    def kind(self) -> str | None:
        """None for a free-form mean."""
        return self.options.get("model")

    def reads(self, name: str) -> bool:
        return name == "on" and self.kind in _KINDS_ON_A_COLUMN

    def check(self) -> None:
        if self.reads("on") and "on" not in self.options:
            column = option("on", placeholder="COLUMN")
            raise UserError(f"{option('model', self.kind)} needs {column}, the column that it works on.")

    def model_text(self) -> dict[str, Any]:
        return {"parameters": tuple(self.start)}

    @cached_property
    def start(self) -> Mapping[str, float]:
        """The parameters of a free-form mean, with their starting values."""
        values: dict[str, float] = {}
        for item in self.options["start"].split(",") if "start" in self.options else ():
            name, _, value = (part.strip() for part in item.partition("="))
            try:
                number = float(value)
            except ValueError:
                number = math.nan
            if not name or not math.isfinite(number):
                raise UserError(
                    f"{option('start')} takes names and numbers, as in b1=500,b2=1e-4, and not {quoted(item)}."
                )
            if name in values:
                raise UserError(f"{option('start')} gives {name} twice.")
            values[name] = number
        return values
