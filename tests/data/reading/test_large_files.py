"""The quick way through large files changes nothing, and files past the limits are refused."""

import bz2
import gzip
import io
import lzma
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from pyarrow import csv

import nbkit as nk
from nbkit.data import loading
from nbkit.data.lazy import loading as lazy_loading
from nbkit.data.lazy import pieces
from nbkit.data.reading import limits
from nbkit.data.reading.formats import chunked
from nbkit.data.reading.syntax import strings
from nbkit.data.reading.types import plain

USUAL = [
    ["7", "-12", "0", "345"],
    ["0.5", "-3.25", "12"],
    ["0,5", "8"],
    ["1.234", "20.500"],
    ["3.125", "40", "7.250"],
    ["a", "b c"],
    ["007", "+1 a", "0"],
    ["2024-01-31", "2024-02-01 08:30:00"],
    ["true", "FALSE"],
    [" 4", "NA"],
]
NUMBERS = [*USUAL[:3], ["0", "", "-40"], ["", "1e-3", "-0.0"]]
ODD = [
    "",
    "NA",
    "nan",
    "007",
    "0x1F",
    "+4",
    "+4915112345678",
    "2.5",
    "2,5",
    "1.234",
    "1,234",
    "1e3",
    "inf",
    " 08",
]
ODD += [
    str(2**53 + 1),
    "1" * 19,
    "x",
    ":",
    "3 p",
    "5%",
    "true",
    '"6"',
    '"09"',
    '"a\nb"',
    "-0",
    "é",
    "?",
    "-200",
]
ODD += ["2024-02-30", "2024-01-31T10:00Z", "2024-01-31 10:00:00.123456789", "31.01.2024", "tRue", "1"]
ODD += ["-", ".", "-.5", "5.", "0.", "00.5", "--1", "4 ", " ", "\u00a0a", "1\r", "\r2", "\n", ";", "\n;;\n"]
ENDINGS = ["", "\n\n", "Total;1;1\n", "Source: us\n", "5", "1;2;3;4;5;6\n", "# end", "\x1a", '"open\n']
OPTIONS = [
    {},
    {},
    {"decimal": ","},
    {"na_values": [-200, "x"]},
    {"na_values": -200},
    {"dtypes": {"c0": "float64"}},
]
OPTIONS += [{"like": pd.DataFrame({"c0": [1], "c1": ["a"], "c2": [0.5]})}, {"drop": "c1"}]


def quick(long_cell=0):
    sizes = {"SMALLEST_BYTES": 40, "_CHUNK_BYTES": 240, "_BYTES_PER_COLUMN": 1, "_SAMPLED_ROWS": 4}
    return mock.patch.multiple(chunked, _LONG_CELL=long_cell, **sizes)


def outcome(source, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            frame = nk.load(source, **options)
            frame = frame.compute().reset_index(drop=True) if options.get("lazy") else frame
    except nk.NbkitError as error:
        return str(error)
    return frame.to_csv(), frame.dtypes.to_dict(), frame.attrs


@st.composite
def texts(draw):
    kinds = draw(st.lists(st.sampled_from(draw(st.sampled_from([USUAL, NUMBERS]))), min_size=3, max_size=4))
    kinds += draw(st.lists(st.sampled_from(USUAL), max_size=1))
    rows = [[kind[row % len(kind)] for kind in kinds] for row in range(40)]
    for row, column, cell in draw(
        st.lists(st.tuples(st.integers(0, 39), st.integers(-1, 2), st.sampled_from(ODD)), max_size=3)
    ):
        rows[row][column] = cell
    lines = [";".join(f"c{position}" for position in range(len(kinds))), *map(";".join, rows)]
    return draw(st.sampled_from(["\n", "\r\n"])).join([*lines, draw(st.sampled_from(ENDINGS))])


@settings(max_examples=100)
@given(texts(), st.sampled_from(OPTIONS), st.sampled_from([1, 1000]), st.sampled_from([0, 99]))
def test_parsing_by_chunks_changes_nothing(text, options, batch, long_cell):
    expected = outcome(io.StringIO(text), **options)
    with (
        quick(long_cell),
        mock.patch.object(plain, "_BATCH_CELLS", batch),
        mock.patch.object(strings, "_TILE_BYTES", 32),
    ):
        assert outcome(io.StringIO(text), **options) == expected


@settings(max_examples=20)
@given(texts(), texts(), st.sampled_from(OPTIONS), st.booleans())
def test_nor_for_several_files_or_lazily(first, second, options, lazy):
    Path("1.csv").write_text(first)
    Path("2.csv").write_text(first if second.count("c") != first.count("c") else second)
    expected = outcome("*.csv", lazy=lazy, **options)
    with quick(), mock.patch.object(loading, "_LARGE_FILE", 0):
        assert outcome("*.csv", lazy=lazy, **options) == expected


def test_a_large_file_takes_the_quick_way():
    frame = pd.DataFrame({"n": range(20_000), "x": [0.5, None] * 10_000, "zip": ["01067", "80331"] * 10_000})
    frame["late"] = [1] * 19_999 + [2.5]
    frame.to_csv("a.csv", index=False, float_format="%g")
    with mock.patch("nbkit.data.reading.formats.detection.read_delimited", side_effect=AssertionError):
        loaded = nk.load("a.csv")
    assert_frame_equal(loaded, frame)
    loaded.iloc[0] = loaded.iloc[1]  # No column is read-only.
    with (
        quick(),
        mock.patch.object(pieces, "HEAD_BYTES", 1000),
        mock.patch.object(chunked, "_CHUNK_BYTES", 50_000),
    ):
        lazy = nk.load("a.csv", lazy=True, partition_size=100_000, dtypes={"late": float})
        assert_frame_equal(lazy.compute().reset_index(drop=True), frame)


@pytest.mark.parametrize(("sep", "decimal", "end"), [(",", ".", "\n"), (";", ",", "\r\n"), ("\t", ".", "\n")])
def test_rows_of_mostly_numbers_are_cast_in_place(sep, decimal, end):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(3000, 4)) * [1, 1e-9, 1e9, 1]).add_prefix("x")
    frame = frame.assign(n=random.integers(-99, 99, 3000), x3=frame["x3"].mask(frame["x0"] > 1))
    for table in frame, frame.assign(zip=["01067", "a b", None] * 1000):
        table.to_csv("a.csv", index=False, sep=sep, decimal=decimal, lineterminator=end)
        with (
            mock.patch.object(chunked, "_CHUNK_BYTES", 100_000),
            mock.patch.object(chunked._Pass, "_typed_by_arrow", side_effect=AssertionError),
            mock.patch("nbkit.data.reading.formats.detection.read_delimited", side_effect=AssertionError),
        ):
            assert_frame_equal(nk.load("a.csv"), table, check_exact=True)


@pytest.mark.parametrize("odd", [{"n": "NA"}, {"n": "2.5"}, {"remark": "rated +1, 007 style"}])
def test_a_cell_that_keeps_coming_does_not_get_each_chunk_split_twice(odd):
    usual = {"id": "5", "n": "7", "remark": "fine"}
    pd.DataFrame([usual] * 300 + ([usual] * 99 + [usual | odd]) * 100).to_csv("a.csv", index=False)
    with (
        mock.patch.multiple(chunked, _CHUNK_BYTES=2000, _BYTES_PER_COLUMN=1),
        mock.patch("nbkit.data.reading.threads.thread_count", return_value=1),
        mock.patch("nbkit.data.reading.formats.detection.read_delimited", side_effect=AssertionError),
        mock.patch.object(csv, "read_csv", wraps=csv.read_csv) as split,
    ):
        loaded = nk.load("a.csv")
    assert_frame_equal(loaded, pd.read_csv("a.csv"))
    assert split.call_count < Path("a.csv").stat().st_size / 2000 + 10


def test_the_sums_below_rows_of_numbers_are_left_out(load):
    rows = [(row, row % 7 / 4, -row % 5) for row in range(2000)]
    lines = ["a,b,c", *(f"{a},{b},{c}" for a, b, c in [*rows, map(sum, zip(*rows, strict=True))])]
    with mock.patch.object(chunked, "_LONG_CELL", 0):
        assert list(load("\n".join(lines)).itertuples(index=False)) == rows


def test_a_late_byte_that_is_not_utf8(load):
    with pytest.warns(nk.NbkitWarning, match="cp1252"):
        frame = load(("n,town\n" + "1,Oslo\n" * 50_000 + "2,Köln\n" + "1,Oslo\n" * 9).encode("cp1252"))
    assert frame["town"][50_000] == "Köln"


def test_a_wide_file():
    frame = pd.DataFrame({f"x{at}": [at, None if at % 7 else 1, at % 2 / 4 or 3] * 30 for at in range(1500)})
    frame.to_csv("a.csv", index=False, float_format="%g", na_rep="NA")
    loaded = nk.load("a.csv")
    assert_frame_equal(loaded, pd.read_csv("a.csv"))
    loaded.iloc[0, :5] = 1


def test_a_file_that_starts_like_the_last_may_still_differ(load):
    Path("1.csv").write_text("a,b\n1,2\n3,4\n")
    Path("2.csv").write_text("a,b\nkg,m\n5,6\n7,8\nTotal,14\n")
    Path("3.csv").write_text("")
    with pytest.warns(nk.NbkitWarning, match="3.csv is empty"):
        assert nk.load("*.csv")["a"].tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_packed_files_and_json_lines_are_cut_into_partitions(pack, kind, monkeypatch):
    monkeypatch.setattr(pieces, "HEAD_BYTES", 1000)
    monkeypatch.setattr(lazy_loading, "HEAD_BYTES", 1000)
    frame = pd.DataFrame({"n": range(2000), "x": [0.5, 2] * 1000, "town": ["Ulm"] * 200 + [None] * 1800})
    text = frame.to_csv(index=False) if kind == "csv" else frame.to_json(orient="records", lines=True)
    Path("file").write_bytes(pack(text.replace(',"town":null', "").encode()))
    lazy = nk.load("file", lazy=True, partition_size=8000)
    assert lazy.npartitions > 1
    assert_frame_equal(lazy.compute().reset_index(drop=True), frame)


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    return file.getvalue()


PACKERS = [
    gzip.compress,
    bz2.compress,
    lzma.compress,
    zipped,
    lambda content: pa.compress(content, "zstd", True),
]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_file_may_expand_only_so_far(load, pack, monkeypatch):
    content = pack(b"a,b\n" + b"1,2\n" * 600_000)
    monkeypatch.setattr(limits, "_ANY_EXPANSION_UP_TO", 1_000_000)
    for lazy in (False, True):
        with pytest.raises(nk.NbkitError, match="expands to over 1 MB and over 500 times"):
            load(content, lazy=lazy)
    assert len(load(pack(b"a,b\n" + b"1,2\n" * 20_000))) == 20_000


@pytest.mark.parametrize("lazy", [False, True])
def test_limits_on_columns_and_lines(load, lazy, monkeypatch):
    for content in ("1," * 1_000_001 + "\n", "1 1:2 2000000:1\n"):
        with pytest.raises(nk.NbkitError, match="over 1,000,000 columns"):
            load(content, lazy=lazy)
    monkeypatch.setattr(limits, "LONGEST_LINE", 2_000_000)
    for content in ("x" * 3_000_000, "a,b\n" + "1,x\n" * 400 + "2," + "x" * 3_000_000 + "\n"):
        with pytest.raises(nk.NbkitError, match="a line of over 2 MB"):
            load(content, lazy=lazy).sum()
