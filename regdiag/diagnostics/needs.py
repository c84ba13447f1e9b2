"""What a test may need of a model beyond a fit."""

from collections.abc import Callable

from msgspec import Struct

from regdiag.design.spec import ModelText
from regdiag.mentions import option
from regdiag.traits import Trait


class Need(Struct, frozen=True):
    is_met: Callable[[ModelText], object]
    refusal: str
    """Why the test is skipped otherwise, as a clause that suits several tests as well as one."""


_TIME = option("time", placeholder="COLUMN")

TIME = Need(lambda model_text: model_text.time, f"the rows have no time order; add {_TIME}")
SINGLE_SERIES = Need(lambda model_text: not model_text.unit, "these rows are a panel, not a single series")
PANEL = Need(
    lambda model_text: model_text.unit, f"the rows are not declared a panel; add {option('unit', placeholder='COLUMN')}"
)
INSTRUMENTS = Need(
    lambda model_text: model_text.has(Trait.INSTRUMENTS),
    f"the model has no instruments; add {option('instrument', placeholder='FORMULA')}",
)
FAMILY = Need(
    lambda model_text: model_text.has(Trait.LINK),
    f"the model has no link to its mean; add {option('family', placeholder='NAME')}",
)
NO_FAMILY = Need(
    lambda model_text: not model_text.has(Trait.LINK), f"a model with {option('family')} is not fitted by least squares"
)
BINARY = Need(
    lambda model_text: model_text.has(Trait.BINARY),
    f"the model is not one of yes or no; add {option('family', 'logit')}",
)
RESIDUAL_SIZES = (
    NO_FAMILY,
    Need(
        lambda model_text: not model_text.has(Trait.QUANTILE),
        "a quantile assumes nothing of the residuals' sizes, and goes by their signs",
    ),
)
COUNTS = Need(
    lambda model_text: model_text.has(Trait.COUNTS),
    f"the model is not one of counts; add {option('family', 'poisson')}",
)
CENSORED = Need(
    lambda model_text: model_text.has(Trait.CENSORED),
    f"the model is not one of a censored response; add {option('family', 'tobit')}",
)
FIXED_DISPERSION = Need(
    lambda model_text: not model_text.has(Trait.DISTRIBUTION), "the model estimates its own dispersion"
)
NO_INSTRUMENTS = Need(
    lambda model_text: not model_text.has(Trait.INSTRUMENTS),
    "the model has instruments, and so is not fitted by least squares",
)
EFFECTS = Need(
    lambda model_text: model_text.absorb,
    f"the model absorbs no unit and period; add {option('absorb', placeholder='TERMS')}",
)

LEAST_SQUARES = (
    NO_FAMILY,
    NO_INSTRUMENTS,
    Need(
        lambda model_text: model_text.has(Trait.LEAST_SQUARES) or model_text.has(Trait.REJECTS_ROWS),
        "the model is not fitted by least squares",
    ),
)


def unless_random(need: Need) -> Need:
    """For a test that a random intercept can take too."""
    return Need(lambda model_text: model_text.has(Trait.RANDOM_LEVELS) or need.is_met(model_text), need.refusal)
