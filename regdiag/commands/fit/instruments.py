"""The first stage of two-stage least squares, as a report shows it."""

import math
from collections.abc import Sequence
from typing import Any

from regdiag.design.sample import Sample
from regdiag.estimation.covariance import CovarianceChoice
from regdiag.estimation.instruments import TwoStageFit
from regdiag.estimation.instruments_strength import WEAK, FirstStage, first_stages
from regdiag.mentions import CommandCall, mention
from regdiag.phrasing import listing
from regdiag.report import Column, Section, Table


def describe_first_stages(
    sample: Sample, fit: TwoStageFit, choice: CovarianceChoice
) -> tuple[list[dict[str, Any]], list[Section]]:
    """The records of the JSON report, and the sections of the screen."""
    stages = sample.run(first_stages(fit, choice), "Testing the first stage")
    records = [
        {"term": stage.term, "f_statistic": stage.f_statistic, "partial_r_squared": stage.partial_r_squared}
        for stage in stages
    ]
    return records, [_table(stages)]


def _table(stages: Sequence[FirstStage]) -> Table:
    """With several endogenous columns, it is the conditional F that shows whether each is identified."""
    columns = [Column("term", "text"), Column("F", "statistic"), Column("partial R²")]
    if len(stages) > 1:
        columns.append(Column("conditional F", "statistic"))
    rows = [
        (each.term, each.f_statistic, each.partial_r_squared, each.conditional_f)[: len(columns)] for each in stages
    ]
    notes = []
    if weak := [each.term for each in stages if each.conditional_f < WEAK]:
        statistic = "the conditional F" if len(stages) > 1 else "F"
        notes.append(
            f"! The instruments are weak for {listing(weak)}: {statistic} is below {WEAK}, so the estimates and their "
            f"errors may mislead. The Anderson-Rubin test of {mention(CommandCall('test'))} holds even so."
        )
    if any(math.isnan(each.f_statistic) for each in stages):
        notes.append("There is no F: this covariance cannot test so many instruments on these rows.")
    return Table("First stage: the outside instruments", columns, rows, notes)
