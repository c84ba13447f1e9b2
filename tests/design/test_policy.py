"""Recognising a policy, its unit and its period."""

import numpy as np
import pandas as pd
import pytest

from regdiag.design.policy import declared_policy, find_policies
from regdiag.engine.gather import gather
from tests.design.loading import loaded

STARTS = {1: 2003, 4: 2005, 5: 2005, 7: 2000}
MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug"]


def panel(starts=STARTS):
    data = pd.DataFrame([(region, year) for region in range(10) for year in range(2000, 2008)], columns=["id", "a"])
    data["law"] = (data.a >= data.id.map(starts)).astype(int)
    data[["x", "y"]] = np.random.default_rng(0).normal(size=(80, 2))
    data["coin"] = (data.x > 0).astype(int)
    return data.sample(frac=1, random_state=1)


@pytest.mark.parametrize("declared", [{}, {"unit": "id"}, {"unit": "id", "time": "a"}])
@pytest.mark.parametrize("absorb", ["id + a", "a + id"])
def test_a_staggered_policy_is_found_among_other_regressors(table, absorb, declared):
    data = panel()
    with loaded(table(**data), "y ~ x + coin + law", absorb=absorb, **declared) as sample:
        (policy,) = sample.run(find_policies(sample.design))
        rows, since = (sample.run(gather(values)) for values in (lambda block: block.frame.rows, policy.timing.since))
    assert (policy.name, policy.is_staggered, policy.is_ordered) == ("law", True, True)
    assert sorted(policy.names_of(policy.switches)) == ["1", "4", "5"]
    assert policy.names_of(policy.is_always_treated) == ["7"]
    assert since.tolist() == (data.a - data.id.map(STARTS)).fillna(-np.inf).iloc[rows - 1].tolist()


@pytest.mark.parametrize(
    ("period", "is_ordered"),
    [(str, True), (lambda year: f"wave {year - 1995}", True), (lambda year: MONTHS[year - 2000], False)],
)
def test_a_product_is_a_policy_and_its_parts_are_not(table, period, is_ordered):
    data = panel().assign(treated=lambda data: data.id > 6, after=lambda data: data.a > 2003)
    with loaded(table(**data.assign(month=data.a.map(period))), "y ~ treated*after", absorb="month + id") as sample:
        (policy,) = sample.run(find_policies(sample.design))
    assert (policy.unit.columns[0].name, policy.is_staggered, policy.is_ordered) == ("id", False, is_ordered)
    assert sorted(policy.names_of(policy.is_treated)) == ["7", "8", "9"]


def test_a_repeal_is_no_policy_and_is_named(table):
    data = panel()
    data.loc[(data.id == 4) & (data.a == 2007), "law"] = 0
    with loaded(table(**data), "y ~ law + x", absorb="id + a", unit="id", time="a") as sample:
        assert sample.run(find_policies(sample.design)) == []
        assert sample.run(declared_policy(sample.design, 1)) is None
        policy = sample.run(declared_policy(sample.design, 0))
    assert policy.names_of(policy.switches_off) == ["4"]
