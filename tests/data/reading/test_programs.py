"""Workbooks as people lay them out, and the files of statistics programs."""

import io
import sys
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk


def workbook(rows, merged=(), change=lambda book: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    change(book)
    book.save(file)
    return file.getvalue()


def test_merged_cells(load):
    rows = [["Visits"], ["town", "Adults", None, "Children"], [None, "in", "out", "in", "out"]]
    rows += [
        ["Ulm", 1, 2, 3, 4],
        [None, 5, 6, None, 8],
        ["Bern", 9, None, 2, 3],
        [None, 4, 5, 6, 7],
        ["Note: rough"],
    ]
    merged = ["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5", "A6:A7", "B6:C6", "A8:E8"]
    with pytest.warns(nk.NbkitWarning, match="below the table"):
        frame = load(workbook(rows, merged))
    expected = {"town": ["Ulm", "Ulm", "Bern", "Bern"], "Adults in": [1, 5, 9, 4], "Adults out": [2, 6, 9, 5]}
    assert_frame_equal(
        frame, pd.DataFrame(expected | {"Children in": [3, None, 2, 6], "Children out": [4, 8, 3, 7]})
    )


def test_merged_groups_above_a_whole_header_are_titles(load):
    rows = [["Person", None, "Result", None], ["name", "age", "time", "rank"], *[["Ann", 30, 1.5, 2]] * 3]
    assert list(load(workbook(rows, ["A1:B1", "C1:D1"]))) == rows[1]


def test_a_table_that_starts_far_from_the_corner(load):
    rows = [[], [], *([None, None, *row] for row in [["k", "n"], ["a", 1], [None, 2], ["b", 3]])]
    assert load(workbook(rows, ["C4:C5"])).to_dict("list") == {"k": ["a", "a", "b"], "n": [1, 2, 3]}


@pytest.mark.parametrize(
    ("stored", "warns"), [(b"", True), (b"<v/>", True), (b"<v>0</v>", True), (b"<v>4</v>", False)]
)
def test_formulas_with_no_stored_value(load, stored, warns):
    file, content = io.BytesIO(), workbook([["n", "twice"], [2, "=A2*2"], [3, 6]])
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"<v />", stored).replace(b"<v></v>", stored))
    if warns:
        with pytest.warns(nk.NbkitWarning, match="1 formula has no stored value.*B2"):
            load(file.getvalue())
    else:
        assert load(file.getvalue())["twice"].tolist() == [4, 6]


def test_day_numbers_in_a_workbook(load):
    content = workbook([["order_date", "n"], [45322, 1], [45323, 2]])
    with pytest.warns(nk.NbkitWarning, match="day numbers"):
        load(content)
    with pytest.warns(nk.NbkitWarning, match="mixes dates with numbers"):
        load(workbook([["due", "n"], *[[pd.Timestamp("2024-01-31"), 1], [45323, 2]] * 4]))
    assert load(content, dtypes={"order_date": "datetime"})["order_date"][0] == pd.Timestamp("2024-01-31")


def test_a_stray_cell_costs_nothing(load):
    rows = [["a", "b"], [1, 2], [3, 4]]

    def stray(book, position):
        book.create_sheet("Other", position)["XFD1048576"] = "x"

    for position in (0, 1):
        assert load(workbook(rows, change=lambda book: stray(book, position))).shape == (2, 2)  # noqa: B023
    with pytest.raises(nk.NbkitError, match="XFD1048576.*Delete that cell"):
        load(workbook(rows, change=lambda book: book.active.cell(1048576, 16384, "x")))


SURVEY = pd.DataFrame(
    {
        "sex": [1.0, 2.0, 1.0],
        "age": [30.0, 99.0, 0.0],
        "town": ["Ulm", "", "Bern"],
        "seen": pd.to_datetime(["2024-01-31", None, "2024-03-01"]).as_unit("us"),
    }
)
LABELS = {"sex": {1: "f", 2: "m"}, "age": {99: "refused"}}
WRITERS = {
    "Stata 114": lambda: SURVEY.to_stata("file", write_index=False, version=114, value_labels=LABELS),
    "Stata 118": lambda: SURVEY.to_stata("file", write_index=False, version=118, value_labels=LABELS),
    "SPSS": lambda: pyreadstat.write_sav(SURVEY, "file", variable_value_labels=LABELS),
    "SPSS packed": lambda: pyreadstat.write_sav(SURVEY, "file", variable_value_labels=LABELS, compress=True),
    "SAS 7BDAT": lambda: pyreadstat.write_sas7bdat(SURVEY, "file"),
    "SAS 5": lambda: pyreadstat.write_xport(SURVEY, "file", file_format_version=5),
    "SAS 8": lambda: pyreadstat.write_xport(SURVEY, "file"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_of_statistics_programs(load, kind):
    WRITERS[kind]()
    content, expected = Path("file").read_bytes(), SURVEY.assign(town=["Ulm", None, "Bern"])
    if kind.startswith("SAS"):
        frame = load(content)
    else:
        with pytest.warns(nk.NbkitWarning, match="'age', since only some have labels"):
            frame = load(content)
        expected["sex"] = pd.Categorical(["f", "m", "f"])
    assert_frame_equal(frame, expected)
    with pytest.raises(nk.NbkitError, match="damaged"):
        load(content[:200])


def test_a_missing_reader_is_named(load, monkeypatch):
    WRITERS["SPSS"]()
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ImportError, match="pip install pyreadstat"):
        nk.load("file")
