"""Every check. Within a stage the fault that gains most is relaxed first, and a tie goes to the earlier line."""

from regdiag.verdicts.check import Check
from regdiag.verdicts.checks.autocorrelation import Autocorrelation
from regdiag.verdicts.checks.breaks import Breaks
from regdiag.verdicts.checks.censoring import CensoredNormality, CensoredVariance
from regdiag.verdicts.checks.constraints import Constraints
from regdiag.verdicts.checks.curves import Curves
from regdiag.verdicts.checks.differences import Differences
from regdiag.verdicts.checks.dynamics import Dynamics
from regdiag.verdicts.checks.far_rows import FarRows
from regdiag.verdicts.checks.few_treated import FewTreated
from regdiag.verdicts.checks.group_levels import GroupLevels
from regdiag.verdicts.checks.groups import FewClusters, Groups
from regdiag.verdicts.checks.influence import Influence
from regdiag.verdicts.checks.instruments import Instruments
from regdiag.verdicts.checks.lagged_response import LaggedResponse
from regdiag.verdicts.checks.missing import Missing
from regdiag.verdicts.checks.overlap import Overlap
from regdiag.verdicts.checks.parallel_trends import ParallelTrends
from regdiag.verdicts.checks.piles import Piles
from regdiag.verdicts.checks.scale import Scale
from regdiag.verdicts.checks.staggered import Staggered
from regdiag.verdicts.checks.textbook import Collinearity, Normality, StatedBreak, StatedOrder, StatedTerms
from regdiag.verdicts.checks.unit_roots import UnitRoots
from regdiag.verdicts.checks.variance import Variance

CHECKS: tuple[Check, ...] = (
    Groups(),
    Staggered(),
    Piles(),
    Scale(),
    Differences(),
    GroupLevels(),
    Influence(),
    FarRows(),
    Constraints(),
    Curves(),
    Dynamics(),
    Breaks(),
    UnitRoots(),
    ParallelTrends(),
    Autocorrelation(),
    FewTreated(),
    FewClusters(),
    Variance(),
    Instruments(),
    LaggedResponse(),
    Overlap(),
    Missing(),
    StatedTerms(),
    StatedBreak(),
    StatedOrder(),
    CensoredVariance(),
    CensoredNormality(),
    Normality(),
    Collinearity(),
)
