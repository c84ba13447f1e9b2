"""A model's likelihood, and the weighted regression that approximates it at a point."""

from typing import Self

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.engine.columns import extent
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.estimation.basis import Values, Weighting, require_moderate, row_weights
from regdiag.estimation.glm.families import Family
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats
from regdiag.records import replace

_LEAST_WEIGHT = 1e-200
_LARGEST_RESIDUAL = 1e16


class Likelihood(Struct, frozen=True, eq=False):
    model: Model
    family: Family
    prior_weighting: Weighting
    weight_sum: float
    mean_response: float
    saturated: float
    """The log-likelihood at which the deviance is zero."""

    @classmethod
    def of(cls, model: Model, family: Family, weighting: Weighting) -> Plan[Self]:
        """Refuses a response outside the family's range."""

        def sums(block: Block) -> Floats:
            y, weights = family.observed(model.response(block)), row_weights(weighting, block)
            with np.errstate(all="ignore"):  # what is out of range is refused below
                saturated = family.saturated_log_likelihoods(y) + family.log_constants(y, block)
                return np.array([weights.sum(), weights @ y, weights @ saturated])

        spread, (weight, weighted_sum, saturated), _ = yield from together(
            extent(lambda block: family.observed(model.response(block))), total(sums), family.check(model)
        )
        _check_range(model, family, float(spread.low[0]), float(spread.high[0]))
        require_moderate(spread)
        return cls(model, family, weighting, weight, weighted_sum / weight, saturated)

    def under(self, family: Family) -> Plan[Self]:
        """With another value of the family's own parameter."""

        def saturated(block: Block) -> float:
            return float(self.weighted(family.saturated_log_likelihoods(self.response(block)), block).sum())

        return replace(self, family=family, saturated=(yield from total(saturated)))

    def response(self, block: Block) -> Floats:
        return block.remember((self, "response"), lambda: self.family.observed(self.model.response(block)))

    def weighted(self, values: Floats, block: Block) -> Floats:
        """Times the prior weights."""
        return values * self.prior_weighting(block) if self.prior_weighting else values

    def deviances(self, eta: Floats, block: Block) -> Floats:
        return self.weighted(self.family.deviances(self.response(block), eta), block)

    def rough_index(self, block: Block) -> Floats:
        """A linear predictor to start from, less the offset. No coefficients need give it."""
        return self.family.rough_eta(self.response(block), self.mean_response) - self.model.offset(block)


class WorkingRegression(Struct, frozen=True, eq=False):
    """Its least-squares fit is one Newton step from `index`, the linear predictor less the offset."""

    likelihood: Likelihood
    index: Values
    is_expected: bool = False
    """Whether the weights are the expected information, and not the observed."""

    def eta(self, block: Block) -> Floats:
        return self.index_of(block) + self.likelihood.model.offset(block)

    def __call__(self, block: Block) -> Floats:
        """The weights."""
        return self._pieces(block)[0]

    def residuals(self, block: Block) -> Floats:
        """On the scale of the link."""
        return self._pieces(block)[1]

    def target(self, block: Block) -> Floats:
        return block.remember((self, "target"), lambda: self.index_of(block) + self.residuals(block))

    def index_of(self, block: Block) -> Floats:
        return block.remember(self.index, lambda: self.index(block))

    def _pieces(self, block: Block) -> tuple[Floats, Floats]:
        def compute() -> tuple[Floats, Floats]:
            likelihood = self.likelihood
            y, unit = likelihood.response(block), likelihood.family.unit
            scores, information = likelihood.family.derivatives(y, self.eta(block), expected=self.is_expected)
            # A row that is badly missed keeps its score. A common floor would give far rows false information.
            least = np.abs(scores) / (_LARGEST_RESIDUAL * unit) + _LEAST_WEIGHT / min(unit, 1e50) ** 2
            information = np.maximum(information, least)
            return likelihood.weighted(information, block), scores / information

        return block.remember(self, compute)


def _check_range(model: Model, family: Family, low: float, high: float) -> None:
    name, chosen, (least, most) = model.equation.response.text, option("family", family.name), family.bounds
    if high > most or (low < least and most == 1):
        trials = option("trials", placeholder="COLUMN")
        counts = f"; for successes, add {trials}; for counts, use {option('family', 'poisson')}" if low >= 0 else ""
        if low >= 0 and high <= 100:
            counts = f"; for a percentage, write I({name}/100){counts}"
        raise UserError(
            f"{chosen} needs a response that is 0 and 1, true and false, two labels, or a share, and {name} has other "
            f"values, from {low:g} to {high:g}. Name the event, as in I({name} > {low:g}){counts}."
        )
    if low < least:
        raise UserError(f"{chosen} needs a response from 0 up, and {name} goes down to {low:g}. Drop {chosen}.")
    if high == least or low == most:
        raise UserError(f"{name} is the same in every row used, so {chosen} has nothing to explain.")
