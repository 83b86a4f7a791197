"""``nbkit demo``: the main job in a terminal, and the same as a notebook."""

import argparse
import itertools
import json
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import nbkit as nk
from nbkit.errors import InputError, counted, listing
from nbkit.files import write_text


def add_command(commands: Any) -> None:
    demo = commands.add_parser("demo", help="load, profile, search, evaluate and explain one table")
    demo.add_argument("file", nargs="?", help="a table; by default a synthetic one of customers")
    demo.add_argument("target", nargs="?", help="the column to predict")
    demo.add_argument("--target", dest="named_target", metavar="COLUMN", help="the same")
    demo.add_argument("--names", metavar="FILE", help="column names, one a line, for a file without a header")
    demo.add_argument("--engines", type=int, metavar="N", help="search on local engines, and not on threads")
    demo.set_defaults(run=_run)


def _run(options: argparse.Namespace) -> int:
    target = options.named_target or options.target or (None if options.file else "churn")
    cluster = None if options.engines is None else nk.Cluster(options.engines)
    data = nk.load(options.file, names=options.names) if options.file else nk.example("churn")
    if target is None:
        raise InputError(f"Name the column to predict with --target: one of {listing(data.columns, 30)}.")
    title = options.file or "a synthetic table of customers"
    _section(f"Profile of {title}", nk.profile(data, target=target))
    train, test = nk.split(data, target=target)
    _section(f"Search on {counted(options.engines, 'local engine')}" if cluster else "Search")
    result = nk.search(train, target, cluster=cluster)
    print(result)
    model = result.best_model
    _section(f"Scores on {counted(len(test), 'held-out row')}", model.evaluate(test))
    _section(
        "Why it predicts what it does for the first of them",
        nk.explain(model, test.iloc[0], method="shapley"),
    )
    _section("The same row by LIME", nk.explain(model, test.iloc[0], features=5))

    names = f", names={options.names!r}" if options.names else ""
    source = f"nk.load({options.file!r}{names})" if options.file else 'nk.example("churn")'
    notebook = _save_notebook(source, target)
    python = _python_command()
    install = "" if find_spec("jupyterlab") else f"{python} -m pip install jupyterlab\n"
    _section("The same in JupyterLab", f"{install}{python} -m jupyterlab {notebook}")
    return 0


def _python_command() -> str:
    """This Python, as the user's shell reads it."""
    if sys.platform != "win32":
        return shlex.quote(sys.executable)
    # PowerShell runs no path in quotes, and a relative one seldom needs them.
    path = Path(sys.executable)
    return subprocess.list2cmdline(
        [f".\\{path.relative_to(Path.cwd())}" if Path.cwd() in path.parents else path]
    )


def _section(title: str, *content: object) -> None:
    print(f"\n== {title} ==", *content, sep="\n", flush=True)


def _save_notebook(source: str, target: str) -> Path:
    """Write the demo as a notebook in the working folder, never over one that the user may have edited."""
    cells = [
        f"import nbkit as nk\n\ndata, target = {source}, {target!r}\nnk.profile(data, target=target)",
        "train, test = nk.split(data, target=target)\nrun = nk.start_search(train, target)\nrun",
        "result = await run\nresult.best_model.evaluate(test)",
        'nk.explain(result.best_model, test.iloc[0], method="shapley")',
        "nk.explain(result.best_model, test.iloc[0])  # The same row by LIME",
    ]
    empty: dict[str, Any] = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    numbered = [empty | {"id": f"cell-{number}", "source": cell} for number, cell in enumerate(cells)]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    text = json.dumps({"cells": numbered, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}, indent=1)
    paths = (Path(f"nbkit-demo{f'-{number}' if number > 1 else ''}.ipynb") for number in itertools.count(1))
    path = next(path for path in paths if not path.exists() or path.read_bytes() == text.encode())
    write_text(path, text)
    return path
