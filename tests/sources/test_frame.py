"""Picking and joining the rows of frames."""

import numpy as np
import pytest

from regdiag.numerics.arrow import texts
from regdiag.sources.frame import Field, Frame, Role

X, NAME = Field("x", Role.NUMBER), Field("name", Role.LABEL)


def frame_of(rows):
    return Frame({X: rows / 2, NAME: texts(map(str, rows))}, rows)


def assert_holds(frame, rows):
    assert frame.rows.tolist() == list(rows)
    assert frame.columns[X].tolist() == [row / 2 for row in rows]
    assert frame.columns[NAME].to_pylist() == [str(row) for row in rows]


@pytest.mark.parametrize("gaps", [[], [0], [4999], [0, 1, 77, 78, 4999], range(0, 5000, 3), range(5000)], ids=len)
def test_where_keeps_the_marked_rows_however_many_go(gaps):
    kept = frame_of(np.arange(5000)).where(~np.isin(np.arange(5000), gaps))
    left = sorted(set(range(5000)) - set(gaps))
    assert_holds(kept, left)
    assert_holds(kept[70:90], left[70:90])


def test_frames_are_joined_in_the_order_given():
    order = np.random.default_rng(0).permutation(30)
    assert_holds(Frame.joined([frame_of(np.arange(12)), frame_of(np.arange(12, 30))], order), order.tolist())
