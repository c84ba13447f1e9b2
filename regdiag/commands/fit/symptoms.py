"""What `fit` says of the trouble that it can see without testing."""

from collections.abc import Iterator, Sequence

from regdiag.diagnostics.symptoms import Symptoms, understated_errors
from regdiag.estimation.estimates import Estimates
from regdiag.formatting import listing, number
from regdiag.mentions import CommandCall, mention, option
from regdiag.numerics.arrays import Floats, ratio
from regdiag.report import Notice

_BEYOND_HAC = 0.8


def symptom_warnings(symptoms: Symptoms, estimates: Estimates, cautious: Estimates | None) -> Iterator[Notice]:
    """One sentence or two for each."""
    yield from residual_warnings(symptoms, allows_dependence=estimates.covariance.allows_dependence)
    if cautious and (clusters := estimates.covariance.clusters):
        yield from cluster_warnings(estimates.fit.names, ratio(cautious.std_errors, estimates.std_errors), clusters[0])


def cluster_warnings(names: Sequence[str], cr3_over_cr1: Floats, clusters: int) -> Iterator[Notice]:
    if ratios := understated_errors(names, cr3_over_cr1, clusters):
        largest = f"{'up to ' if len(ratios) > 1 else ''}{number(max(ratios.values()), 2)} times as large"
        message = f"A few clusters dominate {listing(list(ratios))}: the cr3 error is {largest}."
        yield Notice("dominant-cluster", f"{message} Use {option('cov', 'cr3')}.")


def residual_warnings(symptoms: Symptoms, *, allows_dependence: bool) -> Iterator[Notice]:
    """Those that need no second covariance."""
    if symptoms.is_linear_probability:
        message = (
            "The response is 0 or 1, so this is a linear probability model, whose fitted values may leave that range."
        )
        yield Notice("linear-probability", f"{message} {option('family', 'logit')} keeps them inside it.")
    if (correlation := symptoms.autocorrelation) is not None:
        seen = f"The residuals are autocorrelated ({correlation:.2f} at lag 1)"
        see_test = f"Run {mention(CommandCall('test'))}."
        if not allows_dependence:
            yield Notice("autocorrelated", f"{seen}, so these standard errors are wrong. {see_test}")
        elif correlation > _BEYOND_HAC:
            yield Notice("autocorrelated", f"{seen}, more than these errors allow for. {see_test}")
    if row := symptoms.dominant_row:
        message = f"Row {row.row} alone moves the fit (Cook's distance {number(row.cooks_distance, 2)})."
        yield Notice("influential-row", f"{message} Run {mention(CommandCall('outliers'))}.")
