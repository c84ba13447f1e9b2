"""Running the single command for each group and window of a formula."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np
from msgspec import Struct, field

from regdiag.commands.many import batch
from regdiag.commands.many.baselines import Baselines
from regdiag.commands.many.factoring import FactoredGroups, HeldLevels, factor_each, layout_with
from regdiag.commands.many.formulas import NamedFormula, is_too_many, refuse_too_many
from regdiag.commands.many.groups import Groups
from regdiag.commands.many.members import Member, attempted, failed
from regdiag.commands.many.new_rows import NewRowsByGroup
from regdiag.commands.many.sharing import SharedColumns
from regdiag.commands.many.windows import Windows
from regdiag.commands.shared.describing import data_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Opened, SourceView, Workspace
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.design.mask import Mask, RowCounts
from regdiag.design.missing_codes import fields_to_check
from regdiag.design.sample import Sample
from regdiag.engine.forks import each_in_forks
from regdiag.engine.groups import group_sums
from regdiag.engine.threads import Threads
from regdiag.errors import UserError
from regdiag.estimation.basis import constant_column
from regdiag.estimation.result import estimation_class
from regdiag.estimation.stacked import RunFactors
from regdiag.formatting import listing
from regdiag.options import ModelOptions, TestOptions
from regdiag.records import replace
from regdiag.render.progress import progress_hidden
from regdiag.report import Notice, Report, Snippet
from regdiag.sources.frame import Field, Role
from regdiag.sources.source import Source

_MOST_ROWS_IN_A_FORK = 50_000


class Expansion(Struct, frozen=True):
    """`warnings` gains those that concern the whole set."""

    name: str
    options: Any
    workspace: Workspace
    source: Source
    shared: SharedColumns
    groups: Groups | None
    new: Data | NewRowsByGroup | None
    warnings: list[Notice]
    baselines: Baselines = field(default_factory=Baselines)
    _without_categories: set[str] = field(default_factory=set)

    def members(self, formulas: Sequence[NamedFormula]) -> Iterator[Member]:
        models = [(formula, *own) for formula in formulas for own in self._slices(formula)]
        found: list[Member | None] = []
        for formula in formulas:
            stacked = self._stacked_groups(formula) if self._command == "fit" else {}
            found += [stacked.get(group) for group, _ in self._slices(formula)]
        singly = self._singly([model for model, member in zip(models, found, strict=True) if not member])
        for (formula, _, _), member in zip(models, found, strict=True):
            yield replace(member or next(singly), variant=formula.variant)

    def _member(self, formula: NamedFormula, group: int | None, parts: tuple[str, ...]) -> Member:
        member = attempted(parts, self._command, partial(self._single, formula, group))
        if "violated" in member.statuses.values():
            request = self.request(formula, group)
            if not self.new and (group is None or request.options.where != self.options.where):
                held = self.options.holdout
                held = int(held) if held and held >= 1 else held
                member.check = request.suggest("test", holdout=held, interval=self.options.interval)
        return member

    def _singly(self, models: Sequence[tuple[NamedFormula, int | None, tuple[str, ...]]]) -> Iterator[Member]:
        """Small models are shared among forks. The blocks of a large one keep the threads busy."""
        runner, groups = self.workspace.runner, self.groups
        rows = self.shared.loaded.rows / (len(groups.names) if groups and groups.stand_alone else 1)
        if self.new or rows > _MOST_ROWS_IN_A_FORK or not isinstance(runner, Threads):
            yield from (self._member(*model) for model in models)
            return

        def at_rest() -> AbstractContextManager[None]:
            runner.rest()
            return progress_hidden()

        found = each_in_forks(lambda model: (self._member(*model), self.baselines), models, runner.threads, at_rest)
        for done, (member, baselines) in enumerate(found, 1):
            runner.progress("Testing" if self._command == "test" else "Fitting", done, len(models))
            self.baselines.update(baselines)
            yield member

    def warnings_across(self, formulas: Sequence[NamedFormula], members: Sequence[Member]) -> Iterator[Notice]:
        """What the estimator says of each run of fits that differ only in their variant."""
        if not (size := len(self.options.estimator.variants)) or self.options.has_windows or self._command != "fit":
            return
        fitted, found = {member.parts: member for member in members if not member.error}, []
        for variants in (formulas[start : start + size] for start in range(0, len(formulas), size)):
            for slices in zip(*map(self._slices, variants), strict=True):
                if len(run := [fitted[parts] for _, parts in slices if parts in fitted]) > 1:
                    sample = self._load(self.request(variants[0], slices[0][0]))
                    values = {member.variant.value: member.coefficients for member in run if member.variant}
                    plan = estimation_class(self.options.estimator).warnings_across(sample.design, values)
                    found += [(run[0].series, notice) for notice in sample.run(plan, "Comparing")]
        for name, notice in found[:1]:
            others = f" Likewise for {listing([name for name, _ in found[1:]], limit=3)}." if found[1:] else ""
            yield Notice(notice.code, f"For {name}: {notice.message}{others}" if name else notice.message)

    def windows(self, formulas: Sequence[NamedFormula]) -> Iterator[Member]:
        """All are counted before any is fitted."""
        series: list[tuple[tuple[str, ...], Request[Any], Windows] | Member] = []
        models, options = 0, self.options
        self._refuse_too_many_windows(formulas)
        for formula in formulas:
            for group, parts in self._slices(formula):
                request = self.request(formula, group)
                try:
                    whole = self._load(request)
                    windows = Windows(whole, options.window, options.step or 1, expanding=options.expanding)
                except UserError as error:
                    series.append(failed(parts, "fit", error.message))
                    continue
                series.append((parts, request, windows))
                self.warnings.extend(self._own(whole.warnings))
                refuse_too_many(models := models + len(windows.starts))
        for found in series:
            yield from [found] if isinstance(found, Member) else self._windows_of(*found, models)

    def _refuse_too_many_windows(self, formulas: Sequence[NamedFormula]) -> None:
        """Count all the groups' windows in one go, where the rows allow for too many. Group by group takes long."""
        size, step, groups = self.options.window, self.options.step or 1, self.groups
        if groups is None or not is_too_many(len(formulas) * (self.shared.loaded.rows // step + len(groups.names))):
            return
        column, models = Field(self.options.by, Role.GROUP), 0
        for formula in formulas:
            request = self.request(formula, None)
            unit = column.name if groups.stand_alone else None
            with suppress(UserError):  # then each group gives its own error, if it has one
                whole = self._load(request, unit=unit, clusters=(*self.options.cluster, column.name))
                _, rows = whole.run(
                    group_sums(lambda block: block.frame.columns[column], constant_column), "Counting rows"
                )
                models += int(np.maximum(0, (rows - size) // step + 1).sum())
            refuse_too_many(models)

    def _load(self, request: Request[Any], **changes: Any) -> Sample:
        model_text = replace(request.model_text(), **changes)
        return self.workspace.load(request.data, model_text, request.reading, self.options.chunk_rows)

    def _stack(
        self, factored: Sequence[RunFactors], design: Design, layout: Layout, request: Request[Any]
    ) -> batch.StackedModels:
        models = batch.StackedModels.of(factored, design, layout, request, self.workspace.wants_sections)
        if models.fits.is_sound.any():
            self.baselines.note(layout)  # a sound fit has every level
        return models

    def note_absent_labels(self, mask: Mask) -> None:
        """A group cannot tell that a label in the filter is misspelt, and not merely another group's."""
        if self.options.where:
            row_counts = sum(self.shared.loaded.frames.stream(mask.row_counts, "Counting rows"), RowCounts())
            self.warnings.extend(notice for notice in mask.notices(row_counts) if notice.code == "label-not-found")

    def _slices(self, formula: NamedFormula) -> Sequence[tuple[int | None, tuple[str, ...]]]:
        if self.groups is None:
            return [(None, formula.name)]
        return [(group, (*formula.name, name)) for group, name in enumerate(self.groups.names)]

    def request(self, formula: NamedFormula, group: int | None) -> Request[Any]:
        options = self.options.single(formula.text, formula.variant)
        if self.groups is None or group is None:
            return Request(
                Opened(self.name, SourceView(self.source, lambda fields, _: self.shared.only(fields))), options
            )
        loaded = partial(self.groups.loaded, group)
        view = SourceView(self.source, lambda fields, _: loaded(fields))
        return Request(Opened(self.name, view), replace(options, where=self.groups.condition(group, options.where)))

    def _single(self, formula: NamedFormula, group: int | None) -> Report:
        request = self.request(formula, group)
        new = self.new
        if isinstance(new, NewRowsByGroup):
            new = new.of(self.groups.names[group]) if self.groups and group is not None else None
        given = request.data
        if formula.text not in self._without_categories:
            self.baselines.note((sample := self._load(request)).design.model.layout)
            if not sample.design.codebook.levels:
                self._without_categories.add(formula.text)
            if self._command == "fit":
                given = Opened(self.name, sample)
        report = self._run(given, request.options, new)
        if self.groups is None or group is None:
            return report
        data, outside = report.document["data"], self.shared.loaded.rows - self.groups.size(group)
        dropped = data["dropped"] | {"filtered": data["dropped"]["filtered"] + outside}
        data = data | {"rows_read": self.shared.loaded.rows, "dropped": dropped}
        return replace(report, document=report.document | {"data": data}, warnings=self._own(report.warnings))

    def _run(self, data: Data, options: ModelOptions, new: Data | None = None) -> Report:
        module = import_module(f"regdiag.commands.{self._command}.run")
        report: Report = module.run(data, options, self.workspace, *([] if new is None else [new]))
        return report

    def _own(self, warnings: Sequence[Notice]) -> list[Notice]:
        if self.groups and self.groups.stand_alone:
            return [notice for notice in warnings if notice.code != "label-not-found"]
        return list(warnings)

    def _stacked_groups(self, formula: NamedFormula) -> dict[int | None, Member | None]:
        """Those groups that can be fitted all at once."""
        groups, request = self.groups, self.request(formula, None)
        is_many = groups and len(groups.names) >= batch.LEAST_MODELS
        if not (groups and is_many and batch.is_plain(request) and not request.options.time):
            return {}
        try:
            whole = self._load(request)
        except UserError:
            return {}  # then each group gives its own error, if it has one
        if not batch.is_stackable(whole.design):
            return {}
        mask, rows = Mask(whole.design.spec), whole.rows_read
        checked = fields_to_check(whole.design.spec, whole.design.codebook.types) if whole.refuses_codes else []
        uses_all = whole.row_counts == RowCounts(rows)
        work = partial(factor_each, whole.design, None if uses_all else mask, request.estimator.covariance, checked)
        by_levels: dict[HeldLevels, list[FactoredGroups]] = {}
        factored = groups.each_small(work, list(whole.loaded.types), "Fitting")
        for some in sorted(factored, key=lambda some: min(some.groups)):
            by_levels.setdefault(some.levels, []).append(some)
        members: dict[int | None, Member | None] = {}
        for levels, alike in by_levels.items():
            found = {group: own for some in alike for group, own in zip(some.groups, some.row_counts, strict=True)}
            described = [
                (
                    (*formula.name, groups.names[group]),
                    data_fields(whole.source, rows, own, groups.condition(group, request.options.where)),
                    [*whole.loaded.warnings, *self._own(mask.notices(own))],
                )
                for group, own in found.items()
            ]
            layout = layout_with(whole.design, levels)
            assert layout
            fits = self._stack([some.factors for some in alike], whole.design, layout, request)
            worst_rows = np.concatenate([some.worst_rows for some in alike])
            members.update(zip(found, fits.members(described, worst_rows.take), strict=True))
        return members

    def _windows_of(
        self, parts: tuple[str, ...], request: Request[Any], windows: Windows, models: int
    ) -> Iterator[Member]:
        ends, rows = windows.ends(), self.shared.loaded.rows
        source, where, counts = windows.whole.source, request.options.where, cache(RowCounts)
        data = [
            data_fields(source, rows, counts(size), where, period[:2])
            for size, period in zip(windows.sizes.tolist(), ends, strict=True)
        ]
        stacked: Sequence[Member | None] = [None] * len(ends)
        is_plain = batch.is_plain(request) and not request.options.cluster and batch.is_stackable(windows.whole.design)
        if models >= batch.LEAST_MODELS and is_plain and windows.fits_in_memory():
            factored = list(windows.factored(request.estimator.covariance))
            fits = self._stack(factored, windows.whole.design, windows.whole.design.model.layout, request)
            described = [((*parts, fields["last_time"]), fields, ()) for fields in data]
            stacked = list(fits.members(described, partial(windows.row_numbers, fits.fits.checks.place)))

        def single(fields: dict[str, Any], first: float, last: float) -> Report:
            self.baselines.note((sample := windows.sample(first, last)).design.model.layout)
            report = self._run(Opened(self.name, sample), request.options)
            sections = [part for part in report.sections if not isinstance(part, Snippet)]  # no command picks a window
            return replace(report, document=report.document | {"data": fields}, sections=sections)

        for member, fields, (_, name, first, last) in zip(stacked, data, ends, strict=True):
            member = member or attempted((*parts, name), self._command, partial(single, fields, first, last))
            member.time = last
            yield member

    @property
    def _command(self) -> str:
        return "test" if isinstance(self.options, TestOptions) else "fit"
