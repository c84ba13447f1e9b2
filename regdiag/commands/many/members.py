"""One model of a set: the little that the set's tables need, and its whole report on demand."""

import math
import pickle
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from msgspec import Struct, field

from regdiag.errors import Undefined, UserError
from regdiag.formatting import sentence
from regdiag.mentions import Option
from regdiag.numerics.arrays import Floats
from regdiag.records import replace
from regdiag.report import Notice, Paragraph, Report


class Member(Struct):
    parts: tuple[str, ...]
    """Of its name."""
    report: Callable[[], Report]
    terms: Sequence[str] = ()
    keys: Sequence[str] = ()
    values: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """A line for each of the `keys` of a coefficient's record, with an entry for each term."""
    n: int | None = None
    r_squared: float = math.nan
    warnings: Sequence[Notice] = ()
    error: str = ""
    gate: str = ""
    statuses: Mapping[str, str] = field(default_factory=dict)
    check: str = ""
    """The mention of the command that tests it alone."""
    clusters: Sequence[int] = ()
    time: float = math.nan
    """Of a window's last row."""
    variant: Option | None = None
    """Its own value of an option that has several."""

    @property
    def name(self) -> str:
        return " / ".join(self.parts)

    @property
    def series(self) -> str:
        """Its name without its variant."""
        own = f"{self.variant.name} {self.variant.value}" if self.variant else None
        return " / ".join(part for part in self.parts if part != own)

    @property
    def coefficients(self) -> Floats:
        """Zero where aliased."""
        return np.asarray(np.nan_to_num(self.values[self.keys.index("estimate")]))

    def get(self, key: str, term: str) -> float:
        """NaN if the model lacks the term."""
        return float(self.values[self.keys.index(key), self.terms.index(term)]) if term in self.terms else math.nan


def attempted(parts: tuple[str, ...], command: str, report: Callable[[], Report]) -> Member:
    """A refusal of one model does not stop the others."""
    try:
        return _reported(parts, report())
    except UserError as error:
        return failed(parts, command, error.message)
    except Undefined as reason:
        return failed(parts, command, sentence(str(reason)))


def _reported(parts: tuple[str, ...], report: Report) -> Member:
    """The report is held compressed, since there may be 100,000 of them."""
    document = report.document
    records, summary = document["coefficients"], document.get("summary", {})
    keys = [key for key in dict.fromkeys(key for record in records for key in record) if key != "term"]
    packed = zlib.compress(pickle.dumps(replace(report, by_row=None)), 1)
    return Member(
        parts,
        partial(_unpacked, packed),
        [record["term"] for record in records],
        keys,
        np.array([[record.get(key) for record in records] for key in keys], dtype=float),
        document["model"]["n"],
        summary.get("r_squared", summary.get("pseudo_r_squared", math.nan)),
        report.warnings,
        gate=report.gate,
        statuses={verdict["name"]: verdict["status"] for verdict in document.get("assumptions", ())},
        clusters=document["model"]["clusters"],
    )


def failed(parts: tuple[str, ...], command: str, error: str) -> Member:
    """A model that could not be fitted."""
    report = partial(Report, command, " / ".join(parts), [], {"error": error}, [Paragraph(error)], "error")
    return Member(parts, report, error=error)


def _unpacked(packed: bytes) -> Report:
    report: Report = pickle.loads(zlib.decompress(packed))
    return report
