"""Curves and interactions that the formula lacks."""

from collections.abc import Sequence

import numpy as np

from regdiag.numerics.arrays import Bools, Floats, side_by_side
from regdiag.numerics.ols import Ols
from regdiag.records import replace
from regdiag.verdicts.additions import (
    NEARLY,
    Addition,
    Improvement,
    are_confounded,
    bonferroni,
    gram_of,
    improvement,
    mean_fault,
    proven,
)
from regdiag.verdicts.case import Case
from regdiag.verdicts.change import Change
from regdiag.verdicts.check import SPOILS, Check, Finding, Stage, in_doubt, no_fault
from regdiag.verdicts.own_curves import OwnCurve, own_curve
from regdiag.verdicts.shapes import Shape, change_of, describe, shapes_of

_MOST_SELECTED = 15
_DEPENDS = 0.025  # the chance that a randomised regressor seems to depend on a curve of the controls
_NEAR_ENOUGH = 0.3  # of a move that matters


class Curves(Check):
    """Curves and interactions. Logs, squares, natural splines and products of the regressors are chosen by BIC, once
    for the response and once for the focus, and fitted together (Belloni, Chernozhukov and Hansen 2014). A regressor
    that depends on none of them, as in an experiment, is not moved by them. A curve in the focus itself is described,
    and is a fault only if its slope changes sign, or it is a log whose slope changes fivefold. At a discontinuity the
    running variable gets a quadratic spline on each side. Products of three, or of over 25 columns, are not tried."""

    assumption, stage, share_of_alpha = "form", Stage.MEAN, 0.35

    def find(self, case: Case, alpha: float) -> Finding | None:
        if not (shapes := shapes_of(case)):
            return no_fault()
        search = _Search(case, shapes)
        found = search.proof(alpha)
        if found is None:
            return search.without_proof()
        return search.fault(found, alpha)


class _Search:
    def __init__(self, case: Case, shapes: Sequence[Shape]) -> None:
        self.case, self.shapes, rows = case, shapes, case.rows
        products = sum(len(shape.variables) > 1 for shape in shapes)
        counts = {1: 2 * (len(shapes) - products), 2: 4 * products}
        self.additions = [
            Addition("", Change(""), rows.weighted_within(shape.columns), bonferroni(counts[len(shape.variables)]))
            for shape in shapes
        ]
        self.gram = gram_of(rows.ols, self.additions)
        self.rivals = [shape.variables for shape in shapes]
        self.describes = np.array([case.question.involving(shape.involves) for shape in shapes])
        """For each shape and effect."""
        # A curve in age does not describe the effect of I(age > 65), but may confound it.
        is_contrast = [effect.levels is not None for effect in case.question.effects]
        self.describes &= ~np.outer([len(shape.variables) == 1 for shape in shapes], is_contrast)
        self.allowed = [j for j, shape in enumerate(shapes) if not shape.is_log or self._replaces_the_line(j)]
        self.pulls = self.gram.columns.T @ case.loadings
        for group, is_own in zip(self.gram.groups, self.describes, strict=True):
            self.pulls[np.ix_(group, is_own)] = 0
        self.of_focus, self.depends, self.explained = self._select_for_the_focus()

    def proof(self, alpha: float) -> Improvement | None:
        """By any one shape, or by the curve of the controls that the focus follows: the one that would bias it."""
        found = proven(self.case, self.additions, alpha, self.gram)
        self.proven = [j for j in sorted(found, key=lambda j: -found[j].gain) if j in self.allowed] or list(found)
        tests = list(found.values())
        for column in self.explained:
            tests.append(improvement(self.case, Addition("", Change(""), column, bonferroni(2 * len(self.explained)))))
        return min((test for test in tests if test.p_value < alpha), default=None)

    def without_proof(self) -> Finding:
        if not self.of_focus:
            return no_fault()
        chosen = [j for j in self._union(self._select_for_the_response()) if not self.describes[j].any()]
        text = f"The focus follows a curve in the controls, which may bend {self.case.spec.equation.response.text} too."
        return in_doubt(text, self._change(chosen), _fits_better)

    def fault(self, proof: Improvement, alpha: float) -> Finding:
        case, gram = self.case, self.gram
        # In a series, what one term leaves may be autocorrelation, so each must be proven in turn.
        selected = self.proven[:1] if case.rows.is_series else self._select_for_the_response() or self.proven[:1]
        chosen = self._union(selected)
        curves = [curve for j in selected if (curve := self._own_curve(j, chosen, alpha))]
        misdescribed = [curve for curve in curves if curve.is_misdescribed]
        usable = [j for j in chosen if not (case.question.has_focus and self.describes[j].any())]
        kept = [self.shapes.index(curve.shape) for curve in misdescribed][: max(1, case.terms_to_spare)]
        usable = list(dict.fromkeys([*usable, *kept]))

        coefficients = gram.coefficients(usable)
        shifts, share = -coefficients @ self.pulls, self._share(chosen)
        is_own = np.repeat(self.describes, list(map(len, gram.groups)), axis=0)
        missed = gram.columns @ (coefficients[:, None] * ~is_own)
        is_large = np.abs(shifts) > NEARLY * case.answers.tolerances
        moves = (self.depends | are_confounded(case, missed)) & is_large
        kept = self._fewest(kept, usable, shifts, moves, 0 if case.question.has_focus or share < SPOILS else share)

        gain = -case.rows.n * np.log1p(-min(share, 1 - 1e-15)) - np.count_nonzero(gram.coefficients(chosen)) * np.log(
            case.rows.n
        )
        found = Improvement(proof.p_value, proof.gain if case.rows.is_series else float(gain), share)
        shown = [j for j in kept or chosen if self.shapes[j] not in [curve.shape for curve in curves[:1]]]
        own = [curve.text for curve in (misdescribed or curves)[:1] if misdescribed or case.question.has_focus]
        shown = shown if own else kept or chosen
        others = [f"{describe([self.shapes[j] for j in shown])} ({found.figures})."] if shown else []
        # The cause of a move stands next to the words on it.
        text = " ".join(others if moves.any() and others and not misdescribed else [*own, *others])
        overturns = np.isin(np.arange(len(moves)), [curve.effect for curve in misdescribed])
        finding = mean_fault(case, text, self._change(kept), found, shifts, moves | overturns)
        precaution = (
            self._change(usable) if case.question.has_focus and usable and (self.of_focus or moves.any()) else None
        )
        return replace(finding, overturns=overturns if misdescribed else finding.overturns, precaution=precaution)

    def _select_for_the_response(self) -> list[int]:
        return self.gram.select(self.rivals, self.allowed, _MOST_SELECTED)

    def _select_for_the_focus(self) -> tuple[list[int], Bools, list[Floats]]:
        """The shapes of the controls that any effect's regressor depends on; which do; and the parts so explained."""
        case, residuals, ols = self.case, self.case.residuals, self.case.rows.ols
        chosen, depends, explained = list[int](), ~case.every_effect, list[Floats]()
        allowed = [j for j in self.allowed if not self.describes[j].any()]
        if not (allowed and case.question.has_focus) or case.rows.is_series:
            return chosen, depends, explained
        for place, (loading, span) in enumerate(zip(case.loadings.T, residuals.own_directions, strict=True)):
            target = loading @ ols.q / (np.linalg.norm(loading) or 1)
            freed = np.linalg.qr(case.rows.gradients(span))[0]
            gram = self.gram.explaining(target, freed)
            if not (own := gram.select(self.rivals, allowed, _MOST_SELECTED) if target.any() else []):
                continue
            controls = Ols(
                ols.q @ np.linalg.qr(freed, mode="complete")[0][:, freed.shape[1] :], ols.q @ target, ols.absorbed
            )
            first = controls.new_directions(self.additions[own[0]].columns)
            p_value = max(
                controls.classical_p(controls.share(first), first.shape[1]),
                controls.jackknife_p(first, case.rows.clusters),
            )
            if p_value * len(allowed) < _DEPENDS:
                chosen += map(self._no_finer_than_needed, own)
                depends[place] = True
                explained.append(side_by_side(gram.columns @ gram.coefficients(own)))
        return chosen, depends, explained

    def _no_finer_than_needed(self, j: int) -> int:
        """A jump always follows the finest spline beside it. That is allowed for only once the sides are bent."""
        shape = self.shapes[j]
        if shape.pieces < 2 or len(shape.variables[0].own_terms) > 1:
            return j
        plain = (k for k, other in enumerate(self.shapes) if other.variables == shape.variables and other.pieces == 1)
        return next(plain, j)

    def _union(self, selected: Sequence[int]) -> list[int]:
        """Where the two selections curve a variable differently, its widest curve serves both."""
        chosen: dict[object, int] = {}
        for j in (*selected, *self.of_focus):
            if (earlier := chosen.setdefault(self.rivals[j], j)) != j:
                usual = (
                    k for k in self.allowed if self.rivals[k] == self.rivals[j] and self.shapes[k].term[:3] == "ns("
                )
                chosen[self.rivals[j]] = max([earlier, j, next(usual, j)], key=lambda k: len(self.gram.groups[k]))
        return list(chosen.values())

    def _fewest(self, kept: list[int], usable: Sequence[int], shifts: Floats, moves: Bools, share: float) -> list[int]:
        """Enough of the shapes to move the effects as all do, and to leave too little of `share` to spoil anything."""

        def shortfall(some: list[int]) -> float:
            gaps = np.abs(self.gram.coefficients(some) @ self.pulls + shifts) / self.case.answers.tolerances
            return float(
                np.maximum(gaps[moves] / _NEAR_ENOUGH - 1, 0).sum()
                + max(0, (share - self._share(some)) / (SPOILS / 2) - 1)
            )

        while (
            shortfall(kept) > 0
            and len(kept) < max(1, self.case.terms_to_spare)
            and (rest := [j for j in usable if j not in kept])
        ):
            kept = [*kept, min(rest, key=lambda j: (shortfall([*kept, j]), -self._share([*kept, j])))]
        for j in kept[::-1]:
            if not self.describes[j].any() and not shortfall(fewer := [k for k in kept if k != j]) and fewer:
                kept = fewer
        return kept

    def _share(self, chosen: Sequence[int]) -> float:
        return float(self.gram.coefficients(chosen) @ self.gram.products / self.gram.rss)

    def _change(self, chosen: Sequence[int]) -> Change:
        return change_of([self.shapes[j] for j in chosen])

    def _own_curve(self, j: int, chosen: Sequence[int], alpha: float) -> OwnCurve | None:
        shape = self.shapes[j]
        if shape.curve is None or not self.describes[j].any():
            return None
        others = [self.additions[k].columns for k in chosen if shape.variables[0] not in self.rivals[k]]
        return own_curve(self.case, shape, self.additions[j].columns, others, alpha)

    def _replaces_the_line(self, j: int) -> bool:
        """Whether the line adds next to nothing beside the log."""
        rows, gram, (column,) = self.case.rows, self.gram, self.gram.groups[j]
        line = self.shapes[j].variables[0].text
        if line not in rows.fit.names or gram.matrix[column, column] < 1e-9:
            return False
        place = rows.fit.names.index(line)
        loading = rows.fit.q(rows.block) @ rows.fit.bread[place] * (rows.fit.n / rows.n)
        length = float(np.linalg.norm(loading)) or np.inf
        along, effect = loading @ gram.columns[:, column] / length, rows.fit.mean.coefficients[place] / length
        beside = gram.products[column] ** 2 / gram.matrix[column, column]
        instead = (gram.products[column] + along * effect) ** 2 / (gram.matrix[column, column] + along**2) - effect**2
        return bool(beside - instead < max(np.log(rows.n) * gram.rss / rows.n, beside / 10))


def _fits_better(before: Case, after: Case) -> bool:
    return bool(after.estimates.summary()["bic"] < before.estimates.summary()["bic"])
