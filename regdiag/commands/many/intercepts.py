"""Gibbons, Ross and Shanken's (1989) test that the intercepts of several responses are all zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from regdiag.commands.shared.describing import test_fields
from regdiag.commands.shared.request import Request
from regdiag.commands.shared.workspace import Workspace
from regdiag.design.blocks import Block
from regdiag.diagnostics.result import TestResult
from regdiag.engine.columns import factor
from regdiag.errors import UserError
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.distributions import f_p
from regdiag.options import TestOptions, comma_list
from regdiag.options.test import GRS
from regdiag.records import replace
from regdiag.traits import Trait

_LEAST_NEW_SHARE = 1e-7  # of a column's length, that the earlier columns must leave unexplained


def require_one_system(options: TestOptions, *, has_new: bool) -> None:
    """Refuse what the exact test does not cover."""
    grs = option("test", GRS)
    if not options.has_cbind or options.other_formulas:
        raise UserError(f"{grs} needs one formula with several responses, as in 'cbind(a, b) ~ x'.")
    if has_new:
        raise UserError(f"{option('new')} cannot go with {grs}, which tests the fitted rows.")
    why = f"cannot go with {grs}, which is for one set of unweighted least-squares fits as they are typed"
    options.refuse(["by", "weights", "absorb", "holdout", "cure"], why)
    if not options.estimator.has(Trait.ORDINARY):
        raise UserError(f"{options.estimator.mention} {why}.")


def without_grs(options: TestOptions) -> TestOptions:
    """What each model is asked."""
    test, fail_on = (
        tuple(name for name in comma_list(names) if name.lower() != GRS) for names in (options.test, options.fail_on)
    )
    return replace(options, test=test, fail_on=fail_on)


def grs_record(request: Request[TestOptions], others: Sequence[str], workspace: Workspace) -> dict[str, Any]:
    """On the rows that have every response. `request` is the first model's, and `others` are the rest's formulas.

    It is the F test of the responses in a regression of the constant on them and the regressors (Britten-Jones, 1999).
    """
    model_text = request.model_text(candidates=tuple(others))
    sample = workspace.load(request.data, model_text, request.reading, request.options.chunk_rows)
    model, responses = sample.design.model, sample.design.spec.responses
    width, df = model.layout.width, sample.n - len(responses) - (model.layout.width - 1)
    if not model.layout.intercept:
        raise UserError(f"{option('test', GRS)} tests the intercepts, and the formula has none.")
    if df < 1:
        raise UserError(
            f"{option('test', GRS)} needs more rows than responses and regressors, "
            f"and only {count(sample.n, 'row')} have every response."
        )

    def columns(block: Block) -> Floats:
        regressors = model.layout.matrix(block)
        targets = [block.values(response) - model.offset(block) for response in responses]
        return side_by_side(regressors[:, 1:], *targets, regressors[:, 0])

    r = sample.run(factor(columns), "Testing")
    if (np.abs(np.diag(r)) <= _LEAST_NEW_SHARE * np.linalg.norm(r, axis=0)).any():
        raise UserError(
            f"{option('test', GRS)} is undefined: a response or regressor is an exact combination of the others. "
            "Leave it out."
        )
    statistic = float(np.mean(r[width - 1 : -1, -1] ** 2) / (r[-1, -1] ** 2 / df))
    result = TestResult(statistic, "F", (len(responses), df), f_p(statistic, len(responses), df), {"n": sample.n})
    return test_fields(GRS, "Gibbons-Ross-Shanken", None, "all the intercepts are zero", result, request.alpha)
