"""The plots of `select`: the criterion by model size, a penalty's path, and inclusion probabilities."""

import math
from collections.abc import Sequence

import numpy as np

from regdiag.figures import DotChart, Figure, Line, Plot, Points, Rule
from regdiag.selection.criteria import TITLES
from regdiag.selection.greedy import forward_trail
from regdiag.selection.results import PenaltyPath, ScoredModel
from regdiag.selection.search import Search

_NAMED_PATHS = 8


def select_figures(found: Search) -> list[Figure]:
    result = found.result
    space, title = result.selected.space, TITLES[found.settings.criterion]
    if result.path:
        return _along_path(result.path, space.layout.names, title)
    figures = _by_size(found, title)
    if result.average and space.labels:
        order = np.argsort(-result.average.inclusion, kind="stable")
        names, shares = [space.labels[i] for i in order], result.average.inclusion[order].tolist()
        figures.insert(0, DotChart("Inclusion probabilities", "weight of the models with the term", names, shares))
    return figures


def _by_size(found: Search, title: str) -> list[Figure]:
    result = found.result
    listed = [model for model in result.models if not math.isnan(model.score)]
    if not listed:
        return []
    layers: list[Line | Points] = []
    if result.trail and found.settings.method != "compare":
        layers.append(Line(*_sizes_and_scores(result.trail), "path of the search"))
    elif found.scorer:
        # The exact search rules out most sizes unseen, so a forward search draws the curve for it.
        layers.append(Line(*_sizes_and_scores(list(forward_trail(found.scorer))), "forward selection"))
    layers.append(Points(*_sizes_and_scores(listed)))
    if not result.selected.undefined:
        layers.append(Points(*_sizes_and_scores([result.selected]), ["selected"]))
    return [Plot(f"{title[0].upper()}{title[1:]} by model size", "coefficients", title, layers, "integer")]


def _sizes_and_scores(models: Sequence[ScoredModel]) -> tuple[list[int], list[float]]:
    return [model.k for model in models], [model.score for model in models]


def _along_path(path: PenaltyPath, names: Sequence[str], title: str) -> list[Figure]:
    points = [point for point in path.points if point.lambda_ > 0]
    if len(points) < 2:
        return []
    lambdas = [point.lambda_ for point in points]
    chosen = [Rule("x", path.chosen.lambda_, "chosen λ")] if path.chosen.lambda_ > 0 else []
    curves = np.array([point.standardised for point in points]).T
    moving = [j for j in np.argsort(-np.abs(path.chosen.standardised), kind="stable") if curves[j].any()]
    named = [j for j in moving[:_NAMED_PATHS] if path.chosen.standardised[j]]
    lines = [Line(lambdas, curves[j], names[j] if j in named else "") for j in moving]
    scores = Line(lambdas, [point.model.score for point in points])
    return [
        Plot("Penalty path", "λ", "coefficient per sd", [*lines, *chosen], "log"),
        Plot(f"{title[0].upper()}{title[1:]} along the path", "λ", title, [scores, *chosen], "log"),
    ]
