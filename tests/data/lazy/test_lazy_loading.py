"""A lazy load gives the rows of an eager one, however the file is cut."""

import gzip
import io
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.lazy import loading
from nbkit.data.reading.sources import memory


@pytest.fixture(autouse=True)
def _short_head(monkeypatch):
    monkeypatch.setattr(loading, "HEAD_BYTES", 1000)


def rows_of(source, **options):
    lazy = nk.load(source, lazy=True, partition_size=2000, **options)
    return lazy.compute().reset_index(drop=True)


def same_as_eager(source, **options):
    assert_frame_equal(rows_of(source, **options), nk.load(source, **options), check_exact=True)


def numbered(*late, rows=1500, header="n,v", value="7"):
    Path("a.csv").write_text("\n".join([header, *(f"{n},{value}" for n in range(rows)), *late, ""]))
    return "a.csv"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "lineterminator": "\r\n"},
        {"encoding": "utf-8-sig", "quoting": 1},
        {"encoding": "utf-16"},
        {"compression": "gzip"},
    ],
)
def test_dialects(options):
    nk.example("churn").head(150).to_csv("a.csv", index=False, **options)
    same_as_eager("a.csv")


@settings(max_examples=15)
@given(st.lists(st.text('a1,\n" é', max_size=30), min_size=1, max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_quoted_line_breaks_at_the_edges(texts, end):
    notes = [f"x{text}z" for text in texts] * 300
    frame = pd.DataFrame({"n": range(300), "note": notes[:300]})
    frame.to_csv("a.csv", index=False, lineterminator=end)
    assert_frame_equal(rows_of("a.csv", sep=","), frame)


def test_quoted_lines_that_look_like_rows():
    frame = pd.DataFrame({"n": range(60), "note": "x\n" + "1,a\n" * 40 + "2,b"})
    frame.to_csv("a.csv", index=False)
    assert_frame_equal(rows_of("a.csv"), frame)


def test_each_file_has_its_own_header_and_order():
    Path("1.csv").write_text("Export\n\na,b\n1,x\n2,y\n")
    Path("2.csv").write_text("b;a\n" + "z;3\n" * 2000 + "\n# end\n")
    Path("3.csv").write_bytes(gzip.compress(b"a,b\n4,?\n5,w\n"))
    same_as_eager("*.csv")
    assert "above the table" in nk.load("*.csv", lazy=True).attrs["load_notes"][0]
    Path("4.csv").write_text("a,c\n1,x\n")
    with pytest.raises(nk.NbkitError, match="4.csv has other columns than 1.csv"):
        rows_of("*.csv")


@pytest.mark.parametrize(
    ("value", "late", "fix"),
    [
        ("7", "word", "str"),
        ("7", "007", "str"),
        ("7", "7.5", "float64"),
        ("7", str(2**53 + 1), "Int64"),
        ("true", "maybe", "str"),
        ("2024-01-31", "2024-02-30", "str"),
        ("", "word", "str"),
    ],
)
def test_a_late_contradiction_names_its_place_and_a_fix_that_works(value, late, fix):
    file = numbered(f"1500,{late}", f"1501,{value}", value=value)
    with pytest.raises(
        nk.NbkitError, match=f"'v' has '{late}' at line 1502 of a.csv.*dtypes={{'v': '{fix}'}}"
    ):
        rows_of(file)
    assert str(rows_of(file, dtypes={"v": fix})["v"][1500]) == late


@pytest.mark.parametrize("value", ["7", "true", "2024-01-31", "x", "0.5"])
def test_a_late_gap_is_no_contradiction(value):
    same_as_eager(numbered(*["9,"] * 900, value=value))


def test_late_numbers_follow_the_files_decimal_mark():
    Path("a.csv").write_text("a;b\n" + "0,5;7\n" * 1500 + "1,5;1.234\n")
    assert rows_of("a.csv")["b"].iloc[-1] == 1234


def test_first_dates_that_read_both_ways_are_not_guessed():
    file = numbered("9,01/02/2024", value="01/01/2024")
    with pytest.raises(nk.NbkitError, match="dayfirst"):
        nk.load(file, lazy=True, partition_size=2000)
    assert rows_of(file, dayfirst=False)["v"].iloc[-1] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    ("late", "message"), [("1,2,3", "line 1502 has 3 values"), ('1,"2', "line 1502 opens a quote")]
)
def test_a_late_broken_row_is_named(late, message):
    with pytest.raises(nk.NbkitError, match=message):
        rows_of(numbered(late))


def test_a_row_of_totals_is_never_taken_for_data():
    Path("a.csv").write_text("k,v\n" + "a,1\n" * 3000 + "Total,3000\n")
    with pytest.raises(nk.NbkitError, match="Line 3002 of a.csv says 'Total'"):
        rows_of("a.csv")
    Path("a.csv").write_text("k,v\n" + "a,1\n" * 3000 + ",3000\n")
    with pytest.raises(nk.NbkitError, match="Line 3002 of a.csv looks like a row of totals"):
        rows_of("a.csv")
    Path("a.csv").write_text("k,v\n" + "a,1\n" * 3000 + ",20\n")
    same_as_eager("a.csv")


def test_parquet_by_row_group_and_remote_files():
    import fsspec

    frame = nk.example("churn").head(400).astype({"plan": "category"}).rename_axis("row")
    frame.to_parquet("a.parquet", row_group_size=100)
    assert nk.load("a.parquet", lazy=True, partition_size=2000).npartitions == 4
    same_as_eager("a.parquet", drop="plan")
    with fsspec.open("memory://lazy/a.csv", "wb") as file:
        file.write(frame.to_csv().encode())
    same_as_eager("memory://lazy/a.csv")
    fsspec.filesystem("memory").rm("/lazy", recursive=True)


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_parts_without_rows_are_left_out_with_a_warning(writer):
    frame = pd.DataFrame({"n": [1, 2, 3, 4], "v": list("abcd")})
    for number, rows in enumerate([frame[:0], frame[:2], frame[:0], frame[2:]]):
        getattr(rows, writer)(f"part{number}", index=False)
    for read in (nk.load, rows_of):
        with pytest.warns(nk.NbkitWarning, match="Left out a file: part[02] has") as warned:
            assert_frame_equal(read("part*"), frame)
        assert len(warned) == 2
        with pytest.raises(nk.NbkitError, match="no rows"):
            read(["part0", "part2"])


def test_a_file_that_was_rewritten_is_not_read_by_its_old_layout():
    text = nk.load(numbered(), lazy=True, partition_size=2000)
    numbered("1500,7")
    assert len(text.compute()) == 1501
    frame = nk.load(numbered(header="v,n"))
    frame.to_parquet("a.parquet", row_group_size=500)
    groups = nk.load("a.parquet", lazy=True, partition_size=2000)
    frame.to_parquet("a.parquet", row_group_size=100)
    for stale in (text, groups):
        with pytest.raises(nk.NbkitError, match="has changed since it was loaded"):
            stale.compute()


def test_a_second_load_is_not_mistaken_for_a_first_that_a_cluster_holds():
    first = nk.load(numbered(value="1"), lazy=True)
    second = nk.load(numbered(value="2"), lazy=True)
    assert set(first.__dask_keys__()).isdisjoint(second.__dask_keys__())


def test_a_small_parquet_file_that_unpacks_past_memory_is_refused():
    pd.DataFrame({"zero": np.zeros(1_000_000)}).to_parquet("a.parquet")
    with (
        mock.patch.object(memory, "free_memory", return_value=10**7),
        pytest.raises(nk.NbkitError, match="will not fit.*lazy=True"),
    ):
        nk.load("a.parquet")


def test_an_eager_load_that_cannot_fit_is_refused_unread():
    with Path("huge.csv").open("wb") as sparse:
        sparse.truncate(memory.free_memory())
    with pytest.raises(nk.NbkitError, match="huge.csv will not fit in memory.*lazy=True"):
        nk.load("huge.csv")


def test_a_compressed_file_that_cannot_fit_is_refused():
    Path("a.gz").write_bytes(gzip.compress(np.random.default_rng(0).bytes(2_000_000), 1))
    with (
        mock.patch.object(memory, "free_memory", return_value=10**6),
        pytest.raises(nk.NbkitError, match="Unpack"),
    ):
        nk.load("a.gz", lazy=True)


def test_bad_arguments():
    with pytest.raises(nk.NbkitError, match="not open files"):
        nk.load(io.StringIO("a\n1\n"), lazy=True)
    with pytest.raises(nk.NbkitError, match="Did you mean 'v'"):
        nk.load(numbered(), lazy=True, drop="vv")
    with pytest.raises(nk.NbkitError, match="lazy=True too"):
        nk.load(numbered(), partition_size=5000)
