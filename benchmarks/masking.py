"""How often `outliers` finds masked rows, in correct models and where some are planted."""

import argparse
import zlib
from contextlib import ExitStack

import numpy as np
import pyarrow as pa

from regdiag.commands.shared.workspace import InMemory, Workspace
from regdiag.design.spec import ModelText
from regdiag.engine.limits import working_limits
from regdiag.engine.starting import start_runner
from regdiag.estimation.linear import fit_linear
from regdiag.influence.masking import find_masking
from regdiag.sources.options import ReadOptions

REPLICATIONS = {30: 1000, 60: 500, 150: 500, 1000: 200, 10_000: 50}

REGRESSORS = {
    "normal": lambda random, n: random.normal(size=(n, 2)),
    "eight normal": lambda random, n: random.normal(size=(n, 8)),
    "lognormal": lambda random, n: random.lognormal(size=(n, 2)),
    "rare categories": lambda random, n: np.c_[
        random.normal(size=n), random.choice(5, (n, 1), p=[0.5, 0.3, 0.14, 0.04, 0.02]) == np.arange(1, 5)
    ],
}
ERRORS = {
    "normal": lambda random, x: random.normal(size=len(x)),
    "t(3)": lambda random, x: random.standard_t(3, len(x)),
    "Cauchy": lambda random, x: random.standard_cauchy(len(x)),
    "lognormal": lambda random, x: random.lognormal(size=len(x)),
    "sd exp(x)": lambda random, x: np.exp(x) * random.normal(size=len(x)),
    "sd x": lambda random, x: x * random.normal(size=len(x)),
    "skewed, sd exp(x/2)": lambda random, x: np.exp(x / 2) * (random.exponential(size=len(x)) - 1),
    "skewed, sd x": lambda random, x: x * (random.exponential(size=len(x)) - 1),
    "half zeros": lambda random, x: (random.random(len(x)) < 0.5) * random.lognormal(3, 0.3, len(x)),
    "counts": lambda random, x: random.poisson(0.7, len(x)).astype(float),
}
CORRECT = [
    ("eight normal", "normal"),
    ("lognormal", "t(3)"),
    ("normal", "Cauchy"),
    ("lognormal", "lognormal"),
    ("rare categories", "lognormal"),
    ("normal", "sd exp(x)"),
    ("lognormal", "sd x"),
    ("normal", "skewed, sd exp(x/2)"),
    ("lognormal", "skewed, sd x"),
    ("normal", "half zeros"),
    ("normal", "counts"),
]


def correct(regressors, errors):
    def draw(random, n):
        x = REGRESSORS[regressors](random, n)
        return x, ERRORS[errors](random, x[:, 0])

    return draw


def far_cluster(random, n):
    x, bad = random.normal(size=(n, 2)), max(3, round(0.08 * n))
    x[:, 1] += 0.5 * x[:, 0]
    y = x.sum(axis=1) + random.normal(size=n)
    x[:bad], y[:bad] = random.normal([6, 3], 0.3, (bad, 2)), random.normal(-1, 0.5, bad)
    return x, y


def shifted_responses(random, n):
    return random.normal(size=(n, 2)), random.normal(size=n) + 20 * (np.arange(n) < 0.15 * n)


def wrong_units(random, n):
    x = random.normal(size=(n, 2))
    y = x.sum(axis=1) + random.normal(size=n)
    x[: n // 10, 0] *= 100
    return x, y


PLANTED = {
    "8% in a far cluster": far_cluster,
    "15% shifted by 20 sd": shifted_responses,
    "10% with x in other units": wrong_units,
}


def is_masked(workspace, x, y):
    table = pa.table({"y": y, **{f"x{j}": column for j, column in enumerate(x.T)}})
    sample = workspace.load(InMemory(table), ModelText("y ~ ."), ReadOptions(), None)
    found = sample.run(find_masking(sample.run(fit_linear(sample.design.model, None)), seed=0))
    return bool(found and found.is_beyond_chance)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of replications")
    settings = parser.parse_args()
    cases = {f"{x} x, {errors} errors": correct(x, errors) for x, errors in CORRECT} | PLANTED
    print("| Percent masked |", " | ".join(f"{n:,} rows" for n in REPLICATIONS), "|")
    print("| --- |" + " ---: |" * len(REPLICATIONS))
    with working_limits(), start_runner(1, None, None) as runner:
        workspace = Workspace(runner, ExitStack(), lambda paths: None)
        for name, draw in cases.items():
            shares = []
            for n, replications in REPLICATIONS.items():
                random = np.random.default_rng([settings.seed, n, zlib.crc32(name.encode())])
                runs = max(1, round(replications * settings.scale / (5 if name in PLANTED else 1)))
                shares.append(100 * np.mean([is_masked(workspace, *draw(random, n)) for _ in range(runs)]))
            print(f"| {name} |", " | ".join(f"{share:.1f}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main()
