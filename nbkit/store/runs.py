"""`Workspace.runs`: what pipelines and steps did, why, and what they logged."""

from __future__ import annotations

import builtins
import json
import socket
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd
import psutil

from nbkit.display import Displayable, Plottable
from nbkit.errors import FormatError, InputError, counted, is_whole, unknown
from nbkit.store.access import current_access
from nbkit.store.contents import from_file
from nbkit.store.database import Content, Database, local_time
from nbkit.store.lineage import Lineage, Node, ancestry, in_order

_COLUMNS = ["name", "status", "started", "seconds", "ran", "reused"]


class MissingRunError(InputError, IndexError):
    """A position at which there is no run."""


@dataclass(frozen=True)
class Picture:
    """A logged figure. It shows itself in a notebook, and `png` holds its bytes."""

    png: bytes

    def _repr_png_(self) -> bytes:
        return self.png

    def __repr__(self) -> str:
        return "<logged figure>"


def status_of(row: sqlite3.Row) -> str:
    """A run's status. One whose process is gone was killed before it could say so."""
    is_here = row["status"] == "running" and row["host"] == socket.gethostname()
    return "interrupted" if is_here and not psutil.pid_exists(row["pid"]) else row["status"]


def logged(database: Database, run: int, kind: str) -> dict[str, Any]:
    """What a run logged of one kind, by name."""
    names = dict(map(tuple, database.execute("SELECT position, name FROM steps WHERE run = ?", run)))
    return by_label(
        names, database.execute("SELECT * FROM logs WHERE run = ? AND kind = ? ORDER BY rowid", run, kind)
    )


def by_label(names: dict[int, str], rows: Sequence[Any]) -> dict[str, Any]:
    """The last value logged under each name. If several calls used a name, each puts its label first."""
    if not rows:
        return {}
    totals, seen, labels = Counter(names.values()), Counter[str](), {}
    for position, name in sorted(names.items()):
        labels[position] = f"{name}[{seen[name]}]." if totals[name] > 1 else f"{name}."
        seen[name] += 1
    values = {(row["position"], row["name"]): json.loads(row["value"]) for row in rows}
    users = Counter(name for _, name in values)
    return {
        (labels.get(position, "") if users[name] > 1 else "") + name: value
        for (position, name), value in values.items()
    }


class Run(Plottable):
    """One call of a pipeline, or of a step outside any pipeline. It shows as a table and a graph.

    Attributes
    ----------
    id : int
        Counts the workspace's runs, from 1.
    name : str
        The name of the pipeline or step.
    started : datetime
        When it began, in local time.
    seconds : float or None
        How long it took, once it has ended.
    status : str
        ``"running"``, ``"completed"``, ``"failed"`` or ``"interrupted"``.
    parameters : dict
        The arguments: numbers and short texts as they are, and a few words for the rest.
    error : str or None
        The exception that ended it, as text.
    """

    _view = "store.pipeline_run"

    def __init__(self, database: Database, row: sqlite3.Row) -> None:
        self._database = database
        self.id: int = row["id"]
        self.name: str = row["name"]
        self.status = status_of(row)
        self.started = local_time(row["started"])
        self.seconds: float | None = row["seconds"]
        self.parameters: dict[str, Any] = json.loads(row["parameters"])
        self.error: str | None = row["error"]

    @cached_property
    def _steps(self) -> list[dict[str, Any]]:
        rows = self._database.execute("SELECT * FROM steps WHERE run = ? ORDER BY position", self.id)
        unfinished = "running" if self.status == "running" else "interrupted"
        return [{**row, "status": unfinished} if row["status"] == "running" else dict(row) for row in rows]

    def to_frame(self) -> pd.DataFrame:
        """A row per step: ``step``, ``arguments``, ``status``, ``reason``, ``seconds``, ``error``, ``depth``.

        The status is ``ran``, ``reused``, ``failed``, ``running`` or ``interrupted``. The depth is 0 unless
        another step made the call.
        """
        columns = ["name", "arguments", "status", "reason", "seconds", "error", "depth"]
        return pd.DataFrame(self._steps, columns=columns).rename(columns={"name": "step"})

    @property
    def steps(self) -> pd.DataFrame:
        """The same as `to_frame`."""
        return self.to_frame()

    @property
    def scores(self) -> dict[str, Any]:
        """The logged numbers and texts."""
        return logged(self._database, self.id, "score")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The logged tables."""
        return {name: from_file(value, content) for name, value, content in self._files("table")}

    @property
    def figures(self) -> dict[str, Picture]:
        """The logged figures."""
        return {name: Picture(bytes(content)) for name, _, content in self._files("figure")}

    def graph(self) -> tuple[Lineage, dict[str, str]]:
        """The steps with the files and versions around them, and the status of each step's node."""
        statuses = {node: step["status"] for step in self._steps for node in json.loads(step["nodes"])}
        nodes = ancestry(self._database, statuses)
        for step in self._steps:
            _link_to_added(nodes, json.loads(step["nodes"]))
        return Lineage(nodes), statuses

    def _files(self, kind: str) -> Iterator[tuple[str, Any, Content]]:
        for name, value in logged(self._database, self.id, kind).items():
            try:
                yield name, value, self._database.read(value["file"])
            except FormatError as error:
                raise FormatError(f"The {kind} {name!r} of run {self.id} is damaged: {error}.") from error

    def __repr__(self) -> str:
        width = max((2 * step["depth"] + len(step["name"]) for step in self._steps), default=0)
        lines = [
            f"  {'  ' * step['depth'] + step['name']:<{width}}  {step['status']:<6}  "
            f"{step['error'] or step['reason']}"
            for step in self._steps
        ]
        return "\n".join([f"Run {self.id} of {self.name}: {self.status}", *lines])


class Runs(Displayable):
    """The runs of a workspace, oldest first. ``runs[-1]`` is the latest."""

    _view = "store.pipeline_runs"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @property
    def _database(self) -> Database:
        return current_access().database(self._folder)

    def get(self, run: int | str | None = None) -> Run:
        """Return one run.

        Parameters
        ----------
        run : int or str, default None
            A run's id, or a pipeline's name for its latest run. ``None`` gives the latest run of all.
        """
        database = self._database
        key = int(run) if isinstance(run, Integral) else run
        condition = "id = ?" if isinstance(key, int) else "?1 IS NULL OR name = ?1"
        if not isinstance(key, int | str | None):
            raise InputError(f"A run is named by its id or its pipeline's name, not {run!r}.")
        if rows := database.execute(f"SELECT * FROM runs WHERE {condition} ORDER BY id DESC LIMIT 1", key):
            return Run(database, rows[0])
        if isinstance(key, str):
            names = [row["name"] for row in database.execute("SELECT DISTINCT name FROM runs")]
            raise unknown("pipeline", key, names)
        wanted = "run" if key is None else f"run {key}"
        raise InputError(f"There is no {wanted} in {self._folder}. See runs.list().")

    def list(self, name: str | None = None) -> pd.DataFrame:
        """Return a row per run, by id, with a column for each parameter and each score.

        Parameters
        ----------
        name : str, default None
            List only the runs of this pipeline.
        """
        if name is not None:
            self.get(name)
        rows = self._database.execute("SELECT * FROM runs WHERE ?1 IS NULL OR name = ?1 ORDER BY id", name)
        return _table(rows)

    def to_frame(self) -> pd.DataFrame:
        """A row per run."""
        return self.list()

    def compare(self, *runs: Run | int | str | Sequence[Run | int | str]) -> pd.DataFrame:
        """Set runs side by side, a column each.

        Parameters
        ----------
        *runs : Run, int, str, or lists of those
            The runs, their ids, or the names of pipelines for their latest runs. With none, the last two.
        """
        given: builtins.list[Any] = []
        for run in runs:
            given += run if isinstance(run, builtins.list | tuple) else [run]
        ids = [run.id if isinstance(run, Run) else self.get(run).id for run in given] or self._ids()[-2:]
        rows = [row for id in ids for row in self._database.execute("SELECT * FROM runs WHERE id = ?", id)]
        return _table(rows).astype(object).T

    def _ids(self) -> builtins.list[int]:
        return [row["id"] for row in self._database.execute("SELECT id FROM runs ORDER BY id")]

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM runs")[0][0])

    def __getitem__(self, position: int) -> Run:
        ids = self._ids()
        if not is_whole(position, -len(ids), len(ids) - 1):
            raise MissingRunError(
                f"There is no run at position {position!r} among {counted(len(ids), 'run')}. "
                "runs[-1] is the latest, and runs.get takes an id or a pipeline's name."
            )
        return self.get(ids[position])

    def __iter__(self) -> Iterator[Run]:
        database = self._database
        return (Run(database, row) for row in database.execute("SELECT * FROM runs ORDER BY id"))

    def _fingerprint_content_(self) -> str:
        return str(self._folder)

    def __repr__(self) -> str:
        frame = self.list()
        return f"{counted(len(frame), 'run')}\n{frame.tail(20).to_string()}" if len(frame) else "No runs yet."


def _link_to_added(nodes: dict[str, Node], ids: list[str]) -> None:
    """A model's lineage leads to the step that trained it. A run also shows the step that registered it."""
    for id in ids[1:]:
        if id in nodes and nodes[id].kind == "model" and id not in in_order(nodes, ids[:1]):
            nodes[id] = replace(nodes[id], parents=tuple(dict.fromkeys([*nodes[id].parents, ids[0]])))


def _table(rows: list[sqlite3.Row]) -> pd.DataFrame:
    index = pd.Index([row["id"] for row in rows], dtype="int64", name="run")
    fixed = [
        (row["name"], status_of(row), local_time(row["started"]), row["seconds"], row["ran"], row["reused"])
        for row in rows
    ]
    frame = pd.DataFrame(fixed, index=index, columns=_COLUMNS)
    for field, prefix in (("parameters", "param"), ("scores", "score")):
        part = pd.DataFrame([json.loads(row[field]) for row in rows], index=index)
        part.columns = [f"{prefix}.{name}" if name in frame else name for name in part]
        frame = pd.concat([frame, part], axis=1)
    return frame
