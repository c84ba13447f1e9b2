"""Predictions on the screen."""

from collections.abc import Sequence
from typing import Any

from regdiag.formatting import agree, listing
from regdiag.language.kinds import unwrapped
from regdiag.prediction.predictor import Predictor
from regdiag.report import Column, Section, Table
from regdiag.traits import Trait

Record = dict[str, Any]


def prediction_tables(records: Sequence[Record], total_rows: int, predictor: Predictor) -> list[Section]:
    """`records` are the first of the rows."""
    spec, first = predictor.design.spec, records[0]
    corner = spec.model_text.time if "time" in first and first.get("id") == first["time"] else None

    def table(title: str, headings: dict[str, str], notes: Sequence[str]) -> Table:
        shown = {key: heading for key, heading in headings.items() if key in first}
        rows = [
            [f"{name_of_row(record)} !" if record["extrapolation"] else name_of_row(record), *map(record.get, shown)]
            for record in records
        ]
        return Table(title, [Column(corner or "row", "text"), *map(Column, shown.values())], rows, notes)

    share, limits = f"{100 * predictor.level:g}%", {"forecast_low": "forecast low", "forecast_high": "high"}
    notes = [f"The first {share} limits are for the mean, and the second for a single outcome."]
    if not predictor.has_forecast_intervals:
        limits, what = {}, "probability" if predictor.has(Trait.BINARY) else "expected count"
        what = "mean share" if predictor.has(Trait.SHARES) and not spec.trials else what
        what = f"{tau:g} quantile" if (tau := predictor.forecaster.quantile) else what
        notes = [f"The prediction and its {share} limits are for the {what}."]
    if predictor.interval != "normal":
        scaled = ", scaled by their spread" if predictor.interval == "adaptive" else ""
        notes.append(f"Forecast limits come from the residuals' quantiles{scaled}.")
    if any(record["extrapolation"] for record in records):
        notes.append("! Extrapolation: farther out than any fitted row.")
    names = [name_of_row(record) for record in records if record.get("new_level") and not record["reason"]]
    if spec.random and names:
        rows = f"{agree(len(names), 'row', 'rows')} {listing(names, limit=8)}"
        notes.append(f"In {rows}, the {spec.random.name} is new: it gets the levels' mean, with wider limits.")
    for reason in dict.fromkeys(record["reason"] for record in records if record["reason"]):
        names = [name_of_row(record) for record in records if record["reason"] == reason]
        notes.append(f"In {agree(len(names), 'row', 'rows')} {listing(names, limit=8)}, {reason}.")
    if total_rows > len(records):
        notes.append(
            f"These are the first {len(records):,} of {total_rows:,} rows. For all, write them as CSV or Parquet."
        )
    headings = {"prediction": "prediction", "std_error": "error", "conf_low": "mean low", "conf_high": "high"}
    if predictor.has(Trait.QUANTILE):
        headings |= {"conf_low": "low", "original_quantile": "in the data's units"}
    tables: list[Section] = [table("Predictions", headings | limits, notes)]
    original = {
        "original_median": "median",
        "original_mean": "mean",
        "original_low": "forecast low",
        "original_high": "high",
    }
    if "original_mean" in first:
        logged = unwrapped(spec.equation.response).children[0].text
        tables.append(table(f"With the log undone: {logged}", original, ["The mean uses Duan's smearing factor."]))
    elif "original_median" in first and predictor.response_column:
        tables.append(table(f"With the differences undone: {predictor.response_column.name}", original, []))
    return tables


def name_of_row(record: Record) -> str:
    """Its label, after any group and unit, or else its number."""
    name = " ".join(dict.fromkeys(filter(None, [record.get("unit"), record.get("id")]))) or str(record["row"])
    return f"{record['group']} {name}" if record.get("group") else name
