"""A logit or probit of a share: successes out of trials, or Papke and Wooldridge's (1996) fractional response."""

from collections.abc import Callable

import numpy as np
import scipy  # its parts load when they are first used

from regdiag.design.blocks import Block
from regdiag.estimation.glm.families import Family
from regdiag.language.syntax import Node
from regdiag.numerics.arrays import Floats


class ShareFamily(Family):
    """A row counts as a yes by its share, and as a no by the rest."""

    at_a_bound, mean_name, is_quasi = "never varies", "share", True

    def __init__(self, binary: Family) -> None:
        self._binary = binary
        self.name, self.ratio_name, self.is_canonical = binary.name, binary.ratio_name, binary.is_canonical

    @property
    def bounds(self) -> tuple[float, float]:
        return self._binary.bounds

    def link(self, mean: Floats) -> Floats:
        return self._binary.link(mean)

    def mean(self, eta: Floats) -> Floats:
        return self._binary.mean(eta)

    def slope(self, eta: Floats) -> Floats:
        return self._binary.slope(eta)

    def curvature(self, eta: Floats) -> Floats:
        return self._binary.curvature(eta)

    def variance(self, eta: Floats) -> Floats:
        """Of one trial."""
        return self._binary.variance(eta)

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return _mixed(y, lambda outcome: self._binary.deviances(outcome, eta)) + 2 * self.saturated_log_likelihoods(y)

    def derivatives(self, y: Floats, eta: Floats, *, expected: bool) -> tuple[Floats, Floats]:
        scores, information = _mixed(
            y, lambda outcome: np.array(self._binary.derivatives(outcome, eta, expected=expected))
        )
        return scores, information

    def saturated_log_likelihoods(self, y: Floats) -> Floats:
        return np.asarray(-scipy.special.entr(y) - scipy.special.entr(1 - y))


class TrialsFamily(ShareFamily):
    """The binomial. The prior weights hold the trials."""

    is_quasi = False

    def __init__(self, binary: Family, trials: Node) -> None:
        super().__init__(binary)
        self._trials = trials

    def log_constants(self, y: Floats, block: Block) -> Floats:
        """Each trial's part in the binomial coefficient."""
        trials = block.values(self._trials)
        successes = np.rint(y * trials)
        return np.asarray(-(np.log1p(trials) + scipy.special.betaln(successes + 1, trials - successes + 1)) / trials)


def _mixed(y: Floats, of: Callable[[Floats], Floats]) -> Floats:
    return y * of(np.ones(1)) + (1 - y) * of(np.zeros(1))
