"""Real tables, several files, and progress."""

from pathlib import Path

import pandas as pd
import pytest
import tqdm
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.data.reading.formats import delimited
from nbkit.reads import listening

pytestmark = pytest.mark.filterwarnings("error")

# Rows, columns, gaps and numeric columns.
FACTS = {
    "adult.data": (32561, 15, 4262, 6),
    "adult.test": (16281, 15, 2203, 6),
    "bank.csv": (4521, 17, 0, 7),
    "winequality-white.csv": (4898, 12, 0, 12),
    "AirQualityUCI.csv": (9357, 15, 0, 13),
    "auto-mpg.data": (398, 9, 6, 8),
    "day.csv": (731, 16, 0, 15),
    "Concrete_Data.xls": (1030, 9, 0, 9),
    "penguins_raw.csv": (344, 17, 336, 7),
    "housing.csv": (20640, 10, 207, 9),
    "iris.arff": (150, 5, 0, 4),
    "glass.arff": (214, 10, 0, 9),
    "vote.arff": (435, 17, 392, 0),
    "credit-g.arff": (1000, 21, 0, 7),
}
PANDAS_OPTIONS = {
    "adult.data": {"header": None, "skipinitialspace": True, "na_values": "?"},
    "adult.test": {"header": None, "skipinitialspace": True, "na_values": "?", "skiprows": 1},
    "bank.csv": {"sep": ";"},
    "winequality-white.csv": {"sep": ";"},
    "auto-mpg.data": {"header": None, "sep": r"\s+", "na_values": "?"},
    "day.csv": {"parse_dates": ["dteday"]},
    "penguins_raw.csv": {"parse_dates": ["Date Egg"]},
    "housing.csv": {},
}


@pytest.mark.parametrize("name", FACTS)
def test_public_tables_need_no_options(tables, name):
    frame = nk.load(tables / name)
    assert (*frame.shape, frame.isna().sum().sum(), frame.select_dtypes("number").shape[1]) == FACTS[name]
    if name in PANDAS_OPTIONS:
        expected = pd.read_csv(tables / name, **PANDAS_OPTIONS[name])
        assert_frame_equal(frame, expected.set_axis(frame.columns, axis=1))


def test_details_of_public_tables(tables, adult):
    air = nk.load(tables / "AirQualityUCI.csv")
    assert (air["Date"].min(), air["Date"].max()) == (pd.Timestamp("2004-03-10"), pd.Timestamp("2005-04-04"))
    assert air["T"].sum() == pytest.approx(91495.6)
    assert (
        nk.load(tables / "AirQualityUCI.csv", na_values=-200)["T"].isna().sum()
        == (air["T"] == -200).sum()
        > 0
    )
    assert nk.load(tables / "penguins_raw.csv")[["Body Mass (g)", "Sex"]].isna().sum().tolist() == [2, 11]
    assert nk.load(tables / "glass.arff")["Type"].value_counts().agg(["size", "min"]).tolist() == [6, 9]
    assert "<0" in set(nk.load(tables / "credit-g.arff")["checking_status"])
    assert "line 1" in nk.load(tables / "adult.test").attrs["load_notes"][0]
    assert set(adult["income"]) == {"<=50K", ">50K"}


def write(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)


def test_several_files_are_matched_by_name_and_typed_together():
    write(a="zip,x\n10115,1\n", b="Title\nx;zip;\n2,5;01067;\n")
    frame = nk.load(["a.csv", "b.csv"])
    assert_frame_equal(frame, pd.DataFrame({"zip": ["10115", "01067"], "x": [1, 2.5]}))
    assert frame.attrs["load_notes"][0].startswith("b.csv: Left out line 1")


def test_files_of_several_formats():
    write(a="x,day\n1.5,2024-01-31\n")
    pd.DataFrame({"day": pd.to_datetime(["2024-02-01"]), "x": [2]}).to_parquet("b.parquet")
    pd.DataFrame({"day": [None], "x": [3.5]}).to_parquet("c.parquet")
    expected = pd.DataFrame({"x": [1.5, 2, 3.5], "day": pd.to_datetime(["2024-01-31", "2024-02-01", None])})
    assert_frame_equal(nk.load(["a.csv", "b.parquet", "c.parquet"]), expected)
    assert_frame_equal(nk.load("*.parquet"), expected.loc[1:, ["day", "x"]].reset_index(drop=True))


def test_a_file_with_other_columns_is_named():
    write(a="x,y\n1,2\n", b="x,z\n1,2\n")
    with pytest.raises(nk.NbkitError, match=r"b\.csv has other columns.*lacks 'y' and adds 'z'"):
        nk.load("*.csv")
    assert nk.load("*.csv", drop=["y", "z"]).to_dict("list") == {"x": [1, 1]}


def test_a_misfit_is_placed_in_its_file_on_its_line():
    write(a="t,x\na,1\nb,2\n", b='t,x\n"c\nd",3\n\ne,oops\n')
    with pytest.warns(nk.NbkitWarning, match=r"'oops' at line 5 of b\.csv"):
        nk.load("*.csv")


def test_sources_and_names_files_are_announced():
    write(a="1,2\n", names="x\ny\n")
    heard = []
    with listening(lambda source, options: heard.append(source)):
        nk.load(Path().glob("a.*"), names="names.csv")
    assert heard == [[Path("a.csv")], "names.csv"]


def test_progress_shows_only_once_a_load_is_long(capsys, monkeypatch):
    write(a="x,y\n1,2\n")
    nk.load("a.csv")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(delimited, "_BRIEF_BYTES", 0)
    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda **options: bar(**{**options, "delay": 0, "mininterval": 0}))
    nk.load("a.csv")
    shown = capsys.readouterr().err
    assert "Reading a.csv: 100%" in shown and "Typing columns: 100%" in shown
