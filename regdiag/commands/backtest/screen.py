"""A backtest on the screen."""

from collections.abc import Mapping
from typing import Any

from regdiag.phrasing import count, percent
from regdiag.report import Cell, Column, Finding, Findings, Paragraph, Section, Table

_FIGURES = {"mean_error": "mean error", "rmse": "RMSE", "mae": "MAE", "r_squared": "R²", "auc": "AUC", "brier": "Brier"}


def backtest_sections(document: Mapping[str, Any]) -> list[Section]:
    """From the JSON report."""
    summary, (verdict,) = document["backtest"], document["assumptions"]
    notes = ["An error is the outcome less its forecast, made one step ahead."]
    if summary.get("coverage") is not None:
        notes.append(
            f"The {100 * document['level']:g}% intervals hold {percent(summary['coverage'])} of the outcomes; "
            f"{summary['below']:,} fell below and {summary['above']:,} above."
        )
    if summary["extrapolated"]:
        notes.append(f"{count(summary['extrapolated'], 'row')} lay farther out than any fitted row.")
    shown = {key: heading for key, heading in _FIGURES.items() if key in summary}
    columns = [Column("new rows", "text"), *map(Column, shown.values())]
    accuracy = Table("Forecasts", columns, [[f"{summary['n']:,}", *map(summary.get, shown)]], notes)
    tests = document["tests"]
    rows: list[list[Cell]] = [
        [test["name"], _symbol(test), test["statistic"], test["p_value"], test["p_adjusted"]] for test in tests
    ]
    notes = [f"{test['name']} was skipped: {test['skipped']}." for test in tests if test["skipped"]]
    if verdict["status"] != "violated" and any(test["reject"] for test in tests):
        notes.append("These tests assume independent, normal errors. The verdict does not, and so can differ.")
    elif verdict["status"] == "violated":
        notes.append("The verdict rests on tests of the level, each slope and the spread that allow for heavy tails.")
    columns = [Column("test", "text"), Column("distribution", "text"), Column("statistic")]
    return [
        Findings([Finding(verdict["status"], verdict["name"], verdict["finding"])]),
        accuracy,
        Table("Tests", [*columns, Column("p", "p"), Column("Holm p", "p")], rows, notes),
        Paragraph(document["conclusion"]),
    ]


def _symbol(test: Mapping[str, Any]) -> str:
    if test["skipped"]:
        return "skipped"
    return f"{test['distribution'].replace('chi2', 'χ²')}({', '.join(map(str, test['df']))})"
