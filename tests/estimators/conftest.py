"""An example of each estimator, on one table. One that an option's value chooses needs no line here."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from regdiag.estimators import REGISTRY, choose
from regdiag.traits import Trait

EXAMPLES = {
    "ar1": {"ar1": True, "time": "t"},
    "2sls": {"instrument": "x ~ outside"},
    "tobit": {"family": "tobit", "formula": "censored ~ x + z + f"},
    "quantile": {"quantile": 0.4},
    "did": {"formula": "y ~ x + z + f + policy", "did": "policy", "unit": "unit", "time": "period"},
    "reml": {"random": "unit"},
    "fgls": {"fgls": "log"},
    "nlls": {"model": "exp-link"},
    "emd": {"restrict": "f[b] = f[c]", "restrict_method": "emd"},
    "rls": {"restrict": "f[b] = f[c]"},
}
"""By name: its options, and its `formula` if the usual one will not do. That must hold x and z."""


class Example(NamedTuple):
    kind: type
    formula: str
    options: dict

    @property
    def estimator(self):
        return choose(self.options)

    @property
    def response(self):
        return self.formula.split("~")[0].strip()


SHARES = {"trials": ("successes", {"trials": "trials"}), "fractions": ("share", {})}
"""Further responses of the logit, with their options."""


@pytest.fixture(params=[*REGISTRY, *SHARES], ids=lambda kind: getattr(kind, "name", kind))
def example(request):
    if (kind := request.param) in SHARES:
        response, more = SHARES[kind]
        return Example(type(choose({"family": "logit"})), f"{response} ~ x + z + f", {"family": "logit"} | more)
    options = dict(EXAMPLES.get(kind.name) or {choice.name: choice.value for choice in kind.chosen_by})
    assert None not in options.values(), f"Add {kind.name} to EXAMPLES."
    response = "yes" if Trait.BINARY in kind.traits else "count" if Trait.COUNTS in kind.traits else "y"
    return Example(kind, options.pop("formula", f"{response} ~ x + z + f"), options)


@pytest.fixture
def rows():
    """A series in t, and also a panel of units and periods with a staggered policy. Each half has whole units."""
    rng, n = np.random.default_rng(5), 240
    unit, period = np.divmod(np.arange(n), 6)
    outside, z = rng.normal(size=(2, n))
    x, f, trials = outside + rng.normal(size=n) / 2, rng.integers(3, size=n), rng.integers(3, 12, n)
    policy = 1 * (period >= np.array([3, 9, 4, 9])[unit % 4])
    index = 0.4 * x - 0.3 * z + 0.2 * (f > 0) + 0.3 * policy + 0.3 * rng.normal(size=n // 6)[unit]
    y, chance = 5 + index + rng.normal(size=n) / 2, 1 / (1 + np.exp(-2 * index))
    columns = {"t": np.arange(n) + 1, "unit": unit, "period": period, "half": np.where(unit < 20, "first", "second")}
    columns |= {"x": x, "z": z, "f": np.array(list("abc"))[f], "outside": outside, "policy": policy, "trials": trials}
    columns |= {"w": rng.integers(1, 4, n), "y": y, "censored": np.maximum(y, 4.6), "yes": rng.binomial(1, chance)}
    columns |= {
        "successes": rng.binomial(trials, chance),
        "count": rng.poisson(np.exp(1 + index) * rng.gamma(3, 1 / 3, n)),
    }
    return pd.DataFrame(columns | {"share": columns["successes"] / trials})
