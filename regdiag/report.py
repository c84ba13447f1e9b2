"""What a command found, as plain data. Every output format is drawn from one Report."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct, field, structs

from regdiag.figures import Figure
from regdiag.mentions import Keywords, Spelling, spell
from regdiag.records import replace

SCHEMA_VERSION = 1

Cell: TypeAlias = str | int | float | None
"""None and NaN are undefined. Any string may come from the user's data."""


class Bracketed(float):
    """A number that is shown in brackets, as a standard error is under its estimate."""


class Starred(float):
    """An estimate that is shown with the stars of its p-value."""

    NOTE = "* p < 0.1, ** p < 0.05, *** p < 0.01."
    stars = ""

    @classmethod
    def of(cls, estimate: float, p_value: float) -> "Starred":
        starred = cls(estimate)
        starred.stars = "*" * sum(int(p_value < limit) for limit in (0.1, 0.05, 0.01))
        return starred


class Verbatim(list[Any]):
    """The user's own rows. They mention no option, so `spelt` need not go through them."""


Status: TypeAlias = Literal["violated", "caution", "ok", "not_checked"]


class Notice(Struct, frozen=True):
    """A warning. The code is for programs and stays the same between releases."""

    code: str
    message: str


class Column(Struct, frozen=True):
    heading: str
    kind: Literal["text", "integer", "number", "statistic", "p"] = "number"
    """A statistic, such as t, is shown to two decimals."""
    is_secondary: bool = False
    """Where a table is too wide for one block, the secondary columns go together into a later one."""


class Table(Struct, frozen=True):
    """The first column names the row."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[str] = ()
    footer_rows: int = 0
    """How many of the last rows sum the others up, and may be ruled off."""


class Finding(Struct, frozen=True):
    status: Status
    topic: str
    text: str


class Findings(Struct, frozen=True):
    items: Sequence[Finding]
    are_cured: bool = False
    """They are those of an earlier model, and so no verdicts on this one."""


class Paragraph(Struct, frozen=True):
    text: str


class Snippet(Struct, frozen=True):
    """A command or formula to paste, which must therefore reach the reader unbroken."""

    label: str
    code: str


Section: TypeAlias = Table | Findings | Paragraph | Snippet


class LazyTable(Struct, frozen=True):
    """A table of any length."""

    key: str
    """Its field in the JSON document, or nothing if it is only for CSV."""
    batches: Callable[[], Iterator[Any]]
    """Yields at least one Arrow record batch. What is undefined is null."""


class Records(Struct, frozen=True):
    """Objects for CSV, made when they are wanted."""

    records: Callable[[], Iterator[dict[str, Any]]]


class Members(Struct, frozen=True):
    """The reports on the models of a set. Each is made when it is wanted, with its mentions unspelt."""

    names: Sequence[str]
    reports: Sequence[Callable[[], "Report"]]


class Report(Struct, frozen=True):
    command: str
    title: str
    """The formula."""
    facts: Sequence[str]
    """A few words each, for the heading: '327 rows', 'R² 0.661'."""
    document: dict[str, Any]
    """The JSON fields that follow `command`. It may hold numpy values and NaN."""
    sections: Sequence[Section]
    export: str | LazyTable | Records
    """What CSV holds: these rows, or else the list of objects in this field of the document."""
    warnings: Sequence[Notice] = ()
    figures: Sequence[Figure] = ()
    figures_note: str = ""
    """Says, for one, that the plots show a sample of the rows."""
    invocation: str = ""
    """The command line that made this report."""
    gate: str = ""
    """Why the gate tripped, if it did."""
    attachments: dict[str, LazyTable] = field(default_factory=dict)
    """Further tables to write, by path."""
    by_row: LazyTable | None = None
    """Each used row's fitted value and residual, for a client that wants them."""
    withheld: Any = None
    """What a fit in memory may forecast from, but no format writes: the last values of a panel's units."""

    members: Members | None = None
    particulars: Mapping[str, str] = field(default_factory=dict)
    """For the record: the file, period, filter and gate."""
    appendix: Sequence[Table] = ()
    """Tables that only the page has room for."""
    spelling: Spelling = field(default_factory=Keywords)
    """For the parts that are made only when they are wanted."""

    def spelt(self, spelling: Spelling) -> "Report":
        """With every option and call that it mentions written out for one client."""
        return replace(spelt(replace(self, members=None), spelling), members=self.members, spelling=spelling)  # type: ignore[no-any-return]


def spelt(value: Any, spelling: Spelling) -> Any:
    """Any part of a report, with its mentions written out."""
    if type(value) in (float, int, Verbatim):  # most of a long report
        return value
    if isinstance(value, str):
        return spell(value, spelling)
    if isinstance(value, dict):
        return {key: spelt(item, spelling) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(spelt(item, spelling) for item in value)
    if isinstance(value, Struct):
        return structs.replace(value, **spelt(structs.asdict(value), spelling))
    return value
