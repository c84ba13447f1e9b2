"""How the model was found, in words: the search, its steps, and what other rules would choose."""

import math
from collections.abc import Sequence

from regdiag.commands.select.grid import spell_score
from regdiag.formatting import count, listing, number
from regdiag.report import Cell, Column, Paragraph, Table
from regdiag.selection.agreement import Opinion
from regdiag.selection.criteria import TITLES
from regdiag.selection.results import ScoredModel
from regdiag.selection.search import Search

_FOLDS = {
    "random": "random folds",
    "time": "consecutive folds",
    "cluster": "folds of whole clusters",
    "level": "folds of whole absorbed levels",
    "column": "folds",
}
_STAND_INS = {"stepwise": " (by a stepwise search)", "classical-gts": " (with classical errors)"}


def how_found(found: Search) -> Paragraph:
    settings, selected = found.settings, found.result.selected
    sentences = [_method(found)]
    if not selected.undefined:
        basis = f" over {found.split.count} {_FOLDS[found.split.kind]}" if found.split else ""
        basis += f" for {settings.focus}" if settings.focus else ""
        score = spell_score(selected.score, settings.criterion)
        sentences.insert(0, f"Its {TITLES[settings.criterion]}{basis} is {score}.")
    if found.kept:
        sentences.append(
            f"Kept throughout: {listing([selected.space.labels[term] for term in sorted(found.kept)], 8)}."
        )
    return Paragraph(" ".join(sentences))


def step_table(found: Search) -> list[Table]:
    result, criterion = found.result, found.settings.criterion
    if not result.steps:
        return []
    is_tested = found.settings.method == "gts"

    def row(move: str, model: ScoredModel, p_value: float) -> list[Cell]:
        cells: list[Cell] = [move, model.k, None if model.undefined else spell_score(model.score, criterion)]
        return [*cells, p_value] if is_tested else cells

    rows = [row("(start)", result.trail[0], math.nan)]
    rows += [row(f"{step.action} {step.term}", step.after, step.p_value) for step in result.steps]
    columns = [Column("step", "text"), Column("k", "integer"), Column(TITLES[criterion])]
    notes = []
    if is_tested:
        columns.append(Column("p", "p"))
        if any(math.isnan(step.p_value) for step in result.steps):
            notes.append("A term without a p is aliased: the others explain it.")
    return [Table("Steps", columns, rows, notes)]


def agreement(opinions: Sequence[Opinion], selected: ScoredModel, alpha: float) -> list[Paragraph]:
    if not opinions:
        return []
    by_model: dict[ScoredModel, list[str]] = {}
    for opinion in opinions:
        model = next((model for model in by_model if model.terms == opinion.model.terms), opinion.model)
        name = f"general-to-specific at {alpha:g}" if opinion.name == "gts" else TITLES[opinion.name]
        by_model.setdefault(model, []).append(name + _STAND_INS.get(opinion.method, ""))
    sentences = [
        f"{listing(names)} {'chooses' if len(names) == 1 else 'choose'} {_difference(model, selected)}."
        for model, names in sorted(by_model.items(), key=lambda item: item[0].terms != selected.terms)
    ]
    verdict = "The usual rules agree." if len(by_model) == 1 else "The usual rules disagree."
    return [Paragraph(" ".join([verdict, *(sentence[0].upper() + sentence[1:] for sentence in sentences)]))]


def _difference(model: ScoredModel, selected: ScoredModel) -> str:
    changes = [
        f"{word} {listing([model.space.labels[term] for term in sorted(terms)], 6)}"
        for word, terms in (("plus", model.terms - selected.terms), ("without", selected.terms - model.terms))
        if terms
    ]
    return " ".join(["this model", ", and ".join(changes)]).strip()


def _method(found: Search) -> str:
    settings, result = found.settings, found.result
    models, terms = count(result.evaluated, "model"), count(len(result.selected.space.free), "term")
    if path := result.path:
        tuning = "as given" if settings.lambda_ is not None else f"the best of {len(path.points)} on the path"
        local = "" if settings.method == "lasso" else " The penalty is not convex, so the minimum may be a local one."
        return f"{settings.method.upper()} with λ = {number(path.chosen.lambda_, 4)}, {tuning}.{local}"
    if result.average and result.trail:
        weights = "Mallows'" if settings.criterion == "cp" else "the jackknife's"
        return f"The average is over the {count(result.evaluated, 'ordered model')}, with {weights} weights."
    descriptions = {
        "subsets": f"It is the exact best among all subsets of {terms}; the search had to look at {models}.",
        "average": f"The average is over all subsets of {terms}, weighted by exp(−{TITLES[settings.criterion]}/2).",
        "ordered": f"It is the best of the {models} that take the terms in order.",
        "compare": f"It is the best of {count(result.evaluated, 'candidate')}, all fitted to the same rows.",
        "gts": (
            f"Terms were dropped, least significant first, until every one that could go had p < {settings.alpha:g}."
        ),
    }
    greedy = f"The search took {count(len(result.steps), 'step')} and saw {models}, so a better one may exist."
    return descriptions.get(settings.method, greedy)
