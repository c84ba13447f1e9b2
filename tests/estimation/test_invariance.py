"""Units, offsets and the order of rows change nothing but what they must."""

import numpy as np
import pytest

from tests.design.loading import column, simulated

# Few enough digits that an offset of 2^31 loses none.
DATA = simulated().assign(x=lambda data: (data.x * 1024).round() / 1024, y=lambda data: (data.y * 1024).round() / 1024)
ESTIMATORS = [
    "",
    "--weights w --cov hc3",
    "--cov hac",
    "--cluster g",
    "--fgls log",
    "--fgls linear --iterate",
    "--restrict z=0",
    "--restrict z=0 --restrict-method emd",
]


@pytest.mark.parametrize("options", ESTIMATORS)
def test_units_and_offsets(regdiag, table, options):
    def fit(**changed):
        return regdiag.json("fit", table(**DATA.assign(**changed)), "y ~ x + z + t", *options.split())

    plain = fit()
    for name, unit, offset in [("x", 1e-17, 0), ("x", 1e30, 0), ("x", 1, 1.7e9), ("y", 1e-17, 0), ("y", 1, 1.7e9)]:
        report = fit(**{name: DATA[name] * unit + offset})
        slope = column(report)[1] * (unit if name == "x" else 1 / unit)
        assert slope == pytest.approx(column(plain)[1], rel=1e-6)
        wanted = column(plain, "p_value")[1:]
        assert column(report, "p_value")[1:] == pytest.approx(wanted, rel=1e-5, abs=0, nan_ok=True), (name, unit)
        assert report["summary"]["r_squared"] == pytest.approx(plain["summary"]["r_squared"], rel=1e-6)


@pytest.mark.parametrize("term", ["x", "poly(x, 3)", "bs(x, df=5)", "ns(x, df=3)", "scale(x)", "x + I(2 * x)"])
def test_predictions_in_any_units(regdiag, table, term):
    def predict(unit, offset):
        path = table(**DATA.assign(x=DATA.x * unit + offset))
        report = regdiag.json("predict", path, f"y ~ {term}", *(f"--at=x={x * unit + offset}" for x in (0.5, 4)))
        return np.array([column(report, field, "predictions") for field in ("prediction", "conf_low", "extrapolation")])

    plain = predict(1, 0)
    for unit, offset in [(1e-17, 0), (1e120, 0), (1, 1.7e9)]:
        assert predict(unit, offset) == pytest.approx(plain, rel=1e-5)


def test_omitted_variable_bias_in_any_units(regdiag, table):
    def biases(**changed):
        report = regdiag.json("fit", table(**DATA.assign(**changed)), "y ~ z + x", "--omit", "x")
        return [[record["bias"], record["shares"]["x"]] for record in report["omitted"][1:]]

    assert biases(x=DATA.x + 1.7e9)[0] == pytest.approx(biases()[0])
    assert biases(x=DATA.x * 1e-17)[0] == pytest.approx(biases()[0])


@pytest.mark.parametrize("time", ["t", "day"])
def test_the_order_of_the_file_under_time(regdiag, table, time):
    def fit(data):
        report = regdiag.json("fit", table(**data), "y ~ lag(y) + diff(x)", "--time", time, "--cov", "hac")
        return report["coefficients"]

    assert fit(DATA) == fit(DATA[::-1]) == fit(DATA.sample(frac=1, random_state=0))
