"""The one mechanism of advice: relax every fault that a check finds, and then take back each change that the answers
can do without. The changes that stay are the cure, and their faults are the causes."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec import Struct

from regdiag.errors import Undefined, UserError
from regdiag.numerics.arrays import Bools
from regdiag.records import replace
from regdiag.verdicts.answers import Answers
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage
from regdiag.verdicts.checks import CHECKS
from regdiag.verdicts.policies import absorbing_dummies, absorbing_the_panel, policies_in_focus
from regdiag.verdicts.refitting import Refitter

_MOST_STEPS = 10
_FAR_WIDER = 2.5  # chance gives such a jackknife to 1 sample in 50, even under t(3) errors and lognormal regressors


class Step(Struct, frozen=True, eq=False):
    check: Check
    finding: Finding
    change: Change
    before: Case
    after: Case


class Search:
    def __init__(self, refitter: Refitter, checks: Sequence[Check] = CHECKS) -> None:
        self._refitter, self.checks, self.given = refitter, checks, refitter.given
        self.unusable_time = ""
        """Why a column that looks like the time cannot be used."""
        self.start = self._as_a_policy() or self._as_a_faulty_policy() or self._in_time_order()
        self.path: list[Step] = []
        """Every fault that was relaxed."""
        while len(self.path) < _MOST_STEPS and (step := self._next_step(self._last)):
            self.path.append(step)
        self.mended = self._last
        """With all of those but the symptoms."""
        self.symptoms: list[Step] = []
        self.needed = list(self.path)
        for step in self.path:
            self._take_back(step)
        # The errors that suited a model with a symptom's change may not suit the one without it.
        if self.symptoms and (last := self._next_step(self.mended)) and last.change.changes_errors_only:
            self.path, self.needed, self.mended = [*self.path, last], [*self.needed, last], last.after
            self._take_back(last)

    def finding(self, check: Check, case: Case) -> Finding | None:
        """With any doubt settled that can be."""
        found = check.finding(self.given if check.stage == Stage.TESTS else case)
        if found and found.precaution and self._is_settled(found, found.precaution, case):
            return replace(found, status="fault", changes=[found.precaution])
        return found

    def _is_settled(self, found: Finding, precaution: Change, case: Case) -> bool:
        """By all the rows, where a sample made a near call; or by errors too far apart for the cause to matter."""
        on_all_rows = found.on_all_rows if case.rows.is_sampled else None
        # Among several effects, chance would too often make one far wider.
        is_of_errors = precaution.changes_errors_only and case.question.has_focus and len(case.question.effects) == 1
        if not (on_all_rows or is_of_errors) or len(precaution.new_terms) > max(0, case.terms_to_spare):
            return False
        after = self._refitter.working([*case.changes, precaution])
        if not after or not case.answers.move_to(after.answers).any():
            return False
        is_far_wider = is_of_errors and (after.answers.margins > _FAR_WIDER * case.answers.margins).all()
        return bool(is_far_wider or (on_all_rows and on_all_rows(case, after)))

    def fails(self, finding: Finding) -> bool:
        """Whether it fails a model, whatever a change would do to the effects."""
        overturns = finding.overturns is not None and bool(finding.overturns.any())
        return finding.status == "fault" and (overturns or (finding.spoils and not self.given.question.has_focus))

    def cured(self, steps: Sequence[Step] | None = None) -> Case:
        """With the needed changes, or these. The whole cure also has any better errors, which cost nothing."""
        if steps is not None:
            return self._with(steps) or steps[-1].after
        wanted = [step for step in self.path if step in self.needed or step.change.changes_errors_only]
        return (self._with(wanted) or self.cured(self.needed)) if self.needed else self.start

    def reference(self) -> Case:
        """With every assumption relaxed that the checked intervals allow for."""
        found = (self.finding(check, self.mended) for check in self.checks)
        precautions = [finding.precaution for finding in found if finding and finding.precaution]
        of_errors = [change for change in precautions if change.changes_errors_only]
        for some in (precautions, [change for change in precautions if change not in of_errors], of_errors):
            if some and (case := self._refitter.working([*self.mended.changes, *some])):
                return case
        return self.mended

    def guarded(self, finding: Finding) -> Case | None:
        """The mended model with this finding's precaution."""
        return self._refitter.working([*self.mended.changes, finding.precaution]) if finding.precaution else None

    def instead(self, finding: Finding) -> tuple[Answers, str] | None:
        """The checked answers under a fault that has no cure, and how they were had."""
        for change in finding.stand_ins:
            if case := self._refitter.working([*self.cured().changes, change]):
                return case.answers, f"With {change.label}"
        case = self.cured()
        if finding.keeps_terms:
            case = self._refitter.working([c for c in case.changes if c.changes_errors_only]) or self.given
        return finding.instead and (finding.instead(case), finding.proviso)

    def unresolved(self) -> Iterator[tuple[Check, Finding]]:
        """The faults that no change removed, and that may matter."""
        relaxed = [step.finding for step in self.path]
        for check in self.checks:
            finding = self.finding(check, self.mended)
            is_open = finding and finding.status == "fault" and finding not in relaxed
            if finding and is_open and (self.fails(finding) or finding.instead or finding.stand_ins or finding.changes):
                yield check, finding

    def overturned(self) -> Bools:
        """The effects that a cured fault overturned outright."""
        marks = [step.finding.overturns for step in self.needed if step.finding.overturns is not None]
        return np.asarray(np.logical_or.reduce([~self.given.every_effect, *marks]))

    @property
    def _last(self) -> Case:
        return self.path[-1].after if self.path else self.start

    def _with(self, steps: Sequence[Step]) -> Case | None:
        return self._refitter.working([*self.start.changes, *(step.change for step in steps)]) if steps else self.start

    def _next_step(self, case: Case) -> Step | None:
        """From the earliest stage that has a fault and a change that works. No model is visited twice."""
        visited = [self.start, *(step.after for step in self.path)]
        for stage in Stage:
            found = [(check, self.finding(check, case)) for check in self.checks if check.stage == stage]
            faults = [(check, finding) for check, finding in found if finding and finding.status == "fault"]
            for check, finding in sorted(faults, key=lambda fault: -fault[1].gain):
                for change in () if any(step.finding is finding for step in self.path) else finding.changes:
                    after = self._refitter.working([*case.changes, change])
                    if after and after not in visited and (not finding.accepts or finding.accepts(after)):
                        return Step(check, finding, change, case, after)
        return None

    def _take_back(self, step: Step) -> None:
        """Without it, its check may find nothing, or nothing that matters."""
        others = [other for other in self.needed if other is not step]
        if any(other.change.builds_on(step.change) for other in others) or not (without := self._with(others)):
            return
        finding = self.finding(step.check, without)
        if not finding or finding.status != "fault":
            self.symptoms.append(step)
            real = [other for other in self.path if other not in self.symptoms or other.change.changes_errors_only]
            self.needed, self.mended = others, self._with(real) or self.mended
        elif not (self.fails(finding) or without.answers.move_to(self.mended.answers).any()):
            self.needed = others

    def _as_a_policy(self) -> Case | None:
        """A policy is known by its absorbed effects, which the user may have written as dummies."""
        change = absorbing_dummies(self.given)
        absorbed = change and self._refitter.working([change])
        return absorbed if absorbed and policies_in_focus(absorbed) else None

    def _as_a_faulty_policy(self) -> Case | None:
        """A pooled difference in differences stays as it is, unless the panel behind it shows a fault."""
        change = absorbing_the_panel(self.given)
        if not (absorbed := change and self._refitter.working([change])):
            return None
        findings = (check.finding(absorbed) for check in self.checks if check.needs_panel)
        return absorbed if any(found and found.status == "fault" for found in findings) else None

    def _in_time_order(self) -> Case:
        """An unused column makes the rows a series if it gives each a time at even steps, as dates of birth do not."""
        given = self.given
        counts_rows = getattr(given.options, "break_after", None)  # which a time would give another meaning
        if given.spec.time or given.spec.unit or counts_rows or given.rows.fit.is_exact:
            return given
        for name in given.residuals.unused.series_times(given.rows):
            try:
                ordered = self._refitter.case([Change(name, options={"time": name})])
            except (UserError, Undefined) as failure:
                self.unusable_time = f"{name} looks like a time, but cannot be used. {failure}"
                continue
            assert ordered.spec.time
            steps = np.diff(ordered.rows.block.frame.columns[ordered.spec.time])
            shorter, longer = np.quantile(steps, [0.1, 0.6])
            keeps_the_model = ordered.estimates.fit.names == given.estimates.fit.names
            if longer <= 1.2 * shorter and keeps_the_model and ordered.sample.n >= 0.9 * given.sample.n:
                self.unusable_time = ""
                return ordered
        return given
