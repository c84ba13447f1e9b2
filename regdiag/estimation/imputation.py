"""Borusyak, Jaravel and Spiess's (2024) imputation, with Gardner's (2022) errors.

The estimate is linear in the response: each treated row counts by its weight, and each untreated one against it by
what it adds to their imputed values. Those multipliers act as an instrument for the policy. So this is a regression on
projected columns, as two-stage least squares is, and its sandwich counts the first stage.
"""

import numpy as np
from msgspec.structs import asdict

from regdiag.design.blocks import Block
from regdiag.design.design import Model
from regdiag.design.policy import Timing
from regdiag.engine.columns import extent, gram
from regdiag.engine.plans import Plan, together, total
from regdiag.errors import UserError
from regdiag.estimation.absorb.effects import Effects, Explained, level_sums, sum_over_terms
from regdiag.estimation.basis import Basis, Centred, Weighting, weighted
from regdiag.estimation.estimated_effects import EstimatedEffects
from regdiag.estimation.linear import fit_of
from regdiag.estimation.regression import RegressionFit
from regdiag.estimation.solution import LinearPredictor, Solution, solution_from_r_factor
from regdiag.estimation.untreated import Untreated, untreated_rows
from regdiag.formatting import agree, count, listing
from regdiag.mentions import option
from regdiag.numerics.arrays import Floats, side_by_side, times
from regdiag.numerics.r_factors import r_factor
from regdiag.records import replace

TOLERANCE = 1e-11


class ImputedFit(RegressionFit, frozen=True, eq=False, kw_only=True):
    untreated: Untreated
    first_stage: Solution
    structural: Basis
    """The basis on the regressors themselves."""

    @property
    def basis_for_new_rows(self) -> Basis:
        return self.structural

    def gaps(self, block: Block) -> Floats:
        """The response less its imputed value."""
        timing = self.untreated.timing
        return np.asarray(self.raw_residuals(block) + self.mean.coefficients[timing.column] * timing.treated(block))

    def first_coordinates(self, block: Block) -> Floats:
        """The regressors in the first stage's basis."""
        whitener = np.insert(self.first_stage.basis.whitener, self.untreated.timing.column, 0, axis=0)
        return times(self.structural.columns(block), whitener)

    def leverages(self, block: Block) -> Floats:
        """The treated rows have no part in the effects, so there is no one hat matrix."""
        return np.full(len(block), np.nan)

    def summary(self, of_least_squares: dict[str, float]) -> dict[str, float]:
        """It minimises no sum of squares over all the rows."""
        return of_least_squares | dict.fromkeys(("r_squared", "adj_r_squared", "log_likelihood", "aic", "bic"), np.nan)


def impute(model: Model, timing: Timing, weighting: Weighting) -> Plan[ImputedFit]:
    untreated = yield from untreated_rows(model, timing, weighting)
    first, within, place = (yield from untreated.solve()), untreated.within, timing.column
    effects = _with_policy(first, place)
    regressors = Centred(model.layout.matrix, np.zeros(model.layout.width), explained=Explained(effects, slice(-1)))
    slopes = np.insert(first.line.slopes, place, 0)
    unaffected = LinearPredictor(regressors, 0.0, slopes, target_effects=Explained(effects, -1))

    def treated(block: Block) -> Floats:
        return np.asarray(model.layout.matrix(block)[:, place])

    def treated_rows(block: Block) -> Floats:
        gaps = unaffected.residuals(model.target(block), block)
        return weighted(side_by_side(regressors(block), gaps) * treated(block)[:, None], weighting, block)

    (products, sums), spread, _ = yield from together(
        together(gram(treated_rows), level_sums(within.needed_terms, treated, weighting)),
        extent(model.layout.matrix),
        _require_imputable(first, untreated, model),
    )
    weight = products[place, place]
    means = products[place, :-1] / weight
    effect = products[place, -1] / weight
    tables = yield from within.solve([level.copy() for level in sums], np.array([TOLERANCE * np.sqrt(weight)]))
    share = weight / (weight + sum(float(level[:, 0] @ table[:, 0]) for level, table in zip(sums, tables, strict=True)))

    def projected(block: Block) -> Floats:
        is_treated, lent = treated(block), sum_over_terms(within.needed_terms, tables, block)[:, 0]
        instrument = share * (is_treated - (1 - is_treated) * lent)
        return np.asarray(regressors(block) * (1 - is_treated)[:, None] + np.outer(means, instrument).T)

    # A regressor that is aliased must stay so, whatever rounding its imputed values have gathered.
    aliased = np.delete(np.arange(len(means)), place)[~first.basis.kept]
    means[aliased] -= np.delete(means, place) @ first.basis.aliases
    policy_row = np.append(means, effect + means @ slopes) * np.sqrt(share * weight)
    factored = np.vstack([np.insert(first.r_factor, place, 0, axis=1), policy_row, np.zeros(len(means) + 1)])
    factored[-1, -1] = np.sqrt(max(0, products[-1, -1] - weight * effect**2))
    factored = np.pad(r_factor(factored), (0, 1))
    factored[-1, -1] = np.sqrt(within.weight_sum + weight)
    noise = np.insert(first.column_noise, place, 0)
    found = solution_from_r_factor(
        factored, Centred(projected, regressors.shift), 0.0, spread, False, np.nan, noise, first.rounding
    )
    line = replace(unaffected, slopes=found.line.slopes)
    basis = replace(found.basis, least_length=first.basis.least_length)
    fit = fit_of(model, weighting, replace(found, line=line, basis=basis, constant=None, within=within))
    structural = replace(basis, columns=regressors)
    return ImputedFit(**asdict(replace(fit, remarks=())), untreated=untreated, first_stage=first, structural=structural)


def _with_policy(first: Solution, place: int) -> Effects:
    """The first stage's effects, with none on the policy, which is zero in all its rows."""
    assert first.line.target_effects
    effects = first.line.target_effects.effects
    tables = [np.insert(table, place, 0, axis=1) for table in effects.tables]
    return Effects(effects.terms, np.insert(effects.shift, place, 0), tables)


def _require_imputable(first: Solution, untreated: Untreated, model: Model) -> Plan[None]:
    effects, basis, name = EstimatedEffects.of(first), first.basis, model.layout.names[untreated.timing.column]
    assert effects
    aliased = [name for name, kept in zip(untreated.model.layout.names, basis.kept, strict=True) if not kept]

    def faults(block: Block) -> Floats:
        unlinked = np.logical_or.reduce([rows for rows, _ in effects.gaps(block)])
        alone = (
            replace(basis, aliases=basis.aliases[:, [j]], alias_lengths=basis.alias_lengths[[j]])
            for j in range(len(aliased))
        )
        return np.array([unlinked.sum(), *((~one.is_estimable(block)).sum() for one in alone)])

    if not (aliased or effects.sets) and all(weights.all() for weights in effects.weights):
        return
    unlinked, *misfits = yield from total(faults)
    if unlinked:
        raise UserError(
            f"{option('did')} cannot impute {count(int(unlinked), 'treated row')}, since the untreated ones "
            f"do not settle the effects there. Leave {agree(int(unlinked), 'it', 'them')} out with {option('where')}."
        )
    if unknown := [term for term, rows in zip(aliased, misfits, strict=True) if rows]:
        raise UserError(
            f"{option('did')} fits the rows where {name} is 0, and those say nothing of {listing(unknown)}. "
            f"Take {agree(len(unknown), 'it', 'them')} out of the formula. The effect may differ by row as it is."
        )
