"""What every check is, and what it finds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import ClassVar, Literal, cast

from msgspec import Struct

from regdiag.formatting import sentence
from regdiag.numerics.arrays import Bools
from regdiag.traits import Trait
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change

SPOILS = 0.05
"""A pattern that explains this share of the residual variance is large enough to spoil predictions."""


class Stage(IntEnum):
    """The order in which faults are relaxed. One of an earlier stage sets off the checks of the later ones."""

    GROUPS = 0
    MEAN = 1
    DIFFERENCES = 2
    ERRORS = 3
    TESTS = 4
    """Those that read the textbook tests, and so only ever see the user's own model."""


class Finding(Struct, frozen=True, eq=False):
    text: str
    """What was seen, in a sentence or two."""
    status: Literal["fault", "caution", "ok", "not_checked"] = "fault"
    """A fault is beyond chance, and its consequences decide its verdict. Any other status is the verdict."""
    changes: Sequence[Change] = ()
    """The ways to relax the assumption, best first."""
    gain: float = 0.0
    """The fall in BIC, which ranks the faults of one stage."""
    spoils: bool = False
    """Predictions, or their intervals."""
    overturns: Bools | None = None
    """The effects that do not hold, however little a change moves them."""
    suspects: Bools | None = None
    """The effects that a change is expected to move, where that is not all. They are unknown if none works."""
    accepts: Callable[[Case], bool] | None = None
    """Whether the model with a change is a cure, where one may run and yet answer another question."""
    instead: Callable[[Case], Answers] | None = None
    """From the model with all other faults relaxed to the checked answers, where no change gives those."""
    keeps_terms: bool = False
    """That `instead` starts from the user's own terms, with only the cure's errors."""
    proviso: str = "Allowing for it"
    """What `instead` does, to open a sentence."""
    stand_ins: Sequence[Change] = ()
    """Changes that assume too much to be cures. The first that works gives the checked answers."""
    no_cure: str = "No cure is known."
    is_unknown: bool = False
    """That the checked answers are only the best that can be said."""
    is_always_told: bool = False
    """Whether it is given beside a graver finding on the same assumption."""
    aside: str = ""
    """Another model to consider, which answers another question. It is left out under a focus."""
    precaution: Change | None = None
    """What the checked interval allows for, whether or not there is a fault."""
    on_all_rows: Callable[[Case, Case], bool] | None = None
    """For a near call on a sample: whether the model with the precaution shows a fault after all."""
    is_notable: bool = True


def no_fault(text: str = "") -> Finding:
    return Finding(text, "ok")


def in_doubt(text: str, precaution: Change | None, on_all_rows: Callable[[Case, Case], bool] | None = None) -> Finding:
    """No fault is proven. The text is shown only if the precaution changes an answer by enough to matter."""
    return Finding(text, "ok", precaution=precaution, on_all_rows=on_all_rows) if precaution else no_fault()


def not_checked(reason: str) -> Finding:
    return Finding(sentence(reason), "not_checked")


def does_not_arise(reason: str) -> Finding:
    """The screen says nothing of it."""
    return Finding(sentence(reason), "not_checked", is_notable=False)


def worst_of(findings: Iterable[Finding | None]) -> Finding | None:
    """For a check that looks at each effect or policy in turn."""
    statuses = ("fault", "caution", "ok", "not_checked")
    return min(filter(None, findings), key=lambda finding: statuses.index(finding.status), default=None)


class Check(ABC):
    """One way in which an assumption may fail. The docstring of each is its text in the manual."""

    assumption: ClassVar[str]
    stage: ClassVar[Stage]
    share_of_alpha: ClassVar[float] = 0.0
    """Its part of the chance of a false alarm. The parts add up to more than 1, as a fault must also matter."""
    needs: ClassVar[frozenset[Trait]] = frozenset()
    needs_residuals: ClassVar[bool] = True
    needs_panel: ClassVar[bool] = False
    """Whether a pooled model hides its fault, which shows once the unit and the period are absorbed."""

    @abstractmethod
    def find(self, case: Case, alpha: float) -> Finding | None:
        """None where the check does not apply. `alpha` is its own level."""

    def finding(self, case: Case) -> Finding | None:
        """It is sought once for each model, and for the mean once for each fit."""
        found = case.residuals.findings if self.stage in (Stage.MEAN, Stage.DIFFERENCES) else case.findings
        if self not in found:
            found[self] = self._sought(case)
        return cast(Finding | None, found[self])

    def _sought(self, case: Case) -> Finding | None:
        if not all(map(case.has, self.needs)):
            return None
        if self.needs_residuals and case.rows.fit.is_exact:
            return not_checked("the model fits exactly")
        if self.needs_residuals and case.rows.ols.df < 2:
            return not_checked("with one degree of freedom the residuals show nothing")
        return self.find(case, self.share_of_alpha * case.residuals.alpha)
