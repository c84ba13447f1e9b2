"""Each test straight from its definition, with whole matrices and explicit refits."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy import stats


def independent(columns):
    kept = []
    for column in columns.T:
        if np.linalg.matrix_rank(np.column_stack([*kept, column]), tol=1e-8) > len(kept):
            kept.append(column)
    return np.column_stack(kept)


def residuals(y, x):
    return y - x @ np.linalg.lstsq(x, y, rcond=1e-11)[0]


def rss(y, x):
    return (residuals(y, x) ** 2).sum()


def chi2(statistic, df):
    return statistic, [df], stats.chi2.sf(statistic, df)


def f(statistic, *df):
    return statistic, list(df), stats.f.sf(statistic, *df)


def lagged(values, lags):
    return np.column_stack([np.append(np.zeros(lag), values[:-lag]) for lag in range(1, lags + 1)])


def wald(y, x, added, kind):
    large = independent(np.column_stack([x, added]))
    (n, k), q = large.shape, large.shape[1] - x.shape[1]
    e, inverse = residuals(y, large), np.linalg.pinv(large)
    variances = {
        "classical": np.full(n, e @ e / (n - k)),
        "hc1": e**2 * n / (n - k),
        "hc3": (e / (1 - np.diag(large @ inverse))) ** 2,
    }[kind]
    b = inverse[-q:] @ y
    return f(b @ np.linalg.solve(inverse[-q:] * variances @ inverse[-q:].T, b) / q, q, n - k)


@dataclass
class Model:
    raw: np.ndarray
    """The regressors, unweighted and without aliased ones."""
    response: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    kind: str = "classical"
    free: np.ndarray | None = None
    """Under restrictions, the combinations of the regressors that are still estimated."""

    def __post_init__(self):
        self.root = np.sqrt(self.weights)[:, None]
        self.x = (self.raw if self.free is None else self.free) * self.root
        self.y = (self.response - self.offset) * self.root[:, 0]
        self.n, self.k = self.x.shape
        self.e = residuals(self.y, self.x)
        self.fitted = (self.response - self.e / self.root[:, 0])[:, None]
        self.ones = np.ones((self.n, 1))
        self.varying = self.raw[:, np.ptp(self.raw, axis=0) > 0]
        self.squares = np.column_stack([column**2 for column in self.varying.T if len(set(column)) > 2])
        self.products = np.column_stack([a * b for a, b in combinations_with_replacement(self.varying.T, 2)])

    def added(self, columns, kind=None):
        return wald(self.y, self.x, columns * self.root, kind or self.kind)

    def robust_lm(self, weighted):
        freed = independent(residuals(weighted, self.x))
        return chi2(self.n - rss(np.ones(self.n), freed * self.e[:, None]), freed.shape[1])

    def n_r_squared(self, *columns, skip=0):
        z, target = independent(np.column_stack([self.ones, *columns]))[skip:], self.e[skip:] ** 2
        return chi2(len(z) * (1 - rss(target, z) / rss(target, z[:, :1])), z.shape[1] - 1)

    def white_original(self):
        c = independent(np.column_stack([self.ones, self.varying, self.products]))[:, 1:]
        scores = (c - c.mean(axis=0)) * (self.e**2 - np.mean(self.e**2))[:, None]
        d = scores.mean(axis=0)
        return chi2(self.n * d @ np.linalg.solve(scores.T @ scores / self.n, d), len(d))

    def goldfeld_quandt(self, on):
        lower, upper = np.split(np.argsort(on, kind="stable"), [self.n // 2])
        (top, top_df), (bottom, bottom_df) = (
            (rss(self.y[rows], self.x[rows]), len(rows) - np.linalg.matrix_rank(self.x[rows]))
            for rows in (upper, lower)
        )
        return f(top / top_df / (bottom / bottom_df), top_df, bottom_df)

    def zheng(self):
        u = self.varying / self.varying.std(axis=0) / self.n ** (-1 / (4 + self.varying.shape[1]))
        terms = (np.exp(-((u[:, None] - u) ** 2).sum(axis=2) / 2) - np.eye(self.n)) * np.outer(self.e, self.e)
        return terms.sum() / np.sqrt(2 * (terms**2).sum())

    def after(self, rows_before):
        return self.x * (np.arange(self.n) >= rows_before)[:, None]

    def sup_f(self):
        """Chow's statistic at the least-squares break, and the row after which that lies."""
        margin = 15 * self.n // 100
        parts = [
            (rss(self.y[:cut], self.x[:cut]) + rss(self.y[cut:], self.x[cut:]), cut)
            for cut in range(margin, self.n - margin + 1)
        ]
        _, cut = min(parts)
        return self.k * self.added(self.after(cut) / self.root)[0], cut

    def tests(self, lags, rows_before, on, extra):
        """(statistic, df, p), or the statistic alone where the p has a test of its own."""
        n, e, ones = self.n, self.e, self.ones
        powers, centred = self.fitted ** [2, 3], e - e.mean()
        correlations = centred @ lagged(centred, lags) / (centred @ centred)
        scaled, z = e**2 / np.mean(e**2), independent(np.column_stack([ones, self.varying]))
        reweighted = self.x / self.root / (1 + stats.zscore(self.fitted) ** 2)
        return {
            "reset": self.added(powers),
            "reset-robust": self.robust_lm(powers * self.root),
            "squares": self.added(self.squares),
            "conditional-moment": self.robust_lm(self.products * self.root),
            "hausman": self.added(reweighted, "hc3" if self.kind == "classical" else None),
            "zheng": (self.zheng(),),
            "breusch-pagan": self.n_r_squared(self.varying),
            "breusch-pagan-1979": chi2((rss(scaled, ones) - rss(scaled, z)) / 2, z.shape[1] - 1),
            "white": self.n_r_squared(self.varying, self.products),
            "white-squares": self.n_r_squared(self.varying, self.squares),
            "white-reduced": self.n_r_squared(self.fitted, self.fitted**2),
            "white-original": self.white_original(),
            "skedastic-wald": wald(e**2, ones, self.varying, "hc1"),
            "goldfeld-quandt": self.goldfeld_quandt(on),
            "arch": self.n_r_squared(lagged(e**2, lags), skip=lags),
            "breusch-godfrey": chi2(n * (1 - rss(e, np.column_stack([self.x, lagged(e, lags)])) / (e @ e)), lags),
            "durbin-watson": ((np.diff(e) ** 2).sum() / (e @ e),),
            "ljung-box": chi2(n * (n + 2) * (correlations**2 / (n - np.arange(1, lags + 1))).sum(), lags),
            "sup-f": self.sup_f()[:1],
            "chow": self.added(self.after(rows_before) / self.root),
            "jarque-bera": chi2(stats.jarque_bera(e).statistic, 2),
            "shapiro-wilk": (stats.shapiro(e).statistic,),
            "added": self.added(extra[:, None]),
        }


def columns(n=120, seed=0):
    """Curved and of unequal variance, so that no statistic is near zero."""
    random = np.random.default_rng(seed)
    x, z, v, o = random.normal(size=(4, n))
    g = np.array(list("abc"))[np.arange(n) % 3]
    y = 9 + x + z + 0.3 * x**2 + (g == "b") + random.normal(size=n) * np.exp(x / 4)
    w, tied = random.uniform(0.3, 3, n), random.integers(5, size=n)
    return {"y": y, "x": x, "z": z, "v": v, "o": o, "g": g, "w": w, "tied": tied, "t": np.arange(n)}
