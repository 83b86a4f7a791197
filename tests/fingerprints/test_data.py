"""Equal data has equal fingerprints, however it lies in memory, and any difference shows."""

import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nbkit.fingerprints import Unfingerprintable, fingerprint

PLAIN = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 2) | st.sampled_from([0.0, 1.0, "", "1", "a", b"a"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.tuples(inner, inner) | st.dictionaries(st.sampled_from("ab"), inner)
    ),
)
TEXTS = st.lists(st.none() | st.text("aé", max_size=2), max_size=8)


def all_differ(values):
    return len({fingerprint(value) for value in values}) == len(values)


@given(PLAIN, PLAIN)
def test_plain_values_are_equal_exactly_when_they_read_the_same(a, b):
    assert (fingerprint(a) == fingerprint(b)) == (repr(a) == repr(b))


def test_types_and_nesting_count():
    assert all_differ(
        [
            *(1, 1.0, True, "1", b"1", np.int64(1), np.int32(1), np.array(1), np.array([1]), 0.0, -0.0),
            *([1], (1,), {1}, frozenset({1}), {1: None}, [[1], 2], [1, [2]], ["ab", "c"], ["a", "bc"]),
            *(decimal.Decimal(1), datetime.date(2020, 1, 1), pd.Timestamp("2020-01-01"), range(1), pd.NA),
            *({"a": 1, "b": 2}, {"b": 2, "a": 1}, pd.NaT, None, np.ma.array([1], mask=[1]), np.ma.array([1])),
        ]
    )


def test_shared_and_circular_references():
    part, loop, other_loop = [1, [2]], [1], [2]
    loop.append(loop)
    other_loop.append(other_loop)
    assert fingerprint([part, part]) == fingerprint([[1, [2]], [1, [2]]])
    assert fingerprint(loop) != fingerprint(other_loop)


def test_array_layout_does_not_count():
    array = np.random.default_rng(0).normal(size=(70_000, 3))
    array[5, 1] = np.nan
    other_nan = array.copy()
    other_nan[5, 1] = -np.nan
    layouts = [np.asfortranarray(array), np.repeat(array, 2, axis=0)[::2], array.astype(">f8"), other_nan]
    assert {fingerprint(layout) for layout in layouts} == {fingerprint(array)}
    changed = array.copy()
    changed[-1, -1] += 1e-12
    assert all_differ([array, changed, array.reshape(3, -1), array.view("i8"), array[:0], array[:, :0]])


def test_sparse_matrices():
    dense = np.array([[0.0, 1, 2], [3, 0, 0]])
    unsorted = sparse.csr_matrix(([2.0, 1, 3], [2, 1, 0], [0, 2, 3]))
    stored_zero = sparse.csr_matrix(([0.0, 1, 2, 3], [0, 1, 2, 0], [0, 3, 4]))
    assert fingerprint(unsorted) == fingerprint(sparse.csr_matrix(dense))
    assert unsorted.indices.tolist() == [2, 1, 0]
    assert all_differ([dense, unsorted, stored_zero, sparse.csr_matrix(dense * 2), sparse.csr_array(dense)])


@given(TEXTS, st.integers(0, 8), st.sampled_from(["str", "string", object, pd.ArrowDtype(pa.string())]))
def test_chunks_and_slices_of_text_do_not_count(texts, cut, dtype):
    whole = pd.Series(texts, dtype=dtype)
    padded = pd.Series(["left", *texts, "right"], dtype=dtype).iloc[1:-1]
    pieces = pd.concat([padded.iloc[:cut], whole.iloc[cut:]], ignore_index=True)
    assert fingerprint(pieces) == fingerprint(whole)


@given(TEXTS, TEXTS)
def test_different_text_differs(a, b):
    assert (fingerprint(pd.Series(a, dtype="str")) == fingerprint(pd.Series(b, dtype="str"))) == (a == b)


def test_what_lies_under_a_gap_does_not_count():
    hidden = pd.arrays.IntegerArray(np.array([1, 7]), np.array([False, True]))
    assert fingerprint(pd.Series(hidden)) == fingerprint(pd.Series([1, None], dtype="Int64"))


def test_blocks_and_the_kind_of_a_plain_index_do_not_count():
    array = np.arange(12.0).reshape(4, 3)
    by_column = pd.DataFrame({name: array[:, name] for name in range(3)}, index=[0, 1, 2, 3])
    assert fingerprint(by_column) == fingerprint(pd.DataFrame(array, copy=False))


def test_a_long_frame_is_hashed_on_threads_to_the_same_digest(monkeypatch):
    frame = pd.DataFrame({"a": np.arange(100_000.0), "b": "x", "c": np.arange(100_000)})
    threaded = fingerprint(frame)
    monkeypatch.setattr("nbkit.fingerprints.tables._ROWS_WORTH_THREADS", 10**9)
    assert fingerprint(frame) == threaded


def test_every_part_of_a_frame_counts():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", None]})
    noted = frame.copy()
    noted.attrs["unit"] = "kg"
    days = pd.date_range("2020-01-01", periods=3)
    columns = [
        *(frame.a.astype(kind) for kind in ("int32", "Int64", float, object, "int64[pyarrow]", "category")),
        *(pd.Categorical([1, 2, 3], [3, 2, 1]), pd.Categorical([1, 2, 3], ordered=True), [1, 2, 4]),
        *(days, days.tz_localize("UTC"), days.tz_localize("Asia/Tokyo"), days.to_period(), days - days[0]),
        *(pd.cut(frame.a, 2), pd.interval_range(0, 3), pd.arrays.SparseArray([1, 2, 3]), [[1], [2], [3]]),
        *(pd.Series(["1", "2", gap], dtype=object) for gap in (None, np.nan, 3, "3", "\ud800")),
    ]
    assert all_differ(
        [
            *(frame, noted, frame[["b", "a"]], frame[::-1], frame.rename(columns={"a": "c"}), frame.a),
            *(
                frame.rename_axis("i"),
                frame.set_axis([0, 1, 3]),
                frame.set_axis([1, 2, 3]),
                frame.a.rename("c"),
            ),
            *(frame.set_index(["a", "b"]), frame.set_index(["b", "a"]), frame.set_axis(["a", "a"], axis=1)),
            *(frame.assign(a=column) for column in columns),
        ]
    )


def test_values_that_hide_their_content_are_refused(tmp_path):
    import sqlite3
    import threading

    import dask.dataframe as dd

    lazy = dd.from_pandas(pd.DataFrame({"a": [1]}), npartitions=1)
    with (tmp_path / "file").open("w") as file:
        for value in (file, threading.Lock(), (n for n in [1]), sqlite3.connect(":memory:"), lazy):
            with pytest.raises(Unfingerprintable):
                fingerprint({"nested": [value]})
