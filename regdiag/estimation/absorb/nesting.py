"""Effects and clusters: which terms lie within the clusters, and what the others add."""

from collections.abc import Sequence

import numpy as np

from regdiag.design.blocks import Block
from regdiag.engine.columns import gram
from regdiag.engine.groups import is_fixed_within
from regdiag.engine.plans import Plan, all_of
from regdiag.errors import Undefined, UserError
from regdiag.estimation.absorb.absorption import Absorption, absorption_of
from regdiag.estimation.absorb.demeaning import demean
from regdiag.estimation.absorb.effects import reciprocal
from regdiag.estimation.basis import Values, weighted
from regdiag.numerics.arrays import Floats, times
from regdiag.numerics.labels import keys_of
from regdiag.sources.frame import Field

_MOST_COLUMNS = 200
_SINGULAR = 1e-10


def _is_nested(within: Absorption, place: int, cluster: Field) -> Plan[bool]:
    """Whether each level's rows are all in one cluster."""
    term, fields = within.terms[place], [absorbed.columns for absorbed in within.terms]
    if cluster in term.columns:
        return True
    if (cluster,) in fields and place not in within.structure.slopes:
        return within.structure.is_spanned(fields.index((cluster,)), by=place)

    def keys(block: Block) -> Floats:
        labels = block.frame.columns[cluster]
        return block.remember((cluster, "keys"), lambda: (keys_of(labels) >> np.uint64(11)).astype(float))

    return (yield from is_fixed_within(term.codes, keys, term.count))


def crossing_terms(within: Absorption, clusters: Sequence[Field]) -> Plan[list[int]]:
    """The terms that are nested in none of the cluster columns."""
    nested = yield from all_of(
        [all_of([_is_nested(within, term, cluster) for cluster in clusters]) for term in range(len(within.terms))]
    )
    return [term for term, answers in enumerate(nested) if not any(answers)]


def df_beside_clusters(df_residual: int, within: Absorption | None, clusters: Sequence[Field]) -> Plan[int]:
    """For cr1's factor, in which the effects count for the rank of those that cross clusters, or 1 for the constant."""
    if within is None:
        return df_residual
    return df_residual + within.rank - max(1, within.structure.rank((yield from crossing_terms(within, clusters))))


def crossing_columns(within: Absorption, cluster: Field) -> Plan[Values | None]:
    """Weighted, orthonormal columns for what the terms that cross the clusters add to those that are nested."""
    crossing, weighting = (yield from crossing_terms(within, [cluster])), within.weighting
    nested = [term for term in range(len(within.terms)) if term not in crossing]
    adding = [
        term
        for term in within.structure.needed(crossing)
        if not any(within.structure.is_spanned(term, by) for by in nested)
    ]
    if not adding:
        return None
    terms = [within.terms[term] for term in adding]
    starts = np.cumsum([0, *(term.count for term in terms)])
    too_many = Undefined(f"the effects that cross the clusters have {starts[-1]:,} levels")
    if starts[-1] > _MOST_COLUMNS:
        raise too_many
    scales = np.sqrt(reciprocal(np.concatenate([within.weights[term] for term in adding])))
    first = int(bool(nested) and adding[0] not in within.structure.slopes)  # the nested terms span the constant

    def dummies(block: Block) -> Floats:
        columns = np.zeros((len(block), starts[-1]), order="F")
        for term, start in zip(terms, starts, strict=False):
            places = term.codes(block) + start
            columns[np.arange(len(block)), places] = scales[places] * term.entries(block)
        return columns[:, first:]

    columns: Values = dummies
    if nested:
        inside = yield from absorption_of([within.terms[term] for term in nested], weighting)
        try:
            columns = demeaned = yield from demean(inside, dummies)
        except UserError:
            raise too_many from None
        products = demeaned.gram
    else:
        products = yield from gram(lambda block: weighted(dummies(block), weighting, block))
    values, vectors = np.linalg.eigh(products)
    whitener = vectors[:, values > _SINGULAR] / np.sqrt(values[values > _SINGULAR])
    return lambda block: weighted(times(columns(block), whitener), weighting, block)
