"""Selection done the slow way, with numpy on whole columns: the answers that the searches must reproduce."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np


@dataclass
class Data:
    columns: dict
    """y, the weights w, fold, and the variables. A categorical variable holds text."""
    terms: list

    @property
    def formula(self):
        return "y ~ " + " + ".join(self.terms)

    @property
    def n(self):
        return len(self.columns["y"])

    @property
    def roots(self):
        return np.sqrt(self.columns["w"])

    @property
    def y(self):
        return self.columns["y"] * self.roots

    def block(self, term):
        if ":" not in term and self.columns[term].dtype.kind == "f":
            return self.columns[term][:, None]
        block = np.ones((self.n, 1))
        for name in term.split(":"):
            values = self.columns[name]
            coded = values[:, None] == np.unique(values)[1:] if values.dtype.kind == "U" else values[:, None]
            block = np.hstack([block * column[:, None] for column in coded.T])
        return block

    def matrix(self, terms):
        return np.hstack([np.ones((self.n, 1)), *map(self.block, terms)]) * self.roots[:, None]

    def is_hierarchical(self, terms):
        parts = [set(term.split(":")) for term in terms]
        return all(other in terms for other in self.terms if any(set(other.split(":")) < each for each in parts))

    def subsets(self, keep=()):
        every = (list(each) for size in range(len(self.terms) + 1) for each in combinations(self.terms, size))
        return [terms for terms in every if self.is_hierarchical(terms) and set(keep) <= set(terms)]


def independent(x):
    """The columns that the earlier ones do not explain."""
    unit, kept = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300), []
    if np.linalg.matrix_rank(unit, tol=1e-11) == x.shape[1]:
        return list(range(x.shape[1]))
    for j in range(x.shape[1]):
        if np.linalg.matrix_rank(unit[:, [*kept, j]], tol=1e-11) > len(kept):
            kept.append(j)
    return kept


@dataclass
class Refit:
    k: int
    beta: np.ndarray
    spreads: np.ndarray
    """The diagonal of (X'X)⁻¹."""
    residuals: np.ndarray
    leverages: np.ndarray

    @property
    def rss(self):
        return self.residuals @ self.residuals


def refit(x, y):
    kept = independent(x)
    q, r = np.linalg.qr(x[:, kept])
    beta, spreads = np.zeros((2, x.shape[1]))
    beta[kept], spreads[kept] = np.linalg.solve(r, y @ q), (np.linalg.inv(r) ** 2).sum(axis=1)
    return Refit(len(kept), beta, spreads, y - q @ (y @ q), (q**2).sum(axis=1))


def score(data, terms, criterion):
    """NaN where it is undefined. The focus is the first column of the first term."""
    x, y, n = data.matrix(terms), data.y, data.n
    fit = refit(x, y)
    if criterion == "cv":
        folds = [data.columns["fold"] == fold for fold in np.unique(data.columns["fold"])]
        fits = [refit(x[~out], y[~out]) for out in folds]
        errors = np.concatenate([y[out] - x[out] @ each.beta for out, each in zip(folds, fits, strict=True)])
        return np.mean(errors**2) if all(each.k == fit.k for each in fits) else math.nan
    if criterion == "loo":
        return np.mean((fit.residuals / (1 - fit.leverages)) ** 2) if fit.leverages.max() < 1 - 1e-8 else math.nan
    if criterion == "adj-r2":
        return 1 - fit.rss / (n - fit.k) / (refit(data.matrix([]), y).rss / (n - 1))
    if criterion in ("cp", "fic"):
        full = refit(data.matrix(data.terms), y)
        variance = full.rss / (n - full.k)
        if criterion == "cp":
            return fit.rss / variance - n + 2 * fit.k
        own, widest = variance * fit.spreads[1], variance * full.spreads[1]
        return own + max(0, (fit.beta[1] - full.beta[1]) ** 2 - (widest - own))
    deviance = n * (math.log(2 * math.pi * fit.rss / n) + 1) - np.log(data.columns["w"]).sum()
    k = fit.k
    prices = {"aic": 2, "bic": math.log(n), "hq": 2 * math.log(math.log(n)), "aicc": 2 + 2 * (k + 1) / (n - k - 1)}
    return deviance + k * prices[criterion]


def loss(data, terms, criterion):
    return score(data, terms, criterion) * (-1 if criterion == "adj-r2" else 1)


def awkward_data(seed):
    """Categories, interactions, weights, and by turns aliased, near-collinear or constant columns or a lone level."""
    random = np.random.default_rng(seed)
    n = int(random.integers(45, 80))
    a, b, c, d = random.normal(size=(4, n)) + random.normal(size=n)
    g, h = random.permutation(np.resize(list("pqr"), n)), random.permutation(np.resize(list("uv"), n))
    match seed % 6:
        case 1:
            c = a - 2 * b
        case 2:
            c, d = b + 1e-6 * c, 1e9 * d
        case 3:
            c, d = 1.0 * (g == "q"), np.full(n, 7.0)
        case 4:
            g[0] = "s"
        case 5:
            h[g == "r"], d = "u", 3 * b
    w = random.uniform(0.3, 3, n) if random.random() < 0.5 else np.ones(n)
    signals = np.array([a, b, c / c.std(), g == "q", a * (h == "v"), a * b])
    y = (random.normal(size=6) * (random.random(6) < 0.5)) @ signals + random.normal(size=n) / np.sqrt(w)
    pairs = ["g:h", *random.choice(["a:b", "a:h", "b:g"], 1).tolist()]
    fold = random.permutation(np.resize(list("ijkl"), n))
    columns = {"y": y, "a": a, "b": b, "c": c, "d": d, "g": g, "h": h, "w": w, "fold": fold}
    return Data(columns, ["a", "b", "c", "d", "g", "h", *pairs])


def plain_data(seed, terms, n=120, effect=0.3):
    """Correlated numeric regressors, of which every third matters."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(terms, n)) + random.normal(size=n)
    variables = {f"x{j + 1}": column for j, column in enumerate(x)}
    y = effect * x[::3].sum(axis=0) + random.normal(size=n)
    fold = random.permutation(np.resize(list("ijkl"), n))
    return Data({"y": y, **variables, "w": np.ones(n), "fold": fold}, list(variables))
