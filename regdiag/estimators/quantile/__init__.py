"""Regression for a quantile of the response (Koenker and Bassett 1978)."""

from collections.abc import Iterable
from typing import Any

from regdiag.declaring.fields import ESTIMATOR, Declaration
from regdiag.declaring.values import SHARE, Value
from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import Option, option
from regdiag.traits import Trait


class _Quantiles(Value):
    """One is read as a number, and several as a comma list in rising order."""

    hint = "float | str | Iterable[float]"

    def read(self, keyword: str, value: Any) -> float | str:
        if isinstance(value, str):
            shares = [SHARE.parse(keyword, word.strip()) for word in value.split(",")]
        else:
            shares = [SHARE.read(keyword, item) for item in (value if isinstance(value, Iterable) else [value])]
        if not shares or len(set(shares)) < len(shares):
            raise UserError(f"{option(keyword)} takes one or more quantiles, each once, as in 0.1,0.5,0.9.")
        return shares[0] if len(shares) == 1 else ",".join(map(repr, sorted(shares)))


class Quantile(Estimator):
    name, title = "quantile", "quantile regression"
    estimation = "regdiag.estimators.quantile.fitting:QuantileEstimation"
    chosen_by = (Option("quantile"),)
    declares = {
        "quantile": Declaration(
            _Quantiles("Q"), "Fit this quantile, such as 0.5 for the median, or several, as in 0.1,0.5,0.9.", ESTIMATOR
        )
    }
    traits = frozenset({Trait.QUANTILE})
    combines_with = frozenset({"weights"})
    refusals = {"absorb": "demeaning cannot take effects out of a quantile. If they are few, write factor(COLUMN)"}
    default_cov = "kernel"

    def check(self) -> None:
        if self.options.get("cov") == "classical":
            raise UserError(
                f"{self.mention} has no classical errors: its own allow for unequal variance. Drop {option('cov')}."
            )

    @property
    def variants(self) -> list[Option]:
        given = self.options["quantile"]
        return [Option("quantile", float(word)) for word in given.split(",")] if isinstance(given, str) else []
