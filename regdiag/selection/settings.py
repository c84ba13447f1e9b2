"""What `select` is asked, beyond the model. It imports nothing heavy, as the command line's help reads it."""

from msgspec import Struct

from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.traits import Trait

PENALTIES = ("lasso", "scad", "mcp")
METHODS = ("subsets", "ordered", "gts", "forward", "backward", "stepwise", "compare", *PENALTIES, "average")
LIKELIHOOD_CRITERIA = ("bic", "aic", "aicc", "hq")
CRITERIA = (*LIKELIHOOD_CRITERIA, "cp", "adj-r2", "cv", "loo", "fic")
_METHODS_OF_FAMILIES = ("stepwise", "forward", "backward", "ordered", "compare")

DEFAULT_ALPHA = 0.01
DEFAULT_FOLDS = 10
DEFAULT_TOP = 10


class SearchSettings(Struct, frozen=True):
    method: str
    criterion: str
    keep: str | None
    folds: int | None
    focus: str | None
    lambda_: float | None
    """The penalty's λ, if it is not to be tuned."""
    alpha: float
    top: int
    estimator: Estimator

    def __post_init__(self) -> None:
        if not self.estimator.has(Trait.LIKELIHOOD):
            return
        for name, chosen, offered in (
            ("method", self.method, _METHODS_OF_FAMILIES),
            ("criterion", self.criterion, LIKELIHOOD_CRITERIA),
        ):
            if chosen not in offered:
                raise UserError(
                    f"{option(name, chosen)} is for least squares. With {self.estimator.mention}, "
                    f"use {option(name, offered[0])}, {listing(offered[1:], conjunction='or')}."
                )

    @property
    def spans_all_subsets(self) -> bool:
        return self.method == "subsets" or (self.method == "average" and self.criterion in ("aic", "bic"))
