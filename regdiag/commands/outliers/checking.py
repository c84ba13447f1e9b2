"""What the checks of `test` find in the rows at hand, before causes are told from symptoms."""

from regdiag.commands.shared.request import Request
from regdiag.design.sample import Sample
from regdiag.estimation.result import Estimation
from regdiag.options import ModelOptions
from regdiag.report import Status
from regdiag.verdicts.check import Finding, Stage
from regdiag.verdicts.checks import CHECKS
from regdiag.verdicts.checks.curves import Curves
from regdiag.verdicts.checks.far_rows import FarCluster, FarRows, find_far_cluster
from regdiag.verdicts.checks.scale import Scale
from regdiag.verdicts.refitting import case_of
from regdiag.verdicts.verdict import ASSUMPTIONS, WORST_FIRST


def statuses(request: Request[ModelOptions], sample: Sample, estimation: Estimation) -> dict[str, Status]:
    case = case_of(request.options, sample, estimation, request.alpha)
    found: dict[str, list[Status]] = {name: ["not_checked"] for name in ASSUMPTIONS}
    for check in CHECKS:
        if check.stage != Stage.TESTS and (finding := check.finding(case)):
            found[check.assumption].append(_status(finding))
    return {name: min(listed, key=WORST_FIRST.index) for name, listed in found.items()}


def _status(finding: Finding) -> Status:
    if finding.status == "fault":
        return "violated" if finding.spoils or finding.overturns is not None else "caution"
    return finding.status


def far_cluster(request: Request[ModelOptions], sample: Sample, estimation: Estimation) -> FarCluster | None:
    """One that no curve or log describes better."""
    if estimation.fit.is_exact or estimation.fit.df_residual < 2:
        return None
    case = case_of(request.options, sample, estimation, request.alpha, finds_outlying=False)
    if not (far := find_far_cluster(case, FarRows.share_of_alpha * request.alpha)):
        return None
    own, *rivals = (check.finding(case) for check in (FarRows(), Curves(), Scale()))
    return far if own and all(own.gain > rival.gain for rival in rivals if rival) else None
