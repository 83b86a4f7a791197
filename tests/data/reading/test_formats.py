"""Compression, encodings, workbooks, JSON, Parquet, Feather and ARFF."""

import datetime
import decimal
import gzip
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.sources.content import as_utf8

FRAME = pd.DataFrame(
    {
        "zip": ["01067", "80331", "10115"],
        "land": ["DE", "NA", None],
        "n": [1, 2, 30],
        "x": [1.234, None, 5.678],
        "ok": [True, False, True],
        "day": pd.to_datetime(["2024-01-31", "2024-02-01", "2024-03-05"]).as_unit("us"),
    }
)
CSV = FRAME.to_csv(index=False).encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return Path("book.xlsx").read_bytes()


WRITERS = {
    **{
        f"a.csv.{end}": lambda name: FRAME.to_csv(name, index=False)
        for end in ("gz", "bz2", "xz", "zip", "tar.gz")
    },
    "a.csv.zst": lambda name: Path(name).write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
    "a.xlsx": lambda name: FRAME.to_excel(name, index=False),
    "a.parquet": FRAME.to_parquet,
    "a.feather": FRAME.to_feather,
    "a.jsonl.gz": lambda name: FRAME.to_json(name, orient="records", lines=True, date_format="iso"),
    **{
        f"{orient}.json": lambda name: FRAME.to_json(name, orient=Path(name).stem, date_format="iso")
        for orient in ("records", "columns", "index", "split")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_frame_under_any_name(load, name):
    WRITERS[name](name)
    assert_frame_equal(nk.load(name), FRAME)
    frame = load(Path(name).read_bytes(), name="download")
    assert_frame_equal(frame, FRAME)
    frame.iloc[0] = frame.iloc[1]  # No column is read-only.


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_refused(load, name):
    WRITERS[name](name)
    content = Path(name).read_bytes()
    with pytest.raises(nk.NbkitError, match=name):
        load(content[: len(content) * 2 // 3], name=name)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "records.json"])
def test_options_work_on_typed_formats(name):
    WRITERS[name](name)
    frame = nk.load(name, names=list("abcdef"), drop="f", na_values={"c": 30}, dtypes={"a": int, "d": str})
    assert frame.iloc[0].tolist() == [1067, "DE", 1, "1.234", True]
    assert frame["c"].isna().tolist() == [False, False, True]


def test_archives(load):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CSV)
        archive.writestr("__MACOSX/._a.csv", "x")
    assert_frame_equal(nk.load("a.zip"), FRAME)
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("b.csv", CSV)
    with pytest.raises(nk.NbkitError, match=r"'a\.csv', 'b\.csv'"):
        nk.load("a.zip")
    assert_frame_equal(load(gzip.compress(CSV[:40]) + gzip.compress(CSV[40:])), FRAME)


def test_encodings(load):
    western, cyrillic = "city,n\nKöln,1\nSão Paulo,2\n", "город,n\nМосква,1\nКазань,2\n"
    with pytest.warns(nk.NbkitWarning, match="'Köln'.*encoding="):
        assert load(western.encode("cp1252"))["city"][1] == "São Paulo"
    with pytest.raises(nk.NbkitError, match="encoding="):
        load(cyrillic.encode("cp1251"))
    assert load(cyrillic.encode("cp1251"), encoding="cp1251")["город"][0] == "Москва"
    with pytest.raises(nk.NbkitError, match=r"Line 2.*not utf-8"):
        load(western.encode("cp1252"), encoding="utf-8")
    assert load("x\n−4\n3\n")["x"].tolist() == [-4, 3]


@pytest.mark.parametrize(
    "word", ["£5", "да", "→", "✓", "\u200bx", "½", "ÄÖÜ", "«\xa0Été…\xa0»", "charset=cp1252"]
)
def test_short_odd_text_is_not_taken_for_another_encoding(word):
    for text in (word, f"name\n{word}\n"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
            if encoding != "cp1252" or max(word) <= "ÿ" or "…" in word:
                notes = Notes()
                assert as_utf8(text.encode(encoding), "a.csv", None, notes).decode() == text
                assert bool(notes.doubts) == (encoding == "cp1252" and not word.isascii())


def test_the_only_foreign_word_of_a_long_file(load):
    text = "city,n\n" + "Oslo,1\n" * 50_000 + "{},2\n"
    for encoding in ("utf-8", "utf-16"):
        assert load(text.format("上海").encode(encoding))["city"].tolist() == ["Oslo"] * 50_000 + ["上海"]
    with pytest.warns(nk.NbkitWarning, match="'Köln'.*encoding="):
        assert load(text.format("Köln").encode("cp1252"))["city"].tolist() == ["Oslo"] * 50_000 + ["Köln"]
    with pytest.raises(nk.NbkitError, match="encoding="):
        load(text.format("Москва").encode("cp1251"))


def test_a_sheet_follows_the_rules_of_text(load):
    rows = [[], [None, "Report"], [], [None, "item", "price", "sold"], [None, "a", 1.5, "31.01.2024"], []]
    rows += [[None, "NA", "NA", "01.02.2024"], [None, "c", "2.5", None], [None, "Total", 4]]
    frame = load(workbook(Cover=[["Read me"]], Data=rows), name="a.xlsx")
    expected = {
        "item": ["a", None, "c"],
        "price": [1.5, None, 2.5],
        "sold": FRAME["day"].where([True, True, False]),
    }
    assert_frame_equal(frame, pd.DataFrame(expected))
    assert "Read sheet 'Data'" in frame.attrs["load_notes"][0]


def test_choosing_a_sheet(load):
    content = workbook(
        Small=[["a", "b"], [1, 2]], Large=[["c", "d"], [3, datetime.time(9)], [4, 5]], Empty=[]
    )
    with pytest.warns(nk.NbkitWarning, match="sheet=.*'Large'"):
        assert list(load(content)) == ["a", "b"]
    assert load(content, sheet="Large")["c"].tolist() == load(content, sheet=1)["c"].tolist() == [3, 4]
    for sheet, message in {"large": "Did you mean 'Large'", 3: "3 sheets", "Empty": "is empty"}.items():
        with pytest.raises(nk.NbkitError, match=message):
            load(content, sheet=sheet)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            '[{"a": {"b": 1, "c": [1, 2]}}, {"a": {"b": 2, "c": []}}]',
            {"a.b": [1, 2], "a.c": ["[1, 2]", "[]"]},
        ),
        ('{"count": 2, "results": [{"a": 1}, {"a": 2}]}', {"a": [1, 2]}),
        ('{"a": [1, 2], "b": ["x", "y"]}', {"a": [1, 2], "b": ["x", "y"]}),
        ('[["a", "b"], [1, 2]]', {"a": [1], "b": [2]}),
        ('{"a": 1, "b": "x"}\n', {"a": [1], "b": ["x"]}),
        ('{"a": {"p": 1, "q": 2}}', {"index": ["p", "q"], "a": [1, 2]}),
        ('{"id": 12345678901234567890}\n\n{"id": 1}', {"id": ["12345678901234567890", "1"]}),
    ],
)
def test_json_shapes(load, content, expected):
    assert load(content, name="a.json").to_dict("list") == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"a": 1}\n{"a": 2},\n', "line 2"),
        ("[]", "empty"),
        ("3", "single value"),
        ('[{"a": 1}, 2]', "record 2"),
    ],
)
def test_broken_json(load, content, message):
    with pytest.raises(nk.NbkitError, match=message):
        load(content, name="a.json")


def test_parquet_keeps_its_types_and_its_index():
    stored = pd.DataFrame(
        {"text": ["1", " ?"], "kind": pd.Categorical(["b", "a"]), "n": pd.array([1, None], "Int8")},
        index=pd.Index(["p", "q"], name="key"),
    )
    stored.to_parquet("a.parquet")
    assert_frame_equal(nk.load("a.parquet"), stored.reset_index())
    pd.DataFrame({"price": [decimal.Decimal("0.10")] * 3}, index=[5, 1, 7]).to_parquet("b.parquet")
    assert nk.load("b.parquet").to_dict("list") == {"price": [0.1] * 3}


ARFF = """% a comment
@RELATION r
@attribute 'the size' REAL
@attribute kind { 0 , 'a, b', '?'} % labels
@attribute note string
@attribute day date "dd/MM/yyyy"
@data
1.5, 'a, b', 'it\\'s', 01/02/2024
% another
?,'?',NA,?
{0 2, 2 x}
"""


def test_arff(load):
    expected = {
        "the size": [1.5, None, 2],
        "kind": ["a, b", "?", "0"],
        "note": ["it's", "NA", "x"],
        "day": pd.to_datetime(["2024-02-01", None, None]),
    }
    assert_frame_equal(load(ARFF), pd.DataFrame(expected))


@pytest.mark.parametrize("row", ["1,b,x,?", "one,0,x,?", "1,0,x", "1,0,'x,?", "1,0,x,2024", "{9 1}"])
def test_a_bad_arff_row_is_named(load, row):
    with pytest.raises(nk.NbkitError, match="line 12"):
        load(ARFF + row)


def test_a_typed_number_among_strings_is_never_read_as_thousands(load):
    rows = [["a", "b"], [1.234, "1,5"], ["2", "2,5"]]
    for content in (workbook(Data=rows), '[{"a": 1.234, "b": "1,5"}, {"a": "2", "b": "2,5"}]'):
        assert load(content).to_dict("list") == {"a": [1.234, 2], "b": [1.5, 2.5]}
    pd.DataFrame({"a": [1.234, 2.0], "b": "x"}).to_parquet("1.parquet")
    Path("2.csv").write_text("a;b\n1,5;y\n")
    assert nk.load(["1.parquet", "2.csv"], decimal=",")["a"].tolist() == [1.234, 2, 1.5]
    with pytest.warns(nk.NbkitWarning, match="'1,5' at line 2 of 2.csv"):
        assert nk.load(["1.parquet", "2.csv"])["a"][0] == "1.234"


def test_nan_in_json_is_a_gap_in_text_too(load):
    frame = load('[{"a": Infinity, "b": "x"}, {"a": 1, "b": NaN}]')
    assert_frame_equal(frame, pd.DataFrame({"a": [float("inf"), 1], "b": ["x", None]}))


@pytest.mark.parametrize("other", [[None, None], [None, 1.0]])
def test_long_whole_numbers_are_not_rounded_by_another_files_gaps(other):
    pd.DataFrame({"id": [2**58 + 1, 2**58 + 3]}).to_parquet("1.parquet")
    pd.DataFrame({"id": other}).to_parquet("2.parquet")
    assert nk.load("*.parquet")["id"][:2].tolist() == [2**58 + 1, 2**58 + 3]
