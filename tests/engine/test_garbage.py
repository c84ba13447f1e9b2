"""A block that is caught in a cycle keeps its matrices until the garbage is collected, which the command puts off."""

import gc

import numpy as np
import pytest

from regdiag.design.blocks import Block


@pytest.mark.parametrize(
    "arguments",
    [
        ("fit", "yes ~ log(x) + kind", "--family", "logit"),
        ("fit", "y ~ kind * sqrt(x) + poly(z, 2)"),
        ("test", "y ~ x + I(x^2) + kind", "--focus", "x"),
        ("fit", "yes ~ log(x) + z", "--family", "poisson", "--absorb", "kind"),
    ],
    ids=lambda arguments: " ".join(arguments),
)
def test_blocks_are_freed_as_a_pass_goes_on(regdiag, table, arguments):
    random = np.random.default_rng(0)
    x, z, noise = random.lognormal(size=600), *random.normal(size=(2, 600))
    data = table(x=x, z=z, y=x + noise, yes=1 * (noise > 0), kind=random.choice(list("abc"), 600))
    gc.collect()
    before = sum(type(found) is Block for found in gc.get_objects())
    gc.disable()
    try:
        regdiag.json(arguments[0], data, *arguments[1:], "--chunk-rows", 15)
        left = sum(type(found) is Block for found in gc.get_objects())
    finally:
        gc.enable()
    assert left - before < 600 / 15 / 2
