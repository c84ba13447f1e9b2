"""Influence plots."""

from regdiag.commands.shared.plotted_rows import leverage_plot, shown_rows
from regdiag.design.sample import Sample
from regdiag.estimation.plots import Shown
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.result import Estimation
from regdiag.figures import Figure, Layer, Plot, Rule, Stems
from regdiag.influence.masking import Masking
from regdiag.influence.measures import Limits, cooks_distances, is_among
from regdiag.numerics.arrays import Bools, Floats
from regdiag.records import replace
from regdiag.traits import Trait


def outliers_figures(
    sample: Sample, estimation: Estimation, limits: Limits, masking: Masking | None, seed: int
) -> tuple[list[Figure], str]:
    """The figures, and a note on them."""
    fit = estimation.fit
    if fit.is_exact:
        return [], "The model fits exactly, so there are no residuals to plot."
    shown = shown_rows(sample, fit, seed)
    limits = replace(limits, cook=limits.cook * fit.overdispersion)
    figures: list[Figure] = []
    if masking:
        is_masked = is_among(shown.rows.positions, masking.positions)
        figures.append(_resistant_residuals("masked", shown, fit, masking.fitted(shown.rows), is_masked))
    elif estimation.has(Trait.REJECTS_ROWS):
        is_rejected = is_among(shown.rows.positions, sample.run(estimation.rejected(), "Plotting"))
        figures.append(_resistant_residuals("rejected", shown, fit, fit.fitted(shown.rows), is_rejected))
    (x, name, scale), distances = shown.order(), cooks_distances(fit, shown.rows)
    # A limit far above every row would flatten the plot.
    limit = [Rule("y", limits.cook, "limit")] if (distances > limits.cook / 4).any() else []
    layers: list[Layer] = [*limit, Stems(x, distances), shown.scatter(x, distances)[1]]
    by_row = Plot(f"Cook's distance by {name}", name, "Cook's distance", layers, scale, "outliers")
    return [*figures, leverage_plot(shown, fit, limits), by_row], shown.note


def _resistant_residuals(flag: str, shown: Shown, fit: RegressionFit, fitted: Floats, is_flagged: Bools) -> Plot:
    """The rows that a resistant fit rejects stand apart in its residuals."""
    residuals = fit.model.response(shown.rows) - fitted
    layers: list[Layer] = [Rule("y", 0), *shown.marking(fitted, residuals, is_flagged)]
    return Plot(f"{flag.capitalize()} rows", "resistant fitted value", "resistant residual", layers, topic=flag)
