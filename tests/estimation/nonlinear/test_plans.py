"""Nonlinear fits share their passes, and leave numpy's warnings as they were while they wait."""

import numpy as np
import pytest

from regdiag.commands.fit import report as fit
from regdiag.engine.dataset import Dataset
from regdiag.engine.plans import all_of
from regdiag.estimation.result import estimate


def test_two_fits_take_the_passes_of_one(regdiag, table, monkeypatch, model):
    passes, by_part, settings = [], Dataset.by_part, np.geterr()

    def counted(self, work, label):
        assert np.geterr() == settings
        passes.append(label)
        return by_part(self, work, label)

    def twice(sample, estimator):
        first, second = yield from all_of([estimate(sample, estimator), estimate(sample, estimator)])
        assert first.fit.rss == pytest.approx(second.fit.rss)
        return second

    monkeypatch.setattr(Dataset, "by_part", counted)
    arguments = ["fit", table(**model.columns()), model.formula, *model.options]
    alone, needed = regdiag.json(*arguments), len(passes)
    monkeypatch.setattr(fit, "estimate", twice)
    assert regdiag.json(*arguments) == alone
    assert len(passes) == 2 * needed
