"""The monthly gate: rows that cannot be scored, rare events, breached limits, the population, and bounds."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import regdiag
from regdiag.prediction.backtest.excess import excess

pytestmark = pytest.mark.filterwarnings("ignore::regdiag.RegdiagWarning")


def loans(seed, n, *, base=-1.0, income=0.0):
    random = np.random.default_rng(seed)
    x, home = random.normal(income, size=n), random.choice(["own", "rent", "other"], n, p=[0.5, 0.4, 0.1])
    is_late = random.random(n) < special.expit(base - x + 0.4 * (home == "rent"))
    return pd.DataFrame({"late": np.where(is_late, "yes", "no"), "income": x, "home": home})


def fit_of(data):
    return regdiag.fit(data, "late ~ income + home", family="logit")


FIT = fit_of(loans(0, 3000))


def without(data, column, every):
    return data.assign(**{column: data[column].where(np.arange(len(data)) % every > 0)})


@pytest.mark.parametrize(
    ("new", "unscored", "cause"),
    [
        (without(loans(1, 1000), "income", 8), 125, "income is missing"),
        (loans(1, 1000).assign(home=["own", "boat"] * 500), 500, "home has a level that no fitted row has"),
        (without(loans(1, 1000), "income", 40), 25, None),
        (without(without(loans(1, 1000), "income", 2), "late", 2), 0, None),
    ],
)
def test_many_rows_that_cannot_be_scored_fail(new, unscored, cause):
    report = regdiag.test(FIT, new=new, fail_on="violated")
    assert (report.backtest["unscored"], bool(report.failed)) == (unscored, bool(cause))
    assert (cause or "") in report.assumptions.finding["forecasts"]


def test_as_many_as_the_fit_dropped_pass():
    gappy = fit_of(without(loans(0, 3000), "income", 5))
    assert not regdiag.test(gappy, new=without(loans(1, 1000), "income", 5), fail_on="violated").failed
    assert regdiag.test(gappy, new=without(loans(1, 1000), "income", 3), fail_on="violated").failed


def test_an_excess_is_judged_by_fishers_test():
    assert excess(9, 100, 12, 700).p_value == pytest.approx(stats.fisher_exact([[9, 91], [12, 688]], "greater").pvalue)


def test_an_outcome_that_the_fit_does_not_know_is_refused():
    with pytest.raises(regdiag.Error, match="late is 'overdue', and the fit knows only 'no' and 'yes'"):
        regdiag.test(FIT, new=loans(1, 200).replace("yes", "overdue"))
    coded = loans(1, 400).assign(late=lambda data: 1 * (data.late == "yes"))
    with pytest.raises(regdiag.Error, match="late is '2'"):
        regdiag.test(fit_of(coded), new=coded.assign(late=coded.late + 1))


@pytest.mark.parametrize("flipped", [False, True])
def test_a_rare_event_that_doubles_fails_and_one_within_chance_passes(flipped):
    def month(seed, n, base):
        return loans(seed, n, base=base).replace({"yes": "bad"} if flipped else {})

    fit, doubled = fit_of(month(0, 30_000, -5)), month(1, 10_000, -4.3)
    report = regdiag.test(fit, new=doubled, fail_on="violated")
    expected = [(doubled.late == ("no" if flipped else "yes")).sum(), fit.predict(doubled).prediction.sum()]
    assert ([report.backtest["observed"], report.backtest["expected"]], bool(report.failed)) == (
        pytest.approx(expected),
        True,
    )
    assert not regdiag.test(fit, new=month(2, 150, -5).assign(late="no"), fail_on="violated").failed


@pytest.mark.parametrize(("breaches", "in_the_fit", "fails"), [(10, 10, True), (9, 10, False), (10, 30, False)])
def test_basels_red_zone(breaches, in_the_fit, fails):
    def profits(n, losses):
        return np.random.default_rng(n).permutation(
            np.append(np.full(losses, -2.6), np.linspace(-1.6, 1.6, n - losses))
        )

    data = pd.DataFrame({"profit": np.append(profits(1000, in_the_fit), profits(250, breaches)), "day": range(1250)})
    report = regdiag.test(data, "profit ~ 1", time="day", holdout=250, level=0.98, fail_on="violated")
    assert (report.backtest["below"], bool(report.failed)) == (breaches, fails)


def test_the_stability_index_follows_its_definition():
    old, new = loans(0, 3000), loans(1, 500, income=0.8).replace("other", "own")

    def psi(before, after):
        before, after = (np.maximum(counts, 0.5) / counts.sum() for counts in (before, after))
        return ((after - before) * np.log(after / before)).sum()

    def by_tenths(before, after):
        ordered = np.sort(before)
        edges = [-np.inf, *(ordered[299:-1:300] + ordered[300::300]) / 2, np.inf]
        return psi(*(np.histogram(values, edges)[0] for values in (before, after)))

    expected = {
        "prediction": by_tenths(FIT.fitted, FIT.predict(new).prediction),
        "income": by_tenths(old.income, new.income),
        "home": psi(*(data.home.value_counts().reindex(set(old.home), fill_value=0) for data in (old, new))),
    }
    report = regdiag.test(FIT, new=new, fail_on="population", chunk_rows=37)
    assert report.population.psi.to_dict() == pytest.approx(expected, rel=0.01)
    assert (report.failed, regdiag.test(FIT, new=new, fail_on="violated").failed) == ("population: caution", None)


def test_small_months_are_not_taken_for_shifts():
    reports = [regdiag.test(FIT, new=loans(seed, 30)) for seed in range(1, 31)]
    assert sum(report.population.psi.max() > 0.25 for report in reports) > 20
    assert sum(report.assumptions.status["population"] == "caution" for report in reports) <= 2


def test_the_population_skips_the_calendar():
    data = loans(3, 240).assign(
        y=lambda data: np.sin(data.income) + np.arange(240), day=pd.date_range("2020-01-01", periods=240)
    )
    report = regdiag.test(data, "y ~ trend() + weekday(day) + ns(income, df=3)", time="day", holdout=60)
    assert list(report.population.index) == ["ns(income, df=3)"]


@pytest.mark.parametrize(
    "new", [loans(1, 500, income=1).drop(columns="late"), loans(1, 500, income=1).assign(late=None)]
)
def test_without_outcomes_only_the_population_is_judged(new):
    report = regdiag.test(FIT, new=new, fail_on="psi>0.25")
    assert (list(report.assumptions.status), report.failed[:6]) == (["not_checked", "caution"], "psi is")
    assert ("no-outcomes" in report.warnings.index, "Population" in str(report)) == (True, True)
    for gate in ("violated", "forecasts", "auc<0.7", "bias"):
        with pytest.raises(regdiag.Error, match="fail_on"):
            regdiag.test(FIT, new=new, fail_on=gate)


def test_bounds():
    new = loans(1, 500)
    auc = regdiag.test(FIT, new=new).discrimination["auc"]
    assert regdiag.test(FIT, new=new, fail_on=f"AUC < {auc + 0.001}").failed.startswith("auc is 0.7")
    assert not regdiag.test(FIT, new=new, fail_on=f"auc<{auc - 0.001},rmse>1,unscored>0").failed
    for gate, words in {"psi": "needs to be a measure", "auk<1": "no measure 'auk'", "coverage<1": "lacks"}.items():
        with pytest.raises(regdiag.Error, match=words):
            regdiag.test(FIT, new=new, fail_on=gate)


def parcels(seed, n):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, 10, (2, n))
    return pd.DataFrame(
        {"x": x, "z": z, "y": 4 * x + x * random.normal(size=n), "u": 4 * x + z * random.normal(size=n)}
    )


@pytest.mark.parametrize(("response", "by"), [("y", "x"), ("u", "z")])
def test_adaptive_intervals_hold_in_every_fifth(response, by):
    fit, new = regdiag.fit(parcels(0, 3000), f"{response} ~ x + z"), parcels(1, 10_000)

    def coverage(interval):
        found = fit.predict(new, interval=interval, level=0.9)
        return (
            new[response]
            .between(found.forecast_low, found.forecast_high)
            .groupby(pd.qcut(new[by], 5), observed=True)
            .mean()
        )

    assert list(coverage("adaptive")) == pytest.approx([0.9] * 5, abs=0.035)
    assert coverage("empirical").min() < 0.8
    report = regdiag.test(fit, new=new, interval="adaptive", level=0.9)
    assert report.backtest["coverage"] == pytest.approx(coverage("adaptive").mean())


def test_adaptive_intervals_for_counts_but_not_for_yes_or_no():
    data = parcels(0, 6000).assign(
        y=lambda data: np.random.default_rng(0).negative_binomial(3, 3 / (3 + np.exp(data.x / 2)))
    )
    report = regdiag.test(data, "y ~ x", family="poisson", holdout=0.5, interval="adaptive", level=0.9)
    assert report.backtest["coverage"] == pytest.approx(0.91, abs=0.03)
    with pytest.raises(regdiag.Error, match="no such errors"):
        FIT.predict(loans(1, 5), interval="adaptive")
