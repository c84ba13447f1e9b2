"""Plain least squares for hundreds of groups or windows at once, with the numbers that single fits would give."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec import Struct

from regdiag.commands.fit.symptoms import cluster_warnings, residual_warnings
from regdiag.commands.many.members import Member
from regdiag.commands.shared.describing import ModelFields, few_clusters
from regdiag.commands.shared.request import Request
from regdiag.declaring.fields import OUTPUT, READING, RUNNING, declarations
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.diagnostics.symptoms import LARGE_COOK, DominantRow, Symptoms, is_autocorrelated, least_outlying
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.marginal import is_straight
from regdiag.estimation.stacked import (
    KINDS,
    RunFactors,
    hac_lags,
)
from regdiag.estimation.stacked_fits import StackedFits, solve_stack
from regdiag.estimation.tables import coefficient_table
from regdiag.formatting import count
from regdiag.numerics.arrays import Floats, Ints, ratio
from regdiag.options import FitOptions
from regdiag.report import Notice, Report

LEAST_MODELS = 101
"""Fewer are quick enough one by one."""

_MOST_COLUMNS = 40
_STACKED = ("where", "time", "id", "weights", "cov", "hac_lags", "cluster", "level", "alpha", "keep_history")
"""Beside those for reading, running and output. With any other option, such as a new one, models go one by one."""


def is_plain(request: Request[FitOptions]) -> bool:
    """Whether the options ask for no more than stacked fits give."""
    options, choice = request.options, request.estimator.covariance
    others = (
        name
        for name, declared in declarations(FitOptions).items()
        if name not in _STACKED and declared.group not in (READING, RUNNING, OUTPUT)
    )
    return choice.kind in KINDS and len(choice.clusters) < 2 and not any(map(options.has, others))


def is_stackable(design: Design) -> bool:
    """Whether each model's columns are those of the whole, as they are not where knots or means are learnt,
    and its coefficients are its effects, which then take no pass of their own."""
    layout, terms = design.model.layout, design.spec.equation.terms
    is_narrow = layout.intercept and 1 < layout.width <= _MOST_COLUMNS
    return is_narrow and is_straight(layout) and not (design.codebook.learnt or terms.offsets)


def _precision_of(design: Design) -> float:
    """The relative rounding of the model's data."""
    is_single = any(held.single_precision for held in design.codebook.types.values())
    return float(np.finfo(np.float32 if is_single else np.float64).eps)


class StackedModels(Struct, frozen=True, eq=False, dict=True):
    """The fits, with what makes reports of them."""

    fits: StackedFits
    formula: str
    terms: Sequence[str]
    is_weighted: bool
    is_series: bool
    choice: CovarianceChoice
    level: float
    alpha: float
    wants_sections: bool
    stars: bool

    @classmethod
    def of(
        cls,
        factored: Sequence[RunFactors],
        design: Design,
        layout: Layout,
        request: Request[FitOptions],
        wants_sections: bool,
    ) -> "StackedModels":
        options, terms = request.options, list(layout.names)
        choice = request.estimator.covariance
        stack = solve_stack(factored, choice, _precision_of(design))
        return cls(
            stack,
            options.formula,
            terms,
            bool(options.weights),
            bool(options.time),
            choice,
            request.level,
            request.alpha,
            wants_sections,
            options.stars,
        )

    def members(
        self,
        described: Sequence[tuple[tuple[str, ...], dict[str, Any], Sequence[Notice]]],
        worst_rows: Callable[[Ints], Ints],
    ) -> Iterator[Member | None]:
        """Given each fit's name, `data` and warnings. None for a fit that must be made singly.

        `worst_rows` gives, for some of the fits, the number of the row of largest Cook's distance.
        """
        symptoms = self._symptoms(worst_rows)
        keys, values = self._coefficients
        fits, r_squared = self.fits, self._summary[1][:, 0].tolist()
        sizes, ratios = fits.n.tolist(), ratio(fits.cautious_errors, fits.errors)
        for place, (parts, data, given) in enumerate(described):
            if not fits.is_sound[place]:
                yield None
                continue
            clusters = self._clusters(place)
            warnings = [*given, *(few_clusters(clusters, has_cr2=True) if clusters else ())]
            if place in symptoms:
                warnings += residual_warnings(symptoms[place], allows_dependence=self.choice.allows_dependence)
            if clusters:
                warnings += cluster_warnings(self.terms, ratios[place], clusters[0])
            report, n = partial(self._report, place, data, warnings), sizes[place]
            yield Member(
                parts, report, self.terms, keys, values[place], n, r_squared[place], warnings, clusters=clusters
            )

    def _clusters(self, place: int) -> list[int]:
        return [int(self.fits.clusters[place])] if self.choice.clusters else []

    @property
    def _has_cautious_errors(self) -> bool:
        return self.choice.kind in ("classical", "cluster")

    def _symptoms(self, worst_rows: Callable[[Ints], Ints]) -> dict[int, Symptoms]:
        """Of those fits that have any."""
        fits, checks, k = self.fits, self.fits.checks, len(self.terms)
        dominated = [
            place
            for place in np.flatnonzero(fits.is_sound & (checks.cooks_distance > LARGE_COOK)).tolist()
            if checks.squared_standardized[place] > least_outlying(fits.n[place], fits.n[place] - k)
        ]
        rows = dict(zip(dominated, worst_rows(np.array(dominated)).tolist(), strict=True)) if dominated else {}
        is_serial = self.is_series & is_autocorrelated(checks.products, checks.squared_products, fits.n, k)
        return {
            place: Symptoms(
                float(checks.products[place] / fits.n[place]) if is_serial[place] else None,
                DominantRow(rows[place], float(checks.cooks_distance[place])) if place in rows else None,
                bool(fits.is_binary[place]),
            )
            for place in [*np.flatnonzero(is_serial | fits.is_binary).tolist(), *rows]
        }

    @cached_property
    def _coefficients(self) -> tuple[list[str], Floats]:
        with np.errstate(all="ignore"):
            columns = self.fits.inference(self.level, self.alpha)
        if not self._has_cautious_errors:
            del columns["robust_std_error"], columns["significance_depends"]
        return list(columns), np.stack(list(columns.values()), axis=1)

    @cached_property
    def _summary(self) -> tuple[list[str], Floats]:
        with np.errstate(all="ignore"):
            columns = self.fits.summary()
        return list(columns), np.stack(list(columns.values()), axis=1)

    @cached_property
    def _dfs(self) -> list[int]:
        return list(self.fits.df.tolist())

    def _report(self, place: int, data: dict[str, Any], warnings: Sequence[Notice]) -> Report:
        (keys, values), (figures, summaries) = self._coefficients, self._summary
        n, k = int(self.fits.n[place]), len(self.terms)
        records: list[dict[str, Any]] = [
            {"term": term, **dict(zip(keys, line, strict=True))}
            for term, line in zip(self.terms, values[place].T.tolist(), strict=True)
        ]
        table = partial(coefficient_table, stars=self.stars, is_clustered=bool(self.choice.clusters))
        sections = [table(records, self.level)] if self.wants_sections else []
        for record in records if self._has_cautious_errors else ():
            record["significance_depends"] = bool(record["significance_depends"])
        method, kind, df = "wls" if self.is_weighted else "ols", self.choice.kind, self._dfs[place]
        model = ModelFields(
            self.formula, method, kind, n, k, n - k, [], df, self._clusters(place), hac_lags(self.choice, n)
        )
        document = {
            "data": data,
            "model": model._asdict(),
            "coefficients": records,
            "summary": dict(zip(figures, summaries[place].tolist(), strict=True)),
        }
        facts = [count(n, "row"), f"{self.choice.kind} errors"]
        return Report("fit", self.formula, facts, document, sections, "coefficients", warnings)
