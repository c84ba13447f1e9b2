"""What AIC, BIC and general-to-specific each choose. Where they differ, the data do not settle the model."""

from dataclasses import dataclass

from regdiag.estimation.covariance import CovarianceChoice
from regdiag.selection.criteria import Criterion
from regdiag.selection.general_to_specific import general_to_specific
from regdiag.selection.greedy import greedy_search
from regdiag.selection.outcome import Outcome, Scored
from regdiag.selection.scoring import Scorer
from regdiag.selection.subsets import best_subsets
from regdiag.selection.tree import MOST_FREE_TERMS, OutOfReach
from regdiag.selection.wishes import Wishes

# A second opinion must not take much longer than the search that was asked for.
_MOST_WORK = 4e7
_MOST_COLUMNS = 200


@dataclass(frozen=True)
class Opinion:
    name: str
    """aic, bic or gts."""
    method: str
    model: Scored


def second_opinions(scorer: Scorer, wishes: Wishes, outcome: Outcome, choice: CovarianceChoice) -> list[Opinion]:
    problem, space = scorer.problem, scorer.space
    is_modest = 0 < len(space.free) <= MOST_FREE_TERMS and space.layout.width <= _MOST_COLUMNS
    if not is_modest or problem.full.k >= problem.n or problem.full.rss <= problem.floor:
        return []
    by = {name: Scorer(scorer.sample, problem, Criterion.of(name, problem)) for name in ("aic", "bic")}

    def best_by(name: str) -> Opinion:
        if (wishes.method, wishes.criterion) == ("subsets", name):
            return Opinion(name, "subsets", outcome.selected)
        try:
            return Opinion(name, "subsets", best_subsets(by[name], 1, _MOST_WORK).selected)
        except OutOfReach:
            return Opinion(name, "stepwise", greedy_search(by[name], "stepwise", 1).selected)

    tested = outcome if wishes.method == "gts" else general_to_specific(by["bic"], choice, wishes.alpha, 1)
    return [best_by("aic"), best_by("bic"), Opinion("gts", "gts", tested.selected)]
