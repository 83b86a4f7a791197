import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import nbkit as nk
from nbkit.cli.main import main
from nbkit.tuning.experiments.catalog import named_datasets
from tests.support import alive, descendants, require_mpi, wait_until
from tests.tuning.support import classes

GRID = {"all": [{"C": [0.01, 1]}], "wine": [{"C": [5]}]}


@pytest.fixture
def catalog():
    Path("data").mkdir()
    for name in ("iris", "wine"):
        nk.example(name).to_csv(f"data/{name}.csv", index=False)
    classes().to_csv("data/made.csv", index=False)
    Path("data/all.txt").write_text("# name;class;numeric\n\niris;target;all\nwine\nmade;y\n")
    Path("grid.json").write_text(json.dumps(GRID))
    return "data"


def run(datasets, **options):
    return nk.experiment(datasets, GRID, **{"learner": "linear", "cv": 3, "report": "report.json", **options})


def timeless(path):
    def strip(entry):
        return {key: value for key, value in entry.items() if key not in ("date", "duration")}

    report = strip(json.loads(Path(path).read_text()))
    return report | {"results": {name: strip(entry) for name, entry in report["results"].items()}}


def test_each_data_set_gets_what_a_search_of_it_gives(catalog):
    result = run(catalog, nested=2, seeds=(0, 1))
    report = json.loads(Path("report.json").read_text())
    assert report == result.report
    keys = "model score discretize stratified n_folds seeds date nested platform duration results"
    assert set(keys.split()) <= set(report)
    assert [report[key] for key in ("model", "score", "n_folds", "nested", "seeds")] == [
        "linear",
        "logloss",
        3,
        2,
        [0, 1],
    ]
    alone = nk.search(nk.example("iris"), "target", GRID, learner="linear", cv=3, nested=2, seeds=(0, 1))
    iris = report["results"]["iris"]
    assert {"score", "hyperparameters", "date", "grid", "duration"} <= set(iris)
    assert (iris["score"], iris["hyperparameters"]) == (pytest.approx(alone.nested_score), alone.best_params)
    assert report["results"]["wine"]["grid"] == GRID["wine"]
    assert result.to_frame().index.tolist() == ["iris", "made", "wine"]
    assert len(result.plot().get_yticklabels()) == 3


def test_filters_choose_data_sets_and_earlier_results_stay(catalog):
    assert list(run(catalog, only="iris")) == ["iris"]
    later = run(catalog, continue_from="wine", exclude=["made"])
    assert (list(later), list(later.report["results"])) == (["wine"], ["iris", "wine"])
    with pytest.raises(nk.NbkitError, match="Did you mean 'wine'"):
        run(catalog, only="wien")
    with pytest.raises(nk.NbkitError, match="with n_folds 3, not 4"):
        run(catalog, cv=4)
    with pytest.raises(nk.NbkitError, match="task None, not 'classification'"):
        run(catalog, only="made", task="classification")
    assert list(json.loads(Path("report.json").read_text())["results"]) == ["iris", "wine"]


def test_a_file_that_is_no_report_is_never_overwritten(catalog):
    with pytest.raises(nk.NbkitError, match="not an experiment's report"):
        run(catalog, report="grid.json")
    assert json.loads(Path("grid.json").read_text()) == GRID


def test_data_sets_that_fail_do_not_stop_the_others():
    grid = {"all": [{"C": [1]}], "<b>": [{"C": [-1]}]}
    iris = nk.example("iris")
    datasets = {
        "gone": ("gone.csv", "y"),
        "<b>": iris,
        "iris": (iris, "target"),
        "typo": (iris, "targt"),
        "lists": iris.assign(target=[[1, 2]] * 150),
    }
    with pytest.warns(nk.NbkitWarning, match="4 data sets failed"):
        result = nk.experiment(datasets, grid, learner="linear", cv=2)
    assert list(result) == ["iris"]
    assert "Did you mean 'target'" in result.errors["typo"]
    assert "Every grid point failed" in result.report["errors"]["<b>"]
    assert "&lt;b&gt; failed" in result._repr_html_()


def test_discretizing_and_smoothing_reach_the_learner():
    iris, options = {"iris": nk.example("iris")}, {"learner": "bayes", "cv": 3}
    result = nk.experiment(iris, {"prepare__bins": [3]}, discretize="width", smoothing="cestnik", **options)
    grid = {"prepare__bins": [3], "prepare__discretize": ["width"], "smoothing": ["cestnik"]}
    assert result["iris"].best_score == nk.search(iris["iris"], "target", grid, **options).best_score
    assert (
        result["iris"].best_score != nk.experiment(iris, {"prepare__bins": [3]}, **options)["iris"].best_score
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_catalog_says_which_features_are_numeric(encoding):
    Path("café.csv").write_text("kind,a,b,c\nx,1,2,3\ny,4,5,6\n")
    Path("all.txt").write_bytes(" café ; kind ; [0, 2]\r\n;;\r\n".encode(encoding))
    table, target = named_datasets(".")["café"]()
    assert (target, list(table.select_dtypes("category"))) == ("kind", ["b"])


@pytest.mark.parametrize(
    ("text", "message"), [("a;b;some", "Line 1.*'some'"), ("a\na", "Line 2.*repeats"), ("#", "no data")]
)
def test_a_bad_catalog_names_its_line(text, message):
    Path("all.txt").write_text(text)
    with pytest.raises(nk.NbkitError, match=message):
        named_datasets(".")


def test_the_commands(catalog, capsys):
    assert main(["grid", "dump", "grid.json"]) == 0
    assert 'all: 2 points\n     1  {"C": 0.01}\n     2  {"C": 1}\nwine: 1 point' in capsys.readouterr().out
    search = ["grid", "search", catalog, "grid.json", "--learner", "linear", "--folds", "2", "--engines", "0"]
    assert main([*search, "--exclude", "made"]) == 0
    Path("data/made.csv").write_text("")
    assert main(search) == 1
    assert main([*search, "--only", "irs"]) == 1
    assert "Did you mean 'iris'" in capsys.readouterr().err
    assert main(["grid", "report"]) == 0
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("linear on 2 data sets, 2 folds", "{'C': 5}", "made failed"))


def test_four_real_tables_give_one_report_serially_under_mpi_and_after_kills(tables, tmp_path, monkeypatch):
    require_mpi()
    names = ["iris", "glass", "vote", "credit-g"]
    for name in names:
        shutil.copy(tables / f"{name}.arff", ".")
    Path("all.txt").write_text("\n".join(names))
    Path("grid.json").write_text('{"max_depth": [1, 3], "subsample": [0.8], "n_estimators": [10, 30]}')

    def command(name, *where):
        monkeypatch.setenv("NBKIT_HOME", str(tmp_path / name))
        folds = ["--seeds", "0", "1", "--folds", "5", "--nested", "3"]
        return ["grid", "search", ".", "grid.json", "-o", f"{name}.json", *folds, *where]

    def journalled(name):
        return sum(len(path.read_bytes().splitlines()) for path in Path(name).glob("searches/*/*.jsonl"))

    assert main(command("serial", "--engines", "0")) == 0
    assert main(command("mpi", "--engines", "2", "--launcher", "mpi")) == 0
    for number, lines, engines in ((signal.SIGTERM, 40, "1"), (signal.SIGKILL, 200, "0")):
        job = subprocess.Popen([sys.executable, "-m", "nbkit", *command("killed", "--engines", engines)])
        wait_until(lambda lines=lines: journalled("killed") > lines, seconds=120)
        processes = descendants(job.pid)
        job.send_signal(number)
        assert job.wait() == (143 if number == signal.SIGTERM else -9)
        assert alive(processes) == []
    assert len(timeless("killed.json")["results"]) < 4
    assert main(command("killed", "--engines", "0")) == 0
    assert len(timeless("serial.json")["results"]) == 4
    assert timeless("serial.json") == timeless("mpi.json") == timeless("killed.json")
