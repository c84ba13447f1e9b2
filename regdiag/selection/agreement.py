"""What AIC, BIC and general-to-specific each choose. Where they differ, the data do not settle the model."""

from msgspec import Struct

from regdiag.estimation.covariance import CovarianceChoice
from regdiag.selection.criteria import Criterion
from regdiag.selection.general_to_specific import general_to_specific
from regdiag.selection.greedy import greedy_search
from regdiag.selection.results import ScoredModel
from regdiag.selection.scoring import Scorer
from regdiag.selection.search import Search
from regdiag.selection.subsets import best_subsets
from regdiag.selection.tree import MOST_FREE_TERMS, OutOfReach

# A second opinion must not take much longer than the search that was asked for.
_MOST_WORK = 4e7
_MOST_COLUMNS = 200
_MOST_CELLS_REREAD = 5e7


class Opinion(Struct, frozen=True):
    name: str
    """aic, bic or gts."""
    method: str
    """subsets or gts; or stepwise or classical-gts, which stand in for them where they would take long."""
    model: ScoredModel


def second_opinions(found: Search, choice: CovarianceChoice) -> list[Opinion]:
    """None where the search did not pick a subset of one formula's terms, or the others would take long."""
    scorer, settings, result = found.scorer, found.settings, found.result
    if scorer is None or result.has_own_coefficients:
        return []
    problem, space = scorer.problem, scorer.space
    is_modest = 0 < len(space.free) <= MOST_FREE_TERMS and space.layout.width <= _MOST_COLUMNS
    if not is_modest or problem.fits_exactly:
        return []
    by = {name: Scorer(scorer.sample, Criterion.of(name, problem), problem) for name in ("aic", "bic")}

    def best_by(name: str) -> Opinion:
        if (settings.method, settings.criterion) == ("subsets", name):
            return Opinion(name, "subsets", result.selected)
        try:
            return Opinion(name, "subsets", best_subsets(by[name], 1, _MOST_WORK).selected)
        except OutOfReach:
            return Opinion(name, "stepwise", greedy_search(by[name], "stepwise", 1).selected)

    def by_tests() -> Opinion:
        if settings.method == "gts":
            return Opinion("gts", "gts", result.selected)
        is_slow = choice.is_robust and problem.n * space.layout.width * len(space.free) > _MOST_CELLS_REREAD
        tested = general_to_specific(by["bic"], CovarianceChoice() if is_slow else choice, settings.alpha, 1)
        return Opinion("gts", "classical-gts" if is_slow else "gts", tested.selected)

    return [best_by("aic"), best_by("bic"), by_tests()]
