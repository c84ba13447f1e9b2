"""Does any single row decide the fit?"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.design.lookup import labels_of, names_of
from regdiag.design.sample import rows_at
from regdiag.engine.plans import Plan, all_of
from regdiag.estimation.estimates import Estimates
from regdiag.influence.measures import cooks_distances, denoised, shifts_without
from regdiag.influence.pivotal import alone_in_category
from regdiag.influence.ranking import Extremes
from regdiag.influence.wording import opening
from regdiag.numerics.arrays import lengths, ratio
from regdiag.phrasing import agree, count, listing, number, sentence
from regdiag.report import Status, Verdict


@dataclass(frozen=True)
class Influence:
    max_cooks_distance: float
    row: int | None
    label: str | None
    verdict: Verdict


def judge_influence(
    design: Design, estimates: Estimates, found: Extremes, suggest: Callable[..., str]
) -> Plan[Influence]:
    fit, statement = estimates.fit, design.statement
    if found.worst is None or fit.is_exact:
        why = (
            "The model fits exactly, so no row has a Cook's distance."
            if fit.is_exact
            else "No row has a Cook's distance."
        )
        return Influence(np.nan, None, None, Verdict("influence", "not_checked", why))
    worst, pivotal = yield from all_of([rows_at(np.array([found.worst])), rows_at(found.pivotal)])
    distance, (name,) = float(cooks_distances(fit, worst)[0]), names_of(statement, worst.frame)
    is_alone = (yield from alone_in_category(fit, pivotal)) if len(pivotal) else np.zeros(0, dtype=bool)
    sentences = []
    if len(found.influential):
        more = len(found.influential) - 1
        others = f" {count(more, 'more row')} {agree(more, 'is', 'are')} above the limit." if more else ""
        sentences.append(
            f"{opening(name)} has Cook's distance {number(distance)} (limit 1). {_effect(estimates, worst)}{others}"
        )
    for rows, (one, many) in (
        (~is_alone, ("has leverage 1: it alone fixes", "have leverage 1: each alone fixes")),
        (is_alone, ("is alone in its category, so it alone fixes", "are alone in their categories, so each fixes")),
    ):
        if names := names_of(statement, pivotal.frame[np.flatnonzero(rows)]):
            sentences.append(
                f"{opening(listing(names))} {agree(len(names), one, many)} a coefficient, which nothing can check."
            )
    if sentences:
        status: Status = "violated" if len(found.influential) or not is_alone.all() else "caution"
        verdict = Verdict("influence", status, " ".join(sentences), suggest("outliers", restrict_method=None))
    else:
        verdict = Verdict("influence", "ok", sentence(f"largest Cook's distance {number(distance, 2)}, for {name}"))
    return Influence(distance, int(worst.frame.rows[0]), labels_of(statement, worst.frame)[0], verdict)


def _effect(estimates: Estimates, row: Block) -> str:
    fit = estimates.fit
    (shifts,) = shifts_without(fit, row)
    usual = lengths(fit.bread.T) * np.sqrt(fit.variance)
    sizes = np.nan_to_num(np.abs(ratio(shifts, np.where(estimates.std_errors > 0, estimates.std_errors, usual))))
    skip = int(fit.model.layout.intercept and sizes[1:].any())
    j = skip + int(sizes[skip:].argmax())
    before, about = denoised(fit.coefficients, fit)[j], "" if fit.is_linear else "about "
    move = f"from {number(before)} to {about}{number(denoised(fit.coefficients + shifts, fit)[j])}"
    return f"Without it {fit.names[j]} moves {move}, {number(sizes[j], 2)} standard errors."
