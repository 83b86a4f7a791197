"""Random frames in random dialects come back with the same values."""

import csv
import datetime
import gzip
import io
from unittest import mock

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.reading.formats import blocks
from nbkit.data.reading.layout.headers import Layout
from nbkit.data.reading.types import inference

pytestmark = pytest.mark.filterwarnings("ignore:.*count as two values")

# Each kind has a first value that shows its spelling, so that no column is ambiguous.
KINDS = {
    "int": (1234567, st.integers(-(10**15), 10**15)),
    "float": (0.5, st.none() | st.floats(-1e15, 1e15)),
    "bool": (True, st.booleans()),
    "date": (
        datetime.date(2024, 1, 31),
        st.none() | st.dates(datetime.date(1900, 1, 1), datetime.date(2200, 1, 1)),
    ),
    "code": ("007", st.text("0123456789", min_size=1, max_size=22)),
    "text": ("word", st.none() | st.text("ab1 ,;|\t\n\"'é字#\\", max_size=8).map(lambda text: f"x{text}z")),
}
DIALECTS = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|"),
        "lineterminator": st.sampled_from(["\n", "\r\n"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    }
)
STYLES = st.fixed_dictionaries(
    {
        "marks": st.sampled_from([",.", ".,", " ,"]),
        "grouped": st.booleans(),
        "dates": st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y"]),
        "gap": st.sampled_from(["", "?", "#N/A"]),
        "padding": st.sampled_from(["", " "]),
        "title": st.sampled_from([[], [["# An export"]], [["Yearly report"], []]]),
        "extra": st.sampled_from([[], [""]]),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
        "pack": st.sampled_from([bytes, gzip.compress]),
    }
)


@st.composite
def columns(draw):
    rows = draw(st.integers(0, 12))
    kinds = ["int", *draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=5))]
    return {
        f"{kind} {position}": [KINDS[kind][0], *draw(st.lists(KINDS[kind][1], min_size=rows, max_size=rows))]
        for position, kind in enumerate(draw(st.permutations(kinds)))
    }


def frame_of(table):
    dtypes = {"date": "datetime64[us]", "code": "str", "text": "str"}
    return pd.DataFrame({name: pd.Series(table[name], dtype=dtypes.get(name.split()[0])) for name in table})


def written(value, style):
    if value is None:
        return style["gap"]
    if isinstance(value, datetime.date):
        return value.strftime(style["dates"])
    if type(value) in (int, float):
        return format(value, "," if style["grouped"] else "").translate(str.maketrans(",.", style["marks"]))
    return str(value)


@settings(max_examples=100, suppress_health_check=[HealthCheck.too_slow])
@given(columns(), DIALECTS, STYLES)
def test_delimited_text(table, dialect, style):
    text = io.StringIO()
    rows = [
        [style["padding"] + written(value, style) for value in row]
        for row in zip(*table.values(), strict=True)
    ]
    csv.writer(text, **dialect).writerows(
        [*style["title"], list(table), *(row + style["extra"] for row in rows)]
    )
    content = style["pack"](text.getvalue().encode(style["encoding"]))
    assert_frame_equal(nk.load(io.BytesIO(content)), frame_of(table), check_exact=True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a\tb\n1,234,567\tTrue\t\n1,234,567\tFalse\t\n", [[1234567, True], [1234567, False]]),
        ("a;b;c\n0,5;1.234.567;x;\n2,25;0;y;\n", [[0.5, 1234567, "x"], [2.25, 0, "y"]]),
        ("a 0\tb 1\n1 234 567\t7\t\n", [[1234567, 7]]),
    ],
)
def test_a_few_rows_that_end_in_a_separator_keep_their_separator(text, values):
    assert nk.load(io.StringIO(text)).to_numpy().tolist() == values


@settings(max_examples=15, suppress_health_check=[HealthCheck.too_slow])
@given(columns(), DIALECTS)
def test_blocks_and_threads_change_nothing(table, dialect):
    frame = pd.concat([frame_of(table)] * 5, ignore_index=True)
    text = frame.to_csv(index=False, sep=dialect.pop("delimiter"), **dialect)
    with (
        mock.patch.multiple(blocks, _BLOCK_BYTES=64, _BYTES_PER_COLUMN=1),
        mock.patch.object(inference, "_ROWS_WORTH_THREADS", 0),
    ):
        assert_frame_equal(nk.load(io.StringIO(text)), frame, check_exact=True)


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(["a", "b", ",", '"', '"a,\nb"', " ", "\n", "\r\n", "\r", "a,b\n"]), min_size=1)
)
def test_arrow_and_the_slow_parser_agree(pieces):
    def split(content):
        splitter = blocks.Splitter("a.csv", ",", Layout(("a", "b"), 1, 2))
        try:
            rows = [
                (line, *(cell.as_py().strip() for cell in cells))
                for block, _ in splitter.blocks(content)
                for line, *cells in zip(block.lines, *block.columns, strict=True)
            ]
        except nk.NbkitError as error:
            return str(error)
        return [row for row in rows if any(row[1:])]

    content = "".join(pieces).encode()
    with mock.patch.object(blocks.Splitter, "with_arrow", return_value=None):
        slow = split(content)
    assert split(content) == slow
    with mock.patch.multiple(blocks, _BLOCK_BYTES=4, _BYTES_PER_COLUMN=1, _FEW_ROWS=0):
        assert split(content) == slow


@pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from([*'a1,;\t\n\n"# .-?{[\0é$', "2020", "1/2/2024", "Total", "NA", "1,234", "```"]))
)
def test_any_text_gives_a_table_or_a_clear_error(pieces):
    try:
        frame = nk.load(io.StringIO("".join(pieces)))
    except nk.NbkitError:
        return
    assert frame.size and frame.columns.is_unique
