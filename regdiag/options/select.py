"""The options of `select`."""

from collections.abc import Collection

from regdiag.declaring.fields import ESTIMATOR, NONLINEAR, declarations, declare, options_class
from regdiag.declaring.values import SHARE, Choice, Column, Integer, Real, Terms
from regdiag.errors import UserError
from regdiag.estimators import REGISTRY
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.options.model import ModelOptions
from regdiag.selection.settings import CRITERIA, DEFAULT_ALPHA, DEFAULT_FOLDS, DEFAULT_TOP, METHODS, PENALTIES

_ESTIMATORS = {"absorb", "family", "weights"}.union(
    *(kind.declares for kind in REGISTRY if "select" in kind.combines_with)
)
"""The only options of an estimator that it takes."""


@options_class
class SelectOptions(ModelOptions):
    method: str = declare(
        Choice(METHODS, "NAME"),
        "subsets (the default), the exact best of all; ordered, the first terms as typed; gts, general to specific; "
        "forward, backward or stepwise; compare, for each --candidate; lasso, scad or mcp; or average.",
        default="subsets",
    )
    criterion: str | None = declare(
        Choice(CRITERIA, "NAME"),
        "bic, aic, aicc, hq, cp, adj-r2, cv (m-fold), loo (leave one out) or fic (focused). "
        "Default: bic, but cv for lasso, scad and mcp.",
    )
    keep: str | None = declare(Terms(), "Terms that every model has, unpenalised.")
    folds: int | None = declare(Integer(2, metavar="M"), f"The folds of --criterion cv. Default: {DEFAULT_FOLDS}.")
    fold_column: str | None = declare(Column(), "Take the folds from this column.")
    focus: str | None = declare(Terms("COEFFICIENT"), "The coefficient that --criterion fic is to estimate best.")
    candidate: tuple[str, ...] = declare(
        Terms("FORMULA"), "A rival to FORMULA for --method compare. Repeats.", repeats=True
    )
    lambda_: float | None = declare(Real(least=0), "The penalty's strength. Default: the best of 100 by --criterion.")
    top: int | None = declare(Integer(1, 10_000), f"How many models to list. Default: {DEFAULT_TOP}.")
    alpha: float | None = declare(SHARE, f"The significance level of --method gts. Default: {DEFAULT_ALPHA}.")

    COMMAND = "select"
    COMMONEST = ("method", "criterion", "keep", "top", "output")

    @classmethod
    def why_refused(cls, name: str) -> str | None:
        if declarations(cls)[name].group in (ESTIMATOR, NONLINEAR) and name not in _ESTIMATORS:
            return "cannot go with select, which has no criterion for such fits"
        return super().why_refused(name)

    def __post_init__(self) -> None:
        self._refuse_idle_options()
        method, criterion = option("method", self.method), option("criterion", self.chosen_criterion)
        if self.chosen_criterion not in self._criteria:
            raise UserError(f"{criterion} cannot go with {method}. Choose from: {', '.join(self._criteria)}.")
        if self.method == "compare" and not self.candidate:
            raise UserError(f"{method} needs at least one {option('candidate', placeholder='FORMULA')}.")
        if self.chosen_criterion == "fic" and self.focus is None:
            raise UserError(
                f"{criterion} needs {option('focus', placeholder='COEFFICIENT')}, the one to estimate best."
            )
        if self.chosen_criterion == "cv" and len(self.cluster) > 1 and self.fold_column is None:
            raise UserError(
                f"No folds can keep two kinds of {option('cluster')} whole. "
                f"Name the folds with {option('fold_column')}."
            )
        super().__post_init__()

    @property
    def chosen_criterion(self) -> str:
        return self.criterion or ("cv" if self.method in PENALTIES else "bic")

    @property
    def _criteria(self) -> Collection[str]:
        if self.method == "average":
            return "bic", "aic", "cp", "loo"
        unfit = ("loo", "fic") if self.method in PENALTIES else ("fic",) if self.method == "compare" else ()
        return [name for name in CRITERIA if name not in unfit]

    def _refuse_idle_options(self) -> None:
        method, criterion = option("method", self.method), self.chosen_criterion
        if self.method == "gts":
            self.refuse(["criterion"], f"would do nothing with {method}, which goes by p-values and {option('alpha')}")
        if self.method == "compare":
            self.refuse(["keep"], f"would do nothing with {method}, which fits each formula as it stands")
        penalties = option("method", placeholder=listing(PENALTIES, conjunction="or"))
        self.require(
            {
                "alpha": (self.method == "gts", option("method", "gts")),
                "candidate": (self.method == "compare", option("method", "compare")),
                "lambda_": (self.method in PENALTIES, penalties),
                "focus": (criterion == "fic", option("criterion", "fic")),
                "folds": (criterion == "cv", option("criterion", "cv")),
                "fold_column": (criterion == "cv", option("criterion", "cv")),
            }
        )
        if self.fold_column is not None:
            self.refuse(["folds"], f"cannot go with {option('fold_column')}, which settles the folds")
        if self.lambda_ is not None:
            self.refuse(["top"], f"would do nothing with {option('lambda')}, which gives one model")
        if self.method in (*PENALTIES, "average"):
            shapes_folds = criterion == "cv" and self.fold_column is None
            idle = ["cov", "hac_lags", "strata", "level", *(() if shapes_folds else ["cluster"])]
            self.refuse(idle, f"would do nothing with {method}, which gives no tests or intervals")
