"""The linearised covariance of a stratified sample, drawn with replacement. Matches survey::svyglm in R."""

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.codes import labels_in
from regdiag.design.strata import STRATUM_SIZE
from regdiag.engine.columns import gram
from regdiag.engine.groups import group_sums
from regdiag.engine.plans import Plan, together
from regdiag.errors import UserError
from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.matrix import Covariance
from regdiag.estimation.fit import ProjectionFit
from regdiag.formatting import agree, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.arrow import from_numpy
from regdiag.records import replace


def stratified(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    """Without clusters each row is one. A cluster that has no row in use counts, with a score of zero."""
    strata, clusters = choice.strata, choice.clusters
    assert strata

    def scores(block: Block) -> Floats:
        sizes = block.frame.columns[STRATUM_SIZE]
        return np.asarray(fit.scores(block) * np.sqrt(sizes / np.maximum(sizes - 1, 1))[:, None])

    def with_sizes(block: Block) -> Floats:
        return side_by_side(np.ones(len(block)), block.frame.columns[STRATUM_SIZE], scores(block))

    def by_cluster() -> Plan[Floats]:
        _, sums = yield from group_sums(lambda block: labels_in([strata, *clusters], block.frame), scores)
        return sums.T @ sums

    products, (labels, sums) = yield from together(
        by_cluster() if clusters else gram(scores), group_sums(lambda block: block.frame.columns[strata], with_sizes)
    )
    sizes, totals = np.round(sums[:, 1] / sums[:, 0]), sums[:, 2:]
    if lone := sorted(labels.filter(from_numpy(sizes == 1)).to_pylist()):
        raise UserError(
            f"{strata.name} {listing(lone, limit=6)} {agree(len(lone), 'has', 'have')} only one "
            f"{clusters[0].name if clusters else 'row'}, so the variance within cannot be estimated. "
            f"Merge {agree(len(lone), 'it', 'each')} with a like stratum in the column of {option('strata')}."
        )
    drawn = int(sizes.sum())
    meat = products - (totals.T / sizes) @ totals
    return replace(
        classical, matrix=meat, df=drawn - len(sizes), clusters=(drawn,) if clusters else (), strata=len(sizes)
    )
