import pytest


class Judged:
    """The report of `test`, by what these tests read of it."""

    def __init__(self, report):
        self.next_steps = report["next_steps"]
        self.effects = report["effects"]
        self.effect = self.effects[0]
        self.statuses = {verdict["name"]: verdict["status"] for verdict in report["assumptions"]}
        self.findings = {verdict["name"]: verdict["finding"] for verdict in report["assumptions"]}
        self.violated = {name for name, status in self.statuses.items() if status == "violated"}


@pytest.fixture
def judged(regdiag, table):
    return lambda rows, *arguments: Judged(regdiag.json("test", table(**rows), *arguments))
