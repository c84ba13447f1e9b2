"""The CPU time of `test(focus=...)` on 3,000 rows and ten controls, beside DoubleML with random forests.

pip install DoubleML; python benchmarks/focus.py
"""

import time

import numpy as np
import pandas as pd
from doubleml import DoubleMLData, DoubleMLPLR
from sklearn.ensemble import RandomForestRegressor

import regdiag

ROWS, CONTROLS, SEEDS = 3_000, [f"z{j}" for j in range(10)], range(3)


def confounded(seed):
    """The effect of x is 0.5, and curves in two controls drive both x and y."""
    random = np.random.default_rng(seed)
    z = random.normal(size=(ROWS, len(CONTROLS)))
    x = 0.5 * z[:, 0] ** 2 + np.tanh(2 * z[:, 1]) + random.normal(size=ROWS)
    y = 0.5 * x + np.abs(z[:, 0]) + np.sin(z[:, 1]) + 0.3 * z[:, 2] + random.normal(size=ROWS)
    return pd.DataFrame(z, columns=CONTROLS).assign(x=x, y=y)


def with_regdiag(data):
    checked = regdiag.test(data, "y ~ .", focus="x").to_dict()["effects"][0]["checked"]
    return checked["conf_low"], checked["conf_high"]


def with_doubleml(data):
    forests = (RandomForestRegressor(100, min_samples_leaf=5, max_features=0.5, random_state=0) for _ in "yx")
    return DoubleMLPLR(DoubleMLData(data, "y", "x", CONTROLS), *forests).fit().confint().iloc[0]


if __name__ == "__main__":
    with_regdiag(confounded(0))  # loads what it needs
    for seed in SEEDS:
        for method in (with_regdiag, with_doubleml):
            data, start = confounded(seed), time.process_time()
            low, high = method(data)
            print(f"seed {seed}  {method.__name__:14}{time.process_time() - start:6.2f} s   {low:.3f} to {high:.3f}")
