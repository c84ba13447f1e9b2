"""Writes unit_roots_reference.json with statsmodels. Run it from the project's root."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from statsmodels.tsa.adfvalues import mackinnoncrit, mackinnonp
from statsmodels.tsa.stattools import adfuller, coint

MACRO = pd.read_csv("sample_data/us-macro.csv")
MODELS = [
    ("tbilrate", ["unemp"], "c", 203),
    ("log(realcons)", ["log(realdpi)", "unemp", "log(m1)"], "ct", 203),
    ("log(realinv)", ["log(realgdp)"], "c", 30),
]


def case(response, regressors, trend, rows):
    series = {name: MACRO.eval(name).to_numpy()[:rows] for name in [response, *regressors]}
    tests = {name: adfuller(y, regression=trend, autolag="BIC", result_object=False) for name, y in series.items()}
    y, *x = series.values()
    return {
        "formula": f"{response} ~ {' + '.join(['trend()', *regressors] if trend == 'ct' else regressors)}",
        "rows": rows,
        "series": [{"name": name, "statistic": t[0], "p_value": t[1], "lags": int(t[2])} for name, t in tests.items()],
        "engle_granger": list(coint(y, np.column_stack(x), trend, autolag="BIC"))[:2],
    }


TRENDS = ("n", "c", "ct", "ctt")
reference = {
    "models": [case(*each) for each in MODELS],
    "tables": {
        formula: list(coint(MACRO.tbilrate, MACRO.unemp, trend, autolag="BIC"))[:2]
        for formula, trend in [("0", "n"), ("poly(trend(), 2)", "ctt"), ("trend() + I(trend()^2)", "ctt")]
    },
    "p": {trend: [[mackinnonp(t, trend, n) for t in (-30, -6, -2, 3)] for n in range(1, 7)] for trend in TRENDS},
    "critical": {trend: [mackinnoncrit(n, trend).tolist() for n in range(1, 13)] for trend in TRENDS[1:]},
}
Path(__file__).with_suffix(".json").write_text(json.dumps(reference) + "\n")
