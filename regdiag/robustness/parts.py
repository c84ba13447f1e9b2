"""All four parts, for each effect in focus."""

from dataclasses import asdict, dataclass
from typing import Any

from regdiag.influence.sensitivity import Removal
from regdiag.robustness.clusters import Clusters, without_each_cluster
from regdiag.robustness.controls import Controls, choices_of_controls
from regdiag.robustness.focus import Focus
from regdiag.robustness.omitted import Omitted, omitted_causes
from regdiag.robustness.rows import overturning_rows
from regdiag.verdicts.case import Case


@dataclass(frozen=True)
class Robustness:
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


def robustness_of(case: Case, alpha: float, seed: int) -> list[Robustness]:
    focus = Focus(case)
    parts = omitted_causes(focus, alpha), choices_of_controls(focus, seed), without_each_cluster(focus)
    return [
        Robustness(name, float(focus.values[place]), omitted, controls, clusters, overturning_rows(focus, place, alpha))
        for place, (name, omitted, controls, clusters) in enumerate(zip(case.question.names, *parts, strict=True))
    ]
