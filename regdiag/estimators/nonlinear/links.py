"""A linear index inside an exponential, logistic or normal curve."""

from functools import partial

import numpy as np
from scipy import special

from regdiag.engine.plans import Plan
from regdiag.estimators.nonlinear.convergence import Attempt, Optimum, best_first, converge
from regdiag.estimators.nonlinear.curves import Curve, Link
from regdiag.estimators.nonlinear.descent import descend
from regdiag.estimators.nonlinear.problem import NonlinearProblem, regress
from regdiag.formatting import number
from regdiag.numerics.arrays import Bools, Floats

_INVERSES = {"exp-link": np.log, "logistic-link": special.logit, "probit-link": special.ndtri}


def search_link(problem: NonlinearProblem, kept: Bools) -> Plan[Optimum]:
    """From the best constant, and from a linear fit to the response on the index's scale."""
    x = problem.design.model.layout.matrix(problem.subsample)
    span = regress(x * kept, _INVERSES[problem.kind](_attainable_means(problem)))
    axes = span.whitener * np.sqrt(len(x))  # one unit moves the index by about one
    starts = [Link(problem.design, problem.kind, start) for start in span.coefficients.T]
    attempts = best_first(problem, (descend(problem, start, axes) for start in starts))
    if len(x) < problem.n:
        # A rare category can separate the sample though not the data, and its coefficient then starts on a plateau.
        attempts[1:] = [Attempt(starts[0], 0)]
    return converge(problem, attempts, kept, partial(_advise, problem))


def _attainable_means(problem: NonlinearProblem) -> Floats:
    """The response's mean, and each response drawn towards it, inside the link's range."""
    ceiling = np.inf if problem.kind == "exp-link" else 1.0
    y = np.clip(problem.design.model.target(problem.subsample), 0, ceiling)
    mean = y.mean() if 0 < y.mean() < ceiling else 0.5
    return np.column_stack([np.full(len(y), mean), 0.9 * y + 0.1 * mean])


def _advise(problem: NonlinearProblem, _: Curve) -> str:
    y = problem.design.model.target(problem.subsample)
    response = problem.design.model.equation.response.text
    is_bounded = problem.kind != "exp-link"
    if y.min() < 0 or (is_bounded and y.max() > 1):
        means = "between 0 and 1" if is_bounded else "above 0"
        return (
            f"{problem.model_option} has means {means}, but {response} runs from {number(y.min())} to "
            f"{number(y.max())}. Rescale the response, or use another model."
        )
    limit = "always 0 or always 1" if is_bounded else "always 0"
    return (
        f"The likely cause is separation: some terms pick out rows where {response} is {limit}. "
        "Drop or merge those terms, or fit the linear model."
    )
