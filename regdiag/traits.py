"""What the rest of the program may ask of an estimator, in place of asking which one it is."""

from enum import Enum, auto


class Trait(Enum):
    MEAN = auto()
    """It estimates the response's mean."""
    QUANTILE = auto()
    """It estimates a quantile. Its fit's `residuals` are scores, which tell only a row's side of the fit."""
    LEAST_SQUARES = auto()
    """It minimises squared residuals, which the textbook tests can then read."""
    ORDINARY = auto()
    """It is nothing but least squares on the rows as they are, under any weights and absorbed effects."""
    LIKELIHOOD = auto()
    """It maximises a likelihood other than that of least squares."""
    LINK = auto()
    """The mean is a function of a linear predictor, and no error is added to it."""
    BINARY = auto()
    """The response is yes or no, and may be two labels."""
    SHARES = auto()
    """The response is a share, from 0 to 1. Beside BINARY, it is that of the yeses in a row's trials."""
    COUNTS = auto()
    CENSORED = auto()
    """The response stops at a limit, and the estimates rest on the shape of the errors."""
    DISTRIBUTION = auto()
    """It estimates the spread about a link's mean, so the fitted distribution gives forecast limits."""
    FREE_VARIANCE = auto()
    """The mean does not settle the variance, so classical errors can be wrong where the mean is right."""
    LEVERAGES = auto()
    """The corrections of hc2, hc3, cr2 and cr3 apply."""
    EXACT_DELETION = auto()
    """The formulas for leaving rows out are exact, and not the first step of a refit."""
    INSTRUMENTS = auto()
    NONLINEAR = auto()
    """In its parameters, other than by a link."""
    RESTRICTED = auto()
    WEIGHS_BY_COVARIANCE = auto()
    """The covariance decides the estimates, so they are not those of the least sum of squares."""
    MODELS_VARIANCE = auto()
    MODELS_AUTOCORRELATION = auto()
    """Each row then carries the row before it."""
    RANDOM_LEVELS = auto()
    """The rows of a level share a random effect. Each row then loses a share of its level's mean."""
    REJECTS_ROWS = auto()
    """It gives bad rows no weight. The tests are those of least squares on the others."""
    IMPUTES = auto()
    """It fits a policy's untreated rows, and compares the treated ones with what that predicts."""


LEAST_SQUARES_TRAITS = frozenset(
    {Trait.MEAN, Trait.LEAST_SQUARES, Trait.ORDINARY, Trait.FREE_VARIANCE, Trait.LEVERAGES, Trait.EXACT_DELETION}
)
