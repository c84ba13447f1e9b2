"""Nonlinear means at given parameters. This file loads nothing slow."""

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from msgspec import Struct
from scipy import special

from regdiag.design.blocks import Block
from regdiag.design.design import Design
from regdiag.language.derivatives import derivatives
from regdiag.language.evaluate import Scope, evaluate
from regdiag.language.functions import ELEMENTARY
from regdiag.numerics.arrays import Floats, side_by_side
from regdiag.records import replace

LINK_FUNCTIONS = {"exp-link": "exp", "logistic-link": "plogis", "probit-link": "pnorm"}


_SERIES = [(j + 1) / math.factorial(j + 2) for j in reversed(range(12))]
_SERIES_REACH = 0.1


def growth(t: Floats | float, rate: float) -> Floats:
    """(exp(rt) − 1)/r, the Box-Cox transform of exp(t). It is smooth through r = 0."""
    return np.asarray(t * special.exprel(rate * t))


def growth_slope(t: Floats | float, rate: float) -> Floats:
    """The derivative in the rate."""
    z = np.asarray(rate * t)
    with np.errstate(all="ignore"):
        closed_form = (np.exp(z) - special.exprel(z)) / z
        return np.asarray(t * t * np.where(np.abs(z) < _SERIES_REACH, np.polyval(_SERIES, z), closed_form))


class Curve(Struct, frozen=True, eq=False):
    """A Mean that is not a Line. Where it is undefined it gives NaN, and numpy's warnings are the caller's concern."""

    design: Design
    kind: str
    parameters: Floats

    @property
    @abstractmethod
    def names(self) -> list[str]: ...

    @abstractmethod
    def values(self, block: Block) -> Floats: ...

    @abstractmethod
    def jacobian(self, block: Block) -> Floats:
        """One column for each parameter. The RegressionFit's basis is built on exactly these columns."""

    @property
    def coefficients(self) -> Floats:
        return self.parameters

    def residuals(self, target: Floats, block: Block) -> Floats:
        return target - self.values(block)

    def at(self, parameters: Floats) -> Self:
        return replace(self, parameters=parameters)

    def to_json(self) -> dict[str, Any]:
        return {"kind": self.kind, "parameters": self.parameters}

    def _x(self, block: Block) -> Floats:
        return self.design.model.layout.matrix(block)

    def _q(self, block: Block) -> Floats:
        return on_values(self.design, block)

    def _names_with(self, *further: str) -> list[str]:
        """Brackets tell a further coefficient from a column of the same name."""
        linear = self.design.model.layout.names
        return [*linear, *(f"({name})" if name in linear else name for name in further)]


class FreeForm(Curve, frozen=True):
    @property
    def names(self) -> list[str]:
        return list(self.design.spec.model_text.parameters)

    def values(self, block: Block) -> Floats:
        return np.asarray(evaluate(*self._expression(block)))

    def jacobian(self, block: Block) -> Floats:
        return derivatives(*self._expression(block))

    def _expression(self, block: Block) -> tuple[Any, Scope]:
        parameters = dict(zip(self.names, self.parameters, strict=True))
        return self.design.spec.equation.mean, Scope(block.frame, block.learnt, parameters)


class Link(Curve, frozen=True):
    @property
    def names(self) -> list[str]:
        return self._names_with()

    def values(self, block: Block) -> Floats:
        return np.asarray(ELEMENTARY[LINK_FUNCTIONS[self.kind]].value(self._x(block) @ self.parameters))

    def jacobian(self, block: Block) -> Floats:
        x = self._x(block)
        return np.asarray(x * ELEMENTARY[LINK_FUNCTIONS[self.kind]].slope(x @ self.parameters)[:, None])


class Bend(Curve, frozen=True, eq=False):
    """q^p, (q^λ − 1)/λ and exp(rq) are each an exponential in t, which is log q or q."""

    column: int
    is_growth: bool
    """Whether the shape is (exp(rt) − 1)/r rather than exp(rt)."""
    origin: float = 0.0
    """Where t is measured from."""

    @property
    def names(self) -> list[str]:
        names = self._names_with({"power": "power", "box-cox": "lambda", "exp-regressor": "rate"}[self.kind])
        names[self.column] += "[rebased]" if self.origin else ""
        return names

    def to_json(self) -> dict[str, Any]:
        return {**super().to_json(), "column": self.column, "is_growth": self.is_growth, "origin": self.origin}

    def exponent(self, block: Block) -> Floats:
        """t."""
        q = self._q(block)
        return (q if self.kind == "exp-regressor" else np.log(np.where(q > 0, q, np.nan))) - self.origin

    def shape(self, block: Block) -> Floats:
        t, rate = self.exponent(block), self.parameters[-1]
        return growth(t, rate) if self.is_growth else np.exp(rate * t)

    def values(self, block: Block) -> Floats:
        others = self.parameters[:-1].copy()
        others[self.column] = 0
        return np.asarray(self._x(block) @ others + self.parameters[self.column] * self.shape(block))

    def jacobian(self, block: Block) -> Floats:
        t, shape = self.exponent(block), self.shape(block)
        by_rate = growth_slope(t, self.parameters[-1]) if self.is_growth else t * shape
        matrix = side_by_side(self._x(block), self.parameters[self.column] * by_rate)
        matrix[:, self.column] = shape
        return matrix


class Kink(Curve, frozen=True):
    @property
    def names(self) -> list[str]:
        return self._names_with("slope_change", "threshold")

    def columns(self, block: Block) -> Floats:
        """Those of the linear model that remains once the threshold is known."""
        return side_by_side(self._x(block), np.maximum(self._q(block) - self.parameters[-1], 0))

    def values(self, block: Block) -> Floats:
        return self.columns(block) @ self.parameters[:-1]

    def jacobian(self, block: Block) -> Floats:
        columns = self.columns(block)
        return side_by_side(columns, -self.parameters[-2] * np.sign(columns[:, -1]))


class Regimes(Curve, frozen=True):
    """x'θ + x'δ times a share that rises with q."""

    @abstractmethod
    def share(self, block: Block) -> Floats: ...

    def change(self, block: Block) -> Floats:
        """x'δ."""
        x = self._x(block)
        return x @ self.parameters[x.shape[1] : 2 * x.shape[1]]

    def columns(self, block: Block) -> Floats:
        """Those of the linear model that remains once the share is known."""
        return side_by_side(self._x(block), self._x(block) * self.share(block)[:, None])

    def values(self, block: Block) -> Floats:
        x = self._x(block)
        return np.asarray(x @ self.parameters[: x.shape[1]] + self.change(block) * self.share(block))

    def _names_with(self, *further: str) -> list[str]:
        return super()._names_with(*(f"change[{name}]" for name in self.design.model.layout.names), *further)


class Transition(Regimes, frozen=True):
    @property
    def names(self) -> list[str]:
        return self._names_with("threshold", "scale")

    def share(self, block: Block) -> Floats:
        return np.asarray(special.expit(self._standardised(block)))

    def jacobian(self, block: Block) -> Floats:
        u = self._standardised(block)
        by_threshold = -self.change(block) * ELEMENTARY["plogis"].slope(u) / self.parameters[-1]
        return side_by_side(self.columns(block), by_threshold, by_threshold * u)

    def _standardised(self, block: Block) -> Floats:
        threshold, scale = self.parameters[-2:]
        return np.asarray((self._q(block) - threshold) / (scale if scale > 0 else np.nan))


class Threshold(Regimes, frozen=True):
    @property
    def names(self) -> list[str]:
        return self._names_with("threshold")

    def share(self, block: Block) -> Floats:
        return np.asarray(np.heaviside(self._q(block) - self.parameters[-1], 0))

    def jacobian(self, block: Block) -> Floats:
        return side_by_side(self.columns(block), np.zeros(len(block)))


_CURVES: dict[str, type[Curve]] = {
    "free-form": FreeForm,
    **dict.fromkeys(LINK_FUNCTIONS, Link),
    **dict.fromkeys(("power", "box-cox", "exp-regressor"), Bend),
    "kink": Kink,
    "smooth-transition": Transition,
    "threshold": Threshold,
}


def on_values(design: Design, block: Block) -> Floats:
    """q."""
    assert design.spec.on, "this kind of model works on a column"
    return np.asarray(block.values(design.spec.on))


def curve_from_json(saved: dict[str, Any], design: Design) -> Curve:
    """The inverse of `Curve.to_json`."""
    kind, parameters = saved["kind"], np.array(saved["parameters"], dtype=float)
    curve: Curve
    if _CURVES[kind] is Bend:
        curve = Bend(design, kind, parameters, saved["column"], saved["is_growth"], saved["origin"])
    else:
        curve = _CURVES[kind](design, kind, parameters)
    return curve.at(parameters.reshape(len(curve.names)))
