"""Plots of a set of models."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from regdiag.commands.many.comparison import terms_of
from regdiag.commands.many.members import Member
from regdiag.commands.shared.request import Request
from regdiag.figures import Band, DotChart, Figure, Layer, Line, Plot, Scale
from regdiag.numerics.arrays import Floats

_MOST_PANELS = 6
_MOST_NAMES = 50
_MOST_LINES = 9
_MOST_POINTS = 2_000


def path_figures(windows: Sequence[Member], request: Request[Any], scale: Scale) -> tuple[list[Figure], str]:
    """Each coefficient over time: with its band if there is one series, and otherwise a line for each."""
    series: dict[str, list[Member]] = {}
    for member in windows:
        series.setdefault(" / ".join(member.parts[:-1]), []).append(member)
    return _paths(series, lambda member: member.time, f"{request.options.time} at the window's end", request, scale)


def _paths(
    series: Mapping[str, Sequence[Member]], x: Callable[[Member], Any], label: str, request: Request[Any], scale: Scale
) -> tuple[list[Figure], str]:
    terms, note = _shown_terms([member for members in series.values() for member in members])
    figures: list[Figure] = []
    for term in terms:
        layers: list[Layer] = []
        for name, members in list(series.items())[:_MOST_LINES]:
            shown = _thinned(members)
            along, (estimates, low, high) = list(map(x, shown)), _estimates(shown, term)
            if len(series) == 1:
                layers.append(Band(along, low, high, _interval(request)))
            layers.append(Line(along, estimates, name))
        figures.append(Plot(term, label, "estimate", layers, scale))
    if len(series) > _MOST_LINES:
        note += f" The lines are the first {_MOST_LINES} of {len(series):,}."
    return figures, note.strip()


def estimate_figures(members: Sequence[Member], request: Request[Any]) -> tuple[list[Figure], str]:
    """Each coefficient across the models: by name, or from the least to the greatest if they are many."""
    if variant := members[0].variant:
        series: dict[str, list[Member]] = {}
        for member in members:
            series.setdefault(member.series, []).append(member)
        return _paths(series, lambda member: member.variant and member.variant.value, variant.name, request, "linear")
    terms, note = _shown_terms(members)
    figures: list[Figure] = []
    for term in terms:
        having = [member for member in members if not np.isnan(member.get("estimate", term))]
        if len(having) <= _MOST_NAMES:
            estimates, low, high = _estimates(having, term).tolist()
            names, intervals = [member.name for member in having], list(zip(low, high, strict=True))
            figures.append(DotChart(term, f"estimate and {_interval(request)}", names, estimates, intervals))
            continue
        shown = _thinned(sorted(having, key=lambda member: member.get("estimate", term)))
        ranks, (estimates, low, high) = np.linspace(1, len(having), len(shown)), _estimates(shown, term)
        layers: list[Layer] = [Band(ranks, low, high, _interval(request)), Line(ranks, estimates)]
        figures.append(Plot(term, "models, by their estimate", "estimate", layers, "integer"))
    return figures, note


def verdict_figures(members: Sequence[Member]) -> list[Figure]:
    """How many models each assumption troubles; or for a backtest of a few, each one's figures."""
    summaries = {member.name: member.report().document.get("backtest") for member in members[: _MOST_NAMES + 1]}
    if len(members) <= _MOST_NAMES and any(summaries.values()):
        return _backtest_figures({name: summary for name, summary in summaries.items() if summary})
    checked = dict.fromkeys(
        name for member in members for name, status in member.statuses.items() if status != "not_checked"
    )
    counts = Counter(pair for member in members for pair in member.statuses.items())
    return [
        DotChart(title, f"models, of {len(members):,}", list(checked), [counts[name, status] for name in checked])
        for status, title in (("violated", "Violations"), ("caution", "Cautions"), ("ok", "No fault found"))
        if any(counts[name, status] for name in checked)
    ]


def _backtest_figures(summaries: Mapping[str, Mapping[str, Any]]) -> list[Figure]:
    return [
        DotChart(title, "on the new rows", list(summaries), [summary[key] for summary in summaries.values()])
        for key, title in (("mean_error", "Mean error"), ("rmse", "Root mean squared error"))
    ]


def _shown_terms(members: Sequence[Member]) -> tuple[list[str], str]:
    terms = terms_of(members)
    is_cut = len(terms) > _MOST_PANELS
    return terms[:_MOST_PANELS], f"The plots show the first {_MOST_PANELS} of {len(terms):,} terms." if is_cut else ""


def _thinned(members: Sequence[Member]) -> list[Member]:
    return [members[place] for place in np.unique(np.linspace(0, len(members) - 1, _MOST_POINTS).round().astype(int))]


def _estimates(members: Sequence[Member], term: str) -> Floats:
    return np.array([[member.get(key, term) for member in members] for key in ("estimate", "conf_low", "conf_high")])


def _interval(request: Request[Any]) -> str:
    return f"{100 * request.level:g}% interval"
