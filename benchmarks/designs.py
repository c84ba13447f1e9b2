"""How often sound and faulty research designs fail the gate, and how often the checked interval holds the truth."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from simulation import generator, print_table, settings

import regdiag


def policy(units, treated, starts=(7,), growth=0.0, drift=0.0, periods=12):
    """AR(1) errors whose size differs by unit. The effect averages 1 over the treated rows."""

    def draw(random):
        errors = random.normal(size=(units, periods))
        for t in range(1, periods):
            errors[:, t] += 0.6 * errors[:, t - 1]
        errors *= random.lognormal(0, 0.3, (units, 1))
        first, year = np.r_[np.resize(starts, treated), [np.inf] * (units - treated)][:, None], np.arange(periods)
        x = 1.0 * (year >= first)
        dose = x * (1 + growth * (year - first).clip(0))
        y = dose / dose[x == 1].mean() * (1 + 3 * growth) + drift * year * np.isfinite(first) + errors
        y += random.normal(size=(units, 1)) + random.normal(size=periods)
        data = {"unit": np.repeat(range(units), periods), "year": np.tile(year, units), "x": x.ravel(), "y": y.ravel()}
        return data, "y ~ x", {"absorb": "unit + year", "cluster": "unit"}, 1 + 3 * growth

    return draw


def comparison(rows, controls, share=0.5, selection=0.0, blanks=0.0):
    """Skewed controls, one of them curved if the groups are chosen at random."""

    def draw(random):
        z = random.lognormal(0, 0.5, (rows, controls))
        index = selection * np.log(z[:, 0]) + 0.3 * random.logistic(size=rows)
        x = 1.0 * (index > np.quantile(index, 1 - share))
        y = x + z.sum(axis=1) + (not selection) * z[:, 0] ** 2 / 2 + random.normal(size=rows) * (1 + x / 2)
        y[random.random(rows) < blanks] = np.nan
        data = {"y": y, "x": x, **{f"z{j}": column for j, column in enumerate(z.T)}}
        return data, "y ~ .", {"cov": "hc3"}, 1

    return draw


def instruments(count, f, fan=0.0, rows=1000):
    """`f` is about the first stage's F. With `fan`, the errors are largest where the instruments are."""

    def draw(random):
        z, (v, own) = random.normal(size=(rows, count)), random.normal(size=(2, rows))
        spread = np.exp(fan * z[:, 0] - fan**2)
        x = z.sum(axis=1) * np.sqrt((f - 1) / rows) + v * spread
        names = [f"z{j}" for j in range(count)]
        data = {"y": x + (0.7 * v + 0.7 * own) * spread, "x": x, **dict(zip(names, z.T, strict=True))}
        return data, "y ~ x", {"instrument": f"x ~ {' + '.join(names)}", "cov": "hc1"}, 1

    return draw


def dynamic(spread, **options):
    """x is the earlier response of 200 units over six periods, whose own levels have this spread."""

    def draw(random):
        y = random.normal(size=(37, 200)) + spread * random.normal(size=200)
        for t in range(1, len(y)):
            y[t] += 0.5 * y[t - 1]
        year, unit = np.divmod(np.arange(1200), 200)
        return {"unit": unit, "year": year, "x": y[30:-1].ravel(), "y": y[31:].ravel()}, "y ~ x", options, 0.5

    return draw


DESIGNS = {
    "A policy in 25 of 50 units": ("", policy(50, 25)),
    "The same, in 40 units at four times": ("", policy(50, 40, (3, 5, 7, 9))),
    "A policy in 8 of 50 units": ("", policy(50, 8)),
    "An experiment, 60 rows and 8 controls": ("", comparison(60, 8)),
    "An experiment on a tenth of 1,000 rows": ("", comparison(1000, 3, 0.1)),
    "An experiment that loses 60% of 500 rows at random": ("", comparison(500, 3, blanks=0.6)),
    "One instrument, F = 50": ("", instruments(1, 50)),
    "Three instruments, F = 100, unequal variance": ("", instruments(3, 100, 0.4)),
    "Thirty instruments, F = 100": ("", instruments(30, 100)),
    "A lagged response, 200 units by 6, pooled": ("", dynamic(0)),
    "A lagged response beside the units' effects": ("form", dynamic(1, absorb="unit", cluster="unit")),
    "A policy in 25 of 50 units that drift": ("parallel-trends", policy(50, 25, drift=0.3)),
    "A growing effect in 40 units at four times": ("form", policy(50, 40, (3, 5, 7, 9), growth=1)),
    "A policy in 2 of 50 units": ("independence", policy(50, 2)),
    "A tenth of 2,000 rows, chosen by a control": ("overlap", comparison(2000, 3, 0.1, selection=3)),
    "Three instruments, F = 10, unequal variance": ("instruments", instruments(3, 10, 0.6)),
    "Thirty instruments, F = 12": ("instruments", instruments(30, 12)),
}


def trial(fault, draw, random):
    """Whether the gate trips, or on that fault; it passes a wrong interval; and the checked one misses."""
    data, formula, options, truth = draw(random)
    report = regdiag.test(data, formula, focus="x", threads=1, **options).to_dict()
    violated = {verdict["name"] for verdict in report["assumptions"] if verdict["status"] == "violated"}
    given, checked = (report["effects"][0][key] for key in ("given", "checked"))

    def holds(record):
        return record["conf_low"] <= truth <= record["conf_high"]

    return fault in violated if fault else bool(violated), not (violated or holds(given)), not checked or holds(checked)


def row(options, name):
    warnings.simplefilter("ignore")
    (fault, draw), random = DESIGNS[name], generator(options.seed, name)
    rates = np.mean([trial(fault, draw, random) for _ in range(round((200 if fault else 400) * options.scale))], axis=0)
    return [name, f"`{fault}`" if fault else "none", *(f"{100 * rate:.1f}" for rate in rates)]


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        rows = list(pool.map(partial(row, settings(__doc__)), DESIGNS))
    print_table("Designs, % of runs", ["Design", "Fault", "Violated", "Misled", "Covered"], rows, 2)
