"""``load(like=...)`` gives a short file the types of the table that came before it."""

from pathlib import Path

import pandas as pd
import pytest

import nbkit as nk

HEADER = "code,region,pool,rooms,area,open,day,y\n"
ROWS = "V45,NA,good,3,1.5,true,2024-01-01,1\n"
ROWS += "250.0,EU,?,4,2,false,2024-02-01,2.5\n7,EU,fair,5,3,true,2024-03-01,3\n"


def written(rows):
    Path("rows.csv").write_text(HEADER + rows)
    return "rows.csv"


@pytest.fixture(params=["frame", "schema", "model"])
def like(request):
    table = nk.load(written(ROWS))
    if request.param == "model":
        return nk.train(table, "y", learner="linear", time=False)
    return table if request.param == "frame" else nk.Schema.infer(table)


@pytest.mark.parametrize("lazy", [False, True])
def test_a_short_file_takes_the_types(like, lazy):
    def read(rows):
        table = nk.load(written(rows), like=like, lazy=lazy)
        return table.compute() if lazy else table

    row = read("250.0,NA,NA,3,NA,true,NA,1\n")
    assert row.iloc[0, :2].tolist() == ["250.0", "NA"]
    assert row.isna().iloc[0].tolist() == [False, False, True, False, True, False, True, False]
    assert [dtype.kind for dtype in row.dtypes[:-1]] == list("OOOifbM")
    wider = read("1,EU,good,3.5,1,NA,2024-01-01,1\n2,EU,good,NA,1,true,2024-01-01,1\n")
    assert wider["rooms"].iloc[0] == 3.5 and wider["open"].dtype == "boolean"


def test_a_word_among_numbers_is_an_error_unless_dtypes_allows_it(like):
    file = written("1,EU,good,many,1,true,2024-01-01,1\n")
    with pytest.raises(nk.NbkitError, match="'rooms' has 'many' at line 2"):
        nk.load(file, like=like)
    assert nk.load(file, like=like, dtypes={"rooms": "str"})["rooms"].tolist() == ["many"]


@pytest.mark.parametrize("lazy", [False, True])
def test_categories_zones_and_typed_files(lazy):
    day = pd.to_datetime(["2024-01-01"]).tz_localize("Asia/Tokyo")
    like = pd.DataFrame({"size": pd.Categorical(["2"], ["2", "1"], ordered=True), "day": day, "absent": 1})
    like["share"] = pd.array([0.5], "float32")
    new = pd.DataFrame({"size": [1, 3], "day": day.tz_convert("UTC")[0], "share": 0.1, "extra": 7})
    new.to_parquet("new.parquet")
    new.to_csv("new.csv", index=False)
    for file in ("new.parquet", "new.csv"):
        table = nk.load(file, like=like, lazy=lazy)
        table = table.compute() if lazy else table
        assert table["size"].tolist() == ["1", "3"] and table["size"].dtype == "category"
        assert table.dtypes[1:].tolist() == [day.dtype, "float32", "int64"]
        assert lazy or table["size"].cat.categories.tolist() == ["2", "1", "3"]


def test_anything_else_is_refused():
    with pytest.raises(nk.NbkitError, match="like= takes a Model"):
        nk.load(written(ROWS), like={"code": "str"})
