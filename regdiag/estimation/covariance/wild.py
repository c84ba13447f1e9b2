"""The restricted wild cluster bootstrap of the cr1 t (Cameron, Gelbach and Miller 2008), from sums by cluster.

A draw's numerator and its clusters' scores are linear in the distance of the null from the estimate. So five numbers
a draw give the p-value of any null, and with it the interval (Roodman, MacKinnon, Nielsen and Webb 2019).
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from regdiag.design.blocks import Block
from regdiag.engine.groups import code_products, label_index
from regdiag.engine.plans import Plan, attempt, together
from regdiag.errors import Undefined
from regdiag.estimation.covariance.choice import CovarianceChoice
from regdiag.estimation.covariance.resampling import DRAWS
from regdiag.estimation.regression import RegressionFit
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.numerics.labels import sorted_places

_ALL_SIGNS = range(10, 14)
_WEBB = np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5]) * [-1, -1, -1, 1, 1, 1]
_MOST_CLUSTERS = 10_000
_MOST_CELLS = 8_000_000
_CELLS_AT_ONCE = 1 << 17
_KEPT_CURVES = 64
_TIE = 1e-9


class _PValueCurve(Struct, frozen=True):
    """For each draw, t*² as a ratio of quadratics in the t of the null."""

    numerators: Floats
    denominators: Floats
    scale: float
    """The estimate's error, without the small-sample factor, which t and t* share."""

    def __call__(self, t: float) -> float:
        above = (self.numerators[0] + t * self.numerators[1]) ** 2
        below = self.denominators[0] + t * (2 * self.denominators[1] + t * self.denominators[2])
        return np.count_nonzero(above >= (1 - _TIE) * t * t * below) / len(above)

    def reach(self, side: int, alpha: float) -> float:
        """The t, on that side, at which the p-value falls below `alpha`. It may never do so."""
        inside, outside = 0.0, 1.0
        while self(side * outside) >= alpha:
            if outside > 1e4:
                return side * np.inf
            inside, outside = outside, 1.25 * outside
        for _ in range(30):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if self(side * middle) >= alpha else (inside, middle)
        return side * inside


class WildBootstrap(Struct, frozen=True, eq=False):
    products: Floats
    """For each cluster, Z'[e Q]. Z is Q, and then columns for the absorbed effects that cross the clusters."""
    seed: int
    holds_effects_fixed: bool
    _curves: dict[bytes, _PValueCurve] = {}

    def p_values(self, values: Floats, contrasts: Floats) -> Floats:
        curves = zip(values, map(self._curve, contrasts), strict=True)
        return np.array([curve(value / curve.scale) for value, curve in curves])

    def limits(self, values: Floats, contrasts: Floats, level: float) -> Floats:
        curves = map(self._curve, contrasts)
        distances = [[curve.reach(side, 1 - level) * curve.scale for side in (1, -1)] for curve in curves]
        return np.asarray(values[:, None] - np.reshape(distances, (-1, 2)))

    def describe(self, level: float) -> str:
        clusters = len(self.products)
        points = "Webb's six points" if clusters < _ALL_SIGNS.start else "signs"
        draws = f"all {2**clusters:,} sets of signs" if clusters in _ALL_SIGNS else f"{DRAWS:,} draws of {points}"
        held = " Too many effects cross the clusters to be fitted again in each." if self.holds_effects_fixed else ""
        return f"p and the limits come from the wild cluster bootstrap, with {draws}.{held}"

    def _curve(self, contrast: Floats) -> _PValueCurve:
        if (key := contrast.tobytes()) not in self._curves:
            if len(self._curves) >= _KEPT_CURVES:
                self._curves.clear()
            self._curves[key] = self._draw(contrast)
        return self._curves[key]

    def _draw(self, contrast: Floats) -> _PValueCurve:
        length, k = np.linalg.norm(contrast), len(contrast)
        direction = contrast / length
        pulls, scores = self.products[:, :, 1:] @ direction, self.products[:, :, 0]
        error = np.linalg.norm(scores[:, :k] @ direction)
        # The restricted residuals' sums by cluster: at the estimate, and for each unit of t away from it.
        parts = scores / error, pulls
        own = [part[:, :k] @ direction for part in parts]
        numerators, denominators = [], []
        for weights in self._weights():
            fixed, moving = (
                weights * mine - np.linalg.multi_dot([weights, part, pulls.T])
                for mine, part in zip(own, parts, strict=True)
            )
            numerators.append([weights @ mine for mine in own])
            pairs = (fixed, fixed), (fixed, moving), (moving, moving)
            denominators.append([np.einsum("ij,ij->i", *pair) for pair in pairs])
        return _PValueCurve(np.hstack(numerators), np.hstack(denominators), float(error * length))

    def _weights(self) -> Iterator[Floats]:
        """The same draws each time, some rows at once."""
        clusters, random = len(self.products), np.random.default_rng(self.seed)
        if clusters in _ALL_SIGNS:
            yield 1.0 - 2 * (np.arange(2**clusters)[:, None] >> np.arange(clusters) & 1)
            return
        points = _WEBB if clusters < _ALL_SIGNS.start else np.array([-1.0, 1.0])
        for start in range(0, DRAWS, size := max(1, _CELLS_AT_ONCE // clusters)):
            yield points.take(random.integers(len(points), size=(min(size, DRAWS - start), clusters), dtype=np.uint8))


def wild_bootstrap(fit: RegressionFit, choice: CovarianceChoice) -> Plan[WildBootstrap]:
    """Undefined where the clusters are too many."""
    (cluster,) = choice.clusters
    index, crossing = yield from together(
        label_index(lambda block: block.frame.columns[cluster]),
        attempt(fit.partialled(cluster)),
    )
    beside, clusters, rank = None if isinstance(crossing, Undefined) else crossing, len(index), fit.basis.rank
    if clusters > _MOST_CLUSTERS or clusters * rank**2 > _MOST_CELLS:
        raise Undefined(f"{clusters:,} clusters with {rank:,} coefficients are too many for the bootstrap")

    def columns(block: Block) -> Floats:
        return side_by_side(fit.residuals(block), fit.q(block), *([beside(block)] if beside else []))

    products = yield from code_products(
        lambda block: index.codes(block.frame.columns[cluster]), columns, clusters, rank + 1
    )
    # Draws go to the clusters by their labels, so that the order of the rows does not matter.
    by_label = products[sorted_places(index.labels), 1:]
    return WildBootstrap(by_label, choice.seed, isinstance(crossing, Undefined))
