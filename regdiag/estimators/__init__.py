"""The estimators, one folder each. A folder's `__init__` is its declaration, and loads nothing slow."""

from collections.abc import Mapping, Sequence
from typing import Any

from regdiag.errors import UserError
from regdiag.estimation.estimator import Estimator
from regdiag.estimators import (
    ar1,
    binary,
    did,
    fgls,
    instruments,
    least_squares,
    negative_binomial,
    nonlinear,
    poisson,
    quantile,
    random_intercept,
    resistant,
    restricted,
    tobit,
)
from regdiag.mentions import mention, option

REGISTRY: tuple[type[Estimator], ...] = (
    ar1.PraisWinsten,
    resistant.Resistant,
    quantile.Quantile,
    random_intercept.RandomIntercept,
    instruments.TwoStage,
    did.Imputation,
    binary.Logit,
    binary.Probit,
    poisson.Poisson,
    negative_binomial.NegativeBinomial,
    tobit.Tobit,
    fgls.Fgls,
    nonlinear.Nonlinear,
    restricted.MinimumDistance,
    restricted.Restricted,
    least_squares.LeastSquares,
)
"""The first that the options choose is used, or else the last. One that wraps takes its inner from those after it."""

_GUARDED = dict.fromkeys(
    [*(choice.name for kind in REGISTRY for choice in kind.chosen_by), "weights", "absorb", "omit"]
)


def choose(options: Mapping[str, Any]) -> Estimator:
    """The estimator that the given options ask for. It refuses those that it cannot go with, or would ignore."""
    used = {name for kind in REGISTRY if kind.choice_in(options) for name in kind.declares}
    for kind in REGISTRY:
        if idle := [name for name in kind.declares if name in options and name not in used]:
            raise UserError(f"{option(idle[0])} would do nothing without {mention(kind.chosen_by[0])}.")
    return _first_chosen(options, REGISTRY)


def _first_chosen(options: Mapping[str, Any], among: Sequence[type[Estimator]]) -> Estimator:
    kind = next((kind for kind in among if kind.choice_in(options)), among[-1])
    kind(options).refuse_others(_GUARDED)
    estimator = kind(options, _first_chosen(options, among[among.index(kind) + 1 :]) if kind.wraps else None)
    estimator.check()
    return estimator


def named(names: Sequence[str], options: Mapping[str, Any] | None = None) -> Estimator:
    """The inverse of `Estimator.names`. It needs only the options that change its traits."""
    return {kind.name: kind for kind in REGISTRY}[names[0]](options or {}, named(names[1:]) if names[1:] else None)


def choices(name: str) -> tuple[str, ...]:
    """The values of an option that choose an estimator."""
    chosen_by = (choice for kind in REGISTRY for choice in kind.chosen_by)
    return tuple(dict.fromkeys(str(choice.value) for choice in chosen_by if choice.name == name and choice.value))


def title_of(method: str) -> str:
    """As a heading writes it."""
    return next((kind.title for kind in REGISTRY if kind.name == method), "") or method.upper()
