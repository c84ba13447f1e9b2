"""What the user has imposed on the mean."""

import numpy as np

from regdiag.traits import Trait
from regdiag.verdicts.additions import Addition, bonferroni, strongest
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import Check, Finding, Stage


class Constraints(Check):
    """A formula without an intercept is tried with one, and a model under `--restrict` without it."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.15

    def find(self, case: Case, alpha: float) -> Finding | None:
        rows, additions = case.rows, []
        if not rows.fit.is_centred:
            change, ones = Change("an intercept", adds_intercept=True), rows.weighted_within(np.ones(rows.n))
            additions.append(Addition("The formula needs an intercept", change, ones, bonferroni(1)))
        if case.has(Trait.RESTRICTED):
            change = Change("no restriction", options={"restrict": None, "restrict_method": None})
            columns = rows.weighted_within(rows.fit.model.layout.matrix(rows.block))
            additions.append(Addition("The data reject the restriction", change, columns, bonferroni(1)))
        return strongest(case, additions, alpha)
