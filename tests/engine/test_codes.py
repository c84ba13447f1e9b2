"""Labels as codes, and sums by code and by pair of codes."""

from collections import Counter
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from regdiag.engine import pairs
from regdiag.engine.groups import code_maxima, code_sums
from regdiag.numerics.labels import LabelIndex

RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(40, size=300, dtype=np.int32)
COLUMNS = ROWS // 10 * 3 + RANDOM.integers(3, size=300, dtype=np.int32)  # four connected sets
VALUES = RANDOM.uniform(1, 2, 300)


def run(plan, size):
    """One pass, in which runs of three blocks merge first, as those of a part do."""
    (scan,) = next(plan)
    blocks = [scan.summarise(slice(start, start + size)) for start in range(0, 300, size)]
    parts = [reduce(scan.merge, blocks[start : start + 3]) for start in range(0, len(blocks), 3)]
    with pytest.raises(StopIteration) as finished:
        plan.send([reduce(scan.merge, parts)])
    return finished.value.value


@given(st.lists(st.lists(st.text("abé1 ", max_size=20), max_size=30), min_size=1))
def test_labels_are_numbered_in_order_of_first_appearance(batches):
    index, expected = LabelIndex(), {}
    for batch in batches:
        sliced = pa.array(["before", *batch], pa.string())[1:]
        assert list(index.add(sliced)) == [expected.setdefault(label, len(expected)) for label in batch]
    assert index.labels.to_pylist() == list(expected)
    assert list(index.codes(pa.array([*expected, "new", None]))) == [*expected.values(), -1, -1]


@given(st.lists(st.tuples(st.text("ab", max_size=2), st.integers(1, 20)), max_size=8))
def test_labels_that_come_in_runs_are_numbered_alike(runs):
    labels, expected = [label for label, length in runs for _ in range(length)], {}
    codes = LabelIndex().add(pa.array(labels, pa.string()))
    assert list(codes) == [expected.setdefault(label, len(expected)) for label in labels]


@pytest.mark.parametrize("codes", [ROWS, ROWS[:15].repeat(20)], ids=["shuffled", "in runs"])
@given(st.integers(1, 300))
def test_sums_and_maxima_by_code(codes, size):
    groups = [VALUES[code == codes] for code in range(41)]
    sums, maxima = (run(plan(codes.__getitem__, VALUES.__getitem__, 41), size) for plan in (code_sums, code_maxima))
    assert sums[:, 0] == pytest.approx([each.sum() for each in groups])
    assert list(maxima[:, 0]) == [each.max(initial=-np.inf) for each in groups]


@given(st.integers(1, 300), st.sampled_from([0, 50, 1000]))
def test_pairs(size, backlog):
    def cells(rows):
        return ROWS[rows], COLUMNS[rows], VALUES[rows]

    expected = np.zeros((40, 12))
    np.add.at(expected, (ROWS, COLUMNS), VALUES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pairs, "_SMALLEST_BACKLOG", backlog)
        table = run(pairs.cross_sums(cells, (40, 12), np.count_nonzero(expected)), size)
        assert run(pairs.cross_sums(cells, (40, 12), np.count_nonzero(expected) - 1), size) is None
        streamed = run(pairs.connected_sets(cells, (40, 12)), size)
    assert table.toarray() == pytest.approx(expected)
    truth = np.append(np.arange(40) // 10, np.arange(12) // 3)
    for sets in (streamed, pairs.sets_in(table)):
        assert ((sets == sets[:, None]) == (truth == truth[:, None])).all()


@pytest.mark.parametrize("spacing", [1, 1 << 15], ids=["few cells", "over 2**32 cells"])
def test_pairs_without_values_are_counted(spacing):
    shape = 40 * spacing, 12 * spacing
    table = run(pairs.cross_sums(lambda rows: (spacing * ROWS[rows], spacing * COLUMNS[rows], None), shape, 500), 70)
    assert dict(table.todok().items()) == Counter(zip(spacing * ROWS, spacing * COLUMNS, strict=True))


def test_too_many_clusters_are_refused_with_the_size_that_they_need(regdiag, table, monkeypatch):
    monkeypatch.setattr("regdiag.engine.groups._BYTES_PER_LABEL", 9 << 20)
    monkeypatch.setattr("regdiag.engine.groups._SMALLEST_BACKLOG", 10)
    model = ("fit", table(y=VALUES, x=COLUMNS, g=ROWS), "y ~ x", "--cluster", "g", "--chunk-rows", 16, "--memory")
    message = " ".join(regdiag.error(*model, "128M").split())
    assert "40 groups" in message
    assert "--memory 384M" in message
    assert regdiag.json(*model, "384M")["model"]["clusters"] == [40]


def test_too_many_columns_are_refused_with_the_size_that_they_need(regdiag, table, monkeypatch):
    monkeypatch.setattr("regdiag.design.memory._SQUARE_MATRICES", 10 << 20)  # times 2² cells of 8 bytes is 320 MB
    model = ("fit", table(y=VALUES, x=COLUMNS), "y ~ x", "--memory")
    message = " ".join(regdiag.error(*model, "128M").split())
    assert "2 design columns" in message
    assert "--memory 320M" in message
    assert regdiag(*model, "320M").status == 0


def test_a_category_that_fits_level_by_level_may_be_too_wide_to_test(regdiag, table):
    rows = np.arange(8_000)
    model = (table(y=np.sin(rows), g=[f"g{row % 300}" for row in rows]), "y ~ g", "--memory", "64M")
    assert regdiag("fit", *model, "--json").status == 0
    assert "300 design columns need more memory" in " ".join(regdiag.error("test", *model).split())


def test_a_model_too_wide_is_refused_before_its_rows_are_read(regdiag, tmp_path):
    path = tmp_path / "wide.csv"
    row = ",".join(["1"] * 301)
    path.write_text("\n".join(["y," + ",".join(f"x{j}" for j in range(300)), *[row] * 15_000, "1,2", row, ""]))
    assert "301 design columns need more memory" in " ".join(
        regdiag.error("test", path, "y ~ .", "--memory", "64M").split()
    )
    assert "line 15002" in regdiag.error("test", path, "y ~ .", "--memory", "1G")
