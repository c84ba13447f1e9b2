"""All four parts, for each effect in focus."""

from dataclasses import asdict
from typing import Any

from msgspec import Struct

from regdiag.influence.sensitivity import Removal
from regdiag.robustness.clusters import Clusters, without_each_cluster
from regdiag.robustness.controls import Controls, choices_of_controls
from regdiag.robustness.focus import Focus
from regdiag.robustness.omitted import Omitted, omitted_causes
from regdiag.robustness.rows import overturning_rows
from regdiag.verdicts.case import Case


class Robustness(Struct, frozen=True):
    """A part is None where it does not apply."""

    term: str
    estimate: float
    omitted: Omitted | None
    controls: Controls | None
    clusters: Clusters | None
    rows: tuple[Removal | None, Removal | None] | None
    """Those that flip the sign, and those that flip the significance."""

    def record(self, case: Case) -> dict[str, Any]:
        removals = (removal and removal.record(case.sample) for removal in self.rows or ())
        return {
            "omitted": self.omitted and asdict(self.omitted),
            "controls": self.controls and self.controls.record(),
            "clusters": self.clusters and asdict(self.clusters),
            "rows": self.rows and dict(zip(("sign", "significance"), removals, strict=True)),
        }


def robustness_of(case: Case, alpha: float, seed: int, models: int) -> list[Robustness]:
    """Nothing without a focus. `models` is how many the command tests."""
    if not case.question.has_focus:
        return []
    focus = Focus(case)
    rows = [overturning_rows(focus, place, alpha, models) for place in range(len(focus.values))]
    parts = omitted_causes(focus, alpha), choices_of_controls(focus, seed), without_each_cluster(focus), rows
    return list(map(Robustness, case.question.names, focus.values.tolist(), *parts))
