from pathlib import Path

import pytest

import nbkit as nk
from nbkit.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")

TABLE = nk.example("churn").head(300)
COMMAND = ["search", "in.csv", "--target", "churn", "-o", "out/churn.nbkit", "--learner", "linear", "--quiet"]


@pytest.fixture(autouse=True)
def _file(_empty_working_folder):
    TABLE.assign(churn=TABLE["churn"].eq("yes").astype(int)).to_csv("in.csv", index=False)


def test_it_writes_a_model_that_never_saw_the_rows_of_its_report(capsys):
    assert main([*COMMAND, "--positive", "0", "--drop", "age"]) == 0
    model = nk.load_model("out/churn.nbkit")
    assert (model.rows["train"], model.problem.positive, "age" in model.features) == (240, 0, False)
    _, test = nk.split(nk.load("in.csv"), "churn")
    assert str(model.evaluate(test)) in capsys.readouterr().out
    assert "60 " in Path("out/churn.html").read_text(encoding="utf-8")
    assert nk.Workspace().searches.list()["data"].tolist() == ["in.csv (train)"]
    assert main(["predict", "out/churn.nbkit", "in.csv", "-o", "scores.csv"]) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "chrun"], "Did you mean 'churn'"),
        (["--positive", "yes"], "Unknown label 'yes'"),
        (["-o", "in.csv"], "would replace"),
        (["-o", "m.html"], "would replace"),
        (["--learner", "svm"], "--include-rows"),
    ],
)
def test_bad_input_gives_2_before_any_search(options, message, capsys):
    assert main([*COMMAND, *options]) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
