"""Text as surveys, statistics offices and spreadsheets publish it, each in its everyday variations."""

import csv
import io
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk

ROWS = range(24)
IDS, WAYS = [700 + row for row in ROWS], [["walk", "ride"][row % 2] for row in ROWS]
A, B, C, D = ([1 + row * step % 7 for row in ROWS] for step in (1, 2, 3, 4))
TICKS = {box: [box if row % step else None for row in ROWS] for box, step in (("Tea", 2), ("Milk", 3))}
PLACES = [f"Zone{row}" for row in ROWS]


def text_of(rows, sep=",", end="\n"):
    file = io.StringIO()
    csv.writer(file, delimiter=sep, lineterminator=end).writerows(rows)
    return file.getvalue()


def variations(rows):
    title = [["Results of the year"], []]
    for sep, end, above in zip(
        ",;\t|,", itertools.cycle(["\n", "\r\n", "\r"]), [[], title, [], title[:1], title]
    ):
        yield text_of([*above, *rows], sep, end)


def notes(frame):
    return "\n".join(frame.attrs["load_notes"])


HEADERS = {
    "a kind of answer": ([["Id", "How?"], ["", "Response"]], {"Id": IDS, "How?": WAYS}),
    "a question over its items": (
        [["Id", "How?", "Rate these", "", ""], ["", "Response", "Cost", "Speed", "Care"]],
        {"Id": IDS, "How?": WAYS, "Rate these Cost": A, "Rate these Speed": B, "Rate these Care": C},
    ),
    "ticked boxes": (
        [["Id", "How?", "Drinks", ""], ["", "Response", "Tea", "Milk"]],
        {"Id": IDS, "How?": WAYS, "Drinks Tea": TICKS["Tea"], "Drinks Milk": TICKS["Milk"]},
    ),
    "more boxes than questions": (
        [["Id", "Age?", "Drinks?", "", ""], ["", "Response", "Tea", "Milk", "Ale"]],
        {
            "Id": IDS,
            "Age?": A,
            "Drinks? Tea": TICKS["Tea"],
            "Drinks? Milk": TICKS["Milk"],
            "Drinks? Ale": ["Ale"] * 24,
        },
    ),
    "codes, questions and import ids": (
        [
            ["ResponseId", "Q1", "Q2"],
            ["Response ID", "How?", "Your age"],
            ['{"ImportId":"id"}', "{QID1}", "{QID2}"],
        ],
        {"ResponseId": PLACES, "Q1": WAYS, "Q2": A},
    ),
    "codes and questions above text": (
        [["Status", "Q1"], ["Status", "How do you travel?"]],
        {"Status": WAYS[::-1], "Q1": WAYS},
    ),
    "open answers": ([["Id", "Where?"], ["", "Open-Ended Response"]], {"Id": IDS, "Where?": PLACES}),
    "questions": ([["Q1", "Q2"], ["Your age?", "Where do you live?"]], {"Q1": A, "Q2": PLACES}),
    "a pivot table": (
        [["", "sum", "sum", "max", "max"], ["term", "1", "2", "1", "2"], ["place", "", "", "", ""]],
        {"place": PLACES, "sum 1": [n / 8 for n in A], "sum 2": B, "max 1": C, "max 2": D},
    ),
    "one ticker": (
        [["Price", "Low", "High"], ["Ticker", "ABC", "ABC"], ["Id", "", ""]],
        {"Id": IDS, "Low": A, "High": B},
    ),
    "groups": (
        [["Place", "Men", "", "Women", ""], ["", "low", "high", "low", "high"]],
        {"Place": PLACES, "Men low": A, "Men high": B, "Women low": C, "Women high": D},
    ),
    "years below groups": (
        [["", "In", "", "Out", ""], ["Place", "2023", "2024", "2023", "2024"]],
        {"Place": PLACES, "In 2023": A, "In 2024": B, "Out 2023": C, "Out 2024": D},
    ),
    "groups below years": (
        [["Place", "2023", "2023", "2024", "2024"], ["", "m", "f", "m", "f"]],
        {"Place": PLACES, "2023 m": A, "2023 f": B, "2024 m": C, "2024 f": D},
    ),
}


@pytest.mark.parametrize(("header", "columns"), HEADERS.values(), ids=HEADERS)
def test_headers_of_several_rows(load, header, columns):
    for text in variations([*header, *zip(*columns.values(), strict=True)]):
        frame = load(text)
        assert_frame_equal(frame, pd.DataFrame(columns))
        assert "header" in notes(frame)


@pytest.mark.parametrize("level_names", [None, ["plot", "depth", "side"]])
@pytest.mark.parametrize("index_name", [None, "place"])
@pytest.mark.parametrize("writer", ["to_csv", "to_excel"])
def test_column_levels_of_pandas(level_names, index_name, writer):
    columns = pd.MultiIndex.from_product([[3, 4], [9], ["n", "s"]], names=level_names)
    values = np.array([A, B, C, D]).T / 8
    getattr(pd.DataFrame(values, pd.Index(PLACES, name=index_name), columns), writer)("levels.xlsx")
    frame = nk.load("levels.xlsx")
    assert list(frame) == [index_name or "column_1", "3 9 n", "3 9 s", "4 9 n", "4 9 s"]
    assert frame.iloc[:, 1:].to_numpy().tolist() == values.tolist()


@pytest.mark.parametrize(
    "first", [["", "walk", "3"], ["Zone", "", ""], ["", "swim", "3"], ["Zone", ":", ":"]]
)
def test_a_first_row_with_gaps_is_data(load, first):
    assert len(load(text_of([["place", "way", "n"], first, *zip(PLACES, WAYS, A, strict=True)]))) == 25


def test_a_survey_with_two_answers(load):
    header, _ = HEADERS["codes, questions and import ids"]
    assert load(text_of([*header, ["R_1", "walk", 31], ["R_2", "ride", 44]]))["Q2"].tolist() == [31, 44]


@pytest.mark.parametrize("words", [["not known", "not taken"], ["Too low", "see note"], ["TBA", "TBA"]])
@pytest.mark.parametrize("at", [1, 25])
def test_a_row_with_words_for_its_numbers_is_data(load, words, at):
    rows = [*TABLE[:at], ["Zone: the new one", *words], *TABLE[at:]]
    with pytest.warns(nk.NbkitWarning, match=f"line {at + 1} of table.csv is not a number"):
        assert load(text_of(rows)).iloc[at - 1].tolist() == rows[at]


TABLE = [["place", "in", "out"], *zip(PLACES, A, B, strict=True)]
REMARKS = {
    "Chinese": ["注：数据未经审核。", "单位：万人"],
    "Japanese": ["資料　国勢調査の速報値による"],
    "Russian": ["Источник: перепись", "Данные предварительные"],
    "Arabic": ["المصدر: التعداد العام"],
    "Hindi": ["आंकड़े अस्थायी हैं।"],
    "marks": ["* estimated", "(a) revised"],
    "no sign but its length": ["counted on the first of May"],
    "a heading": ["", "Footnotes", "1 Rounded", "2 Revised"],
    "a sentence": ["Figures may not add up to the total."],
    "many": [
        f"{number}) Counted anew, checked, rounded, and then revised; see above." for number in range(1, 400)
    ],
    "a year after a comma": ["Quelle: Landesamt, 2024"],
    "a stray quote": ['Note: pipes of 5" and "more'],
}


@pytest.mark.parametrize("remarks", REMARKS.values(), ids=REMARKS)
def test_remarks_below_a_table(load, remarks):
    expected = load(text_of(TABLE))
    padded = [text_of([*TABLE, *([remark, "", ""] for remark in remarks)], sep) for sep in ",;"]
    for text in [*padded, *(table + "\n".join(remarks) + "\n" for table in variations(TABLE))]:
        with pytest.warns(nk.NbkitWarning, match="below the table"):
            assert_frame_equal(load(text), expected)


def test_a_legend_and_a_total_below_a_table(load):
    legend = [[], ["Special value"], [":", "not available"], ["Flags:"], ["p", "provisional"]]
    for text in variations([*TABLE, ["Total", sum(A), sum(B)], *legend]):
        with pytest.warns(nk.NbkitWarning, match="below the table: 'Special value'"):
            assert_frame_equal(load(text), load(text_of(TABLE)))


@pytest.mark.parametrize(
    "last", [["Zone 99", "", ""], ["区九十九", "", ""], ["Acme & Sons Ltd.", "", ""], ["Note: odd", "1", "2"]]
)
def test_a_last_row_is_no_remark(load, last):
    assert len(load(text_of([*TABLE, last]))) == 25


def test_unlabelled_text_at_the_end_is_no_remark(load):
    reviews = [[f"Review {row} runs on for quite a few words before it ends", row % 2] for row in ROWS]
    unlabelled = [["Verdict: it was good.", ""], ["Fine", ""]] * 30
    assert len(load(text_of([["text", "liked"], *reviews, *unlabelled]))) == 84


def test_a_table_is_not_taken_for_the_remarks_below_its_preamble(load):
    text = "Money, prices, and rates\nfor each quarter\nSource: the bank\n" + text_of(
        zip(A, B, strict=True), " "
    )
    with pytest.warns(nk.NbkitWarning, match="values are missing"):
        assert len(load(text, sep=",")) >= 24


def test_a_broken_last_row_of_text_is_no_remark(load):
    with pytest.raises(nk.NbkitError, match="line 4 has 3 values"):
        load("name,town\nAnn,Rome\nBob,Oslo\nLee, Cy,Bern\nDi,Ulm\n")


@pytest.mark.parametrize("gap", [":", "***", "…", ": c", "[x]", "(D)", "/"])
@pytest.mark.parametrize("flag", [" p", " bep", " (r)", "*"])
def test_gap_marks_and_flags(load, gap, flag):
    cells = [gap if row % 4 == 0 else f"{row}.5{flag * (row % 3 == 0)}" for row in ROWS]
    rows = [
        ["geo", "2023 ", "2024 ", "rating"],
        *zip(PLACES, cells, [gap] * 24, ["*", "***"] * 12, strict=True),
    ]
    for text in itertools.islice(variations(rows), 1, 3):
        frame = load(text)
        assert frame["2023"].fillna(0).tolist() == [row + 0.5 if row % 4 else 0 for row in ROWS]
        assert frame["2024"].isna().all() and frame["rating"].tolist() == ["*", "***"] * 12
        assert f"{gap!r} as missing" in notes(frame) and f"flags {flag.strip()!r}" in notes(frame)


def test_marks_and_flags_in_later_or_new_rows():
    Path("a.csv").write_text("geo,n\n" + "A,1.5\n" * 3000 + "B,:\nC,2.5 p\n")
    eager = nk.load("a.csv")
    lazy = nk.load("a.csv", lazy=True, partition_size=5000)
    assert_frame_equal(lazy.compute().reset_index(drop=True), eager)
    assert nk.load(io.StringIO("geo,n\nB,:\nC,2 p\n"), like=eager)["n"].fillna(0).tolist() == [0, 2]


@pytest.mark.parametrize(
    "cells",
    [
        ["12 a", "12 b", "14 c"],
        ["720p", "1080p", "480p"],
        ["2 bed", "3 bed", "4 bed"],
        ["12 E", "14 W", "3 E"],
        ["£1.20", "85p", "£2.00"],
        ["300 m", "1.2 b", "450 m"],
        ["45 s", "3 d", "12 s"],
    ],
)
def test_letters_that_are_no_flags(load, cells):
    assert load(text_of([["n", "x"], *enumerate(cells)]))["x"].tolist() == cells


@pytest.mark.parametrize("cells", [["1.5% p", "2.5%", "3.5% e"], ["1.5 p", "2.5 e", "3.5 b"]])
def test_flags_beside_a_unit_or_on_every_number(load, cells):
    assert load(text_of([["n", "x"], *enumerate(cells)]))["x"].tolist() == [1.5, 2.5, 3.5]


def test_one_file_s_decimal_comma_does_not_shrink_another_s_thousands():
    Path("de.csv").write_text("n;x\na;1,5\nb;2,25\n")
    Path("us.csv").write_text('n,x\nc,"1,234"\nd,980\n')
    with pytest.raises(nk.NbkitError, match=r"decimals in de\.csv, but may group thousands in us\.csv"):
        nk.load(["de.csv", "us.csv"])


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["2.345", "41.200", "75"], [2345, 41200, 75]),
        (["2,345", "41,200", "75"], [2345, 41200, 75]),
        (["2.345 €", "41.200 €", "75 €"], [2345, 41200, 75]),
        (["2.345", "41.201", "75"], [2.345, 41.201, 75]),
        (["2.345", "41.200", "0"], [2.345, 41.2, 0]),
        (["2.345", "41.200", "-99"], [2.345, 41.2, -99]),
        (["0.345", "41.200", "75"], [0.345, 41.2, 75]),
    ],
)
def test_marks_that_can_only_group_thousands(load, cells, values):
    assert load(text_of([["n", "x"], *enumerate(cells)], "\t"))["x"].tolist() == values


@pytest.mark.parametrize("name", ["born", "DOB", "dateOfBirth", "Geburtsdatum", "due", "Osborne"])
def test_two_digit_years_of_birth(load, name):
    frame = load(f"{name},n\n31.01.48,1\n28.02.26,2\n15.03.90,3\n")
    assert frame[name].dt.year.tolist() == [2048 if name in ("due", "Osborne") else 1948, 2026, 1990]


@pytest.mark.parametrize("sep", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
def test_lines_that_a_spreadsheet_quoted(load, sep, quoting):
    rows = [["n", "kind"], *([row, f"k{sep} {row % 3}" if row % 2 else "plain"] for row in ROWS)]
    expected = pd.DataFrame(rows[1:], columns=rows[0])
    for above, end in ([], "\n"), (["Export"], "\r\n"), ([], ";;\n"):
        file = io.StringIO()
        lines = [[line] for line in above + text_of(rows, sep).splitlines()]
        csv.writer(file, delimiter="|", quoting=quoting, lineterminator="\n").writerows(lines)
        if quoting == csv.QUOTE_ALL or end != ";;\n":
            assert_frame_equal(load(file.getvalue().replace("\n", end)), expected)


@pytest.mark.parametrize(
    "text", ['name\n"Lee, Ann"\n"Ray, Bob"\n', 'price\n"3,5"\n"4,25"\n', '"a b"\n"c d"\n"e f"\n']
)
def test_one_quoted_column_stays_one(load, text):
    assert load(text).shape == (2, 1)


def test_a_quoted_title_or_value_is_not_taken_apart(load):
    text = text_of([["Trips, by zone, 2024"], *TABLE[:9], ["a,1,2", "", ""], *TABLE[9:]])
    frame = load(text)
    assert list(frame) == TABLE[0] and frame["place"][8] == "a,1,2"


@pytest.mark.parametrize("end", ["\n", "\r\n", " # a remark\n", "\r"])
def test_libsvm(load, end):
    frame = load(end.join(["+1 qid:4 1:0.5 3:2", "-1 qid:4 2:1e-3", "-1 qid:5", ""]))
    expected = {"label": [1, -1, -1], "qid": [4, 4, 5]}
    expected |= {"feature_1": [0.5, 0, 0], "feature_2": [0, 0.001, 0], "feature_3": [2.0, 0, 0]}
    assert_frame_equal(frame, pd.DataFrame(expected))


def test_times_are_not_libsvm(load):
    assert load("1 10:30\n2 11:45\n3 9:00\n")["column_2"].tolist() == ["10:30", "11:45", "9:00"]
    with pytest.raises(nk.NbkitError, match="libsvm"):
        load("1 1:2 2:3\n" * 40 + "1 x\n")
