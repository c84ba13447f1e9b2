import pytest


@pytest.fixture
def select(regdiag, table):
    """Runs the command on a refitting.Data, with its weights, and with its folds where they apply."""

    def run(data, *options):
        folds = ["--fold-column", "fold"] * ("cv" in options)
        return regdiag.json("select", table(**data.columns), data.formula, "--weights", "w", *folds, *options)

    return run
