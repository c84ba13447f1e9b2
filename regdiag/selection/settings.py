"""What `select` is asked, beyond the model. It imports nothing heavy, as the command line's help reads it."""

from dataclasses import dataclass

PENALTIES = ("lasso", "scad", "mcp")
METHODS = ("subsets", "ordered", "gts", "forward", "backward", "stepwise", "compare", *PENALTIES, "average")
LIKELIHOOD_CRITERIA = ("bic", "aic", "aicc", "hq")
CRITERIA = (*LIKELIHOOD_CRITERIA, "cp", "adj-r2", "cv", "loo", "fic")

DEFAULT_ALPHA = 0.01
DEFAULT_FOLDS = 10
DEFAULT_TOP = 10


@dataclass(frozen=True)
class SearchSettings:
    method: str
    criterion: str
    keep: str | None
    folds: int | None
    focus: str | None
    lambda_: float | None
    """The penalty's λ, if it is not to be tuned."""
    alpha: float
    top: int

    @property
    def spans_all_subsets(self) -> bool:
        return self.method == "subsets" or (self.method == "average" and self.criterion in ("aic", "bic"))
