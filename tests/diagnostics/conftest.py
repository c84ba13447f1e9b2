import pytest

from regdiag.engine.plans import known
from regdiag.verdicts.spare_columns import SpareColumns
from regdiag.workflows import examining


@pytest.fixture
def without_cures(monkeypatch):
    """The search for causes and cures takes most of a run on faulty data, and changes no statistic."""
    monkeypatch.setattr(examining, "search_cures", lambda *_: [])
    monkeypatch.setattr(SpareColumns, "beside", lambda *_: known(None))
