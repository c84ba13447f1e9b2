"""Simulated data with a known truth. The coefficient of interest is that of `price`."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter


@dataclass(frozen=True)
class Scenario:
    description: str
    make: Callable
    """From a random generator to the columns, of which `sales` is the response."""
    causes: tuple[str, ...] = ()
    """The assumptions that are false."""
    formula: str = "sales ~ price + income"
    options: dict = field(default_factory=dict)
    truth: float = 1.0

    def data(self, random):
        return pd.DataFrame(self.make(random))


def ar1(random, n, rho):
    """Started long before, unless it is a random walk."""
    return lfilter([1], [1, -rho], random.normal(size=n + 100))[100:]


def cross_section(n, errors=lambda random, data: random.normal(size=len(data["price"])), draw="normal"):
    def make(random):
        price, other = getattr(random, draw)(size=(2, n))
        data = {"price": price, "income": other + 0.4 * price}
        return data | {"sales": data["price"] - data["income"] + errors(random, data)}

    return make


def plus(pattern):
    """Normal errors and a function of the columns."""
    return lambda random, data: pattern(data) + random.normal(size=len(data["price"]))


def series(n, errors, rho=0.6):
    def make(random):
        data = {"month": pd.date_range("1990-01", periods=n, freq="MS"), "step": np.arange(n)}
        data |= {"price": ar1(random, n, rho), "income": ar1(random, n, rho)}
        data["sales"] = data["price"] - data["income"] + errors(random, data)
        return {name: column for name, column in data.items() if name != "step"}

    return make


def ar1_errors(rho):
    return lambda random, data: ar1(random, len(data["price"]), rho)


def arma_errors(random, data):
    return 0.5 * ar1(random, len(data["price"]), 0.9) + random.normal(size=len(data["price"]))


def counties_in_states(random):
    data, county = cross_section(3_000)(random), random.integers(300, size=3_000)
    usual, level = random.normal(size=(2, 300))[:, county] + random.normal(size=(2, 40))[:, county % 40]
    return data | {
        "price": data["price"] + usual,
        "sales": data["sales"] + usual + level,
        "county": np.char.add("c", county.astype(str)),
        "state": np.char.add("s", (county % 40).astype(str)),
    }


def flattening(random):
    data = cross_section(600)(random)
    income = np.floor(np.exp(1.5 * data["income"]))
    return data | {"income": income, "sales": data["price"] + np.log1p(income) + random.normal(size=600)}


def groups(sizes, *, price_follows=0.0, years=False):
    """Each shop has a level of its own, and a level of price."""

    def make(random):
        shop = np.repeat(np.arange(len(sizes)), sizes)
        level, usual = random.normal(size=(2, len(sizes)))[:, shop]
        price, income, errors = random.normal(size=(3, len(shop)))
        price = price + usual + price_follows * level
        data = {"shop": [f"s{each}" for each in shop], "price": price, "income": income}
        data |= {"year": 2001 + np.arange(len(shop)) % sizes[0]} if years else {}
        return data | {"sales": price - income + 0.7 * level + errors}

    return make


def panel_in_logs(random):
    data = groups([8] * 100)(random)
    return data | {"sales": np.exp(0.4 * data["sales"])}


def repeated_rows(random):
    data = cross_section(200)(random) | {"shop": random.permutation(200)}
    copies = random.geometric(0.4, 200)
    return {name: np.repeat(column, copies) for name, column in data.items()}


def family(n, draw, curve=0.0):
    def make(random):
        price, income = random.normal(size=(2, n))
        price += curve * income**2
        index = 0.5 * price - 0.4 * income - curve * income**2
        return {"price": price, "income": income, "sales": draw(random, index)}

    return make


def logit(random, index):
    return 1 * (index + random.logistic(size=len(index)) > 0)


def probit(random, index):
    return 1 * (index + random.normal(size=len(index)) > 0)


def overdispersed(random, index):
    return random.poisson(np.exp(1 + index) * random.gamma(2, 0.5, len(index)))


def censored(random, index):
    return np.maximum(index + random.normal(size=len(index)), 0)


def successes(random):
    """Out of up to 30 trials, whose chance varies beyond the regressors."""
    data = family(300, lambda random, index: 1 / (1 + np.exp(1 - index)))(random)
    trials, chance = random.integers(1, 31, 300), random.beta(4 * data["sales"], 4 * (1 - data["sales"]))
    return data | {"visits": trials, "sales": random.binomial(trials, chance)}


def shares(random, index):
    return random.beta(3 / (1 + np.exp(-index)), 3 / (1 + np.exp(index)))


def instrumented(n, curve=0.0):
    def make(random):
        tax, cost, income, shock, errors = random.normal(size=(5, n))
        price = 0.5 * tax + 0.5 * cost + shock + curve * income**2
        sales = price - income + curve * income**2 + 0.7 * shock + errors
        return {"tax": tax, "cost": cost, "income": income, "price": price, "sales": sales}

    return make


def in_proportion(random):
    data = cross_section(250)(random)
    return data | {"sales": np.exp(3 + 0.4 * data["sales"])}


def sizes(random):
    """A straight mean in skewed amounts, with errors in proportion to it."""
    price, income = random.lognormal(size=(2, 400))
    return {"price": price, "income": income, "sales": (1 + price + income) * random.gamma(6, 1 / 6, 400)}


def mistyped_giant(random):
    price, income = random.lognormal(0, 0.6, (2, 1_200))
    sales = 2 + price + income + 0.4 * random.normal(size=1_200)
    sales[price.argmax()] *= 4
    return {"price": price, "income": income, "sales": sales}


def bad_cluster(random):
    data = cross_section(150)(random)
    data["price"][:12], data["sales"][:12] = random.normal(7, 0.4, 12), random.normal(-2, 0.5, 12)
    return data


def near_cluster(random):
    """Too near the others' line for a resistant fit to reject."""
    data = cross_section(600)(random)
    data["price"][:60] = random.normal(5, 0.3, 60)
    data["sales"][:60] = 1 - data["income"][:60] + random.normal(size=60)
    return data


def wide_with_idle_groups(random):
    data = cross_section(1_500)(random)
    shelf = random.integers(80, size=1_500)
    data["sales"] += random.normal(size=80)[shelf]
    return data | {
        "shelf": np.char.add("s", shelf.astype(str)),
        "till": np.char.add("t", random.integers(300, size=1_500).astype(str)),
    }


def random_walks(random):
    return {"year": np.arange(1900, 2020), "price": ar1(random, 120, 1), "sales": ar1(random, 120, 1)}


def noisy_walks(random):
    price, sales = random.normal(size=(2, 400)).cumsum(axis=1) + 1.5 * random.normal(size=(2, 400))
    return {"week": np.arange(400), "price": price, "sales": sales}


def heavy(random, data):
    return random.standard_t(3, len(data["price"]))


def skewed(random, data):
    return random.exponential(size=len(data["price"]))


def fan(random, data):
    return np.exp(data["price"] / 2) * random.normal(size=len(data["price"]))


MONTHLY, TAXES = {"time": "month"}, {"instrument": "price ~ tax + cost"}

CORRECT = [
    Scenario("30 rows", cross_section(30)),
    Scenario("t(3) errors, lognormal regressors, 100 rows", cross_section(100, heavy, "lognormal")),
    Scenario("Skewed errors, `--test all`, 200 rows", cross_section(200, skewed), options={"test": "all"}),
    Scenario("80 dummies and idle groups", wide_with_idle_groups, formula="sales ~ price + income + shelf"),
    Scenario("`--fgls log`, 50 rows", cross_section(50, fan), options={"fgls": "log"}),
    Scenario("`--cov hc3`, errors in proportion to lognormal regressors, 400 rows", sizes, options={"cov": "hc3"}),
    Scenario("`--resistant`, t(3) errors, 100 rows", cross_section(100, heavy), options={"resistant": True}),
    Scenario("Series, t(3) errors, 60 rows", series(60, heavy), options=MONTHLY),
    Scenario("`--cov hac`, ρ = 0.3, 300 rows", series(300, ar1_errors(0.3)), options={**MONTHLY, "cov": "hac"}),
    Scenario("`--ar1`, ρ = 0.6, 150 rows", series(150, ar1_errors(0.6)), options={**MONTHLY, "ar1": True}),
    Scenario("`--cluster`, 40 of 10 rows", groups([10] * 40), options={"cluster": "shop"}),
    Scenario(
        "`--absorb` in a panel of 60 by 6",
        groups([6] * 60, price_follows=1, years=True),
        options={"unit": "shop", "time": "year", "absorb": "shop"},
    ),
    Scenario("`--instrument`, 300 rows", instrumented(300), options=TAXES),
    Scenario("Logit, 100 rows", family(100, logit), options={"family": "logit"}, truth=0.5),
    Scenario("Probit, 500 rows", family(500, probit), options={"family": "probit"}, truth=0.5),
    Scenario("Poisson, overdispersed, 300 rows", family(300, overdispersed), options={"family": "poisson"}, truth=0.5),
    Scenario("Negative binomial, 300 rows", family(300, overdispersed), options={"family": "negbin"}, truth=0.5),
    Scenario("Tobit, half of 300 rows censored", family(300, censored), options={"family": "tobit"}, truth=0.5),
    Scenario(
        "`--trials`, overdispersed, 300 rows", successes, options={"family": "logit", "trials": "visits"}, truth=0.5
    ),
    Scenario("Logit of a share, 300 rows", family(300, shares), options={"family": "logit"}, truth=0.5),
    Scenario(
        "`--quantile 0.9`, skewed errors, 300 rows",
        cross_section(300, lambda random, data: random.exponential(size=300)),
        options={"quantile": 0.9},
    ),
    Scenario("`--random`, 40 of 10 rows", groups([10] * 40), options={"random": "shop"}),
]

FAULTY = [
    Scenario("Spread grows with a regressor, 200 rows", cross_section(200, fan), ("variance",)),
    Scenario("A missing square, 200 rows", cross_section(200, plus(lambda data: 0.3 * data["income"] ** 2)), ("form",)),
    Scenario("Errors in proportion to lognormal regressors, 400 rows", sizes, ("variance",)),
    Scenario("The response needs a log, 250 rows", in_proportion, ("form",), truth=0.4),
    Scenario(
        "The same under `--absorb`, 100 by 8",
        panel_in_logs,
        ("form",),
        options={"absorb": "shop", "cluster": "shop"},
        truth=0.4,
    ),
    Scenario("A count regressor needs `log1p`, 600 rows", flattening, ("form",)),
    Scenario(
        "Counts under least squares, 2,000 rows",
        family(2_000, overdispersed),
        ("form",),
        options={"cov": "hc3"},
        truth=0.5,
    ),
    Scenario("The largest of 1,200 rows is four times too high", mistyped_giant, ("influence",)),
    Scenario("12 bad rows of 150, together", bad_cluster, ("influence",)),
    Scenario("60 rows of 600, far out and 4 errors low", near_cluster, ("influence",)),
    Scenario("ρ = 0.6 and no `--time`, 150 rows", series(150, ar1_errors(0.6)), ("independence",)),
    Scenario("ARMA(1, 1) errors, 2,000 rows", series(2_000, arma_errors), ("independence",), options=MONTHLY),
    Scenario(
        "A shift, 150 rows", series(150, plus(lambda data: 1.5 * (data["step"] > 95))), ("stability",), options=MONTHLY
    ),
    Scenario(
        "A season, 120 rows",
        series(120, plus(lambda data: 3.0 * (data["step"] % 12 == 11))),
        ("form",),
        options=MONTHLY,
    ),
    Scenario(
        "A shift that is undone, 200 rows",
        series(200, plus(lambda data: 2.0 * (abs(data["step"] - 100) < 35))),
        ("stability",),
        options=MONTHLY,
    ),
    Scenario("Two random walks, 120 rows", random_walks, ("stationarity",), "sales ~ price", {"time": "year"}, truth=0),
    Scenario(
        "Two walks with noise, 400 rows",
        noisy_walks,
        ("stationarity",),
        "sales ~ price",
        {"time": "week", "cov": "ewc"},
        truth=0,
    ),
    Scenario(
        "300 counties in 40 states, `--cluster county`",
        counties_in_states,
        ("independence",),
        options={"cluster": "county"},
    ),
    Scenario("Groups and no `--cluster`, 60 of 12 rows", groups([12] * 60), ("independence",)),
    Scenario(
        "8 unequal clusters", groups([150, 90, 40, 20, 20, 10, 10, 10]), ("independence",), options={"cluster": "shop"}
    ),
    Scenario("200 rows, each repeated 2.5 times on average", repeated_rows, ("independence",)),
    Scenario("A pooled panel, 60 by 6", groups([6] * 60, price_follows=1, years=True), ("form",)),
    Scenario(
        "`--random`, levels that follow a regressor",
        groups([6] * 60, price_follows=1),
        ("form",),
        options={"random": "shop"},
    ),
    Scenario("A missing square under `--instrument`, 400 rows", instrumented(400, 0.4), ("form",), options=TAXES),
    Scenario(
        "A missing square in a logit, 800 rows",
        family(800, logit, 0.5),
        ("form",),
        options={"family": "logit"},
        truth=0.5,
    ),
    Scenario(
        "Overdispersion under `--cov classical`, 300 rows",
        family(300, overdispersed),
        ("variance",),
        options={"family": "poisson", "cov": "classical"},
        truth=0.5,
    ),
]
