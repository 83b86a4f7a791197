"""Numbers, gaps, dates and text, and the options that steer them."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_series_equal

import nbkit as nk
from nbkit.data.reading.formats.delimited import Planner, plan_splitting, read_delimited
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.types.inference import type_columns


@pytest.fixture
def column(load):
    def column(cells, **options):
        return load("k\tx\n" + "".join(f"r{row}\t{cell}\n" for row, cell in enumerate(cells)), **options)["x"]

    return column


def same(series, values, dtype=None):
    assert_series_equal(series, pd.Series(values, dtype=dtype), check_names=False, check_exact=True)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3,5", "4"], [3.5, 4]),
        (["1,234.50", "7"], [1234.5, 7]),
        (["1.234,50", "7"], [1234.5, 7]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["1\u00a0234,5", "1 000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["(12.5)", "3"], [-12.5, 3]),
        (["−4", "3"], [-4, 3]),
        (["12.5-", "+3"], [-12.5, 3]),
        (["+3", "4"], [3, 4]),
        (["１２.５", "3"], [12.5, 3]),
        (["1e3", ".5", "5.", "-inf"], [1000, 0.5, 5, -np.inf]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["1.234", "9007199254740993"], [1.234, 9007199254740993.0]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12%", "7.5%"], [12, 7.5]),
        (["12 kg", "7 kg"], [12, 7]),
        (["999999999999999999", "0"], [999999999999999999, 0]),
        (["0.30000000000000004", "1e-320"], [0.1 + 0.2, 1e-320]),
        (["TRUE", "false"], [True, False]),
    ],
)
def test_values(column, cells, values):
    same(column(cells), values)


@pytest.mark.parametrize(
    "cells",
    [
        ["01067", "80331"],
        ["1234567890123456789", "5"],
        ["+4915112345678", "+4915112345679"],
        ["192.168.100.200", "172.116.254.101"],
        ["0x1F", "12", "13"],
        ["1.2.10", "1.3.11"],
        ["18.00.00", "19.00.00"],
        ["DE", "NA", "US"],
        ["None", "Basic", "Pro"],
        ["yes", "no"],
        ["4G", "5G"],
        ["Nan", "Inf"],
    ],
)
def test_text_stays_as_it_is(column, cells):
    same(column(cells), cells, "str")


@pytest.mark.parametrize("gap", ["?", "", " ", "NA", "n/a", "#DIV/0!", "NaN", "null", "-"])
def test_gaps_among_numbers_and_dates(column, gap):
    same(column(["1.5", gap, "2"]), [1.5, np.nan, 2])
    same(column([gap, "2024-01-31", "2024-02-01"]), [None, "2024-01-31", "2024-02-01"], "datetime64[us]")


def test_gaps_lose_no_digits(column):
    same(column(["9007199254740993", ""]), [9007199254740993, None], "Int64")
    same(column(["9007199254740993", "None", "."]), [9007199254740993, None, None], "Int64")
    same(column(["01067", "n/a"]), ["01067", None], "str")
    same(column(["true", "", "false"]), [True, None, False], "boolean")


def test_na_in_text_follows_the_numbers(load):
    frame = load("sex,mass\nmale,1\nNA,2\nfemale,NA\n")
    same(frame["sex"], ["male", None, "female"], "str")
    assert any("'NA'" in note and "'sex'" in note for note in frame.attrs["load_notes"])
    assert load("land,mass\nDE,1\nNA,2\nUS,\n")["land"].tolist() == ["DE", "NA", "US"]
    assert load("land,mass\nDE,1\nNA,2\nUS,NA\n", dtypes={"land": str})["land"].tolist() == ["DE", "NA", "US"]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
        "%m/%d/%y",
        "%d-%b-%y",
        "%B %d, %Y",
    ],
)
@pytest.mark.parametrize("time", ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"])
def test_dates(column, spelling, time):
    moments = pd.to_datetime(["2024-02-29 00:05:09.25", "1999-01-02 12:30:00.00", "2001-12-31 23:59:59.50"])
    cells = moments.strftime(spelling + time)
    same(column(cells), pd.to_datetime(cells, format=spelling + time), "datetime64[us]")


def test_offsets_become_utc(column):
    expected = ["2024-01-31 09:00Z", "2024-01-31 10:00Z"]
    same(column(["2024-01-31T10:00:00+01:00", "2024-01-31T10:00:00Z"]), expected, "datetime64[us, UTC]")
    same(column(["31/01/2024 03:30 -0530", "31/01/2024 10:00 UTC"]), expected, "datetime64[us, UTC]")


def test_an_undecidable_column_is_an_error_that_names_the_option(column):
    with pytest.raises(nk.NbkitError, match=r"'x'.*dayfirst="):
        column(["01/02/2024", "03/04/2024"])
    with pytest.raises(nk.NbkitError, match=r"'x'.*decimal="):
        column(["1,234", "567"])
    assert column(["01/02/2024"] * 2, dayfirst=True)[0] == pd.Timestamp("2024-02-01")
    assert column(["01/02/2024"] * 2, dayfirst=False)[0] == pd.Timestamp("2024-01-02")
    same(column(["1,234", "567"], decimal=","), [1.234, 567])
    same(column(["1,234", "567"], decimal="."), [1234, 567])


def test_another_column_decides(load):
    assert load("a;b\n1,234;3,5\n")["a"][0] == 1.234
    assert load("a;b\n1,234;3.5\n")["a"][0] == 1234
    assert load("a;b\n1.234;3,5\n", drop="b").to_dict("list") == {"a": [1234]}
    assert load("a,b\n01/02/2024,01/31/2024\n")["a"][0] == pd.Timestamp("2024-01-02")


def test_points_that_may_mark_thousands_between_semicolons_get_a_warning(load):
    with pytest.warns(nk.NbkitWarning, match="'a'.*decimal=','"):
        assert load("a;b\n1.234;x\n")["a"][0] == 1.234


@pytest.mark.parametrize(
    ("cells", "options"), [(["1", "2.5"], {"decimal": ","}), (["1/2/2024", "1/31/2024"], {"dayfirst": True})]
)
def test_an_option_that_the_file_contradicts(column, cells, options):
    with pytest.raises(nk.NbkitError, match=r"line 3.*contradicts"):
        column(cells, **options)


@pytest.mark.parametrize("cells", [["1", "about 2", "3"], ["2024-01-31", "2024-02-30", "2024-03-01"]])
def test_one_misfit_gives_text_and_a_warning(column, cells):
    with pytest.warns(nk.NbkitWarning, match=f"'x'.*'{cells[1]}' at line 3"):
        same(column(cells), cells, "str")


@pytest.mark.parametrize(("late", "value"), [("2.6", 2.6), ("007", "007"), ("1,234.5", 1234.5)])
def test_the_last_of_many_values_counts(column, late, value):
    assert column(["3"] * 6000 + [late]).iloc[-1] == value


def test_labels_that_look_alike(column):
    assert column(["Caf\u00e9", "Cafe\u0301", "Bar"]).nunique() == 2
    with pytest.warns(nk.NbkitWarning, match="'Paris' and 'PARIS'"):
        assert column(["Paris", "Rome", "PARIS"]).nunique() == 3


def test_spreadsheet_day_numbers(load):
    for name in ("start_date", "day"):
        with pytest.warns(nk.NbkitWarning, match="day numbers"):
            load(f"{name}\n45322\n45323\n")
    assert load("d\n45322.5\n45323\n", dtypes="datetime")["d"][0] == pd.Timestamp("2024-01-31 12:00")


def test_na_values(load):
    content = "a;b;c\n-200;-200,0;none\n1;2,5;x\n"
    assert load(content, na_values=[-200, "none"]).iloc[0].isna().all()
    assert load(content, na_values={"b": -200}).iloc[0].isna().tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["1.50", "?"], "str", ["1.50", "?"]),
        (["01067", "2"], "int32", [1067, 2]),
        (["1", "NA"], "Int64", [1, None]),
        (["1,5", "2"], "float32", [1.5, 2]),
        (["a", "?", "a"], "category", ["a", None, "a"]),
        (["Yes", "0"], "bool", [True, False]),
        (["20240131", "20240201"], "datetime64[us]", ["2024-01-31", "2024-02-01"]),
    ],
)
def test_dtypes(column, cells, dtype, values):
    same(column(cells, dtypes={"x": dtype}), values, dtype)


@pytest.mark.parametrize(
    ("cell", "dtype"), [("2.6", "int64"), ("300", "int8"), ("", "int64"), ("x", "float64"), ("2", "bool")]
)
def test_dtypes_never_change_a_value(column, cell, dtype):
    with pytest.raises(nk.NbkitError, match=r"'x'.*line 3"):
        column(["1", cell], dtypes={"x": dtype})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": "prise"}, "Did you mean 'price'"),
        ({"dtypes": {"prise": float}}, "Did you mean 'price'"),
        ({"na_values": {"prise": 1}}, "Did you mean 'price'"),
        ({"drop": ["price", "n"]}, "no columns"),
        ({"dtypes": "floaty"}, "dtypes="),
        ({"names": ["a"]}, "1 name, but table.csv has 2 columns"),
        ({"names": ["a", "a"]}, "repeats 'a'"),
        ({"decimal": ";"}, "decimal="),
        ({"dayfirst": "yes"}, "dayfirst="),
        ({"header": "yes"}, "header="),
        ({"header": 9}, "line 10"),
        ({"sep": ""}, "sep="),
        ({"encoding": "utf-9"}, "Unknown encoding"),
        ({"sheet": 0}, "workbooks"),
    ],
)
def test_bad_options(load, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        load("price,n\n1,2\n", **options)


def test_the_layout_and_types_of_the_first_rows_convert_later_ones():
    head = b"Title\nday;price;n;land\n31.01.2024;1,5;1;DE\n01.02.2024;NA;2;FR\n"
    splitter, _ = plan_splitting(head, "a.csv", ReadOptions(), Notes())
    _, types = type_columns(
        read_delimited(head, "a.csv", Planner(ReadOptions()), Notes()), ReadOptions(), Notes()
    )

    def convert(rows):
        ((block, _),) = splitter.blocks(rows, line=90)
        pairs = zip(types.values(), block.columns, strict=True)
        return [kind.convert(cells, lambda row: f"line {block.lines[row]}")[0] for kind, cells in pairs]

    assert convert(b"03.04.2024;1.234;7;NA\n") == [
        pd.Timestamp("2024-04-03"),
        1234.0,
        7,
        pytest.approx(np.nan, nan_ok=True),
    ]
    for late in (b"2,6", b"x", b"007"):
        with pytest.raises(nk.NbkitError, match=r"'n'.*line 90.*dtypes="):
            convert(b"03.04.2024;1;" + late + b";DE\n")


def test_a_bare_number_among_percentages_is_not_guessed(load):
    assert load("p,n\n5%,1\n0,2\n7.5%,3\n")["p"].tolist() == [5, 0, 7.5]
    with pytest.warns(nk.NbkitWarning, match="'0.5' at line 3"):
        assert load("p,n\n5%,1\n0.5,2\n7%,3\n")["p"].tolist() == ["5%", "0.5", "7%"]


def test_a_number_too_large_for_its_float_is_refused(load):
    assert load("a,n\ninf,1\n2.5,2\n", dtypes={"a": "float32"})["a"].tolist() == [float("inf"), 2.5]
    with pytest.raises(nk.NbkitError, match="line 3.*float32"):
        load("a,n\n1,1\n1e60,2\n", dtypes={"a": "float32"})


def test_a_short_year_that_may_come_first_is_not_taken_for_the_day(load):
    content = "d,n\n24-01-15,1\n24-02-16,2\n24-03-17,3\n"
    with pytest.raises(nk.NbkitError, match="year may come first.*dayfirst=True"):
        load(content)
    assert load("d,n\n31/12/19,1\n31/12/20,2\n31/12/21,3\n")["d"].dt.year.tolist() == [2019, 2020, 2021]
    assert load(content, dayfirst=True)["d"].dt.year.tolist() == [2015, 2016, 2017]
    assert load("d,n\n15-01-24,1\n16-02-24,2\n17-03-23,3\n")["d"].dt.day.tolist() == [15, 16, 17]
