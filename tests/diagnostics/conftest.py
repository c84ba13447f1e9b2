import pytest

from regdiag.verdicts import search


@pytest.fixture
def without_cures(monkeypatch):
    """The search for causes and cures takes most of a run on faulty data, and changes no statistic."""
    monkeypatch.setattr(search, "_MOST_STEPS", 0)
