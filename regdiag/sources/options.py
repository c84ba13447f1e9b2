"""What the user says about how the data are written."""

from dataclasses import dataclass

from regdiag.errors import UserError
from regdiag.formatting import quoted
from regdiag.mentions import option

MISSING_LABELS = ("NA", "N/A", "#N/A", "NULL")
USUAL_GAPS = ("", "NA")
CELL_ERROR = "#ERROR!"
"""Stands for every error cell of a sheet, and is always missing."""

_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


@dataclass(frozen=True)
class ReadOptions:
    sep: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] | None = None
    encoding: str | None = None
    sheet: str | None = None
    query: str | None = None
    case: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if (sep := self.separator) is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise UserError(
                f"{option('sep')} takes one ASCII character other than a quote, or 'tab', not {quoted(sep)}."
            )
        if self.decimal not in (None, ".", ","):
            raise UserError(f"{option('decimal')} takes '.' or ',', not {quoted(str(self.decimal))}.")

    def refuse_query(self, name: str) -> None:
        """For data that are no database."""
        if self.query is not None:
            raise UserError(
                f"{option('query')} is for SQLite and DuckDB files, and {name} is neither. "
                f"To choose rows, use {option('where')}."
            )

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SPELT_OUT.get(self.sep.lower(), self.sep)

    @property
    def missing_tokens(self) -> tuple[str, ...]:
        """Those that the user added."""
        return tuple(token.strip() for token in self.na or () if token.strip())

    @property
    def keeps_lookalikes(self) -> bool:
        """Whether an empty token says that labels such as NA, and numbers such as 999, are meant as values."""
        return any(not token.strip() for token in self.na or ())

    @property
    def missing_numbers(self) -> tuple[str, ...]:
        return ("", CELL_ERROR, *MISSING_LABELS, "NaN", ".", "-", "?", *self.missing_tokens)

    @property
    def missing_labels(self) -> tuple[str, ...]:
        return ("", CELL_ERROR, *(() if self.keeps_lookalikes else MISSING_LABELS), *self.missing_tokens)
