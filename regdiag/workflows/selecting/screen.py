"""How the model was found, in words: the search, its steps, and what other rules would choose."""

import math
from collections.abc import Sequence

from regdiag.phrasing import count, listing, number
from regdiag.report import Cell, Column, Paragraph, Table
from regdiag.selection.agreement import Opinion
from regdiag.selection.criteria import TITLES
from regdiag.selection.outcome import Scored
from regdiag.selection.search import Search
from regdiag.workflows.selecting.grid import spell_score

_FOLDS = {
    "random": "random folds",
    "time": "consecutive folds",
    "cluster": "folds of whole clusters",
    "column": "folds",
}
_STAND_INS = {"stepwise": " (by a stepwise search)", "classical-gts": " (with classical errors)"}


def how_found(found: Search) -> Paragraph:
    wishes, selected = found.wishes, found.outcome.selected
    sentences = [_method(found)]
    if not selected.undefined:
        basis = f" over {found.split.count} {_FOLDS[found.split.kind]}" if found.split else ""
        basis += f" for {wishes.focus}" if wishes.focus else ""
        score = spell_score(selected.score, wishes.criterion)
        sentences.insert(0, f"Its {TITLES[wishes.criterion]}{basis} is {score}.")
    if found.kept:
        sentences.append(
            f"Kept throughout: {listing([selected.space.labels[term] for term in sorted(found.kept)], 8)}."
        )
    return Paragraph(" ".join(sentences))


def step_table(found: Search) -> list[Table]:
    outcome, criterion = found.outcome, found.wishes.criterion
    if not outcome.steps:
        return []
    is_tested = found.wishes.method == "gts"

    def row(move: str, model: Scored, p_value: float) -> list[Cell]:
        return [move, model.k, None if model.undefined else spell_score(model.score, criterion), *[p_value] * is_tested]

    rows = [row("(start)", outcome.trail[0], math.nan)]
    rows += [row(f"{step.action} {step.term}", step.after, step.p_value) for step in outcome.steps]
    columns = [
        Column("step", "text"),
        Column("k", "integer"),
        Column(TITLES[criterion]),
        *[Column("p", "p")] * is_tested,
    ]
    has_aliased = is_tested and any(math.isnan(step.p_value) for step in outcome.steps)
    return [Table("Steps", columns, rows, ["A term without a p is aliased: the others explain it."] * has_aliased)]


def agreement(opinions: Sequence[Opinion], selected: Scored, alpha: float) -> list[Paragraph]:
    if not opinions:
        return []
    camps: dict[Scored, list[str]] = {}
    for opinion in opinions:
        model = next((model for model in camps if model.terms == opinion.model.terms), opinion.model)
        name = f"general-to-specific at {alpha:g}" if opinion.name == "gts" else TITLES[opinion.name]
        camps.setdefault(model, []).append(name + _STAND_INS.get(opinion.method, ""))
    sentences = [
        f"{listing(names)} {'chooses' if len(names) == 1 else 'choose'} {_difference(model, selected)}."
        for model, names in sorted(camps.items(), key=lambda camp: camp[0].terms != selected.terms)
    ]
    verdict = "The usual rules agree." if len(camps) == 1 else "The usual rules disagree."
    return [Paragraph(" ".join([verdict, *(each[0].upper() + each[1:] for each in sentences)]))]


def _difference(model: Scored, selected: Scored) -> str:
    changes = [
        f"{word} {listing([model.space.labels[term] for term in sorted(terms)], 6)}"
        for word, terms in (("plus", model.terms - selected.terms), ("without", selected.terms - model.terms))
        if terms
    ]
    return " ".join(["this model", ", and ".join(changes)]).strip()


def _method(found: Search) -> str:
    wishes, outcome = found.wishes, found.outcome
    models, terms = count(outcome.evaluated, "model"), count(len(outcome.selected.space.free), "term")
    if path := outcome.path:
        tuning = "as given" if wishes.strength is not None else f"the best of {len(path.points)} on the path"
        local = "" if wishes.method == "lasso" else " The penalty is not convex, so the minimum may be a local one."
        return f"{wishes.method.upper()} with λ = {number(path.chosen.strength, 4)}, {tuning}.{local}"
    if outcome.average and outcome.trail:
        weights = "Mallows'" if wishes.criterion == "cp" else "the jackknife's"
        return f"The average is over the {count(outcome.evaluated, 'ordered model')}, with {weights} weights."
    descriptions = {
        "subsets": f"It is the exact best among all subsets of {terms}; the search had to look at {models}.",
        "average": f"The average is over all subsets of {terms}, weighted by exp(−{TITLES[wishes.criterion]}/2).",
        "ordered": f"It is the best of the {models} that take the terms in order.",
        "compare": f"It is the best of {count(outcome.evaluated, 'candidate')}, all fitted to the same rows.",
        "gts": f"Terms were dropped, least significant first, until every one that could go had p < {wishes.alpha:g}.",
    }
    greedy = f"The search took {count(len(outcome.steps), 'step')} and saw {models}, so a better one may exist."
    return descriptions.get(wishes.method, greedy)
