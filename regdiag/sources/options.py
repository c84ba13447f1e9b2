"""What the user says about how the data are written."""

from dataclasses import dataclass

from regdiag.errors import UserError
from regdiag.phrasing import quoted

_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "bar": "|"}


@dataclass(frozen=True)
class ReadOptions:
    sep: str | None = None
    decimal: str | None = None
    na: tuple[str, ...] | None = None
    encoding: str | None = None
    sheet: str | None = None
    case: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        if (sep := self.separator) is not None and (len(sep) != 1 or not sep.isascii() or sep in '"\r\n\0'):
            raise UserError(f"--sep takes one ASCII character other than a quote, or 'tab', not {quoted(sep)}.")
        if self.decimal not in (None, ".", ","):
            raise UserError(f"--decimal takes '.' or ',', not {quoted(str(self.decimal))}.")

    @property
    def separator(self) -> str | None:
        return None if self.sep is None else _SPELT_OUT.get(self.sep.lower(), self.sep)

    @property
    def missing_numbers(self) -> tuple[str, ...]:
        return self._missing("NA", "N/A", "#N/A", "NaN", "NULL", ".", "-", "?")

    @property
    def missing_labels(self) -> tuple[str, ...]:
        return self._missing("NA", "N/A", "#N/A", "NULL")

    def _missing(self, *defaults: str) -> tuple[str, ...]:
        return ("", *(defaults if self.na is None else (token.strip() for token in self.na)))
