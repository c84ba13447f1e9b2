"""Do a few rows decide the fit?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from regdiag.estimation.estimates import Estimates
from regdiag.influence.masking import why_unchecked
from regdiag.mentions import option
from regdiag.report import Status
from regdiag.verdicts.assessment import Assessment, Cure, Evidence, Remedy, Stage, not_checked
from regdiag.verdicts.far_rows import FarCluster, find_far_cluster
from regdiag.verdicts.form import log_cure
from regdiag.verdicts.influential_rows import InfluentialRows
from regdiag.verdicts.log_tests import decisive_logs, mix_of_means
from regdiag.verdicts.model import ModelUnderTest
from regdiag.verdicts.outlying_rows import capped_errors, lie_apart
from regdiag.verdicts.rewriting import with_terms
from regdiag.verdicts.skedastic import skedastic_function

_NEARLY_ALL = 0.95
_JACKKNIVES = {"classical": "hc3", "hc0": "hc3", "hc1": "hc3", "cluster": "cr3"}


@dataclass(frozen=True)
class Influence(Evidence):
    rows: InfluentialRows
    estimates: Estimates
    is_masked: bool


def check_influence(model: ModelUnderTest) -> Assessment:
    rows = model.influence
    if rows.worst is None:
        why = "the model fits exactly, so no row" if model.subsample.fit.is_exact else "no row"
        return not_checked("influence", f"{why} has a Cook's distance")
    is_masked = rows.masking is not None and rows.masking.is_beyond_chance
    evidence = Influence(rows, model.estimates, is_masked)
    far = find_far_cluster(model)
    if far and not (is_masked and _are_rejected(model, far)):
        return Assessment("influence", "violated", far.evidence, [_own_line(model, far)])
    if rows.influential and model.subsample.fit.n < model.estimates.fit.n:
        return Assessment("influence", "caution", evidence, is_allowed_for=True)  # the resistant fit bounds their pull
    if rows.influential or is_masked:
        return Assessment("influence", "violated", evidence, list(_cures(model, evidence, far)))
    status: Status = "violated" if rows.unit_leverage else "caution" if rows.singletons or rows.masking else "ok"
    return Assessment("influence", status, evidence)


def _cures(model: ModelUnderTest, evidence: Influence, far: FarCluster | None) -> Iterator[Cure]:
    """Rows that stand out in levels may be ordinary in logs, or for their own spread. If not, the fit must resist them.

    A curve can reach a separate cluster of rows whatever they are, so there it is not tried first.
    """
    is_apart = bool(far) or (evidence.is_masked and lie_apart(model))
    if not is_apart:
        yield from _weights(model, evidence)
    for rival in decisive_logs(model):
        cure = log_cure(model, rival, Stage.SEPARATE_ROWS if is_apart else Stage.MEAN, "influence")
        if mix := None if is_apart else mix_of_means(model, rival):
            # The form is not at fault. Logs go before weights if their mean is the nearer, and last if it is rejected.
            stage = Stage.ROWS if mix.rejects_rival else Stage.SPREAD
            gain = rival.gain if mix.share > 0.5 and not mix.rejects_rival else -1 / rival.gain
            cure = replace(cure, assumption="influence", evidence=evidence, stage=stage, gain=gain)
        yield cure
    if not model.options.has("resistant"):
        changes = {"resistant": True, "cov": model.options.serial_cov, "absorb": None}  # its own errors are robust
        dummies = [":".join(f"factor({each.text})" for each in term) for term in model.spec.absorbed_terms]
        remedy = Remedy(with_terms(model.spec.equation, dummies) if dummies else None, changes)
        stage = Stage.SEPARATE_ROWS if is_apart else Stage.ROWS
        if not (dummies and why_unchecked(model.subsample.fit)):
            yield Cure("influence", evidence, remedy, stage, option("resistant", True), must_clear="influence")
    if far:
        yield _own_line(model, far)


def _weights(model: ModelUnderTest, evidence: Influence) -> Iterator[Cure]:
    """Where the spread grows towards the far rows, a resistant fit rejects them at random and its intervals fail."""
    if model.estimation.method != "ols" or model.subsample.is_autocorrelated:
        return
    if (errors := capped_errors(model)) is None:
        return
    if spread := skedastic_function(model.regressors, errors, model.alpha_per_check):
        terms = " + ".join(dict.fromkeys(filter(None, [model.options.skedastic, *spread.terms])))
        changes = {"fgls": "log", "skedastic": terms}
        # The model of the spread is only rough, so some rows keep a high leverage.
        if len(model.options.cluster) < 2 and (jackknife := _JACKKNIVES.get(model.estimates.covariance.kind)):
            changes["cov"] = jackknife
        label = f"{option('fgls', 'log')} and {option('skedastic', terms)}"
        yield Cure("influence", evidence, Remedy(options=changes), Stage.SPREAD, label, must_clear="influence")


def _own_line(model: ModelUnderTest, far: FarCluster) -> Cure:
    remedy = Remedy(with_terms(model.spec.equation, far.terms))
    return Cure("influence", far.evidence, remedy, Stage.SEPARATE_ROWS, " + ".join(far.terms), -1)


def _are_rejected(model: ModelUnderTest, far: FarCluster) -> bool:
    assert model.influence.masking
    members = model.subsample.block.positions[far.is_member]
    return bool(np.isin(members, model.influence.masking.positions).mean() > _NEARLY_ALL)
