"""What a test may need of a model beyond a fit."""

from collections.abc import Callable
from dataclasses import dataclass

from regdiag.design.statement import Specification
from regdiag.mentions import option


@dataclass(frozen=True)
class Need:
    is_met: Callable[[Specification], object]
    refusal: str
    """Why the test is skipped otherwise, as a clause."""


_TIME = option("time", placeholder="COLUMN")

TIME = Need(lambda spec: spec.time, f"it needs the rows' time; add {_TIME}")
SINGLE_SERIES = Need(lambda spec: not spec.unit, "it is made for a single series, and these rows are a panel")
PANEL = Need(lambda spec: spec.unit, f"it needs a panel; add {option('unit', placeholder='COLUMN')}")
INSTRUMENTS = Need(
    lambda spec: spec.instrument,
    f"it needs instruments; add {option('instrument', placeholder='FORMULA')}",
)
NO_INSTRUMENTS = Need(lambda spec: not spec.instrument, "it does not hold for a model with instruments")
FAMILY = Need(
    lambda spec: spec.family,
    f"it needs a logit, probit or Poisson model; add {option('family', placeholder='NAME')}",
)
NO_FAMILY = Need(
    lambda spec: not spec.family,
    "it is made for least squares, not for a logit, probit or Poisson model",
)
POISSON = Need(lambda spec: spec.family == "poisson", f"it needs {option('family', 'poisson')}")
NO_ABSORBED_EFFECTS = Need(
    lambda spec: not spec.absorb,
    "it needs all the coefficients, and the absorbed effects are not listed",
)

LEAST_SQUARES = (NO_FAMILY, NO_INSTRUMENTS)
