"""The runners-up. Terms go down and models across, so that the width does not grow with the terms."""

import math
from collections.abc import Sequence

from regdiag.formatting import listing, number
from regdiag.report import Cell, Column, Table
from regdiag.selection.criteria import TITLES
from regdiag.selection.search import CLOSE_SCORES, Search
from regdiag.selection.settings import LIKELIHOOD_CRITERIA

_PRESENT, _ABSENT = "x", "·"
_MOST_SHARED_ROWS = 8


def model_table(found: Search) -> list[Table]:
    if len(found.result.models) < 2:
        return []
    return [_candidates(found) if found.settings.method == "compare" else _grid(found)]


def spell_score(score: float, criterion: str) -> str:
    """Likelihood criteria and Cp matter by their differences, and so keep their decimals however large they are."""
    return f"{score:.2f}" if criterion in (*LIKELIHOOD_CRITERIA, "cp") and math.isfinite(score) else number(score, 4)


def _grid(found: Search) -> Table:
    settings, models, average = found.settings, found.result.models, found.result.average
    space = models[0].space
    present = frozenset().union(*(model.terms for model in models))
    shared = present.intersection(*(model.terms for model in models))
    folded = shared if len(shared) > _MOST_SHARED_ROWS else frozenset()
    heading, gaps = _gaps(found)
    rows: list[Sequence[Cell]] = [
        [space.labels[term], *(_PRESENT if term in model.terms else _ABSENT for model in models)]
        for term in sorted(present - folded)
    ]
    rows += [["coefficients", *(model.k for model in models)], [heading, *gaps]]
    if average:
        rows.append(["weight", *(f"{weight:.0%}" for weight in average.weights)])
    notes = [
        f"In {which} of these: {listing([space.labels[term] for term in sorted(terms)], limit)}."
        for which, terms, limit in (("all", folded, len(folded)), ("none", space.full - present, 12))
        if terms
    ]
    columns = [Column("model", "text"), *(Column(str(rank), "integer") for rank in range(1, len(models) + 1))]
    title = (
        "Models on the way"
        if settings.method == "gts"
        else "The best models" + ("" if found.result.is_exact else " seen")
    )
    return Table(title, columns, rows, [*notes, *_remarks(found)])


def _candidates(found: Search) -> Table:
    settings, models = found.settings, found.result.models
    heading, gaps = _gaps(found)
    columns = [Column("formula", "text"), Column("k", "integer"), Column(TITLES[settings.criterion]), Column(heading)]
    rows: list[Sequence[Cell]] = [
        [model.formula, model.k, None if model.undefined else spell_score(model.score, settings.criterion), gap]
        for model, gap in zip(models, gaps, strict=True)
    ]
    notes = _remarks(found)
    if len({model.space.equation.response for model in found.result.trail}) > 1:
        notes.append("The score of a logged response includes its Jacobian, so all are on one scale.")
    return Table("Candidates", columns, rows, notes)


def _gaps(found: Search) -> tuple[str, list[Cell]]:
    """In units that take few digits."""
    settings, best = found.settings, found.result.selected.score
    heading, unit = "behind by", 1.0
    if settings.criterion in ("cv", "loo", "fic"):
        heading, unit = "% behind", best / 100 or math.nan
    elif settings.criterion == "adj-r2":
        heading, unit = "points behind", 0.01
    gaps = [distance / unit for distance in found.distances]
    decimals = 1 if any(abs(gap) >= 0.3 for gap in gaps) else 2
    return heading, [None if math.isnan(gap) else f"{gap:+z.{decimals if abs(gap) < 9.95 else 0}f}" for gap in gaps]


def _remarks(found: Search) -> list[str]:
    reasons = dict.fromkeys(model.undefined for model in found.result.models if model.undefined)
    remarks = [f"A model without a score: {reason}." for reason in reasons]
    if found.has_close_rival:
        title = TITLES[found.settings.criterion]
        remarks.append(f"The data can hardly tell apart models whose {title} is within {CLOSE_SCORES}.")
    return remarks
