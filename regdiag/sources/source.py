"""One or more tables with the same columns, read as one."""

from collections.abc import Callable, Mapping, Sequence

from regdiag.engine.runner import Runner
from regdiag.errors import UserError
from regdiag.phrasing import quoted
from regdiag.sources.casing import settle_case
from regdiag.sources.conversion import ColumnRequest
from regdiag.sources.frame import TIME_ROLES, ColumnType, Field, Frame, Kind, Loaded, Role
from regdiag.sources.labels import CASE_STYLES
from regdiag.sources.loading import Loading
from regdiag.sources.options import ReadOptions
from regdiag.sources.profile import Trait
from regdiag.sources.table import RawTable
from regdiag.sources.type_checks import check_types, type_warnings


class Source:
    def __init__(self, name: str, paths: list[str], tables: Sequence[RawTable], options: ReadOptions) -> None:
        self.name = name
        self.paths = paths
        self.columns = tables[0].names.columns
        self._names = tables[0].names
        self._tables = tables
        self.options = options

    def resolve(self, name: str) -> str | None:
        """The column that a typed name means."""
        position = self._names.find(name)
        return None if position is None else self._names.header[position]

    def load(
        self,
        fields: Sequence[Field],
        runner: Runner,
        *,
        expected: Mapping[Field, Kind] | None = None,
        preview: Callable[[Frame], None] | None = None,
    ) -> Loaded:
        """Read the fields.

        `expected` fixes their kinds, for new rows to predict. `preview` sees the first rows of a large source that has
        categories before the rest is read.
        """
        requests = self._requests(fields, expected or {})
        runner.require_visible([table.path for table in self._tables if table.path])
        loading = Loading(self._tables, requests, self.options, expected)
        inference = loading.run(runner, preview)
        frames, rows = loading.frames(runner)
        if not rows:
            raise UserError(f"{self.name} has no data rows.")
        check_types(inference, loading.place)
        types = {}
        settles_case = expected is None and self.options.case != "keep"
        for request, profile in zip(requests, inference.profiles, strict=True):
            mixes_cases = all(trait in profile.first for trait in CASE_STYLES)
            is_single = Trait.SINGLE_PRECISION in profile.counts
            for field in request.fields:
                kind, order = inference.kinds[field], sorted(profile.ranks, key=profile.ranks.__getitem__)
                if kind is Kind.TEXT and field.role is not Role.LABEL and settles_case and mixes_cases:
                    frames, respelt = settle_case(frames, field, self.name, fold=self.options.case == "fold")
                    order = [level for level in order if level not in respelt]
                types[field] = ColumnType(
                    kind, tuple(order) if kind is Kind.TEXT else (), is_single and kind is Kind.NUMBER
                )
        return Loaded(frames, types, rows, [*loading.warnings(), *type_warnings(inference)])

    def _requests(self, fields: Sequence[Field], expected: Mapping[Field, Kind]) -> list[ColumnRequest]:
        wanting: dict[int, list[Field]] = {}
        for field in dict.fromkeys(fields):
            wanting.setdefault(self._names.position(field.name), []).append(field)
        requests = []
        for position, group in wanting.items():
            name = self._names.header[position]
            if other := next((field.name for field in group if field.name != group[0].name), None):
                raise UserError(
                    f"{quoted(group[0].name)} and {quoted(other)} both mean the column {quoted(name)} of {self.name}. "
                    "Spell it one way."
                )
            is_text = [field.role in (Role.LABEL, Role.GROUP) or expected.get(field) is Kind.TEXT for field in group]
            has_date_cells = position in self._tables[0].date_columns
            is_time = any(field.role in TIME_ROLES or expected.get(field) is Kind.DATE for field in group)
            requests.append(
                ColumnRequest(name, tuple(group), not all(is_text), is_time or has_date_cells, has_date_cells)
            )
        return requests
