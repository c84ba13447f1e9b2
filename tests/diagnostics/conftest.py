import pytest

from regdiag.engine.plans import known
from regdiag.verdicts import judgement
from regdiag.verdicts.column_reader import ColumnReader


@pytest.fixture
def without_cures(monkeypatch):
    """The search for causes and cures takes most of a run on faulty data, and changes no statistic."""
    monkeypatch.setattr(judgement, "search_cures", lambda *_: [])
    monkeypatch.setattr(ColumnReader, "beside", lambda *_: known(None))
