"""A fitted model with all that the checks of its assumptions look at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regdiag.design.design import Design
from regdiag.design.sample import Sample
from regdiag.design.spec import ModelSpec
from regdiag.engine.plans import Plan, together
from regdiag.estimation.estimates import Estimates
from regdiag.estimation.result import Estimation
from regdiag.options import ModelOptions
from regdiag.sources.frame import Field
from regdiag.traits import Trait
from regdiag.verdicts.column_reader import ColumnReader
from regdiag.verdicts.groupings import Grouping, find_groupings
from regdiag.verdicts.influential_rows import InfluentialRows, find_influential_rows
from regdiag.verdicts.logs import InLogs, models_in_logs
from regdiag.verdicts.regressors import MainEffect, main_effects
from regdiag.verdicts.subsample import Subsample, draw_subsample, unit_and_clusters
from regdiag.verdicts.unused import UnusedColumns

_QUICKLY_SORTED = 100_000
_WORTH_SORTING = 0.1  # an autocorrelation
_DRIFTING = 1.63  # the 1% point of the CUSUM test
_SPENT = 0.9  # of the chance of a false alarm; the rest is for the checks that seldom give one


@dataclass(frozen=True, eq=False)
class ModelUnderTest:
    options: ModelOptions
    design: Design
    estimation: Estimation
    estimates: Estimates
    subsample: Subsample
    influence: InfluentialRows
    unused: UnusedColumns | None
    familywise_alpha: float
    """The chance that a correct model may have of any `violated`."""
    users_groups: Sequence[Field]
    """The clusters or unit of the model that the search began with."""
    models: int = 1
    """How many are judged in this run."""

    @property
    def spec(self) -> ModelSpec:
        return self.design.spec

    @property
    def level(self) -> float:
        return self.options.confidence_level

    @property
    def alpha_per_check(self) -> float:
        """Each assumption's part of the chance of a false alarm."""
        dependence = 2 if self.subsample.is_series else int(self.subsample.clusters is not None)
        return _SPENT * self.familywise_alpha / (2 + dependence + bool(self.options.has("instrument")))

    @property
    def corrected(self) -> "ModelUnderTest":
        """With Bonferroni's correction across the run's models."""
        return replace(self, familywise_alpha=self.familywise_alpha / self.models, models=1)

    @property
    def is_least_squares(self) -> bool:
        """Whether the response is a linear function of the regressors plus an error."""
        return self.estimation.method in ("ols", "wls", "fgls", "ar1", "mm") and not self.options.has("restrict")

    @cached_property
    def regressors(self) -> Sequence[MainEffect]:
        return main_effects(self.subsample)

    @cached_property
    def groupings(self) -> Sequence[Grouping]:
        return list(find_groupings(self.unused)) if self.unused else []

    @cached_property
    def in_logs(self) -> Sequence[InLogs]:
        return list(models_in_logs(self.subsample, self.regressors)) if self.is_least_squares else []


def model_under_test(
    options: ModelOptions,
    sample: Sample,
    estimation: Estimation,
    estimating: Plan[Estimates],
    familywise_alpha: float,
    reader: ColumnReader | None = None,
    models: int = 1,
    first: ModelUnderTest | None = None,
) -> Plan[ModelUnderTest]:
    """`first` is the user's own model, if this one is a cure of it."""
    spec, seed = sample.design.spec, estimation.estimator.seed
    # Cook's distance takes counts to have a Poisson's variance, and so grows with their overdispersion.
    limit = estimation.fit.overdispersion if estimation.has(Trait.COUNTS) else 1.0
    plain = estimation.untransformed
    estimates, rows, influence = yield from together(
        estimating,
        draw_subsample(spec, plain, seed),
        find_influential_rows(
            spec, estimation.fit, seed, 0 if options.has("resistant") else familywise_alpha / 5 / models, limit
        ),
    )
    unused = (yield from reader.beside(sample, rows)) if reader and not plain.is_exact else None
    groups = first.users_groups if first else unit_and_clusters(spec)
    return ModelUnderTest(
        options, sample.design, estimation, estimates, rows, influence, unused, familywise_alpha, groups, models
    )


def overlooked_time(model: ModelUnderTest) -> str | None:
    """An unused column that makes the rows a series. Large data are sorted only on a sign that it matters."""
    spec, unused = model.spec, model.unused
    counts_rows = getattr(model.options, "break_after", None)  # which a time would give another meaning
    if spec.time or spec.unit or counts_rows or unused is None or (time := unused.series_time()) is None:
        return None
    assert time.numbers is not None
    residuals = unused.subsample.ols.residuals[np.argsort(time.numbers)]
    correlation = residuals[1:] @ residuals[:-1] / (residuals @ residuals)
    # The first rows cannot show a later shift. In a file that is in order of time, the sample of all the rows does.
    drift = np.abs(np.cumsum(model.subsample.ols.residuals)).max() / np.sqrt(model.subsample.ols.rss)
    has_sign = abs(correlation) > _WORTH_SORTING or drift > _DRIFTING
    return time.name if model.subsample.fit.n <= _QUICKLY_SORTED or has_sign else None
