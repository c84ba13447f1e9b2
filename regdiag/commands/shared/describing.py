"""The parts of a report that every command shares: the data, the model and its coefficients."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from regdiag.design.blocks import Block
from regdiag.design.codebook import level_name
from regdiag.design.design import Design
from regdiag.design.mask import RowCounts
from regdiag.design.sample import Sample
from regdiag.diagnostics.result import TestResult
from regdiag.engine.plans import scan
from regdiag.errors import Undefined
from regdiag.estimation.aliasing import undetermined, undetermined_sentence
from regdiag.estimation.covariance import Covariance
from regdiag.estimation.covariance_kinds import KINDS
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.estimators import title_of
from regdiag.formatting import agree, count, listing, sentence
from regdiag.mentions import option
from regdiag.prediction.predictor import Predictor
from regdiag.report import Notice
from regdiag.sources.frame import Field, Role
from regdiag.traits import Trait

_FEW_GROUPS = 20


class ModelFields(NamedTuple):
    """The JSON's `model`."""

    formula: str
    method: str
    covariance: str
    n: int
    rank: int
    df_resid: int
    aliased: list[str]
    df_inference: float
    clusters: list[int]
    hac_lags: int | None


def data_fields(
    source: str, rows_read: int, row_counts: RowCounts, where: str | None, period: Sequence[str | None] = (None, None)
) -> dict[str, Any]:
    """The JSON's `data`. Rows that were read, but that `row_counts` never saw, count as filtered."""
    filtered = row_counts.filtered + rows_read - row_counts.used - row_counts.dropped
    return {
        "source": source,
        "rows_read": rows_read,
        "rows_used": row_counts.used,
        "dropped": {"filtered": filtered, "missing": row_counts.missing, "zero_weight": row_counts.zero_weight},
        "missing_by_column": dict(+row_counts.missing_by_column),
        "where": where,
        "first_time": period[0],
        "last_time": period[1],
    }


def opening_fields(sample: Sample, estimation: Estimation, estimates: Estimates) -> dict[str, Any]:
    """`data` and `model`, and what the estimator has to say of itself."""
    fit, covariance, row_counts = estimates.fit, estimates.covariance, sample.row_counts
    model_text = sample.design.spec.model_text
    data = data_fields(sample.source, sample.rows_read, row_counts, model_text.where, _period(sample))
    if model_text.absorb:
        data["dropped"]["singleton"] = row_counts.singleton
    if model_text.absorb and estimation.has(Trait.COUNTS):
        data["dropped"] |= {"all_zero": row_counts.all_zero, "separated": row_counts.separated}
    if model_text.policy:
        data["dropped"]["always_treated"] = row_counts.always_treated
    model = ModelFields(
        fit.model.equation.text,
        estimation.method,
        covariance.kind,
        fit.n,
        fit.k,
        fit.df_residual,
        list(fit.aliased),
        covariance.df,
        list(covariance.clusters),
        covariance.lags,
    )
    fields = {"data": data, "model": model._asdict()}
    if event := event_of(sample.design, estimation):
        fields["model"]["event"] = event
    if fit.within:
        fields["model"]["absorbed"] = fit.absorbed_records
    return fields | estimation.fields


def _period(sample: Sample) -> tuple[str | None, str | None]:
    """The JSON's `first_time` and `last_time`, as the file prints them."""
    time = sample.design.spec.time
    if time is None:
        return None, None

    def ends(block: Block) -> list[tuple[float, str]]:
        times, labels = block.frame.columns[time], block.frame.columns[Field(time.name, Role.LABEL)]
        return [(times[row], labels[int(row)].as_py()) for row in (times.argmin(), times.argmax())]

    first, last = sample.run(scan(ends, lambda earlier, later: [min(earlier[0], later[0]), max(earlier[1], later[1])]))
    return first[1], last[1]


def test_fields(
    name: str, title: str, assumption: str | None, null: str, outcome: TestResult | Undefined, alpha: float
) -> dict[str, Any]:
    """One of the JSON's `tests`, before any correction for the others."""
    result = None if isinstance(outcome, Undefined) else outcome
    return {
        "name": name,
        "title": title,
        "assumption": assumption,
        "null": null,
        "statistic": result and result.statistic,
        "distribution": result and result.distribution,
        "df": list(result.df) if result else [],
        "p_value": result and result.p_value,
        "p_adjusted": result and result.p_value,
        "reject": result and result.p_value < alpha,
        "details": result.details if result else {},
        "skipped": None if result else str(outcome),
    }


def event_of(design: Design, fitted: Estimation | Predictor) -> str | None:
    """The outcome whose probability a yes-or-no model gives."""
    if not fitted.has(Trait.BINARY) or fitted.has(Trait.SHARES):
        return None
    return level_name(design.model.outcomes.levels[1]) if design.model.outcomes else "1"


def event_facts(event: str | None) -> list[str]:
    return [f"event: {event}"] if event else []


def rows_fact(sample: Sample) -> str:
    return count(sample.n, "row") if sample.n == sample.rows_read else f"{sample.n:,} of {sample.rows_read:,} rows"


def heading_facts(sample: Sample, estimation: Estimation, estimates: Estimates) -> list[str]:
    """The few words after the formula."""
    summary, facts = estimates.summary(), [rows_fact(sample)]
    if not math.isnan(summary.get("r_squared", math.nan)):
        facts.append(f"{'R²' if estimates.fit.is_centred else 'uncentred R²'} {summary['r_squared']:.3f}")
    if not math.isnan(summary.get("within_r_squared", math.nan)):
        facts[-1] += f" (within {summary['within_r_squared']:.3f})"
    if estimates.fit.within:
        facts.append(f"absorbing {listing([effect['term'] for effect in estimates.fit.absorbed_records])}")
    facts += event_facts(event_of(sample.design, estimation))
    if "auc" in summary:
        facts.append(f"AUC {summary['auc']:.3f}")
    if estimation.method != "ols":
        facts.append(estimation.title or title_of(estimation.method))
    return [*facts, errors_name(estimates.covariance)]


def errors_name(covariance: Covariance) -> str:
    """As in 'hac errors, 4 lags' or '48 clusters'."""
    kind = covariance.kind
    if strata := covariance.strata:
        clusters = f"{count(covariance.clusters[0], 'cluster')} in " if covariance.clusters else ""
        return f"{clusters}{strata:,} {agree(strata, 'stratum', 'strata')}"
    if covariance.clusters:
        clusters = "".join(f"{groups:,} × " for groups in covariance.clusters[:-1])
        clusters += count(covariance.clusters[-1], "cluster")
        return (
            clusters
            if kind == "cluster"
            else f"{kind} {'intervals' if KINDS[kind].resampling else 'errors'}, {clusters}"
        )
    if kind == "ewc":
        return f"ewc errors, {count(int(covariance.df), 'cosine')}"
    name = "Driscoll-Kraay errors" if covariance.periods else f"{kind} errors"
    return name if covariance.lags is None else f"{name}, {count(covariance.lags, 'lag')}"


def model_warnings(sample: Sample, estimates: Estimates) -> list[Notice]:
    """About the data, the aliased columns and the errors."""
    has_cr2 = sample.design.spec.model_text.has(Trait.LEVERAGES)
    return [*sample.warnings, *_alias_warnings(estimates.fit), *_covariance_warnings(estimates, has_cr2)]


def few_clusters(clusters: Sequence[int], *, has_cr2: bool) -> Iterator[Notice]:
    """For cr1 errors."""
    if min(clusters) < _FEW_GROUPS:
        message = f"With only {min(clusters)} clusters, the standard errors may well be too small."
        advice = f" {option('cov', 'cr2')} allows for that." if len(clusters) == 1 and has_cr2 else ""
        yield Notice("few-clusters", message + advice)


def _alias_warnings(fit: RegressionFit) -> Iterator[Notice]:
    spread = fit.spread
    zeros = {name for name, low, high in zip(fit.names, spread.low, spread.high, strict=True) if low == high == 0}
    others = "the absorbed effects, with any earlier terms," if fit.within else "the earlier terms"
    for is_zero, why in {False: others + " explain {} exactly", True: "every row used has zero for {}"}.items():
        if names := [name for name in fit.aliased if (name in zeros) == is_zero]:
            verb, them = agree(len(names), "is", "are"), agree(len(names), "it", "them")
            yield Notice("aliased", f"{listing(names)} {verb} aliased, and left out: {why.format(them)}.")
    if arbitrary := undetermined(fit):
        yield Notice("undetermined", undetermined_sentence(arbitrary))


def _covariance_warnings(estimates: Estimates, has_cr2: bool) -> Iterator[Notice]:
    fit, covariance = estimates.fit, estimates.covariance
    if covariance.undefined:
        yield Notice("errors-undefined", sentence(f"there are no standard errors: {covariance.undefined}"))
        return
    errors = zip(fit.names, estimates.std_errors, fit.basis.kept, strict=True)
    if unknown := [name for name, error, kept in errors if kept and math.isnan(error)]:
        is_lone = covariance.unit_leverage is not None
        why = f"rests on {covariance.lone_support}" if is_lone else "has no variation in the residuals to go by"
        subject = agree(len(unknown), "it", "each")
        yield Notice(
            "errors-undefined", f"There is no {covariance.kind} error for {listing(unknown)}: {subject} {why}."
        )
    if isinstance(estimates.resampling, Undefined):
        yield Notice("not-resampled", f"p-values and limits are cr1's, since {estimates.resampling}.")
    if covariance.was_repaired:
        message = "The two-way clustered covariance had negative eigenvalues, which were set to zero."
        yield Notice("covariance-repaired", message)
    if covariance.holds_effects_fixed:
        message = f"Too many effects cross the clusters for exact {covariance.kind} errors, so they are held fixed."
        yield Notice("effects-held-fixed", message)
    if covariance.kind == "cluster":
        yield from few_clusters(covariance.clusters, has_cr2=has_cr2)
    if covariance.kind == "hac" and covariance.periods and covariance.periods < _FEW_GROUPS:
        message = f"With only {covariance.periods} periods, Driscoll-Kraay errors may well be too small."
        yield Notice("few-periods", message)
