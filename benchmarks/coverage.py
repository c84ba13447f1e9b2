"""How often 95% forecast intervals hold a new outcome, and how often a backtest fails a model."""

import warnings

import numpy as np
import pyarrow as pa
from scipy.signal import lfilter
from simulation import LAWS, generator, print_table, settings

import regdiag

RUNS, ROWS, NEW_ROWS = 400, 500, 500
SPREADS = (
    "constant",
    "in proportion to the mean, skewed",
    "least in the middle, t(5)",
    "constant, round a curved mean",
)
SERIES_RUNS, SERIES_ROWS, HORIZON = 500, 120, 12
BACKTEST_RUNS, BROKEN_RUNS, FITTED_ROWS, CHECKED_ROWS = 500, 200, 240, 60
MONTH_RUNS, MONTHS_FITTED, MONTH_SIZES = 400, 4000, (50, 500, 5000)


def draw(random, n, law, steepness):
    """y = 1 + x + e, for x uniform on 0 to 1 and a variance of exp(steepness · x)."""
    x = random.uniform(size=n)
    return {"x": x, "y": 1 + x + LAWS[law](random, n) * np.exp(steepness * x / 2)}


def misses(seed, runs, law, steepness, **options):
    """For every new row of every run: x, and whether y fell below or above its interval."""
    random, found = generator(seed, law, steepness), []
    for _ in range(runs):
        data, new = draw(random, ROWS, law, steepness), draw(random, NEW_ROWS, law, steepness)
        limits = regdiag.predict(pa.table(data), "y ~ x", new=pa.table(new), **options).predictions
        found.append([new["x"], new["y"] < limits["forecast_low"], new["y"] > limits["forecast_high"]])
    return np.concatenate(found, axis=1)


def print_fifths(seed, runs):
    rows = []
    for name, options in (
        ("OLS", {}),
        ("`--fgls log`", {"fgls": "log"}),
        ("OLS, `--interval adaptive`", {"interval": "adaptive"}),
    ):
        x, below, above = misses(seed, runs, "normal", 3, **options)
        rows.append([name, *(f"{100 * (1 - (below + above)[np.floor(5 * x) == j].mean()):.1f}" for j in range(5))])
    print_table("Coverage by fifth of the variance range, %", ["fit", "lowest", "2nd", "3rd", "4th", "highest"], rows)


def prices(random, n, shape):
    """A size, and a price whose errors are not those of least squares."""
    x, e = random.lognormal(0, 0.5, n), random.standard_normal(n)
    y = {
        "constant": lambda: 3 * x + e,
        "in proportion to the mean, skewed": lambda: 3 * x * np.exp(0.3 * e),
        "least in the middle, t(5)": lambda: 3 * x + (0.3 + np.abs(np.log(x))) * LAWS["t(5)"](random, n),
        "constant, round a curved mean": lambda: x**2 + e,
    }
    return pa.table({"x": x, "y": y[shape]()})


def print_adaptive(seed, runs):
    rows = []
    for shape in SPREADS:
        for n in (100, 1000):
            random, inside = generator(seed, shape, n), []
            for _ in range(runs):
                data, new = prices(random, n, shape), prices(random, NEW_ROWS, shape)
                found, y = regdiag.predict(data, "y ~ x", new=new, interval="adaptive").predictions, np.array(new["y"])
                is_inside = ((found.forecast_low <= y) & (y <= found.forecast_high)).to_numpy()
                inside.append(is_inside[np.argsort(found.prediction.to_numpy())].reshape(5, -1).mean(axis=1))
            rows.append([shape, f"{n:,}", *(f"{100 * share:.1f}" for share in np.mean(inside, axis=0))])
    headings = ["spread", "rows", "lowest", "2nd", "3rd", "4th", "highest"]
    print_table("Coverage of adaptive intervals by fifth of the forecasts, %", headings, rows)


def print_tails(seed, runs):
    rows = []
    for law in LAWS:
        for interval in ("normal", "empirical"):
            _, *tails = misses(seed, runs, law, 0, interval=interval)
            rows.append([law, f"`{interval}`", *(f"{100 * tail.mean():.1f}" for tail in tails)])
    print_table("Misses in each tail, %", ["errors", "`--interval`", "below", "above"], rows, 2)


def print_horizons(seed, runs):
    cases = {
        "AR(1), 0.5": ("y ~ lag(y)", [1, -0.5], "forecast"),
        "AR(1), 0.9": ("y ~ lag(y)", [1, -0.9], "forecast"),
        "levels, from differences that are AR(1), 0.5": ("diff(y) ~ lag(diff(y))", [1, -1.5, 0.5], "original"),
    }
    rows, shown = [], [1, 4, HORIZON]
    for name, (formula, recursion, limit) in cases.items():
        random, inside = generator(seed, name), []
        for _ in range(runs):
            y = lfilter([1], recursion, random.standard_normal(100 + SERIES_ROWS + HORIZON))[100:]
            data = pa.table({"t": np.arange(SERIES_ROWS), "y": y[:SERIES_ROWS]})
            found = regdiag.predict(data, formula, time="t", ahead=HORIZON).predictions
            inside.append((found[f"{limit}_low"] < y[SERIES_ROWS:]) & (y[SERIES_ROWS:] < found[f"{limit}_high"]))
        rows.append([name, *(f"{100 * np.mean(inside, axis=0)[step - 1]:.1f}" for step in shown)])
    print_table("Coverage by periods ahead, %", ["series", *shown], rows)


def clustered_volatility(random, n):
    """GARCH(1, 1) with 0.1 and 0.8, and a variance of 1."""
    errors, variance = random.standard_normal(n), 1.0
    for row in range(n):
        errors[row] *= np.sqrt(variance)
        variance = 0.1 + 0.1 * errors[row] ** 2 + 0.8 * variance
    return errors


ERRORS = {
    "normal": lambda random, x: random.standard_normal(len(x)),
    "t(3)": lambda random, x: random.standard_t(3, len(x)) / np.sqrt(3),
    "skewed": lambda random, x: LAWS["skewed"](random, len(x)),
    "variance rising with x²": lambda random, x: random.standard_normal(len(x)) * np.sqrt((1 + x**2) / 2),
    "AR(1), 0.5": lambda random, x: lfilter([np.sqrt(0.75)], [1, -0.5], random.standard_normal(len(x))),
    "GARCH": lambda random, x: clustered_volatility(random, len(x)),
}
CHANGES = {
    "the slope of x doubles": (lambda x, e: x, "slope of x"),
    "the level rises by 0.75": (lambda x, e: 0.75, "level has"),
    "the errors double": (lambda x, e: e, "spread has"),
}


def backtests(seed, runs, errors, change=None):
    """y = x + z/2 + e, for x and z from t(5), all of variance 1."""
    random, n = generator(seed, errors, change), FITTED_ROWS + CHECKED_ROWS
    for _ in range(runs):
        x, z = LAWS["t(5)"](random, (2, n))
        e = ERRORS[errors](random, x)
        y = x + z / 2 + e
        if change:
            y[FITTED_ROWS:] += CHANGES[change][0](x[FITTED_ROWS:], e[FITTED_ROWS:])
        data = pa.table({"t": np.arange(n), "y": y, "x": x, "z": z})
        yield regdiag.test(data, "y ~ x + z", time="t", holdout=CHECKED_ROWS).to_dict()


def print_false_alarms(seed, runs):
    rows = []
    for errors in ERRORS:
        found = [
            [report["assumptions"][0]["status"] == "violated", *(bool(test["reject"]) for test in report["tests"][:3])]
            for report in backtests(seed, runs, errors)
        ]
        rows.append([errors, *(f"{100 * share:.1f}" for share in np.mean(found, axis=0))])
    headings = ["errors", "verdict", "`bias`", "`chow-forecast`", "`kupiec`"]
    print_table("Backtests that fail a model that holds, %", headings, rows)


def print_power(seed, runs):
    rows = []
    for change, (_, words) in CHANGES.items():
        for errors in ("normal", "t(3)"):
            verdicts = [report["assumptions"][0] for report in backtests(seed, runs, errors, change)]
            found = [
                [each["status"] == "violated", each["status"] == "violated" and words in each["finding"]]
                for each in verdicts
            ]
            rows.append([change, errors, *(f"{100 * share:.0f}" for share in np.mean(found, axis=0))])
    print_table("Backtests that catch a change, %", ["change", "errors", "violated", "and named"], rows, 2)


def with_gaps(random, x):
    return np.where(random.random(len(x)) < 0.1, np.nan, x)


# The family, and the response given its linear predictor.
MODELS = {
    "least squares, t(5) errors": (None, lambda random, eta: eta + LAWS["t(5)"](random, len(eta))),
    "logit, 30% events": ("logit", lambda random, eta: 1 * (random.logistic(size=len(eta)) < eta - 1)),
    "logit, 1.4% events": ("logit", lambda random, eta: 1 * (random.logistic(size=len(eta)) < eta - 4.6)),
    "Poisson": ("poisson", lambda random, eta: random.poisson(np.exp(eta - 1))),
    "Poisson, overdispersed": (
        "poisson",
        lambda random, eta: random.poisson(np.exp(eta) * random.exponential(size=len(eta))),
    ),
}


def month(random, n, response):
    """Two numbers, of which one is missing in a tenth of the rows, and a category."""
    (x, z), g = random.standard_normal((2, n)), random.choice(3, n, p=[0.5, 0.3, 0.2])
    y = response(random, 0.7 * x + 0.3 * z + 0.2 * (g - 1))
    return pa.table({"y": y, "x": x, "z": with_gaps(random, z), "g": np.array(list("abc"))[g]})


def print_months(seed, runs):
    rows = []
    for name, (family, response) in MODELS.items():
        random, statuses = generator(seed, name), []
        for _ in range(runs):
            fit = regdiag.fit(month(random, MONTHS_FITTED, response), "y ~ x + z + g", family=family)
            reports = (regdiag.test(fit, new=month(random, n, response)) for n in MONTH_SIZES)
            statuses.append([report.assumptions.status.to_list() for report in reports])
        shares = (np.array(statuses) == ["violated", "caution"]).mean(axis=0).T.ravel()
        rows.append([name, *(f"{100 * share:.1f}" for share in shares)])
    headings = [f"{verdict}, {n:,}" for verdict in ("forecasts", "population") for n in MONTH_SIZES]
    print_table("Healthy months that fail, or whose population is a caution, %", ["model", *headings], rows)


if __name__ == "__main__":
    chosen = settings(__doc__)
    warnings.simplefilter("ignore", regdiag.RegdiagWarning)
    for show, runs in [
        (print_fifths, RUNS),
        (print_adaptive, RUNS // 4),
        (print_tails, RUNS),
        (print_horizons, SERIES_RUNS),
        (print_false_alarms, BACKTEST_RUNS),
        (print_power, BROKEN_RUNS),
        (print_months, MONTH_RUNS),
    ]:
        show(chosen.seed, max(1, round(runs * chosen.scale)))
