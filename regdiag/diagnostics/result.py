"""The one shape of a test's result."""

import math
from typing import Any, Self

from msgspec import Struct, field

from regdiag.errors import Undefined
from regdiag.estimation.covariance import Wald
from regdiag.formatting import distribution_symbol, number
from regdiag.numerics.distributions import chi_squared_p
from regdiag.records import replace
from regdiag.report import Table


class Inapplicable(Undefined):
    """The data show that a test has no bearing on the model. It is then reported only if it was named."""


class TestResult(Struct, frozen=True):
    __test__ = False  # not one for pytest to collect

    statistic: float
    distribution: str
    df: tuple[float, ...]
    p_value: float
    """NaN for a method that has none."""
    extras: dict[str, Any] = field(default_factory=dict)
    """Further fields for the JSON report."""
    evidence: object = None
    """What a verdict may build on: a small dataclass of the test's own."""
    table: Table | None = None
    """To show with the result."""
    note: str = ""
    """A sentence to show with the result."""
    robust_p_value: float | None = None
    """That of a form of the test that holds under unequal variance, if it has one. NaN where that is undefined."""

    @classmethod
    def chi_squared(cls, statistic: float, df: int, **details: Any) -> Self:
        return cls(statistic, "chi2", (df,), chi_squared_p(statistic, df), details)

    @classmethod
    def wald(cls, wald: Wald, **details: Any) -> Self:
        """An F, or a χ² for a fit whose tests are normal."""
        chi2 = wald.chi_squared
        if math.isinf(wald.df):
            return cls.chi_squared(chi2, wald.restrictions, **details)
        details = {"chi2": chi2, "chi2_p_value": chi_squared_p(chi2, wald.restrictions), **details}
        return cls(wald.f, "F", (wald.restrictions, wald.df), wald.p_value, details)

    def with_details(self, **details: Any) -> Self:
        return replace(self, extras={**self.extras, **details})

    def with_evidence(self, evidence: object) -> Self:
        return replace(self, evidence=evidence)

    def with_robust_form(self, robust: "TestResult | Undefined") -> Self:
        return replace(self, robust_p_value=math.nan if isinstance(robust, Undefined) else robust.p_value)

    @property
    def details(self) -> dict[str, Any]:
        """As in the JSON report."""
        return self.extras if self.robust_p_value is None else {**self.extras, "robust_p_value": self.robust_p_value}

    @property
    def symbol(self) -> str:
        return distribution_symbol(self.distribution, self.df)

    @property
    def equation(self) -> str:
        """To follow a test's title, which already names any distribution of its own."""
        return f"{self.symbol + ' =' if self.distribution in ('F', 'chi2') else 'statistic'} {number(self.statistic)}"
