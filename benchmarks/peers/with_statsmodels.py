"""FILE fit|test: the work that regdiag does, as a statsmodels user would script it. Prints one number to compare."""

import sys

import pandas as pd
import statsmodels.api as sm
from statsmodels.stats import diagnostic, outliers_influence

path, job = sys.argv[1:]
data = pd.read_csv(path, engine="pyarrow")
y, x = data.pop("y").to_numpy(), sm.add_constant(data.to_numpy())
if job == "fit":
    print(sm.OLS(y, x).fit(cov_type="HC1").bse[1])
else:
    fit = sm.OLS(y, x).fit()
    diagnostic.linear_reset(fit, power=3, use_f=True)
    diagnostic.het_breuschpagan(fit.resid, x)
    sm.stats.jarque_bera(fit.resid)
    for column in range(1, x.shape[1]):
        outliers_influence.variance_inflation_factor(x, column)
    fit.get_influence().cooks_distance[0].max()
    print(diagnostic.het_white(fit.resid, x)[0])
