"""Writes the events of calls to the workspace: runs, steps, logs, versions and lineage.

The same events give the same records, whether they happen now, on an engine, or come from the cache.
"""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from nbkit.errors import StorageError, warn
from nbkit.home import workspace_folder
from nbkit.pipelines.calls import Event
from nbkit.store import catalog
from nbkit.store.database import Database, Files
from nbkit.store.lineage import Node, copy_ancestry, origin_of
from nbkit.store.registries import source_node
from nbkit.store.runs import by_label

# Recent rows are made safe from a power cut after so much work, which dwarfs the wait for the disk.
_SYNC_SECONDS, _SYNC_RUNS = 2.0, 2000


class RunRecord:
    """A run that is under way: its rows until the next `flush`, and the node that each value in it came from."""

    def __init__(self, home: Path, name: str, parameters: dict[str, Any]) -> None:
        self.database = Database(home)
        self.origins: dict[str, str] = {}
        self.steps: dict[int, Event] = {}
        self.scores: list[Event] = []
        self.row: Event = {"id": None, "name": name, "status": "running", "started": time.time()}
        self.row.update(
            parameters=json.dumps(parameters), scores="{}", host=socket.gethostname(), pid=os.getpid()
        )
        self._pending: dict[tuple[str, int], Event] = {}
        self._warned: set[str] = set()
        self._start = self._synced = time.perf_counter()

    def put(self, table: str, **row: Any) -> None:
        """Add a row at the next `flush`. Its ``run`` is filled in then. A step's row replaces its earlier one."""
        self._pending[table, row["position"] if table == "steps" else len(self._pending)] = row

    def flush(self) -> None:
        """Write the rows that wait. They then survive a kill, and other processes see them."""
        rows, self._pending, recent, id = self._pending, {}, self.database.recent, self.row["id"]
        with self.tolerant():
            with recent.writing():
                if id is None:
                    recent.put("runs", **self.row)
                    id = recent.execute("SELECT last_insert_rowid()")[0][0]
                for (table, _), row in rows.items():
                    recent.put(table, **row | ({"run": id} if "run" in row else {}))
            is_due = self.row["id"] is None and id % _SYNC_RUNS == 0
            self.row["id"] = id
            if is_due or time.perf_counter() - self._synced > _SYNC_SECONDS:
                self.database.sync()
                self._synced = time.perf_counter()

    def end(self, status: str, error: str | None) -> None:
        """Close the row, with what a listing of runs shows."""
        statuses = [step["status"] for step in self.steps.values()]
        scores = by_label({at: step["name"] for at, step in self.steps.items()}, self.scores)
        self.row.update(status=status, error=error, seconds=time.perf_counter() - self._start)
        self.row.update(ran=statuses.count("ran"), reused=statuses.count("reused"), scores=json.dumps(scores))
        if self.row["id"]:
            self.put("runs", **self.row)
        self.flush()

    @contextmanager
    def tolerant(self, loss: str = "This run is not fully recorded.") -> Iterator[None]:
        """A disk that is full or read-only costs the user a warning, and never the work."""
        try:
            yield
        except StorageError as error:
            if loss not in self._warned:
                self._warned.add(loss)
                warn(f"{loss} {error}")

    def database_at(self, folder: str | None) -> Database:
        """The workspace that an event names."""
        return self.database if folder is None else Database(workspace_folder(folder))


class Recorder:
    """Records one call. With no `header`, it stands for the code outside the run's first call."""

    def __init__(self, run: RunRecord, parent: "Recorder | None" = None, header: Event | None = None) -> None:
        self.run = run
        self._parent = parent
        self._header = header or {}
        # The run's own row stands for its outermost pipeline.
        is_step = parent is not None and (bool(parent._header) or self._header["kind"] == "step")
        self._position = len(run.steps) if is_step else -1
        self._depth: int = parent._depth + (parent._position >= 0) if parent else 0
        self._inputs: dict[str, None] = {}
        self._added_data: list[str] = []
        self._received = {given.get("content") for given in self._header.get("inputs", ())}
        self._made_inside: set[str] = set()
        self._nodes: dict[str, None] = {}

    def begin(self, header: Event) -> "Recorder":
        """Start to record a call that this one makes."""
        child = Recorder(self.run, self, header)
        with self.run.tolerant():
            child._inputs = dict.fromkeys(filter(None, map(self._origin, header["inputs"])))
        child._write_row({"status": "running"})
        return child

    def apply(self, event: Event, files: Files) -> None:
        """Record one thing that the call did."""
        match event["event"]:
            case "source":
                self.run.put("nodes", **(node := source_node(event["name"], event["digest"])).row)
                self._inputs[node.id] = None
            case "found":
                self._inputs[self._version(event["folder"], event["id"])] = None
                self.run.origins[event["content"]] = event["id"]
                self._received.add(event["content"])
            case "add":
                self._add(event, files)
            case "tag":
                catalog.tag(self.run.database_at(event["folder"]), event["id"], event["tag"])
            case "log":
                self._log(event, files)

    def end(self, footer: Event) -> None:
        """Record how the call ended, and where the values that it returned came from."""
        for output in footer["outputs"]:
            origin = self._origin(output) if "version" in output else self._claim(output)
            # An output replaces its inputs among the caller's, except a model that is returned to the pipeline.
            if self._parent and origin and (output["kind"] == "dataset" or self._depth):
                for covered in self._inputs if origin in self._nodes else ():
                    self._parent._inputs.pop(covered, None)
                self._parent._inputs[origin] = None
        if self._position >= 0 and not self._nodes:
            self._node()
        self._write_row(footer)

    def replay(self, call: Event, files: Files) -> "Recorder":
        """Record all but the end of a call that happened on an engine, or earlier."""
        child, is_reused = self.begin(call), call["status"] == "reused"
        inside = {"status": "reused", "reason": f"inside {call['name']}", "seconds": 0, "error": None}
        for event in call["events"]:
            if event["event"] == "call":
                inner = event | inside if is_reused else event
                child.replay(inner, files).end(inner)
            else:  # What an engine added must be stored. What is reused was stored when it ran.
                with self.run.tolerant() if is_reused else nullcontext():
                    child.apply(event, files)
        return child

    def _version(self, folder: str | None, id: str) -> str:
        """The node of a version. The lineage of one from another workspace goes on in this one."""
        with self.run.tolerant():
            copy_ancestry(self.run.database_at(folder), self.run.database, [id])
        return id

    def _origin(self, reference: Event) -> str | None:
        if "version" in reference:
            return self._version(reference["folder"], reference["version"])
        content = reference["content"]
        if content not in self.run.origins:
            # If this call has read anything, its own code is taken to have made the value from that.
            origin = self._node(reference["kind"]) if self._inputs else origin_of(self.run.database, content)
            if origin is None:
                return None
            self.run.origins[content] = origin
        return self.run.origins[content]

    def _claim(self, output: Event) -> str | None:
        """The node that a returned value came from: this call, unless a call inside it made the value."""
        content = output["content"]
        earlier = self.run.origins.get(content)
        if content in self._made_inside:
            return earlier
        if content not in self._received:
            self._note_origin(content, self._node(output["kind"]))
            self.run.put("origins", content=content, node=self.run.origins[content])
        elif set(self._inputs) <= {earlier}:  # Passed on as it was, such as by a check.
            self._note_origin(content, self._node())
        return self.run.origins.get(content)

    def _note_origin(self, content: str, node: str) -> None:
        self.run.origins[content] = node
        recorder: Recorder | None = self
        while recorder:
            recorder._made_inside.add(content)
            recorder = recorder._parent

    def _node(self, making: str = "dataset") -> str:
        """This call so far, as a node. Data that it added counts towards a model, not towards other data."""
        parents = dict.fromkeys([*(self._added_data if making == "model" else []), *self._inputs])
        node = Node.of(self._header["kind"], self._header["name"], self._header["arguments"], parents)
        self.run.put("nodes", **node.row)
        self._nodes[node.id] = None
        return node.id

    def _add(self, event: Event, files: Files) -> None:
        record, target = event["record"], self.run.database_at(event["folder"])
        sources = [Node(*fields[:4]) for fields in event["sources"]]
        for source in sources:
            self.run.put("nodes", **source.row)
        origin = self.run.origins.get(record["content"]) or self._node(record["kind"])
        origins = [origin, *(source.id for source in sources)]
        if self._position >= 0 and not self._nodes:
            self._node()
        self.run.flush()
        copy_ancestry(self.run.database, target, origins)
        catalog.add(target, record, files, origins, self.run.row["id"] if event["folder"] is None else None)
        self._note_origin(record["content"], self._version(event["folder"], record["id"]))
        self._nodes[record["id"]] = None
        if record["kind"] == "dataset":
            self._added_data.append(record["id"])

    def _log(self, event: Event, files: Files) -> None:
        row = {"name": event["name"], "kind": event["kind"], "value": json.dumps(event["value"])}
        with self.run.tolerant():
            if event["kind"] == "score":
                self.run.scores.append({**row, "position": self._position})
            else:
                self.run.flush()  # The file's owner needs its id.
                self.run.database.keep("runs", self.run.row["id"], [event["value"]["file"]], files)
            self.run.put("logs", run=None, position=self._position, **row)

    def _write_row(self, state: Event) -> None:
        if self._position >= 0:
            call = self.run.steps[self._position] = {**self._header, **state, "events": None}
            row = {x: call.get(x) for x in ("name", "arguments", "status", "reason", "seconds", "error")}
            place = {"run": None, "position": self._position, "depth": self._depth}
            self.run.put("steps", **place, **row, nodes=json.dumps(list(self._nodes)))
