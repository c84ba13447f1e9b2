"""What leaving terms out of a linear model does to the other coefficients."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from regdiag.design.layout import CodedTerm, named_terms
from regdiag.engine.plans import Plan
from regdiag.errors import UserError
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.estimates import Estimates, infer
from regdiag.estimation.linear import fit_linear
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, Ints, lengths, ratio
from regdiag.records import replace


class Omission(Struct, frozen=True):
    long: Estimates
    short: Estimates
    terms: Sequence[CodedTerm]
    kept: Ints
    """The long model's columns that the short one has."""
    omitted: Ints
    shares: Floats
    """Each omitted term's part of the bias, Γβ₂: a row for each kept column and a column for each term."""
    overlap: Floats
    """For each kept column, the squared partial correlation with the omitted ones, given the other kept ones."""

    @property
    def bias(self) -> Floats:
        return self.short.fit.coefficients - self.long.fit.coefficients[self.kept]

    @property
    def robustness_values(self) -> Floats:
        """Cinelli and Hazlett's (2020), from the long model's classical t."""
        fit = self.long.fit
        f = ratio(np.abs(fit.coefficients), lengths(fit.bread.T) * np.sqrt(fit.variance * fit.df_residual))
        return np.asarray(2 * f / (np.sqrt(f * f + 4) + f))[self.kept]


def omit(long: Estimates, text: str, choice: CovarianceChoice) -> Plan[Omission]:
    """Both models have the same rows, weights and coding of the columns."""
    fit = long.fit
    layout = fit.model.layout
    terms = named_terms(text, layout, option("omit"))
    short_layout = replace(layout, terms=[term for term in layout.terms if term not in terms])
    if not short_layout.width:
        raise UserError(f"{option('omit')} would leave no coefficient to estimate.")
    groups = [np.arange(layout.width)[layout.slices[layout.terms.index(term)]] for term in terms]
    omitted = np.concatenate(groups)
    kept = np.delete(np.arange(layout.width), omitted)
    short_fit = yield from fit_linear(replace(fit.model, layout=short_layout), fit.weighting)
    if (short_fit.basis.kept != fit.basis.kept[kept]).any():
        raise UserError(
            f"{option('omit')} cannot compare the models, as {fit.aliased[0]} is aliased. Take it out of the formula."
        )
    short = yield from infer(short_fit, choice)

    factored, shift = fit.solution.r_factor[:, :-1], fit.basis.columns.shift
    q = factored[:, kept] @ short_fit.basis.whitener
    gamma = short_fit.bread @ (q.T @ factored[:, omitted])
    gamma[0] += shift[omitted]
    parts = gamma * fit.mean.coefficients[omitted]
    shares = np.add.reduceat(parts, np.cumsum([0, *map(len, groups[:-1])]), axis=1)
    inflation = ratio(lengths(short_fit.bread.T), lengths(fit.bread.T)[kept])
    return Omission(long, short, terms, kept, omitted, shares, np.maximum(1 - inflation**2, 0))
