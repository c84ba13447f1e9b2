"""A command's data and options, in the terms of the layers below."""

from dataclasses import fields
from functools import cached_property
from typing import Any, Generic, TypeVar

from msgspec import Struct

from regdiag.commands.shared.workspace import Data, name_of
from regdiag.design.spec import ModelText
from regdiag.estimation.estimator import Estimator
from regdiag.mentions import CommandCall, Setting, mention
from regdiag.options import ModelOptions
from regdiag.records import replace
from regdiag.sources.options import ReadOptions

Options = TypeVar("Options", bound=ModelOptions, covariant=True)


class Request(Struct, Generic[Options], frozen=True, eq=False, dict=True):
    data: Data
    options: Options

    @property
    def level(self) -> float:
        return self.options.confidence_level

    @property
    def alpha(self) -> float:
        return self.options.significance_level

    @property
    def seed(self) -> int:
        return self.estimator.seed

    @cached_property
    def reading(self) -> ReadOptions:
        given = {member.name: getattr(self.options, member.name) for member in fields(ReadOptions)}
        return replace(ReadOptions(**given), na=self.options.na or None)

    def model_text(self, **more: Any) -> ModelText:
        return self.options.model_text(**more)

    @property
    def estimator(self) -> Estimator:
        return self.options.estimator

    def suggest(self, command: str, formula: str | None = None, **changes: Setting) -> str:
        """The mention of a command on the same data and model, with something changed."""
        options = self.options
        return mention(CommandCall(command, name_of(self.data), formula or options.formula, options.shared | changes))
