import pyarrow as pa
import pytest

import regdiag


@pytest.fixture
def select():
    """The JSON of a search on a refitting.Data, with its weights, and with its folds where they apply."""

    def run(data, **options):
        if options.get("criterion") == "cv":
            options["fold_column"] = "fold"
        return regdiag.select(pa.table(data.columns), data.formula, weights="w", quiet=True, **options).to_dict()

    return run
