"""Written CSV runs nothing in a spreadsheet, and loses nothing on the way back."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.csv_output import escape_formulas, read_written, write_csv

FORMULAS = ["=1+1", "@SUM(1)", "+cmd|x", "-2+3", "\tx", " =A1", "＝1", "'=1"]
HARMLESS = ["-5", "-1.5e-3", "+4915112345678", "+49 (151) 123-45", "-", "a=b", "it's", "-$1,200"]


def written(frame):
    file = io.BytesIO()
    write_csv(frame, file)
    return file.getvalue()


@pytest.mark.parametrize("dtype", ["str", "category", object])
def test_only_formulas_are_escaped(dtype):
    frame = pd.DataFrame({"=x": pd.Series([*FORMULAS, *HARMLESS, None], dtype=dtype), 7: -1.5})
    before, escaped = frame.copy(), escape_formulas(frame)
    assert list(escaped) == ["'=x", 7]
    assert escaped["'=x"].dropna().tolist() == ["'" + text for text in FORMULAS] + HARMLESS
    assert escaped[7].tolist() == frame[7].tolist()
    assert_frame_equal(frame, before)


def test_every_dtype_is_written_as_pandas_does_and_comes_back():
    days = pd.to_datetime(["2024-01-31", None, "2024-07-01"])
    frame = pd.DataFrame(
        {
            "n": [1, -2, 2**62],
            "x": [1.0, np.nan, 0.1 + 0.2],
            "small": np.array([0.1, np.inf, -2], "float32"),
            "wide": pd.array([2**60 + 1, None, 3], "Int64"),
            "ok": [True, False, True],
            "maybe": pd.array([True, None, False], "boolean"),
            "day": days,
            "zoned": days.tz_localize("Europe/Berlin"),
            "span": pd.to_timedelta([1.5, None, 86400], unit="s"),
            "month": days.to_period("M"),
            "kind": pd.Categorical(["b", None, "a"], ["b", "a", "z"], ordered=True),
            "size": pd.Categorical([1, None, 2]),
            "text": ["007", None, 'a "b", c'],
        }
    )
    assert written(frame).decode() == frame.to_csv(index=False, lineterminator="\n")
    assert_frame_equal(read_written(written(frame), frame[:0]), frame, check_exact=True)


@given(st.lists(st.none() | st.text("=+-@' 1a,\"\r\n\t?", max_size=4), min_size=1))
def test_any_text_comes_back(cells):
    frame = pd.DataFrame({"a\r": pd.Series(cells, dtype="str"), "=b": 1})
    assert_frame_equal(read_written(written(frame), frame[:0]), frame)
    rows = list(csv.reader(io.StringIO(written(frame).decode(), newline="")))
    assert len(rows) == len(cells) + 1
    assert not any(cell.lstrip().startswith(("=", "@")) for row in rows for cell in row)


@pytest.mark.parametrize("last", ["Total", "x\ry", " padded ", "=1+1", "NA", "# remark", ""])
def test_clean_returns_the_rows_that_it_wrote(last):
    frame = pd.DataFrame({"@who": ["p", "q", "r", last], " paid": [2, 3, 5, 10]})
    frame.to_parquet("in.parquet")
    cleaned = nk.clean(nk.load("in.parquet", lazy=True), to="out", format="csv")
    assert_frame_equal(cleaned.compute(), frame)
    text = Path("out/part-00000.csv").read_text()
    assert text.startswith("'@who") and "\n=" not in text
