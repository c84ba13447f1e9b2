"""The R factors of many small groups at once, each on the columns that its own fit would have."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codebook import Level, levels_among
from regdiag.design.design import Design
from regdiag.design.layout import Layout
from regdiag.design.mask import Mask, RowCounts
from regdiag.design.missing_codes import holding_missing_codes
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.stacked import ResidualChecks, RunFactors, alike_in_size, columns_of, factor_groups
from regdiag.numerics.arrays import Ints
from regdiag.numerics.arrow import to_ints
from regdiag.records import replace
from regdiag.sources.frame import Field, Frame

HeldLevels: TypeAlias = tuple[tuple[Level, ...], ...]
"""Of each category in the model, those that occur in a group."""


class FactoredGroups(NamedTuple):
    """Groups that have the same levels, and are alike in size."""

    levels: HeldLevels
    groups: list[int]
    row_counts: list[RowCounts]
    factors: RunFactors
    worst_rows: Ints
    """The number of each one's row of largest Cook's distance."""


def factor_each(
    design: Design,
    mask: Mask | None,
    choice: CovarianceChoice,
    checked: Sequence[Field],
    frame: Frame,
    rows_of: Mapping[int, slice],
) -> list[FactoredGroups]:
    """Without any group that a single fit may refuse: its rows are few, or a `checked` column holds a code like -99."""
    used, counts = _masked(mask, frame, list(rows_of.values()))
    if not (counted := {group: own for group, own in zip(rows_of, counts, strict=True) if own.used}):
        return []
    groups, counts = np.array(list(counted)), list(counted.values())
    sizes = np.array([own.used for own in counts])
    starts, block, whole = np.cumsum(sizes) - sizes, Block(used, used.rows, {}), design.model.layout
    is_sound = np.ones(len(groups), bool)
    for field in checked:
        is_sound[holding_missing_codes(used.columns[field], starts)] = False
    labels = to_ints(used.columns[choice.clusters[0]].dictionary_encode().indices) if choice.clusters else None
    columns, found = columns_of(design, block), []
    for levels, members in _by_levels(whole, block, sizes):
        if (layout := layout_with(design, levels)) is None:
            continue
        lines = [*map(whole.names.index, layout.names), whole.width] if layout.width < whole.width else slice(None)
        sound = members[is_sound[members] & (sizes[members] > layout.width + 1)]
        for alike in alike_in_size(sizes[sound].tolist(), layout.width + 1, choice):
            places = sound[alike]
            factors = factor_groups(columns, starts[places], sizes[places], choice, labels, lines)
            worst = used.rows[starts[places] + ResidualChecks(*factors.residual_checks.T).place.astype(int)]
            own = [counts[place] for place in places.tolist()]
            found.append(FactoredGroups(levels, groups[places].tolist(), own, factors, worst))
    return found


def layout_with(design: Design, levels: HeldLevels) -> Layout | None:
    """Of a group's own fit. None if that is refused, or has a column that the whole lacks or holds elsewhere."""
    whole, codebook = design.model.layout, design.codebook
    variables = [term.variables[0] for term in whole.terms if term.is_categorical]
    with suppress(UserError):
        own = {
            variable.text: levels_among(variable, set(held), codebook.types)
            for variable, held in zip(variables, levels, strict=True)
        }
        layout = replace(design, codebook=replace(codebook, levels=own)).model.layout if own else whole
        if list(filter(set(layout.names).__contains__, whole.names)) == layout.names:
            return layout
    return None


def _masked(mask: Mask | None, frame: Frame, groups: Sequence[slice]) -> tuple[Frame, list[RowCounts]]:
    """Only a group that loses a row needs the causes counted."""
    counts = [RowCounts(rows.stop - rows.start) for rows in groups]
    if mask is None:
        return frame, counts
    is_kept = mask.keeps(frame)
    for group in np.flatnonzero(~np.logical_and.reduceat(is_kept, [rows.start for rows in groups])).tolist():
        counts[group] = mask.row_counts(frame[groups[group]])
    return frame.where(is_kept), counts


def _by_levels(layout: Layout, block: Block, sizes: Ints) -> Iterator[tuple[HeldLevels, Ints]]:
    """Each choice of levels that occurs, with the places of the groups that have just those."""
    factors = [term.factors[0] for term in layout.terms if term.is_categorical]
    edges = np.cumsum([0, *(len(factor.levels) for factor in factors)]).tolist()
    has_level = np.zeros((len(sizes), edges[-1]), bool)
    for factor, first in zip(factors, edges, strict=False):
        has_level[np.repeat(np.arange(len(sizes)), sizes), first + factor.codes(block)] = True
    places = defaultdict(list)
    for place, marks in enumerate(has_level):
        places[marks.tobytes()].append(place)
    for marks, own in places.items():
        held = (tuple(compress(factor.levels, marks[first:])) for factor, first in zip(factors, edges, strict=False))
        yield tuple(held), np.array(own)
