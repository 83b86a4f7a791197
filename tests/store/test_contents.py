"""Stored values come back exactly as they were."""

import datetime as dt
import decimal
import io
import json
import zoneinfo
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from nbkit.compat.pandas import dtype_named
from nbkit.fingerprints import fingerprint
from nbkit.store.contents import from_file, to_file
from nbkit.typed_json import Unstorable, from_json, to_json

DAYS = pd.date_range("2020-03-28", periods=3, unit="s")
COLUMNS = {
    **{kind: pd.Series([1, 0, 1]).astype(kind) for kind in ("int8", "uint64", "float16", "float32", "bool")},
    **{kind: pd.Series([1, None, 0], dtype=kind) for kind in ("Int16", "Float64", "boolean", "float64")},
    **{
        kind: pd.Series(["é", None, ""], dtype=dtype_named(kind))
        for kind in ("str", "string", "object", "category")
    },
    "complex": pd.Series([1j, 2, 3]),
    "object with NaN": pd.Series(["a", np.nan, "b"], dtype=object),
    "object with two gaps": pd.Series(["a", np.nan, None], dtype=object),
    "object of numbers": pd.Series([1, 2, 3], dtype=object),
    "object of times": pd.Series(list(DAYS), dtype=object),
    "mixed": pd.Series([1, "1", [2.5, {"a": (1,)}]]),
    "arrays": pd.Series([np.arange(2), np.ones(3), None]),
    "dates": pd.Series([dt.date(2020, 1, 1), None, decimal.Decimal("1.10")]),
    "unused categories": pd.Series(pd.Categorical(["b", None, "b"], ["c", "b", "a"], ordered=True)),
    "no categories": pd.Series([None] * 3, dtype="str").astype("category"),
    "number categories": pd.Series(pd.Categorical([3, 1, None], [3, 2, 1])),
    "bins": pd.cut(pd.Series([1, 5, 9]), 2),
    "seconds": pd.Series([DAYS[0], pd.NaT, DAYS[1]]).dt.as_unit("s"),
    "nanoseconds": pd.Series(DAYS.as_unit("ns") + pd.Timedelta(1, "ns")),
    "zoned": pd.Series(DAYS.tz_localize("Europe/Paris")),
    "offset": pd.Series(DAYS.tz_localize("+05:30").as_unit("us")),
    "spans": pd.Series([DAYS[1] - DAYS[0], pd.NaT, DAYS[0] - DAYS[2]]),
    "periods": pd.Series([pd.Period("2020-01"), None, pd.Period("2021-02")]),
    "intervals": pd.Series(pd.interval_range(0, 3, closed="left")),
    "sparse": pd.Series(pd.arrays.SparseArray([0, 0, 2])),
    "arrow text": pd.Series(["a", None, "b"], dtype=pd.ArrowDtype(pa.string())),
    "arrow seconds": pd.Series(DAYS, dtype=pd.ArrowDtype(pa.timestamp("s"))),
    "arrow lists": pd.Series([[1], None, []], dtype=pd.ArrowDtype(pa.list_(pa.int8()))),
}
INDEXES = {
    "range": pd.RangeIndex(9, 0, -3, name="r"),
    "repeats": pd.Index([5, 5, 1], name=0),
    "text": pd.Index(["a", "b", "a"], name="a"),
    "mixed": pd.Index([1, "1", None]),
    "tuples": pd.Index([(1, 2), (3,), ()], tupleize_cols=False),
    "days": DAYS,
    "zoned": pd.date_range("2020-10-25 01:00", periods=3, freq="h", tz="Europe/Paris"),
    "months": pd.period_range("2020-01", periods=3, freq="M"),
    "categories": pd.CategoricalIndex(["x", "y", "x"], ["y", "x", "z"]),
    "levels": pd.MultiIndex.from_arrays([["a", "a", None], DAYS[[1, 0, 1]]], names=["k", None]),
    "one level": pd.MultiIndex.from_arrays([[1, 2, 3]]),
}
PLAIN = st.recursive(
    st.one_of(
        *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(), st.dates()),
        *(st.times(), st.datetimes(), st.timedeltas(), st.decimals(allow_nan=False), st.complex_numbers()),
    ),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers() | st.text(), inner),
    max_leaves=8,
)


def stored(value):
    files = {}
    description = json.loads(json.dumps(to_file(value, files), allow_nan=False))
    return from_file(description, files[description["file"]])


def assert_intact(frame):
    back = stored(frame)
    pd.testing.assert_frame_equal(
        back, frame, check_exact=True, check_index_type=True, check_column_type=True
    )
    assert fingerprint(back) == fingerprint(frame)
    return back


@pytest.mark.parametrize("name", COLUMNS)
def test_every_type_of_column(name):
    frame = pd.DataFrame({name: COLUMNS[name]})
    assert_intact(frame.iloc[:0])
    assert_intact(frame.iloc[1:])
    back = assert_intact(frame)
    if name not in ("sparse", "mixed", "arrays", "arrow lists"):
        back.iloc[0, 0] = back.iloc[2, 0]  # Arrow's own memory is read-only.


@pytest.mark.parametrize("name", INDEXES)
def test_every_type_of_index_on_both_axes(name):
    index = INDEXES[name]
    assert_intact(pd.DataFrame(np.arange(9).reshape(3, 3), index=index, columns=index))
    pd.testing.assert_index_equal(stored(index), index, exact=True)


def test_odd_shapes_and_attrs():
    frame = pd.DataFrame([[1, 2, 3]], columns=["1", 1, "index"], index=["row"])
    frame.attrs = {"load_notes": ["a guess"], "span": (1, 2)}
    assert assert_intact(frame).attrs == frame.attrs
    for empty in (pd.DataFrame(), pd.DataFrame(index=range(4)), pd.DataFrame(index=["a"])):
        assert_intact(empty)


def test_other_tools_can_read_the_file():
    files = {}
    frame = pd.DataFrame({"plan": pd.Categorical(["pro", None]), "age": [30, 41]}, index=["x", "y"])
    file = to_file(frame, files)["file"]
    read = pd.read_parquet(io.BytesIO(files[file])).fillna("")
    assert read.to_dict("list") == {"plan": ["pro", ""], "age": [30, 41], "index": ["x", "y"]}


def test_equal_frames_make_one_file_however_they_are_chunked():
    frame = pd.DataFrame({"text": [f"row {n}" for n in range(5000)], "n": np.arange(5000.0)})
    pieces = pd.concat([frame[:1234], frame[1234:]], ignore_index=True)
    assert to_file(pieces, {}) == to_file(frame, {})


def test_a_cell_that_is_not_plain_is_refused_by_its_column():
    with pytest.raises(Unstorable, match="in the column 'b', a value of type object"):
        stored(pd.DataFrame({"a": [1], "b": [object()]}))


def test_series_arrays_and_sparse_matrices():
    series = pd.Series([1.5, None], index=["a", "b"], name=("x", 1))
    pd.testing.assert_series_equal(stored(series), series)
    for value in (
        np.eye(3, dtype="f4"),
        np.array(["a"]),
        np.array(5),
        sparse.csc_array(np.eye(2)),
        series.rename(None),
    ):
        assert fingerprint(stored(value)) == fingerprint(value)


@given(PLAIN)
def test_plain_values_keep_their_types(value):
    assert repr(from_json(json.loads(json.dumps(to_json(value), allow_nan=False)))) == repr(value)


@pytest.mark.parametrize(
    "value",
    [
        *({"type": "tuple", "value": []}, {1, 2}, frozenset("a"), range(1, 9, 2), Path("a/b"), pd.NA, pd.NaT),
        *(
            np.float32(0.1),
            np.float64("nan"),
            np.int8(3),
            np.bool_(True),
            np.str_("a"),
            np.datetime64("2020"),
        ),
        *(DAYS[0], DAYS[0].tz_localize("Asia/Tokyo"), pd.Timedelta(1, "ns"), pd.Period("2020Q1")),
        dt.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris")),
        *(dt.datetime(2020, 1, 1, tzinfo=dt.UTC), np.array([[1, "a"], [None, [2]]], dtype=object)),
    ],
    ids=repr,
)
def test_other_plain_values(value):
    back = from_json(json.loads(json.dumps(to_json(value), allow_nan=False)))
    assert (repr(back), fingerprint(back)) == (repr(value), fingerprint(value))
