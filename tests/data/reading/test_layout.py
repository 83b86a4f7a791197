"""Separators, headers, lines around the table, and broken rows."""

import codecs

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk

CLEAN = "name,age,score\nAnn Lee,31,1.5\nBob,47,20.25\nCy,5,-3.0\n"
HEADER, *ROWS = CLEAN.splitlines()
BODY = "".join(row + "\n" for row in ROWS)
FRAME = pd.DataFrame({"name": ["Ann Lee", "Bob", "Cy"], "age": [31, 47, 5], "score": [1.5, 20.25, -3.0]})


def notes(frame):
    return "\n".join(frame.attrs["load_notes"])


def test_a_clean_file_needs_no_notes(load):
    frame = load(CLEAN)
    assert_frame_equal(frame, FRAME)
    assert frame.attrs["load_notes"] == []
    assert frame["name"].dtype == pd.Series(["text"]).dtype


SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("Ann Lee", '"Ann Lee"').replace(",", "   "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "dos end": CLEAN + "\x1a",
    "bom": codecs.BOM_UTF8 + CLEAN.encode(),
    "utf-16": CLEAN.encode("utf-16"),
    "padding": CLEAN.replace(",", " ,  "),
    "no-break padding": CLEAN.replace(",", "\u00a0,").replace("Ann Lee", "Ann\u00a0Lee"),
    "nul padding": CLEAN.replace("Bob", "Bob\0\0"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "padded quotes": '"' + CLEAN.replace(",", '" , "').replace("\n", '"\n"')[:-1],
    "blank rows": "\n\n" + CLEAN.replace("Bob", "\n  \nBob") + "\n\n",
    "separator rows": CLEAN.replace("Bob", ",,\nBob") + ",,\n,,,,\n",
    "empty columns": "".join(f",{line.replace(',', ',,', 1)},,\n" for line in CLEAN.splitlines()),
    "rows end in a separator": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "one row ends in a separator": CLEAN.replace("25\n", "25,\n"),
    "header ends in a separator": HEADER + ",\n" + BODY,
    "spaces and comments": '# made by hand\n# name age score\n"Ann Lee" 31 1.5\nBob 47 20.25\nCy 5 -3.0\n',
    "header as a comment": "# " + CLEAN,
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_spelling_does_not_change_the_frame(load, content):
    assert_frame_equal(load(content), FRAME)


AROUND = {
    "title": ("Staff list\n" + CLEAN, "line 1"),
    "padded title": ("Staff list,,\n,,\n" + CLEAN, "line 1"),
    "title with a comma": ("Staff, March\n\n" + CLEAN, "line 1"),
    "title with a year": ("2024\n\n" + CLEAN, "line 1"),
    "comments": ("# made by x, y, z\n# 2024\n" + CLEAN, "lines 1, 2"),
    "many comments": ("# a remark\n" * 400 + CLEAN, "lines 1 to 400"),
    "export details": ("Exported:,2024-01-05\nRows:,3\n" + CLEAN, "lines 1, 2"),
    "wide details": ("Source,Payroll,HR\nYear,2024,Q1\n\n" + CLEAN, "lines 1, 2"),
    "no units": (f"{HEADER}\n,-,-\n{BODY}", "line 2"),
    "rule": (f"{HEADER}\n---,---,---\n{BODY}", "line 2"),
    "group names": ("Person,,Result\n" + CLEAN, "line 1"),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";"), "line 1"),
    "code fence": ("```csv\n" + CLEAN + "```", "line 6"),
    "units": (f"{HEADER}\n,years,points\n{BODY}", "line 2"),
    "units in brackets": (f"{HEADER}\n[-],[a],[kg]\n{BODY}", "line 2"),
    "total": (CLEAN + "Total,83,18.75\n", "line 5"),
    "total of one column": (CLEAN + "TOTAL:,,18.75\n", "line 5"),
    "total without a label": (CLEAN + ",83,18.75\n", "line 5"),
    "total in another language": (CLEAN + "Yhteensa,83,18.75\n", "line 5"),
    "last comment": (CLEAN + "# end\n", "line 5"),
}


@pytest.mark.parametrize(("content", "lines"), AROUND.values(), ids=AROUND)
def test_lines_around_the_table_are_left_out_and_named(load, content, lines):
    frame = load(content)
    assert_frame_equal(frame, FRAME)
    assert f"Left out {lines}" in notes(frame)


def test_a_remark_below_the_table_is_left_out_with_a_warning(load):
    with pytest.warns(nk.NbkitWarning, match="line 6 below the table: 'Source: payroll'"):
        assert_frame_equal(load(CLEAN + "\nSource: payroll\n"), FRAME)


def test_the_total_of_a_long_table_is_found(load):
    rows = "".join(f"{n},{n % 7}\n" for n in range(2000))
    assert len(load(f"a,b\n{rows}{sum(range(2000))},{sum(n % 7 for n in range(2000))}\n")) == 2000


@pytest.mark.parametrize(
    "content",
    [
        "a,b\n1,10\n2,20\n3,30\n",
        "a,b\n0,0\n0,0\n0,0\n0,0\n",
        "k,v\na,1\nb,2\nc,3\nd,6\n",
        "a,b\n1,1\n1,1\n1,1\n3,3\n",
        "a,b\n-1,-1\n1,-1\n-1,1\n1,1\n0,0\n0,0\n0,0\n",
        "a,b\n0.01,0\n-0.02,1\n0.03,1\n-0.01,0\n0.01,\n",
        "a,b\n1,x\n0,y\n1,x\n0,y\n2,\n",
    ],
)
def test_a_chance_sum_is_data(load, content):
    assert len(load(content)) == content.count("\n") - 1


def test_a_total_that_does_not_add_up_is_kept_with_a_warning(load):
    with pytest.warns(nk.NbkitWarning, match="Kept line 5"):
        assert len(load(CLEAN + "Total,84,19.75\n")) == 4


def test_a_first_row_with_a_word_is_not_taken_for_units(load):
    with pytest.warns(nk.NbkitWarning, match="'unknown' at line 2"):
        assert len(load("name,age\nAnn,unknown\nBob,4\nCy,5\n")) == 3


def test_a_first_row_below_a_detection_limit_is_not_taken_for_units(load):
    with pytest.warns(nk.NbkitWarning, match="at line 2"):
        assert load("lead,zinc\n<0.1,ND\n0.5,3\n0.7,4\n0.9,5\n")["lead"][0] == "<0.1"


def test_numbered_columns_beside_an_index(load):
    frame = load(pd.DataFrame([[10, 20], [11, 21]]).to_csv())
    assert frame.to_dict("list") == {"column_1": [0, 1], "0": [10, 11], "1": [20, 21]}


def test_names_above_text_alone_note_the_guess(load):
    frame = load("x,y\nfoo,bar\n", names=["p", "q"])
    assert len(frame) == 2
    assert "header=True" in notes(frame)


def test_a_header_with_an_unnamed_column_is_not_passed_over(load):
    with pytest.warns(nk.NbkitWarning, match="'n.d.' at line 2"):
        assert len(load("name,,score\nAnn,x,n.d.\nBob,y,1\nCy,z,2\nDi,z,2\n")) == 4


def test_a_title_that_could_be_a_row_gets_a_warning(load):
    with pytest.warns(nk.NbkitWarning, match="line 1 .* title"):
        load("Ann,,\n" + BODY)


def test_a_lone_column_keeps_its_gaps(load):
    frame = pd.DataFrame({"x": [None, None, 1.5, None, 2, None]})
    assert_frame_equal(load(frame.to_csv(index=False) + "\n"), frame)


def test_rows_that_start_with_a_hash_are_data(load):
    assert load("colour,n\n#ff0000,1\n#00ff00,2\n#0000ff,3\n")["n"].tolist() == [1, 2, 3]
    assert list(load("#,# of cars\n1,4\n2,5\n")) == ["#", "# of cars"]
    assert list(load("% share,n\n1,4\n2,5\n")) == ["% share", "n"]
    assert list(load("# cars,n\n1,4\n2,5\n")) == ["cars", "n"]


@pytest.mark.parametrize("content", [BODY, "Staff list\n" + BODY, BODY.replace("31,1.5", "?,?"), ROWS[0]])
def test_without_a_header_every_row_is_kept(load, content):
    frame = load(content)
    assert list(frame) == ["column_1", "column_2", "column_3"]
    assert frame["column_1"].tolist() == FRAME["name"].tolist()[: len(frame)]
    assert len(frame) == content.count(",") / 2
    assert "no header" in notes(frame)


@pytest.mark.parametrize(
    "content",
    [
        "country,2020,2021\nDE,83.1,83.2\nFR,67.4,67.7\n",
        "country,2020,2021\nDE,1500,2050\nFR,674,677\n",
        "country,2020\nDE,83.1\nFR,67.4\n",
        "place,2020-01-22,2020-01-23\nA,1,2\nB,3,4\n",
        "id,1,2,3\n7,4,4,1\n8,5,2,2\n",
        "0,1,2,3,4,5\n0,0,7,16,2,0\n0,3,9,12,0,0\n",
        "0,1,2\n0.5,1.5,2.5\n3.5,4.5,5.5\n",
        "name,Na\nx,1.5\ny,2.5\n",
        "city,land\nRome,Italy\nOslo,Norway\n",
    ],
)
def test_headers_that_could_pass_for_data(load, content):
    frame = load(content)
    assert (list(frame), len(frame)) == (content.split("\n")[0].split(","), 2)


@pytest.mark.parametrize(
    "content", ["a,1990,1995\nb,1991,1999\nc,1980,2001\n", "0,1,2\n3,4,5\n6,7,8\n", "y,n\nn,n\ny,y\n"]
)
def test_data_that_could_pass_for_a_header(load, content):
    assert len(load(content)) == 3


def test_an_unnamed_index_column_is_kept(load):
    assert load(",city\n0,Rome\n1,Oslo\n").to_dict("list") == {"column_1": [0, 1], "city": ["Rome", "Oslo"]}


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("price\n3,5\n4,25\n", [3.5, 4.25]),
        ("full name\nAnn Lee\nBob Ray\n", ["Ann Lee", "Bob Ray"]),
        ("day\n31 Jan 2024\n1 Feb 2024\n", [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]),
        ("n\n1\n2\n3\n", [1, 2, 3]),
        ('tags\n"a,b"\nc|d\ne\n', ["a,b", "c|d", "e"]),
    ],
)
def test_one_column(load, content, values):
    assert load(content).to_dict("list") == {content.split("\n")[0]: values}


def test_other_separators_inside_values_do_not_mislead(load):
    assert load("1,a|b,3\n2,c|d,4\n").shape == (2, 3)
    assert load("3,5;4,25\n1,5;2,75\n").to_numpy().tolist() == [[3.5, 4.25], [1.5, 2.75]]
    assert load("full name\tage\nAnn Lee\t3\nBob Ray\t4\n").shape == (2, 2)


def test_header_and_sep_options(load):
    assert len(load(CLEAN.replace("age,score", "1,2"), header=True)) == 3
    assert len(load("a,b\nc,d\n", header=False)) == len(load("a,b\nc,d\n", header=None)) == 2
    assert_frame_equal(load(CLEAN, header=0), FRAME)
    assert_frame_equal(load("x,y,z\n\n" + CLEAN, header=2), FRAME)
    assert_frame_equal(load(CLEAN.replace(",", "::"), sep="::"), FRAME)


@pytest.mark.parametrize(
    "content", [CLEAN, BODY, CLEAN.upper()[:15] + BODY, "a,b,c\n" + BODY, BODY.replace("\n", ",\n")]
)
def test_names_leave_no_header_among_the_data(load, content):
    assert_frame_equal(load(content, names=list(FRAME)), FRAME)


def test_names_of_an_all_text_table(load):
    assert len(load("a,b\nx,y\nz,w\n", names=["a", "b"])) == 2
    assert len(load("x,y\nz,w\n", names=["a", "b"])) == 2


def test_names_in_another_order_follow_the_header(load):
    assert_frame_equal(load(CLEAN, names=["score", "age", "name"]), FRAME)


def test_names_from_a_file(load, tmp_path):
    (tmp_path / "names").write_bytes(codecs.BOM_UTF8 + b"name\r\n age \r\n\r\nscore")
    assert_frame_equal(load(BODY, names="names"), FRAME)


def test_duplicate_names_are_renamed(load):
    frame = load("a,a,a_2,a\n1,2,3,4\n")
    assert frame.to_dict("list") == {"a": [1], "a_3": [2], "a_2": [3], "a_4": [4]}
    assert "'a_3', 'a_4'" in notes(frame)


def test_quotes(load):
    frame = load('a,b\n"x, ""y""\nz",1\n5" nail,2\n"say \\"hi\\"",3\n"Big" Joe,4\n')
    assert frame["a"].tolist() == ['x, "y"\nz', '5" nail', 'say "hi"', '"Big" Joe']


def test_short_rows_get_gaps_and_a_warning(load):
    with pytest.warns(nk.NbkitWarning, match="lines 2, 4"):
        frame = load("a,b,c\n1,2\n3,4,5\n6")
    assert frame.fillna(0).to_numpy().tolist() == [[1, 2, 0], [3, 4, 5], [6, 0, 0]]


BROKEN = {
    "too many values": (CLEAN.replace("Bob", "Bob,Ray"), "line 3 has 4 values"),
    "too many in the first row": (CLEAN.replace("Ann Lee", "Ann,Lee"), "line 2 has 4 values"),
    "too many in the last row": (CLEAN.replace("-3.0", "-3,0"), "line 4 has 4 values"),
    "too many in every row": ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2 has 3 values"),
    "too many after a long value": ('a,b\n"x\ny",1\nz,2,3\n', "line 4 has 3 values"),
    "cut off": (CLEAN[:-6], "cut off.*line 4"),
    "unclosed quote": (CLEAN.replace("Bob", '"Bob'), "line 3 opens a quote"),
    "unclosed in the last column": (CLEAN.replace("20.25", '"20.25'), "line 3 opens a quote"),
    "unclosed before another": (CLEAN.replace("Bob", '"Bob').replace("Cy", '"Cy"'), "line 3 opens a quote"),
    "short between spaces": ("1 2 3\n4 5\n6 7 8\n9 1 2\n", "line 2 has 2 values"),
    "empty": ("", "is empty"),
    "blank": (" \n\n", "is empty"),
    "separators alone": (",,\n,,\n", "is empty"),
    "header alone": (HEADER + "\n", "header and no rows"),
    "title and header alone": ("Staff\n" + HEADER + "\n", "header and no rows"),
    "picture": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "picture"),
    "page": ("\n<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML page"),
    "binary": (bytes(range(256)) * 4, "binary"),
}


@pytest.mark.parametrize(("content", "message"), BROKEN.values(), ids=BROKEN)
def test_broken_files_are_refused(load, content, message):
    with pytest.raises(nk.NbkitError, match=message) as caught:
        load(content)
    assert "table.csv" in str(caught.value)
