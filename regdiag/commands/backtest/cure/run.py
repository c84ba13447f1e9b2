"""The cured model, and its backtest beside that of the model as it was given."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from regdiag.commands.backtest.checking import Checked
from regdiag.commands.backtest.cure.folds import Folds
from regdiag.commands.backtest.cure.search import Candidate, Search
from regdiag.commands.backtest.report import backtest_report
from regdiag.commands.shared.gate import Gate
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Data, Opened, Workspace, name_of
from regdiag.design.parsed_formula import ParsedFormula
from regdiag.errors import Undefined, UserError
from regdiag.formatting import listing, number
from regdiag.mentions import option
from regdiag.options import TestOptions
from regdiag.records import replace
from regdiag.report import Column, Paragraph, Report, Section, Snippet, Table

_ADAPTIVE = f"With {option('interval', 'adaptive')}, each interval's width follows the errors of rows like its own."


class _Step(NamedTuple):
    assumption: str
    options: TestOptions
    finding: str


def cured_backtest(request: Request[TestOptions], gate: Gate, workspace: Workspace, new: Data | None) -> Report:
    """The new rows' outcomes have no part in the choice."""
    names = ParsedFormula(request.model_text()).header_names
    source = workspace.open(request.data, names, request.reading)
    data = Opened(name_of(request.data), source)
    later = None if new is None else Opened(name_of(new), workspace.open(new, names, request.reading))

    def check(options: TestOptions) -> Checked:
        return Checked.of(Request(data, options), workspace, later)

    options, steps = request.options, list[_Step]()
    given = cured = check(options)
    assert given.model.fitted
    fitted = given.model.fitted[0]
    if options.time and options.holdout:  # a new lag costs rows, which would change what a share comes to
        options = replace(options, holdout=float(fitted.row_counts.held_out))
    search = Search(options, fitted.design.spec.equation, Folds(request, source, fitted))
    for candidate in search.better_models():
        with suppress(UserError, Undefined):
            if _scores_the_same_rows(found := check(candidate.options), given):
                cured, options = found, candidate.options
                steps.append(_Step("form", options, _gain(candidate, given)))
                break
    if not options.interval:
        adaptive = replace(options, interval="adaptive")
        with suppress(UserError):  # the model has no such errors, or too few rows
            cured, options = cured.under(Request(data, adaptive)), adaptive
            steps.append(_Step("variance", options, _ADAPTIVE))

    records = [
        {"step": place, "assumption": assumption, "command": _command(data, after, new), "finding": finding}
        for place, (assumption, after, finding) in enumerate(steps, 1)
    ]
    report = backtest_report(cured, Request(data, options), gate, workspace)
    document = report.document | {"backtest_given": given.summary, "cure": records}
    sections = [*_sections(document, request.options.formula, is_searched=search.is_possible), *report.sections]
    return replace(report, document=document, sections=sections)


def _scores_the_same_rows(cured: Checked, given: Checked) -> bool:
    ours, theirs = cured.backtest, given.backtest
    return ours.n == theirs.n and math.isclose(ours.observed.squares, theirs.observed.squares)


def _gain(candidate: Candidate, given: Checked) -> str:
    is_quantile = bool(given.model.predictor.forecaster.quantile)
    before, after = (number(loss if is_quantile else math.sqrt(loss)) for loss in (candidate.before, candidate.after))
    terms = [term for change in candidate.changes for term in change.new_terms]
    gone = {term for change in candidate.changes for term in change.replaced}
    options = [change.label for change in candidate.changes if change.options]
    changes = listing([*options, *(term for term in terms if term not in gone)], limit=6)
    return (
        f"With {changes}, the cross-validated {'check loss' if is_quantile else 'RMSE'} falls from {before} to {after}."
    )


def _command(data: Data, options: TestOptions, new: Data | None) -> str:
    held = options.holdout and (int(options.holdout) if options.holdout >= 1 else options.holdout)
    rows = None if new is None else name_of(new)
    return Request(data, options).suggest(
        "test", holdout=held, new=rows, dynamic=options.dynamic, interval=options.interval
    )


def _sections(document: Mapping[str, Any], formula: str, *, is_searched: bool) -> Iterator[Section]:
    steps = document["cure"]
    opening = f"The model was given as {formula}."
    if not is_searched:
        opening = "The fitted rows are too few to choose another formula by cross-validation."
    elif not any(step["assumption"] == "form" for step in steps):
        opening = "No change of the formula forecasts the fitted rows surely better in cross-validation."
    yield Paragraph(" ".join([opening, *(step["finding"] for step in steps)]))
    if steps:
        yield _comparison({"as given": document["backtest_given"], "cured": document["backtest"]})
        yield Snippet("Cured", steps[-1]["command"])


def _comparison(backtests: Mapping[str, Mapping[str, Any]]) -> Table:
    headings = {"rmse": "RMSE", "mae": "MAE", "check_loss": "check loss", "auc": "AUC", "coverage": "coverage"}
    headings["worst"] = "in the worst fifth"
    found = [{**figures, "worst": min(figures.get("coverage_by_fifth", [None]))} for figures in backtests.values()]
    shown = [key for key in headings if any(figures.get(key) is not None for figures in found)]
    rows = [[name, *map(figures.get, shown)] for name, figures in zip(backtests, found, strict=True)]
    columns = [Column("model", "text"), *(Column(headings[key]) for key in shown)]
    return Table("On the new rows", columns, rows, ["Their outcomes had no part in choosing the cures."])
