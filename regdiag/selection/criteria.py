"""The criteria. Searches minimise a loss, which is finite even for an exact fit; reports show the score."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints
from regdiag.numerics.closed_forms import normal_log_likelihood
from regdiag.selection.problem import ReducedProblem
from regdiag.selection.settings import LIKELIHOOD_CRITERIA

TITLES = {
    "bic": "BIC",
    "aic": "AIC",
    "aicc": "AICc",
    "hq": "Hannan-Quinn",
    "cp": "Cp",
    "adj-r2": "adjusted R²",
    "cv": "CV error",
    "loo": "LOO error",
    "fic": "FIC",
}

_TIE = 1e-11


class Criterion(Struct, frozen=True):
    name: str
    n: int
    log_weight_sum: float = 0.0
    floor: float = 0.0
    full_variance: float = math.nan
    """s² of the full model, for Cp."""
    null_variance: float = math.nan
    """What adjusted R² compares s² with. It is the same for every model, or they could not be ranked."""

    @classmethod
    def of(cls, name: str, problem: ReducedProblem) -> Self:
        solution, n = problem.solution, problem.n
        is_centred = solution.constant is not None or solution.within is not None
        tss = solution.centred_tss if is_centred else solution.raw_tss
        return cls(
            name,
            n,
            solution.log_weight_sum,
            problem.floor,
            problem.full_variance(option("criterion", "cp")) if name == "cp" else math.nan,
            tss / (n - is_centred) if tss > problem.floor else math.nan,
        )

    @property
    def rests_on_rss(self) -> bool:
        """Whether a model's RSS and rank settle its score."""
        return self.name not in ("cv", "loo", "fic")

    def loss(self, squares: Floats | float, k: Ints | int) -> Floats:
        """From a sum of squared errors: the RSS, or under cv and loo the held-out one. It rises with both arguments,
        and is infinite where too few rows are left."""
        n, squares = self.n, np.maximum(squares, self.floor)
        if self.name in ("cv", "loo"):
            return np.asarray(squares / n)
        if self.name == "cp":
            return np.asarray(squares / self.full_variance - n + 2 * k)
        if self.name == "adj-r2":
            return np.where(n > k, np.log(squares / np.maximum(n - k, 1)), np.inf)
        return self.penalised(-2 * normal_log_likelihood(squares, n, self.log_weight_sum), k)

    def penalised(self, deviance: Floats | float, k: Ints | int) -> Floats:
        """A likelihood criterion, from −2ℓ."""
        spare = self.n - k - (self.name == "aicc")
        return np.where(spare > 0, deviance + k * self._price(k, np.maximum(spare, 1)), np.inf)

    def score(self, loss: float, squares: float) -> tuple[float, str]:
        """The score, or NaN and the reason."""
        is_exact = squares <= self.floor
        if math.isinf(loss):
            return math.nan, "it has too many coefficients for so few rows"
        if self.name in LIKELIHOOD_CRITERIA and is_exact:
            return math.nan, "it fits exactly, so its likelihood is unbounded"
        if self.name != "adj-r2":
            return (0.0 if is_exact else loss), ""
        if math.isnan(self.null_variance):
            return math.nan, "the response does not vary"
        return (1.0 if is_exact else 1 - math.exp(loss) / self.null_variance), ""

    def tie(self, loss: Floats | float) -> Floats:
        """Losses closer than this differ only by rounding."""
        unit = 0 if not self.rests_on_rss else 1 if self.name == "adj-r2" else self.n
        return np.asarray(_TIE * (np.abs(loss) + unit))

    def _price(self, k: Ints | int, spare: Ints) -> Floats | float:
        """Of one coefficient."""
        if self.name == "aicc":
            return np.asarray(2 + 2 * (k + 1) / spare)
        if self.name == "hq":
            return 2 * math.log(math.log(max(self.n, 2)))
        return math.log(self.n) if self.name == "bic" else 2.0
