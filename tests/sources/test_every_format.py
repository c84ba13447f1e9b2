"""The same table gives the same result in every format."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.design.loading import column, least_squares, terms


def singles(frame):
    return frame.astype(dict.fromkeys(["y", "x", "firm"], "float32"))


def in_folders(frame, path):
    frame.to_parquet(path, partition_cols=["region"], index=False)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "nan.csv": lambda frame, path: frame.to_csv(path, na_rep="NaN"),
    "dots.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", na_rep="."),
    "a.parquet": lambda frame, path: frame.astype({"firm": "Int64", "region": "category"}).to_parquet(path),
    "singles.parquet": lambda frame, path: singles(frame).to_parquet(path, row_group_size=7),
    "folders": in_folders,
    "a.feather": lambda frame, path: frame.to_feather(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path, na_rep="#N/A"),
    "a.dta": lambda frame, path: (
        singles(frame).astype({"region": "category"}).to_stata(path, convert_dates={"day": "td"})
    ),
    "a.sav": pyreadstat.write_sav,
    "a.xpt": pyreadstat.write_xport,
}


def random_table(seed, n=60):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "y": random.normal(size=n).round(2),
            "x": random.choice([0.1, 0.2, 0.35, 0.7, 1.1, -7.7], n),
            "firm": random.integers(1, 9, n).astype(float),
            "region": random.choice(["east", "north", "west"], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(random.permutation(n), "D"),
        }
    )
    for name in ("y", "x", "firm"):
        frame.loc[random.choice(n, 3), name] = np.nan
    return frame


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_the_same_fit(regdiag, tmp_path, seed):
    frame = random_table(seed)
    used = frame.dropna().query("0 < x <= 0.7 and day >= '2020-01-05'")
    expected = least_squares(used.y, used.x, used.region == "north", used.region == "west")
    options = ["--cluster", "firm", "--na", "-7.7", "--where", 'x <= 0.7 & day >= "2020-01-05"']
    errors = {}
    for name, write in WRITERS.items():
        write(frame, tmp_path / name)
        report = regdiag.json("fit", tmp_path / name, "y ~ x + region", *options)
        assert terms(report) == ["Intercept", "x", "region[north]", "region[west]"], name
        assert column(report) == pytest.approx(expected, rel=1e-10), name
        errors[name] = column(report, "std_error")
        assert errors[name] == pytest.approx(errors["a.csv"], rel=1e-10), name
