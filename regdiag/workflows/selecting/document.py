"""The JSON fields of a search."""

from collections.abc import Sequence
from typing import Any

from regdiag.selection.agreement import Opinion
from regdiag.selection.outcome import Scored
from regdiag.selection.search import Search
from regdiag.selection.wishes import Wishes


def search_fields(found: Search, opinions: Sequence[Opinion]) -> dict[str, Any]:
    wishes, outcome, split = found.wishes, found.outcome, found.split
    space, best = outcome.selected.space, outcome.selected.score
    fields: dict[str, Any] = {
        "search": {
            "method": wishes.method,
            "criterion": wishes.criterion,
            "models_evaluated": outcome.evaluated,
            "exact": outcome.is_exact,
            "kept": [space.labels[term] for term in sorted(found.kept)],
            "folds": split.count if split else None,
            "focus": wishes.focus,
            "alpha": wishes.alpha if wishes.method == "gts" else None,
        },
        "selected": _model(outcome.selected),
        "models": [
            {"rank": rank, **_model(model), "distance": distance(model.score, best, wishes)}
            for rank, model in enumerate(outcome.models, 1)
        ],
        "steps": [
            {"step": i, "action": step.action, "term": step.term, "score": step.after.score, "p_value": step.p_value}
            for i, step in enumerate(outcome.steps, 1)
        ],
        "agreement": [{"name": each.name, "method": each.method, "terms": each.model.labels} for each in opinions],
    }
    if path := outcome.path:
        fields["selected"]["lambda"] = path.chosen.strength
        fields["path"] = [
            {
                "lambda": point.strength,
                "terms": point.model.labels,
                "k": point.model.k,
                "score": point.model.score,
                "coefficients": dict(zip(space.layout.names, (point.coefficients + 0.0).tolist(), strict=True)),
            }
            for point in path.points
        ]
    if average := outcome.average:
        for record, weight in zip(fields["models"], average.weights, strict=True):
            record["weight"] = weight
        shares = zip(space.labels, average.inclusion.tolist(), strict=True)
        fields["inclusion"] = [{"term": term, "probability": share} for term, share in shares]
    return fields


def distance(score: float, best: float, wishes: Wishes) -> float:
    """How much worse than the selected model's score."""
    return best - score if wishes.criterion == "adj-r2" else score - best


def _model(model: Scored) -> dict[str, Any]:
    return {
        "terms": model.labels,
        "formula": model.formula,
        "k": model.k,
        "score": model.score,
        "undefined": model.undefined or None,
    }
