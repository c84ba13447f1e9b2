import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from regdiag.numerics.arrow import blank_out, from_numpy, positions, texts, to_bools, to_floats, to_ints


@given(st.lists(st.none() | st.integers(0, 99)), st.integers(0, 9))
def test_slices_with_nulls_reach_numpy(values, start):
    array, wanted = pa.array(values, pa.int32())[start:], values[start:]
    assert list(to_ints(array)) == [-1 if value is None else value for value in wanted]
    assert np.array_equal(to_floats(array), np.array(wanted, dtype=float), equal_nan=True)
    assert list(to_bools(array.cast(pa.bool_()))) == list(map(bool, wanted))


@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_masked_strided_values_reach_arrow(pairs):
    values, missing = np.array(pairs, dtype=bool).reshape(-1, 2).T
    wanted = [None if gone else value for value, gone in pairs]
    assert from_numpy(values, missing).to_pylist() == blank_out(from_numpy(values), missing).to_pylist() == wanted


def test_text():
    assert list(positions(texts(["größe", "", "x"]), ["", "größe"])) == [1, 0, -1]
