"""Products of tall arrays."""

import numpy as np
import pytest

from regdiag.numerics.arrays import times


@pytest.mark.parametrize("shape", [np.triu, np.tril, np.zeros_like, np.asarray])
def test_a_wide_product_passes_over_nothing_but_zeros(shape):
    random = np.random.default_rng(0)
    tall, small = random.normal(size=(30, 260)), shape(random.normal(size=(260, 250)))
    np.testing.assert_allclose(times(tall, small), tall @ small, atol=1e-12)
