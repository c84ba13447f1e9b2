"""The covariances, one line each. The options and the help read them, so this loads nothing slow."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from regdiag.errors import UserError
from regdiag.formatting import listing
from regdiag.mentions import option
from regdiag.traits import Trait


class CovarianceKind(Struct, frozen=True):
    name: str
    """In the JSON."""
    plan: str
    """As 'module:function' in covariance/. From the classical covariance, the fit and the choice, it gives its own.
    Without one it is the fit's own variance, which for a quantile is already a sandwich."""
    over: Literal["rows", "time", "clusters"] = "rows"
    """What the errors may be correlated over."""
    typed: str | None = ""
    """The value of `cov`, if that is not its name. None if another option chooses it."""
    has_two_ways: bool = False
    needs: Trait | None = None
    resampling: str = ""
    """Where the plan of a Resampling is, for one that finds its own p-values and limits."""
    needs_policy: bool = False


KINDS = {
    kind.name: kind
    for kind in (
        CovarianceKind("classical", ""),
        CovarianceKind("kernel", "", typed=None),
        CovarianceKind("hc0", "sandwich:white"),
        CovarianceKind("hc1", "sandwich:white"),
        CovarianceKind("hc2", "sandwich:corrected_for_leverage", needs=Trait.LEVERAGES),
        CovarianceKind("hc3", "sandwich:corrected_for_leverage", needs=Trait.LEVERAGES),
        CovarianceKind("hac", "serial:newey_west", "time"),
        CovarianceKind("ewc", "serial:cosine_weighted", "time"),
        CovarianceKind("cluster", "clustered:clustered", "clusters", "cr1", has_two_ways=True),
        CovarianceKind("cr2", "clustered:bias_reduced", "clusters", needs=Trait.LEVERAGES),
        CovarianceKind("cr3", "clustered:bias_reduced", "clusters", needs=Trait.LEVERAGES),
        CovarianceKind(
            "wild", "clustered:clustered", "clusters", needs=Trait.EXACT_DELETION, resampling="wild:wild_bootstrap"
        ),
        CovarianceKind(
            "placebo",
            "clustered:clustered",
            "clusters",
            needs=Trait.ORDINARY,
            resampling="placebo:placebos",
            needs_policy=True,
        ),
        CovarianceKind("stratified", "stratified:stratified", "clusters", None),
    )
}
BY_OPTION = {kind.typed or kind.name: kind for kind in KINDS.values() if kind.typed is not None}


def check_covariance(options: Mapping[str, Any], traits: frozenset[Trait], estimator: str) -> None:
    """Refuse what cannot go together. `options` are those that were given, and `estimator` is its mention."""
    clusters, unit = options.get("cluster", ()), options.get("unit")
    cluster, cov = option("cluster"), option("cov", options.get("cov"))
    if len(clusters) > min(2, len(set(clusters))):
        raise UserError(f"{cluster} takes one column, or two different ones.")
    if "strata" in options and "cov" in options:
        raise UserError(f"{option('strata')} and {cov} cannot go together: a stratified sample has errors of its own.")
    if "strata" in options and len(clusters) > 1:
        raise UserError(f"{option('strata')} takes one {cluster} column: that of the first stage of sampling.")
    if not (kind := BY_OPTION.get(options.get("cov", ""))):
        return
    if clusters and kind.over != "clusters":
        clustered = listing([name for name, other in BY_OPTION.items() if other.over == "clusters"], limit=9)
        raise UserError(f"{cluster} and {cov} cannot go together: clustered errors are {clustered}.")
    if kind.over == "clusters" and not (clusters or unit):
        raise UserError(f"{cov} needs the clusters. Add {option('cluster', placeholder='COLUMN')}.")
    if len(clusters) > 1 and not kind.has_two_ways:
        raise UserError(f"{cov} takes one {cluster} column. For two, use {option('cov', 'cr1')}.")
    if unit and kind.over == "time" and "time" not in options:
        raise UserError(f"In a panel, {cov} sums over periods. Add {option('time', placeholder='COLUMN')}.")
    if kind.needs and kind.needs not in traits:
        instead = ("cr3" if Trait.LEVERAGES in traits else "cr1") if kind.over == "clusters" else "hc1"
        raise UserError(
            f"{cov} cannot go with {estimator}, as it is made for least squares. Use {option('cov', instead)}."
        )
