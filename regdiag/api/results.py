"""What the functions return: one report, as attributes, as the command's JSON and screen, and as plots."""

import io
import json
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from regdiag.api.frames import across_models, by_row_number, fields_of_models, with_frames
from regdiag.api.running import Analysis, AnyPath
from regdiag.declaring.values import File
from regdiag.errors import UserError, did_you_mean
from regdiag.records import replace
from regdiag.render.command_lines import Flags
from regdiag.render.delivery import DATA_FORMATS, report_writer
from regdiag.render.destination import PICTURE_FORMATS, STANDARD_OUTPUT, destination_of, extension
from regdiag.render.json_output import json_fields, plain, write_json
from regdiag.report import LazyTable, Report, spelt

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Results:
    """Each field of the command's JSON is an attribute, and each list of records in it a DataFrame.

    `str()` gives the command's screen, and a notebook shows it as HTML.
    """

    data: dict[str, Any]
    model: dict[str, Any]
    warnings: pd.DataFrame

    def __init__(self, analysis: Analysis, report: Report, why_no_rows: str = "") -> None:
        """With `why_no_rows`, the analysis cannot be run again to give this report."""
        self._analysis = analysis
        self._report = report
        self._why_no_rows = why_no_rows

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON, exactly, so its advice is in command lines.

        >>> regdiag.fit("wages.csv", "wage ~ education").to_dict()["model"]["n"]
        534
        """
        document: dict[str, Any] = json.loads(_json(self._whole))
        return document

    def plot(self) -> "Figure":
        """The command's plots on one matplotlib figure. The first call reads the data again.

        >>> regdiag.test("wages.csv", "wage ~ education").plot().savefig("checks.png", dpi=150)
        """
        from regdiag.render.pictures.sheet import draw_sheet

        return draw_sheet(self._illustrated.spelt(self._analysis.spelling))

    def save(self, path: AnyPath) -> None:
        """Write the report, or its plots, in the format that the extension names. A fit's JSON is a saved fit.

        >>> regdiag.test("wages.csv", "wage ~ education").save("checks.html")
        """
        name = File().read("path", path)
        if name == STANDARD_OUTPUT:
            raise UserError("save() takes the name of a file. To show the report, print it.")
        keyword = "save_plot" if extension(name) in PICTURE_FORMATS else "output"
        destination = destination_of(self._report.command, {keyword: [name], "digits": self._digits})
        self._analysis.write(self._illustrated if destination.wants_figures else self._whole, destination)

    def __getitem__(self, name: str | int) -> Self:
        """One model of many, by its name.

        >>> regdiag.fit("wages.csv", "wage ~ education", by="gender")["female"].model["n"]
        245
        """
        members, name = self._report.members, str(name)
        if members is None or name not in members.names:
            raise KeyError(f"There is no model {name!r}.{did_you_mean(name, members.names if members else [])}")
        report = members.reports[members.names.index(name)]()
        if "error" in report.document:
            raise UserError(report.document["error"])
        return type(self)(self._analysis, report, "One of many models keeps no rows. Fit it alone for those.")

    def __iter__(self) -> Iterator[str]:
        """The names of many models.

        >>> list(regdiag.fit("wages.csv", "wage ~ education", by="gender"))
        ['female', 'male']
        """
        if self._report.members is None:
            raise TypeError("The results of a single model are not iterable.")
        return iter(self._report.members.names)

    def __str__(self) -> str:
        destination = self._analysis.destination
        format = destination.reports.get(STANDARD_OUTPUT, "table")
        report = self._report.spelt(Flags()) if format in DATA_FORMATS else self._spelt
        text = io.BytesIO()
        report_writer(report, format, destination)(text)
        return text.getvalue().decode().removesuffix("\n")

    __repr__ = __str__

    def _repr_html_(self) -> str:
        from regdiag.render.page import fragment

        return fragment(self._spelt, self._digits)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "checksum" and name in self._whole.document:
            return self._whole.document[name]
        if name not in self._fields:
            raise AttributeError(f"These results have no {name!r}.{did_you_mean(name, self._public_names())}")
        value, spelling = self._fields[name], self._analysis.spelling
        if isinstance(value, Report):
            value = across_models(value, name, spelling)
        elif isinstance(value, LazyTable):
            value = by_row_number(value)
        else:
            value = with_frames(name, plain(spelt(value, spelling)))
        setattr(self, name, value)
        return value

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._fields})

    def _public_names(self) -> list[str]:
        return [name for name in dir(self) if not name.startswith("_")]

    @property
    def _digits(self) -> int:
        return self._analysis.destination.digits

    @cached_property
    def _whole(self) -> Report:
        """With the saved fit, if the first run left it out."""
        if not self._analysis.defers_saving:
            return self._report
        with replace(self._analysis, defers_saving=False).running(figures=False) as again:
            return replace(self._report, document=again.document, withheld=again.withheld)

    @cached_property
    def _spelt(self) -> Report:
        return self._report.spelt(self._analysis.spelling)

    @cached_property
    def _fields(self) -> dict[str, Any]:
        fields = json_fields(self._report)
        if self._report.members:
            fields = dict.fromkeys(fields_of_models(self._report), self._report) | fields
        return {name: value for name, value in fields.items() if name != "predictor"}

    @cached_property
    def _illustrated(self) -> Report:
        if self._why_no_rows:
            return replace(self._report, figures_note=self._why_no_rows)
        if self._analysis.draws:
            return self._report
        with self._analysis.running(figures=True) as again:
            self._require_unchanged(again)
            return replace(self._report, figures=again.figures, figures_note=again.figures_note)

    def _require_unchanged(self, again: Report) -> None:
        if _json(again) != _json(self._report):
            raise UserError(f"The data have changed since this call of regdiag.{again.command}(). Call it again.")


class PredictResults(Results):
    """Of `regdiag.predict`."""

    predictions: pd.DataFrame


def _json(report: Report) -> bytes:
    text = io.BytesIO()
    write_json(report.spelt(Flags()), text)
    return text.getvalue()
