import doctest
import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regdiag
from regdiag.api import fit_results, functions, results


def test_residuals_lie_on_the_datas_own_index():
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(40, 2)), columns=["y", "x"], index=list("abcdefghij") * 4)
    data = data.assign(t=random.permutation(40), w=random.uniform(1, 2, 40))
    data.iloc[3, 1] = np.nan
    before = data.copy()
    fit = regdiag.fit(data, "y ~ x", time="t", weights="w", where="y < 1", chunk_rows=7, quiet=True)
    used = (data.y < 1) & data.x.notna()
    line = np.polyfit(data.x[used], data.y[used], 1, w=np.sqrt(data.w[used]))
    expected = pd.Series(np.where(used, np.polyval(line, data.x), np.nan), data.index)
    pd.testing.assert_series_equal(fit.fitted, expected.rename("fitted"))
    pd.testing.assert_series_equal(fit.residuals, (data.y - expected).rename("residual"))
    pd.testing.assert_frame_equal(data, before)


def test_predictions_lie_on_the_new_rows_index(wages):
    new = pd.DataFrame({"age": [50, np.nan, 30]}, index=["c", "a", "c"])
    predicted = regdiag.fit(wages, "wage ~ age").predict(new, quiet=True)
    expected = np.polyval(np.polyfit(wages.age, wages.wage, 1), new.age)
    pd.testing.assert_series_equal(predicted["prediction"], pd.Series(expected, new.index, name="prediction"))


def test_every_rows_measures_lie_on_the_datas_index(wages):
    measures = regdiag.outliers(wages.set_axis(wages.index + 100), "wage ~ age").measures
    centred = wages.age.to_numpy() - wages.age.mean()
    np.testing.assert_allclose(measures["leverage"], 1 / len(wages) + centred**2 / (centred**2).sum())
    assert measures.index[0] == 100


def test_lists_of_records_are_frames_at_any_depth(wages):
    checked = regdiag.test(wages, "wage ~ age + education")
    assert checked.assumptions.index.name == "name"
    assert checked.collinearity["terms"].loc["age", "vif"] == pytest.approx(
        1 / (1 - wages.age.corr(wages.education) ** 2)
    )
    assert list(checked.warnings.columns) == ["message"]
    assert checked.assumptions["next_step"].dropna().str.startswith("regdiag.").all()
    with pytest.raises(AttributeError, match="Did you mean 'assumptions'"):
        _ = checked.asumptions


def test_the_advice_runs_as_python(wages):
    step = regdiag.test(wages, "wage ~ age", where='gender == "male"').assumptions["next_step"].dropna().iloc[0]
    assert eval(step, {"regdiag": regdiag, "data": wages}).model["n"] == (wages.gender == "male").sum()


def test_a_warning_has_a_code_and_points_at_the_caller(wages, capfd):
    with pytest.warns(regdiag.RegdiagWarning) as caught:
        fit = regdiag.fit(wages, "wage ~ age + I(2 * age)")
    assert (caught[0].message.code, caught[0].filename) == ("aliased", __file__)
    assert np.isnan(fit.coefficients["estimate"].iloc[2])
    assert capfd.readouterr() == ("", "")


def test_a_tripped_gate_is_never_quiet(wages):
    with pytest.warns(regdiag.RegdiagWarning, match="Failed"):
        assert "jarque-bera" in regdiag.test(wages, "wage ~ age", fail_on="jarque-bera", quiet=True).failed
    assert regdiag.test(wages, "wage ~ age").failed is None


def test_a_plot_is_never_of_other_data(table):
    fit = regdiag.fit(table(y=[1, 2, 4, 3], x=[1, 2, 3, 4]), "y ~ x", quiet=True)
    table(y=[1, 2, 4, 9], x=[1, 2, 3, 4])
    with pytest.raises(regdiag.Error, match="have changed"):
        fit.plot()


def test_saving_never_overwrites_the_data(table):
    path = table(y=[1, 2, 4, 3], x=[1, 2, 3, 4])
    with pytest.raises(regdiag.Error, match="overwrite"):
        regdiag.fit(path, "y ~ x", quiet=True).save(path)


def test_a_loaded_fit_shows_itself_but_has_no_rows(wages, tmp_path):
    fit = regdiag.fit(wages, "wage ~ age")
    fit.save(tmp_path / "fit.json")
    loaded = regdiag.load(tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.vcov, fit.vcov)
    assert "Intercept" in str(loaded)
    for wanted in (loaded.plot, lambda: loaded.residuals):
        with pytest.raises(regdiag.Error, match="holds no rows"):
            wanted()


def test_results_can_be_pickled(wages):
    fit = regdiag.fit(wages, "wage ~ age")
    again = pickle.loads(pickle.dumps(fit))
    assert (again.to_dict(), again.residuals.tolist()) == (fit.to_dict(), fit.residuals.tolist())


def test_a_name_stays_text_in_a_notebook(wages):
    html = regdiag.fit(wages.rename(columns={"age": "<b>"}), "wage ~ `<b>`")._repr_html_()
    assert "<b>" not in html
    assert "<body" not in html


@pytest.mark.parametrize("module", [regdiag, functions, results, fit_results])
def test_the_docstrings_examples_run(module, tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "sample_data", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore"):
        outcome = doctest.testmod(module, extraglobs={"regdiag": regdiag, "pd": pd})
    assert (outcome.failed, outcome.attempted > 0) == (0, True)
