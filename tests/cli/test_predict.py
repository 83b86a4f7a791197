import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nbkit as nk
from nbkit.cli.main import main
from nbkit.data import streaming

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")

TABLE = nk.example("churn")
ID = TABLE.columns[0]
NEW = TABLE.iloc[2000:].drop(columns="churn").reset_index(drop=True)


@pytest.fixture(scope="module")
def trained():
    return nk.train(TABLE.iloc[:2000], "churn", params={"n_estimators": 10})


@pytest.fixture
def model(trained, monkeypatch):
    """Its file is `m`, and files are read in many parts."""
    monkeypatch.setattr(streaming, "_PART_BYTES", 20_000)
    trained.save("m")
    return trained


def predict(rows, *options, output="out.csv"):
    rows.to_csv("in.csv", index=False)
    return main(["predict", "m", "in.csv", "-o", output, *options])


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("in.csv", "out.csv"),
        ("in.parquet", "out.parquet"),
        ("in.jsonl", "out.csv.gz"),
        ("in.csv.gz", "out.parquet"),
    ],
)
def test_it_equals_the_model_row_for_row(model, source, output, capsys):
    if source.endswith("parquet"):
        NEW.to_parquet(source, row_group_size=100)
    elif source.endswith("jsonl"):
        NEW.to_json(source, orient="records", lines=True, date_format="iso")
    else:
        NEW.to_csv(source, index=False, sep=";", decimal=",")
    assert main(["predict", "m", source, "-o", output]) == 0
    found, chances = (
        pd.read_parquet(output) if "parquet" in output else pd.read_csv(output),
        model.predict_proba(NEW),
    )
    assert list(found) == [ID, "prediction", *(f"probability_{label}" for label in model.labels)]
    assert found[ID].tolist() == NEW[ID].tolist()
    assert found["prediction"].tolist() == model.predict(NEW).tolist()
    np.testing.assert_allclose(found.iloc[:, 2:], chances, rtol=1e-6)
    assert "Wrote 1,000 rows" in (shown := capsys.readouterr().out)
    assert "Drift: none of" in shown


@pytest.mark.parametrize("learner", ["linear", "bayes"])
def test_reasons_are_those_of_explain(learner, monkeypatch):
    monkeypatch.setattr(streaming, "_PART_BYTES", 3000)
    model, rows = nk.train(TABLE.iloc[:500], "churn", learner=learner), NEW.head(100)
    model.save("m")
    assert predict(rows, "--reasons", "2", output="out.parquet") == 0
    method = "shapley" if learner == "linear" else "lime"
    expected = nk.explain(model, rows, method=method, features=len(model.features)).reasons(2)
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet")[list(expected)], expected, rtol=1e-5)


def test_kept_text_stays_as_it_is_spelt_and_is_no_formula(model):
    codes = ["7"] * 995 + ["007", "1.10", "+4915112345678", "=1+1", "@SUM(1)"]
    rows = NEW.assign(**{"=code": codes, "number": range(1000)})
    assert predict(rows, "--keep", "=code", "--keep", "number") == 0
    assert pd.read_csv("out.csv", dtype=str)["'=code"].tolist() == [*codes[:-2], "'=1+1", "'@SUM(1)"]
    assert predict(rows, "--keep", "=code", "number", output="out.parquet") == 0
    found = pd.read_parquet("out.parquet")
    assert (found["=code"].tolist(), found["number"].tolist()) == (codes, list(range(1000)))


def test_later_rows_may_be_unlike_the_first_megabyte():
    table = pd.DataFrame({0: np.arange(200) % 7, "y": np.arange(200) % 7 * 2.5 + np.arange(200) / 900})
    model = nk.train(table, "y", learner="linear")
    model.save("m")
    filler = "x" * 400
    Path("in.csv").write_text(
        "id,0,other,pad,day\n" + f"1,3,5,{filler},01/01/2024\n" * 4000 + f"A7,2.5,n.a.?,{filler},01/02/2024\n"
    )
    assert main(["predict", "m", "in.csv", "-o", "out.parquet"]) == 0
    assert pd.read_parquet("out.parquet").iloc[-1].tolist() == ["A7", model.predict({0: 2.5}).item()]


def test_drift_is_reported_and_can_fail_the_job(model, capsys):
    column = next(name for name in model.features if NEW[name].dtype.kind == "f")
    moved = NEW.assign(**{column: NEW[column] * 100})
    assert predict(moved, "--fail-on-drift") == 3
    assert not Path("out.csv").exists()
    assert predict(moved) == 0
    assert capsys.readouterr().err.count(f"  {column}: ") == 2
    assert predict(NEW, "--fail-on-drift") == 0


def test_bad_input_gives_2_and_leaves_the_old_output(model, capsys):
    number = next(name for name in model.features if NEW[name].dtype.kind == "f")
    Path("out.csv").write_text("old")
    for rows, options, message in [
        (NEW.drop(columns=number), [], f"lacks 1 column of the training table: '{number}'"),
        (NEW.assign(**{number: [*NEW[number][:-2], "oops", 1]}), [], "line 1000"),
        (NEW.head(0), [], "no rows"),
        (NEW, ["--keep", ID[:-1]], f"Did you mean '{ID}'"),
        (NEW.assign(prediction=1), ["--keep", "prediction"], "column of that name"),
        (NEW, ["-o", "in.csv"], "would replace"),
        (NEW, ["-o", "out.xlsx"], "must end in"),
    ]:
        assert predict(rows, *options) == 2
        assert message in capsys.readouterr().err.replace("1,000", "1000")
    assert main(["predict", "in.csv", "in.csv", "-o", "out.csv"]) == 2
    assert main(["predict", "m", "absent.csv", "-o", "out.csv"]) == 2
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "m", "out.csv"]


def test_a_full_disk_gives_1_and_no_output(model, monkeypatch, capsys):
    def fills_up(part, file, header):
        if not header:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(streaming, "write_csv", fills_up)
    assert predict(NEW) == 1
    assert "No space left" in capsys.readouterr().err
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "m"]


def test_it_needs_no_optional_package(model):
    NEW.to_csv("in.csv", index=False)
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['dask', 'polars', 'catboost']));"
        "from nbkit.cli.main import main; sys.exit(main(['predict', 'm', 'in.csv', '-o', 'out.csv']))"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
    assert pd.read_csv("out.csv")["prediction"].tolist() == model.predict(NEW).tolist()


def test_thresholds_and_intervals_reach_the_file(model):
    cut = model.with_threshold(0.15)
    cut.save("m")
    assert predict(NEW) == 0
    assert (
        pd.read_csv("out.csv")["prediction"].tolist()
        == cut.predict(NEW).tolist()
        != model.predict(NEW).tolist()
    )
    rows, held_out = nk.split(nk.example("diabetes"), "target")
    ranged = nk.train(rows, "target", learner="linear").with_intervals(held_out)
    ranged.save("m")
    assert predict(rows, "--level", "0.8") == 0
    np.testing.assert_allclose(pd.read_csv("out.csv")[["low", "high"]], ranged.predict_interval(rows, 0.8))
    assert predict(rows, "--level", "80") == 2
