import json
import re
import subprocess
import sys
import types
from collections import Counter
from pathlib import Path

import pytest

import nbkit as nk
from nbkit.backends.mapping import map_items
from nbkit.cli.main import main
from nbkit.progress import in_notebook, progress_bar
from tests.support import descendants
from tests.tuning.support import classes

ROOT = Path(__file__).parent.parent


def test_importing_nbkit_loads_no_heavy_library():
    code = "import sys, nbkit; print(*sorted({'numpy', 'pandas', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_engines_load_no_plots_or_widgets(local_cluster):
    nk.search(classes(), "y", {"n_estimators": [2]}, cluster=local_cluster)

    def loaded(data):
        nk.train(data, "y", params={"n_estimators": 2})
        return {"matplotlib", "ipywidgets"} & set(sys.modules)

    assert map_items(loaded, [classes()] * 2, local_cluster) == [set(), set()]


@pytest.mark.parametrize("name", nk.__all__)
def test_every_public_name_is_documented(name):
    assert getattr(nk, name).__doc__
    assert f"`nk.{name}" in (ROOT / "docs/api.md").read_text(encoding="utf-8")


def test_the_demo_does_the_main_job_on_a_users_file_and_leaves_no_process(capsys):
    nk.example("diabetes").head(120).to_csv("it's mine.csv", index=False)
    Path("nbkit-demo.ipynb").write_text("edited")
    before = descendants()
    assert main(["demo", "it's mine.csv", "--target", "target", "--engines", "1"]) == 0
    shown = capsys.readouterr().out
    assert all(
        text in shown
        for text in ("120 rows", "Best: rmse", "baseline", "for a typical row", "jupyterlab nbkit-demo-2")
    )
    assert descendants() <= before
    assert Path("nbkit-demo.ipynb").read_text() == "edited"
    notebook = {}
    exec(json.loads(Path("nbkit-demo-2.ipynb").read_text())["cells"][0]["source"], notebook)
    assert (len(notebook["data"]), notebook["target"]) == (120, "target")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tabel.csv", "y"], "Did you mean 'table.csv'"),
        (["table.csv", "yy"], "Did you mean 'y'"),
        (["table.csv"], "--target"),
    ],
)
def test_the_demo_names_bad_input(arguments, message, capsys):
    classes().to_csv("table.csv", index=False)
    assert main(["demo", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_a_half_imported_ipython_is_no_notebook(monkeypatch):
    for name in ("IPython", "IPython.core.interactiveshell"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    asked = []
    sys.modules["IPython"].get_ipython = lambda: asked.append("which would import the rest")
    progress_bar("", 1).close()
    assert not in_notebook() and not asked


SOURCES = sorted((ROOT / "nbkit").rglob("*.py"))


def test_no_folder_is_crowded_and_no_class_name_means_two_things():
    modules = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    assert max(modules.values()) <= 15
    names = Counter(
        name for path in SOURCES for name in re.findall(r"^class ([A-Z]\w+)", path.read_text("utf-8"), re.M)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_private_modules_of_scikit_learn_are_named_in_one_file():
    private = re.compile(r"(?<!\.)sklearn[\w.]*(\._[a-z]| import (.*, )?_[A-Za-z])")
    assert [path.name for path in SOURCES if private.search(path.read_text("utf-8"))] == ["private.py"]
