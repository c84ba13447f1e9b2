"""The best of the nested models that the formula's order defines."""

from regdiag.selection.ranking import leaders
from regdiag.selection.results import SearchResult
from regdiag.selection.scoring import ModelScorer


def best_ordered(scorer: ModelScorer, top: int) -> SearchResult:
    models = scorer.each(scorer.space.nested_subsets())
    return SearchResult(leaders(models, scorer.criterion, top), len(models), is_exact=True, trail=models)
