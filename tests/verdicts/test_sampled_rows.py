"""A large file is judged on a sample, which must not show patterns of its own making."""

import numpy as np
import pandas as pd
import pytest

import regdiag


def test_a_focus_that_is_linear_in_its_controls_needs_no_curves():
    random = np.random.default_rng(0)
    x = random.standard_normal((60_000, 8)) + 0.5 * random.standard_normal((60_000, 1))
    data = pd.DataFrame(x, columns=list("abcdefgh")).assign(y=x.sum(axis=1) + random.standard_normal(60_000))
    (effect,) = regdiag.test(data, "y ~ .", focus="a", cov="hc3").to_dict()["effects"]
    assert effect["checked"] == pytest.approx(effect["given"], rel=1e-9)
