"""Covariances for errors that are correlated over time: Newey-West, Driscoll-Kraay and equal-weighted cosines."""

from functools import partial

import numpy as np

from regdiag.engine.groups import code_sums
from regdiag.engine.plans import Plan, scan, summary
from regdiag.engine.windows import windows
from regdiag.errors import UserError
from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.matrix import Covariance
from regdiag.estimation.fit import ProjectionFit
from regdiag.formatting import count
from regdiag.mentions import option
from regdiag.numerics.closed_forms import bartlett_windows, cosine_count, default_lags, newey_west_meat
from regdiag.numerics.cosines import CosineSums
from regdiag.records import replace
from regdiag.sources.frame import Field


def newey_west(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    """Matches sandwich::NeweyWest in R, without prewhitening and with its adjustment."""
    if choice.period:
        return (yield from _by_period(classical, fit, choice.period, choice.lags))
    lags = _checked_lags(choice.lags, fit.n, "row")
    meat = yield from windows(fit.scores, lags, partial(bartlett_windows, lags), zeros_before=True, zeros_after=True)
    return replace(classical, matrix=meat * fit.n / fit.df_residual, lags=lags)


def cosine_weighted(classical: Covariance, fit: ProjectionFit, choice: CovarianceChoice) -> Plan[Covariance]:
    """Lazarus, Lewis, Stock and Watson's (2018)."""
    if choice.period:
        return (yield from _by_period(classical, fit, choice.period, None))
    n, cosines = fit.n, cosine_count(fit.n)
    if not cosines:
        return replace(classical, df=0).undefined_because("ewc needs at least 4 rows")
    sums = yield from summary(lambda block: CosineSums(fit.scores(block), int(block.positions[0]), n, cosines))
    return _from_cosines(classical, sums)


def _by_period(classical: Covariance, fit: ProjectionFit, period: Field, lags: int | None) -> Plan[Covariance]:
    """Driscoll and Kraay's (1998): the scores of a panel, summed by period, are one series. Matches plm::vcovSCC."""
    times = yield from scan(lambda block: np.unique(block.frame.columns[period]), np.union1d)
    periods = len(times)
    series = yield from code_sums(
        lambda block: np.searchsorted(times, block.frame.columns[period]), fit.scores, periods
    )
    classical = replace(classical, df=periods - 1, periods=periods)
    if periods < 2:
        return classical.undefined_because("all the rows are in one period")
    if classical.kind == "ewc":
        if not (cosines := cosine_count(periods)):
            return classical.undefined_because("ewc needs at least 4 periods")
        return _from_cosines(classical, CosineSums(series, 0, periods, cosines))
    lags = _checked_lags(lags, periods, "period")
    meat = newey_west_meat(lags, series)
    return replace(classical, matrix=meat * periods / (periods - 1) * (fit.n - 1) / fit.df_residual, lags=lags)


def _checked_lags(lags: int | None, length: int, unit: str) -> int:
    if lags is None:
        return default_lags(length)
    if lags >= length:
        raise UserError(f"{option('hac_lags')} must be less than the {count(length, unit)} used.")
    return lags


def _from_cosines(classical: Covariance, sums: CosineSums) -> Covariance:
    transform = sums.finish()
    return replace(classical, matrix=2 * transform.T @ transform / len(transform), df=len(transform))
