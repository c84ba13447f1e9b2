"""What an estimator declares. The options and the help read it, so it loads nothing slow."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from regdiag.declaring.fields import Declaration
from regdiag.errors import UserError
from regdiag.mentions import Option, mention, option
from regdiag.traits import Trait

if TYPE_CHECKING:
    from regdiag.estimation.covariance import CovarianceChoice


_REFUSALS = {"omit": "its algebra is for linear least squares"}


class Estimator:
    name: ClassVar[str]
    """The `method` of the JSON, and the name in a saved fit."""
    title: ClassVar[str] = ""
    """As a heading writes it, if not as the name in capitals."""
    estimation: ClassVar[str]
    """Where its subclass of Estimation is, as 'module:class'. That is loaded only to fit or to predict."""
    chosen_by: ClassVar[tuple[Option, ...]] = ()
    """Any one of these. An option without a value stands for all its values."""
    declares: ClassVar[Mapping[str, Declaration]] = {}
    """Its own options, by keyword. They are refused unless it is chosen."""
    combines_with: ClassVar[frozenset[str]] = frozenset()
    """Of weights, absorb, omit, select, and the options that choose other estimators. The rest are refused."""
    refusals: ClassVar[Mapping[str, str]] = {}
    """By option or command, why it is refused, where there is more to say than that it is not built."""
    wraps: ClassVar[bool] = False
    """Whether it only models the errors, and leaves the mean to an inner estimator."""
    traits: frozenset[Trait] = frozenset()
    default_cov = "classical"

    def __init__(self, options: Mapping[str, Any], inner: "Estimator | None" = None) -> None:
        """`options` are those that were given, by keyword."""
        self.options, self.inner = options, inner
        if inner:
            self.traits = self.traits | (inner.traits - {Trait.ORDINARY})
            inner.default_cov = self.default_cov

    @classmethod
    def choice_in(cls, options: Mapping[str, Any]) -> Option | None:
        """The option that chooses it, if one does."""
        given = (choice for choice in cls.chosen_by if choice.name in options)
        return next((choice for choice in given if choice.value in (None, options[choice.name])), None)

    @property
    def mention(self) -> str:
        """The option that chose it, for use inside a sentence."""
        choice = self.choice_in(self.options)
        return mention(choice) if choice else "least squares"

    @property
    def names(self) -> list[str]:
        """Its own, and then any inner estimator's."""
        return [self.name, *(self.inner.names if self.inner else ())]

    def with_cov(self, cov: str) -> "Estimator":
        """For a default that depends on the data."""
        return type(self)({**self.options, "cov": cov}, self.inner and self.inner.with_cov(cov))

    @property
    def variants(self) -> list[Option]:
        """If one of its options has several numbers, and so makes a set of models: that option with each."""
        return []

    def has(self, trait: Trait) -> bool:
        return trait in self.traits

    def reads(self, name: str) -> bool:
        """Whether it uses this option, of those that the tests and the plots use too."""
        return bool(self.inner and self.inner.reads(name))

    def check(self) -> None:
        """Refuse what `combines_with` cannot express: a value of an option, or one that is missing."""

    def model_text(self) -> dict[str, Any]:
        """The fields of ModelText that it works out from its options."""
        return self.inner.model_text() if self.inner else {}

    def refuse_others(self, guarded: Iterable[str]) -> None:
        """Refuse each of these options that is given, unless it chose this estimator or combines with it."""
        choice = self.choice_in(self.options)
        for name in guarded:
            if name in self.options and name not in self.combines_with and not (choice and name == choice.name):
                why = {**_REFUSALS, **self.refusals}.get(name, "no estimator here does both")
                raise UserError(f"{option(name)} cannot go with {self.mention}: {why}.")

    def require_command(self, command: str) -> None:
        """Only `select` has to be asked for: the other commands work from the traits."""
        if command in self.refusals or (command == "select" and command not in self.combines_with):
            why = self.refusals.get(command, "which has no criterion for such fits")
            raise UserError(f"{self.mention} cannot go with {command}, {why}.")
        if self.variants and command not in ("", "fit", "test"):
            raise UserError(f"Several values of {self.mention} make several models. Give {command} one.")
        if self.inner:
            self.inner.require_command(command)

    @cached_property
    def covariance(self) -> "CovarianceChoice":
        from regdiag.estimation.covariance.choice import chosen_covariance

        return chosen_covariance(self.options, self.default_cov)

    @property
    def level(self) -> float:
        return float(self.options.get("level", 0.95))

    @property
    def seed(self) -> int:
        return int(self.options.get("seed", 0))
