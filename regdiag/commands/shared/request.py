"""A command's data and options, in the terms of the layers below."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from regdiag.commands.shared.workspace import Data, name_of
from regdiag.design.spec import ModelText
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimator import Estimator
from regdiag.estimation.fgls import DEFAULT_FLOOR, FglsChoice
from regdiag.estimation.nonlinear.choice import NonlinearChoice
from regdiag.mentions import CommandCall, Setting, mention, option
from regdiag.options import ModelOptions
from regdiag.phrasing import quoted
from regdiag.sources.frame import Field, Role
from regdiag.sources.options import ReadOptions

Options = TypeVar("Options", bound=ModelOptions, covariant=True)


@dataclass(frozen=True, eq=False)
class Request(Generic[Options]):
    data: Data
    options: Options

    @property
    def level(self) -> float:
        return self.options.confidence_level

    @property
    def alpha(self) -> float:
        return self.options.alpha or 0.05

    @property
    def seed(self) -> int:
        return self.options.seed or 0

    @cached_property
    def reading(self) -> ReadOptions:
        given = {member.name: getattr(self.options, member.name) for member in fields(ReadOptions)}
        return replace(ReadOptions(**given), na=self.options.na or None)

    def model_text(self, **more: Any) -> ModelText:
        """`more` are the columns and terms that only one command takes."""
        options = self.options
        names = ("where", "time", "id", "unit", "absorb", "instrument", "family", "ar1", "weights", "on", "skedastic")
        shared = {name: getattr(options, name) for name in names}
        return ModelText(
            options.formula,
            parameters=tuple(self._start),
            clusters=options.cluster,
            day_order=options.dates,
            folds_case=options.case == "fold",
            **shared | more,
        )

    @cached_property
    def estimator(self) -> Estimator:
        options = self.options
        is_nonlinear = options.model or self._start
        return Estimator(
            self._covariance,
            FglsChoice(options.fgls, options.floor or DEFAULT_FLOOR, options.iterate) if options.fgls else None,
            options.restrict,
            options.restrict_method or "rls",
            NonlinearChoice(options.model, self._start, self.level, self.seed) if is_nonlinear else None,
            ar1=options.ar1,
            resistant=options.resistant,
            family=options.family,
            seed=self.seed,
        )

    def suggest(self, command: str, formula: str | None = None, **changes: Setting) -> str:
        """The mention of a command on the same data and model, with something changed."""
        options = self.options
        return mention(CommandCall(command, name_of(self.data), formula or options.formula, options.shared | changes))

    @property
    def _covariance(self) -> CovarianceChoice:
        options = self.options
        clusters = options.cluster or ((options.unit,) if options.unit else ())
        if clusters and options.cov in (None, "cr1", "cr2", "cr3"):
            kind = "cluster" if options.cov in (None, "cr1") else str(options.cov)
            return CovarianceChoice(kind, clusters=tuple(Field(name, Role.GROUP) for name in clusters))
        doubts_variance = options.fgls or options.restrict_method == "emd" or options.family == "poisson"
        default = "hc1" if doubts_variance else "classical"
        sums_by_period = options.unit and options.serial_cov
        period = Field(options.time, Role.TIME) if sums_by_period and options.time else None
        return CovarianceChoice(options.cov or default, options.hac_lags, period=period)

    @cached_property
    def _start(self) -> Mapping[str, float]:
        values: dict[str, float] = {}
        for item in () if self.options.start is None else self.options.start.split(","):
            name, _, value = (part.strip() for part in item.partition("="))
            try:
                number = float(value)
            except ValueError:
                number = math.nan
            if not name or not math.isfinite(number):
                raise UserError(
                    f"{option('start')} takes names and numbers, as in b1=500,b2=1e-4, and not {quoted(item)}."
                )
            if name in values:
                raise UserError(f"{option('start')} gives {name} twice.")
            values[name] = number
        return values
