"""A fit of 500 and of 5,000 rows from a DataFrame in a warm process, beside statsmodels' formula interface."""

import statistics
import time

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import regdiag

SIZES, RUNS = (500, 5_000), 200
MODELS = {
    "5 numbers": ("y ~ a + b + c + d + e", "classical"),
    "5 numbers, HC3": ("y ~ a + b + c + d + e", "hc3"),
    "2 numbers and a category": ("y ~ a + b + g", "classical"),
}


def with_regdiag(data, formula, cov):
    return regdiag.fit(data, formula, cov=cov).coefficients["std_error"]


def with_statsmodels(data, formula, cov):
    return smf.ols(formula, data).fit(cov_type="nonrobust" if cov == "classical" else cov.upper()).bse


def milliseconds(fit, *arguments):
    start = time.process_time()
    fit(*arguments)
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    print("| Rows | Model | regdiag, ms | statsmodels, ms | Ratio |\n| ---: | --- | ---: | ---: | ---: |")
    for rows in SIZES:
        data = pd.DataFrame(random.normal(size=(rows, 6)), columns=list("yabcde"))
        data["g"] = random.choice(["east", "north", "south", "west"], rows)
        for name, model in MODELS.items():
            fits = with_regdiag, with_statsmodels
            np.testing.assert_allclose(*(np.sort(fit(data, *model)) for fit in fits))
            runs = [[milliseconds(fit, data, *model) for fit in fits] for _ in range(RUNS)]
            ours, theirs = map(statistics.median, zip(*runs, strict=True))
            print(f"| {rows:,} | {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
