"""Running the single command for each group and window of a formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from regdiag.commands.many import batch
from regdiag.commands.many.formulas import NamedFormula, refuse_too_many
from regdiag.commands.many.groups import Groups
from regdiag.commands.many.members import Member, attempted, failed
from regdiag.commands.many.new_rows import NewRowsByGroup
from regdiag.commands.many.sharing import SharedColumns, SourceView
from regdiag.commands.many.windows import Windows
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Opened, Workspace
from regdiag.design.mask import Mask, RowCounts
from regdiag.design.missing_codes import fields_to_check
from regdiag.errors import UserError
from regdiag.options import FitOptions, ModelOptions, TestOptions
from regdiag.report import Notice, Report, Snippet
from regdiag.sources.source import Source


@dataclass(frozen=True)
class Expansion:
    """`warnings` gains those that concern the whole set."""

    name: str
    options: Any
    workspace: Workspace
    source: Source
    shared: SharedColumns
    groups: Groups | None
    new: Data | NewRowsByGroup | None
    warnings: list[Notice]

    def members(self, formulas: Sequence[NamedFormula]) -> Iterator[Member]:
        for formula in formulas:
            stacked = self._stacked_groups(formula)
            for group, parts in self._slices(formula):
                member = stacked.get(group) or attempted(parts, self._command, partial(self._single, formula, group))
                if "violated" in member.statuses.values():
                    request = self._request(formula, group)
                    if not self.new and (group is None or request.options.where != self.options.where):
                        held = self.options.holdout
                        held = int(held) if held and held >= 1 else held
                        member.check = request.suggest("test", holdout=held, interval=self.options.interval)
                yield member

    def windows(self, formulas: Sequence[NamedFormula]) -> Iterator[Member]:
        """All are counted before any is fitted."""
        series: list[tuple[tuple[str, ...], Request[Any], Windows] | Member] = []
        models = 0
        for formula in formulas:
            for group, parts in self._slices(formula):
                request = self._request(formula, group)
                try:
                    whole = self.workspace.load(
                        request.data, request.model_text(), request.reading, self.options.chunk_rows
                    )
                    series.append(
                        (parts, request, windows := Windows(whole, self.options.window, self.options.step or 1))
                    )
                except UserError as error:
                    series.append(failed(parts, "fit", error.message))
                    continue
                self.warnings.extend(self._own(whole.warnings))
                refuse_too_many(models := models + len(windows.starts))
        for each in series:
            yield from [each] if isinstance(each, Member) else self._windows_of(*each, models)

    def note_absent_labels(self, mask: Mask) -> None:
        """A group cannot tell that a label in the filter is misspelt, and not merely another group's."""
        if self.options.where:
            row_counts = sum(self.shared.loaded.frames.stream(mask.row_counts, "Counting rows"), RowCounts())
            self.warnings.extend(each for each in mask.notices(row_counts) if each.code == "label-not-found")

    def _slices(self, formula: NamedFormula) -> Sequence[tuple[int | None, tuple[str, ...]]]:
        if self.groups is None:
            return [(None, formula.name)]
        return [(group, (*formula.name, name)) for group, name in enumerate(self.groups.names)]

    def _request(self, formula: NamedFormula, group: int | None) -> Request[Any]:
        options = self.options.single(formula.text)
        if self.groups is None or group is None:
            return Request(
                Opened(self.name, SourceView(self.source, lambda fields, _: self.shared.only(fields))), options
            )
        loaded = partial(self.groups.loaded, group)
        view = SourceView(self.source, lambda fields, _: loaded(fields))
        return Request(Opened(self.name, view), replace(options, where=self.groups.condition(group, options.where)))

    def _single(self, formula: NamedFormula, group: int | None) -> Report:
        request = self._request(formula, group)
        new = self.new
        if isinstance(new, NewRowsByGroup):
            new = new.of(self.groups.names[group]) if self.groups and group is not None else None
        report = self._workflow(request.data, request.options, new)
        if self.groups is None or group is None:
            return report
        data, outside = report.document["data"], self.shared.loaded.rows - self.groups.size(group)
        dropped = data["dropped"] | {"filtered": data["dropped"]["filtered"] + outside}
        data = data | {"rows_read": self.shared.loaded.rows, "dropped": dropped}
        return replace(report, document=report.document | {"data": data}, warnings=self._own(report.warnings))

    def _workflow(self, data: Data, options: ModelOptions, new: Data | None = None) -> Report:
        workflow = import_module(f"regdiag.commands.{self._command}.run")
        report: Report = workflow.run(data, options, self.workspace, *([] if new is None else [new]))
        return report

    def _own(self, warnings: Sequence[Notice]) -> list[Notice]:
        if self.groups and self.groups.stand_alone:
            return [each for each in warnings if each.code != "label-not-found"]
        return list(warnings)

    def _stacked_groups(self, formula: NamedFormula) -> dict[int | None, Member | None]:
        """Those groups that can be fitted all at once."""
        groups, request = self.groups, self._request(formula, None)
        is_many = groups and len(groups.names) >= batch.LEAST_MODELS and isinstance(request.options, FitOptions)
        if not (groups and is_many and batch.is_plain(request) and not request.options.time):
            return {}
        try:
            whole = self.workspace.load(request.data, request.model_text(), request.reading, self.options.chunk_rows)
        except UserError:
            return {}  # then each group gives its own error, if it has one
        if not batch.is_stackable(whole.design):
            return {}
        mask, rows = Mask(whole.design.spec), whole.rows_read
        checked = fields_to_check(whole.design.spec, whole.design.codebook.types) if whole.refuses_codes else []
        uses_all = whole.row_counts == RowCounts(rows)
        work = partial(
            batch.factor_each, whole.design, None if uses_all else mask, request.estimator.covariance, checked
        )
        factored = groups.each_small(work, list(whole.loaded.types), "Fitting")
        found = {group: each for group, each in factored.items() if each}
        if not found:
            return {}
        described = [
            (
                (*formula.name, groups.names[group]),
                batch.group_fields(whole.source, rows, groups.condition(group, request.options.where), each.row_counts),
                [*whole.loaded.warnings, *self._own(mask.notices(each.row_counts))],
            )
            for group, each in found.items()
        ]
        fits = batch.StackedModels.of(
            [each.factors for each in found.values()], whole, request, self.workspace.wants_sections
        )
        worst_rows = np.array([each.worst_row for each in found.values()])
        return dict(zip(found, fits.members(described, worst_rows.take), strict=True))

    def _windows_of(
        self, parts: tuple[str, ...], request: Request[Any], windows: Windows, models: int
    ) -> Iterator[Member]:
        ends, rows = windows.ends(), self.shared.loaded.rows
        data = [windows.data_fields(rows, request.options.where, first, last) for first, last, *_ in ends]
        stacked: Sequence[Member | None] = [None] * len(ends)
        is_plain = batch.is_plain(request) and batch.is_stackable(windows.whole.design)
        if models >= batch.LEAST_MODELS and is_plain and windows.fits_in_memory():
            factored = list(windows.factored(request.estimator.covariance))
            fits = batch.StackedModels.of(factored, windows.whole, request, self.workspace.wants_sections)
            described = [((*parts, each["last_time"]), each, ()) for each in data]
            stacked = list(fits.members(described, partial(windows.row_numbers, fits.fits.checks.place)))

        def single(fields: dict[str, Any], first: float, last: float) -> Report:
            report = self._workflow(Opened(self.name, windows.sample(first, last)), request.options)
            sections = [each for each in report.sections if not isinstance(each, Snippet)]  # no command picks a window
            return replace(report, document=report.document | {"data": fields}, sections=sections)

        for member, fields, (_, name, first, last) in zip(stacked, data, ends, strict=True):
            member = member or attempted((*parts, name), self._command, partial(single, fields, first, last))
            member.time = last
            yield member

    @property
    def _command(self) -> str:
        return "test" if isinstance(self.options, TestOptions) else "fit"
