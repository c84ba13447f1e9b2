"""The JSON fields of a search."""

from collections.abc import Sequence
from typing import Any

from regdiag.selection.agreement import Opinion
from regdiag.selection.results import ScoredModel
from regdiag.selection.search import Search


def search_fields(found: Search, opinions: Sequence[Opinion]) -> dict[str, Any]:
    settings, result, split = found.settings, found.result, found.split
    space = result.selected.space
    fields: dict[str, Any] = {
        "search": {
            "method": settings.method,
            "criterion": settings.criterion,
            "models_evaluated": result.evaluated,
            "exact": result.is_exact,
            "kept": [space.labels[term] for term in sorted(found.kept)],
            "folds": split.count if split else None,
            "focus": settings.focus,
            "alpha": settings.alpha if settings.method == "gts" else None,
        },
        "selected": _model(result.selected),
        "models": [
            {"rank": rank, **_model(model), "distance": distance}
            for rank, (model, distance) in enumerate(zip(result.models, found.distances, strict=True), 1)
        ],
        "steps": [
            {"step": i, "action": step.action, "term": step.term, "score": step.after.score, "p_value": step.p_value}
            for i, step in enumerate(result.steps, 1)
        ],
        "agreement": [
            {"name": opinion.name, "method": opinion.method, "terms": opinion.model.labels} for opinion in opinions
        ],
    }
    if path := result.path:
        fields["selected"]["lambda"] = path.chosen.lambda_
        fields["path"] = [
            {
                "lambda": point.lambda_,
                "terms": point.model.labels,
                "k": point.model.k,
                "score": point.model.score,
                "coefficients": dict(zip(space.layout.names, (point.coefficients + 0.0).tolist(), strict=True)),
            }
            for point in path.points
        ]
    if average := result.average:
        for record, weight in zip(fields["models"], average.weights, strict=True):
            record["weight"] = weight
        shares = zip(space.labels, average.inclusion.tolist(), strict=True)
        fields["inclusion"] = [{"term": term, "probability": share} for term, share in shares]
    return fields


def _model(model: ScoredModel) -> dict[str, Any]:
    return {
        "terms": model.labels,
        "formula": model.formula,
        "k": model.k,
        "score": model.score,
        "undefined": model.undefined or None,
    }
