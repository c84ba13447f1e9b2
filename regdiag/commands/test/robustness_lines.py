"""What the screen says of what no test can find."""

import math
from collections.abc import Iterator, Sequence

from regdiag.formatting import number, percent, sentence
from regdiag.influence.sensitivity import Removal
from regdiag.report import Cell, Column, Section, Table
from regdiag.robustness.clusters import Clusters
from regdiag.robustness.controls import Controls
from regdiag.robustness.omitted import Omitted
from regdiag.robustness.parts import Robustness

_TITLE = "What no test can find"


def robustness_sections(found: Sequence[Robustness], n: int, alpha: float) -> list[Section]:
    """A line for each part of one effect, or a row for each of several effects."""
    if len(found) != 1:
        return _table(found)
    lines = list(_lines(found[0], n, alpha))
    return [Table("", [Column("as given", "text"), Column(_TITLE, "text")], lines)] if lines else []


def _lines(found: Robustness, n: int, alpha: float) -> Iterator[list[Cell]]:
    if found.omitted:
        yield ["omitted", _omitted(found.omitted, found.estimate)]
    if found.controls and len(found.controls.estimates) > 1:
        yield ["controls", _controls(found.controls)]
    if found.clusters:
        yield ["clusters", _clusters(found.clusters)]
    if found.rows:
        yield ["rows", _rows(*found.rows, n, alpha)]


def _omitted(omitted: Omitted, given: float) -> str:
    line = f"Erased at partial R² {percent(omitted.robustness_value)}"
    possible = [benchmark for benchmark in omitted.benchmarks if not math.isnan(benchmark.estimate)]
    if not possible:
        return f"{line}."
    worst = max(possible, key=lambda benchmark: abs(benchmark.estimate - given))
    return f"{line}; a cause like {worst.term} gives {number(worst.estimate)}."


def _controls(controls: Controls) -> str:
    record = controls.record()
    models = f"{record['models']:,} {'' if controls.is_exact else 'sampled '}sets of them"
    # Rounding must not make a sign that sometimes changes look settled.
    signs = "all" if record["same_sign"] == 1 else percent(min(record["same_sign"], 0.99))
    return f"{number(record['low'])} to {number(record['high'])} over {models}; {signs} keep its sign."


def _clusters(clusters: Clusters) -> str:
    if math.isnan(clusters.estimate):
        return f"It cannot be estimated without {clusters.column} = {clusters.cluster}."
    span = f"{number(clusters.low)} to {number(clusters.high)}"
    return f"{span} without one; {clusters.column} = {clusters.cluster} moves it most."


def _rows(sign: Removal | None, significance: Removal | None, n: int, alpha: float) -> str:
    def rows(removal: Removal) -> str:
        return f"{len(removal.positions):,} ({percent(len(removal.positions) / n)})"

    clauses = []
    if sign and significance and significance.p_value < alpha and len(sign.positions) == len(significance.positions):
        return f"Without {rows(sign)} it changes sign, and is significant."
    if significance:
        clauses.append(f"without {rows(significance)} it is {'' if significance.p_value < alpha else 'in'}significant")
    if sign:
        clauses.append(
            f"without {len(sign.positions):,} it changes sign" if clauses else f"without {rows(sign)} it changes sign"
        )
    if not clauses:
        return "No set of up to 10% of the rows was found that overturns it."
    return sentence("; ".join(clauses))


def _table(found: Sequence[Robustness]) -> list[Section]:
    def cells(effect: Robustness) -> list[Cell]:
        omitted, controls, clusters = effect.omitted, effect.controls, effect.clusters
        return [
            omitted.robustness_value if omitted else None,
            *(controls.estimates[[0, -1]] if controls and len(controls.estimates) > 1 else (None, None)),
            *((clusters.low, clusters.high) if clusters else (None, None)),
            min((len(removal.positions) for removal in effect.rows or () if removal), default=None),
        ]

    columns = [*map(Column, ("omitted R²", "controls low", "high", "clusters low", "high")), Column("rows", "integer")]
    rows = list(map(cells, found))
    shown = [j for j in range(len(columns)) if any(row[j] is not None for row in rows)]
    named = [[effect.term, *(row[j] for j in shown)] for effect, row in zip(found, rows, strict=True)]
    return [Table(_TITLE, [Column("effect", "text"), *(columns[j] for j in shown)], named)] if shown else []
