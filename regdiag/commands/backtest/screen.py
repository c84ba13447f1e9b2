"""A backtest on the screen."""

from collections.abc import Mapping, Sequence
from typing import Any

from regdiag.commands.shared.grading import Grades
from regdiag.formatting import count, distribution_symbol, listing, percent
from regdiag.report import Cell, Column, Finding, Findings, Paragraph, Section, Table

_FIGURES = {"mean_error": "mean error", "rmse": "RMSE", "mae": "MAE", "r_squared": "R²"}


def backtest_sections(document: Mapping[str, Any], grades: Grades | None) -> tuple[list[Section], list[Table]]:
    """From the JSON report. The second list is for the page alone."""
    forecasts, population = verdicts = document["assumptions"]
    sections: list[Section] = [
        Findings([Finding(found["status"], found["name"], found["finding"]) for found in verdicts])
    ]
    is_checked = bool(document["backtest"]["n"])
    if is_checked:
        sections.append(_accuracy(document, is_graded=bool(grades)))
        sections += [grades.discrimination_table(), grades.calibration_table()] if grades else []
    shifts = [_shifts(document["population"])] if document["population"] else []
    if population["status"] == "caution" or not is_checked:
        sections, shifts = [*sections, *shifts], []
    if is_checked and not document["dynamic"]:
        sections.append(_tests(document["tests"], forecasts["status"]))
    return [*sections, Paragraph(document["conclusion"])], shifts


def _accuracy(document: Mapping[str, Any], *, is_graded: bool) -> Table:
    summary = document["backtest"]
    notes = ["An error is the outcome less its forecast, made one step ahead."]
    if document["dynamic"]:
        notes = ["An error is the outcome less its forecast from the end of the fit."]
    if summary.get("coverage") is not None:
        notes.append(
            f"The {100 * document['level']:g}% intervals hold {percent(summary['coverage'])} of the outcomes; "
            f"{summary['below']:,} fell below and {summary['above']:,} above."
        )
    if summary["extrapolated"]:
        notes.append(f"{count(summary['extrapolated'], 'row')} lay farther out than any fitted row.")
    figures: dict[str, Cell] = {"unscored": summary["unscored"]} if summary["unscored"] else {}
    if "observed" in summary:
        observed = summary["observed"]
        figures |= {"events": int(observed)} if observed.is_integer() else {"total": observed}
        figures["expected"] = summary["expected"]
    if "check_loss" in summary:
        figures |= {
            "below": summary["below"],
            "expected": summary["expected_below"],
            "check loss": summary["check_loss"],
        }
    elif not is_graded:
        figures |= {heading: summary[key] for key, heading in _FIGURES.items()}
    columns = [Column(heading, "integer" if isinstance(cell, int) else "number") for heading, cell in figures.items()]
    rows = [[f"{summary['n']:,}", *figures.values()]]
    return Table("Forecasts", [Column("new rows", "text"), *columns], rows, notes[is_graded:])


def _shifts(shifts: Sequence[Mapping[str, Any]]) -> Table:
    columns = [Column("term", "text"), Column("stability index"), Column("p", "p")]
    return Table("Population", columns, [[shift["term"], shift["psi"], shift["p_value"]] for shift in shifts])


def _tests(tests: Sequence[Mapping[str, Any]], status: str) -> Table:
    rows: list[list[Cell]] = [
        [
            test["name"],
            distribution_symbol(test["distribution"], test["df"]),
            test["statistic"],
            test["p_value"],
            test["p_adjusted"],
        ]
        for test in tests
        if not test["skipped"]
    ]
    notes = [
        f"Skipped {listing([test['name'] for test in tests if test['skipped'] == reason])}: {reason}."
        for reason in dict.fromkeys(test["skipped"] for test in tests if test["skipped"])
    ]
    if status == "violated" or any(test["reject"] for test in tests):
        notes.append("The verdict rests on other tests, which allow for heavy tails and dependence.")
    columns = [Column("test", "text"), Column("distribution", "text"), Column("statistic")]
    return Table("Tests", [*columns, Column("p", "p"), Column("Holm p", "p")], rows, notes)
