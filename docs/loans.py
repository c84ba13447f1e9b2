"""Writes the simulated loans of sample_data/, for the recipe of a default model."""

import numpy as np
import pandas as pd

from docs.examples import ROOT


def loans(random: np.random.Generator, rows: int, downturn: float = 0.0) -> pd.DataFrame:
    """Applicants who give no income are the riskiest. A downturn lowers incomes, and raises every loan's odds."""
    income, burden = random.lognormal(3.8 - downturn / 2, 0.4, rows), random.gamma(6, 5, rows)
    home = random.choice(["mortgage", "own", "rent"], rows, p=[0.45, 0.2, 0.35])
    is_untold = random.random(rows) < 0.1
    logit = np.where(is_untold, -2.9, -2.6 - 0.03 * income) + 0.05 * burden + 0.5 * (home == "rent") + downturn
    status = np.where(random.logistic(size=rows) < logit, "default", "repaid")
    told = pd.array(np.where(is_untold, np.nan, income.round()), "Int64")
    return pd.DataFrame({"status": status, "income": told, "burden": burden.round().astype(int), "home": home})


if __name__ == "__main__":
    random = np.random.default_rng(0)
    loans(random, 3000).to_csv(ROOT / "sample_data/loans.csv", index=False)
    loans(random, 1000, downturn=0.6).to_csv(ROOT / "sample_data/loans-month.csv", index=False)
