"""A regressor that dummies explain exactly has no estimate, whichever of them the formula's order leaves out."""

import numpy as np
import pandas as pd
import pytest

import regdiag as library
from regdiag.errors import UserError
from tests.verdicts.test_advice import violated

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

YEARS = "d1 + d2 + d3"


@pytest.fixture(scope="module")
def workers():
    random = np.random.default_rng(0)
    worker, year = np.divmod(np.arange(240), 4)
    rows = pd.DataFrame({"worker": worker, "year": year, "hours": random.normal(size=240)})
    rows["school"], rows["prices"] = random.integers(8, 18, 60)[worker], np.take([100, 103, 109, 110], year)
    rows["experience"] = random.integers(10, size=60)[worker] + year
    rows["female"] = worker % 2
    rows[["d0", "d1", "d2", "d3"]] = np.eye(4)[year]
    rows[["a", "b", "c"]] = np.vstack([np.eye(3)[1:], random.dirichlet(np.ones(3), 238)])
    return rows.assign(age=rows.school + rows.experience + 6, wage=rows.hours + random.normal(size=240))


@pytest.mark.parametrize(
    ("focus", "others", "options"),
    [
        ("school", "factor(worker)", {}),
        ("female", "factor(worker)", {}),
        ("prices", "factor(year)", {}),
        ("prices", YEARS, {}),
        ("experience", "factor(year)", {"absorb": "worker"}),
        ("experience", YEARS, {"absorb": "worker"}),
    ],
)
def test_such_a_focus_is_refused_and_the_others_hold(workers, focus, others, options):
    formula = f"wage ~ {focus} + hours + {others}"
    with pytest.raises(UserError, match=f"{focus} cannot be told apart from"):
        library.test(workers, formula, focus=focus, **options)
    assert not violated(library.test(workers, formula, focus="hours", **options).to_dict())
    assert list(library.test(workers, formula, **options).effects.index) == ["hours"]
    assert "undetermined" in library.fit(workers, formula, **options).warnings.index


@pytest.mark.parametrize("terms", [f"d0 + {YEARS}", "a + b + c", "school + experience + age", "hours + I(2 * hours)"])
def test_a_lost_baseline_or_a_repeated_column_does_no_harm(workers, terms):
    report = library.test(workers, f"wage ~ {terms}", focus=terms.split()[0]).to_dict()
    assert report["model"]["aliased"]
    assert report["effects"][0]["status"] == "holds"
    assert "undetermined" not in [warning["code"] for warning in report["warnings"]]
