"""A line of the catalogue."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct

from regdiag.design.spec import ModelText
from regdiag.diagnostics.fitted_model import FittedModel
from regdiag.diagnostics.needs import Need
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import Plan

Procedure: TypeAlias = Callable[[FittedModel], Plan[TestResult]]

_NULLS = {
    "form": "the mean is correctly specified",
    "variance": "the error variance is constant",
    "independence": "the errors are not autocorrelated",
    "stability": "the coefficients are the same throughout",
    "normality": "the errors are normal",
    "calibration": "the probabilities are right",
    "": "the stated coefficients, or combinations of them, have the stated values",
}


class Variant(Struct, frozen=True):
    """The form that a test takes for another kind of model."""

    need: Need
    run: Procedure
    title: str


class Diagnostic(Struct, frozen=True, eq=False):
    """A test, and the models that it applies to."""

    run: Procedure
    """The test has this function's name."""
    title: str
    assumption: str
    needs: tuple[Need, ...] = ()
    """Where one is not met, the test is left out of the battery, and skipped if it is named."""
    default: bool = False
    serial: bool = False
    """It reads the rows' order. Without a time it runs only if it is named, and then in the file's order."""
    needs_dummies: bool = False
    """It works on every coefficient, so absorbed effects are written out for it."""
    optional_option: str = ""
    required_option: str = ""
    variants: tuple[Variant, ...] = ()
    null_hypothesis: str = ""
    """Where that is not simply its assumption."""
    note: str = ""
    """A sentence to show beside its result."""

    @property
    def name(self) -> str:
        return self.run.__name__.replace("_", "-")

    @property
    def null(self) -> str:
        return self.null_hypothesis or _NULLS[self.assumption]

    def unmet_need(self, model_text: ModelText) -> Need | None:
        return next((need for need in self.needs if not need.is_met(model_text)), None)

    def suits(self, model_text: ModelText) -> bool:
        """Whether it may run on such a model without being named."""
        return not self.unmet_need(model_text) and (bool(model_text.time) or not self.serial)

    def variant(self, model_text: ModelText) -> Variant | None:
        return next((variant for variant in self.variants if variant.need.is_met(model_text)), None)
