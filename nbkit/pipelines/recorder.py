"""Writes the events of calls to the workspace: runs, steps, logs, versions and lineage.

The same events give the same records, whether they happen now, on an engine, or come from the cache.
"""

import itertools
import json
import os
import socket
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nbkit.home import workspace_folder
from nbkit.pipelines.calls import Event
from nbkit.store import catalog
from nbkit.store.database import Database, Files
from nbkit.store.lineage import Node, copy_ancestry, origin_of, save_nodes
from nbkit.store.registries import source_node
from nbkit.store.runs import logged


class RunRecord:
    """The row of a run that is under way, and the node that each frame, array and model in it came from."""

    def __init__(self, home: Path, name: str, parameters: dict[str, Any]) -> None:
        self.database = Database(home)
        self.origins: dict[str, str] = {}
        self.positions = itertools.count()
        self._start = time.perf_counter()
        with self.database.writing():
            row = {"name": name, "status": "running", "started": time.time(), "scores": "{}"}
            process = {"host": socket.gethostname(), "pid": os.getpid()}
            self.database.put("runs", **row, **process, parameters=json.dumps(parameters))
            self.id: int = self.database.execute("SELECT last_insert_rowid()")[0][0]

    def end(self, status: str, error: str | None) -> None:
        """Close the row, with what a listing of runs shows."""
        count = "(SELECT count(*) FROM steps WHERE run = runs.id AND steps.status = '{}')"
        with self.database.writing():
            scores = json.dumps(logged(self.database, self.id, "score"))
            self.database.execute(
                f"UPDATE runs SET status = ?, error = ?, seconds = ?, scores = ?, "
                f"ran = {count.format('ran')}, reused = {count.format('reused')} WHERE id = ?",
                *(status, error, time.perf_counter() - self._start, scores, self.id),
            )

    def database_of(self, event: Event) -> Database:
        """The workspace that an event concerns."""
        return self.database if event["folder"] is None else Database(workspace_folder(event["folder"]))


class Recorder:
    """Records one call. With no `header`, it stands for the code outside the run's first call."""

    def __init__(self, run: RunRecord, parent: "Recorder | None" = None, header: Event | None = None) -> None:
        self.run = run
        self._database = run.database
        self._parent = parent
        self._header = header or {}
        # The run's own row stands for its outermost pipeline.
        is_step = parent is not None and (bool(parent._header) or self._header["kind"] == "step")
        self._position = next(run.positions) if is_step else -1
        self._depth: int = parent._depth + (parent._position >= 0) if parent else 0
        self._inputs: dict[str, None] = {}
        self._added_data: list[str] = []
        self._received = {given.get("content") for given in self._header.get("inputs", ())}
        self._made_inside: set[str] = set()
        self._nodes: dict[str, None] = {}

    def begin(self, header: Event) -> "Recorder":
        """Start to record a call that this one makes."""
        child = Recorder(self.run, self, header)
        with self._database.writing():
            child._inputs = dict.fromkeys(filter(None, map(self._origin, header["inputs"])))
            child._write_row({"status": "running"})
        return child

    def apply(self, event: Event, files: Files) -> None:
        """Record one thing that the call did."""
        match event["event"]:
            case "source":
                save_nodes(self._database, [node := source_node(event["name"], event["digest"])])
                self._inputs[node.id] = None
            case "found":
                copy_ancestry(self.run.database_of(event), self._database, [event["id"]])
                self._inputs[event["id"]] = None
                self.run.origins[event["content"]] = event["id"]
                self._received.add(event["content"])
            case "add":
                self._add(event, files)
            case "tag":
                catalog.tag(self.run.database_of(event), event["id"], event["tag"])
            case "log":
                self._log(event, files)

    def end(self, footer: Event) -> None:
        """Record how the call ended, and where the values that it returned came from."""
        with self._database.writing():
            for output in footer["outputs"]:
                origin = self._origin(output) if "version" in output else self._claim(output)
                # An output becomes an input of the caller, except a model that is returned to the pipeline.
                if self._parent and origin and (output["kind"] == "dataset" or self._depth):
                    self._parent._feed(origin, covered=self._inputs if origin in self._nodes else ())
            if self._position >= 0 and not self._nodes:
                self._node()
            self._write_row(footer)

    def replay(self, call: Event, files: Files, reused_with: str | None = None) -> None:
        """Record a whole call that happened on an engine, or earlier."""
        if reused_with:
            call = call | {"status": "reused", "reason": f"inside {reused_with}", "seconds": 0, "error": None}
        with self._database.writing():
            child = self.begin(call)
            for event in call["events"]:
                if event["event"] == "call":
                    child.replay(event, files, call["name"] if call["status"] == "reused" else None)
                else:
                    child.apply(event, files)
            child.end(call)

    def _origin(self, reference: Event) -> str | None:
        if "version" in reference:
            copy_ancestry(self.run.database_of(reference), self._database, [reference["version"]])
            return str(reference["version"])
        content = reference["content"]
        if content not in self.run.origins:
            # If this call has read anything, its own code is taken to have made the value from that.
            origin = self._node(reference["kind"]) if self._inputs else origin_of(self._database, content)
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
            self._database.put("origins", content=content, node=self.run.origins[content])
        elif set(self._inputs) <= {earlier}:  # Passed on as it was, such as by a check.
            self._note_origin(content, self._node())
        return self.run.origins.get(content)

    def _note_origin(self, content: str, node: str) -> None:
        self.run.origins[content] = node
        recorder: Recorder | None = self
        while recorder:
            recorder._made_inside.add(content)
            recorder = recorder._parent

    def _feed(self, node: str, covered: Iterable[str]) -> None:
        """Add `node` to this call's inputs, in place of the `covered` ones, which it came from."""
        for earlier in covered:
            self._inputs.pop(earlier, None)
        self._inputs[node] = None

    def _node(self, making: str = "dataset") -> str:
        """This call so far, as a node. Data that it added counts towards a model, not towards other data."""
        parents = dict.fromkeys([*(self._added_data if making == "model" else []), *self._inputs])
        node = Node.of(self._header["kind"], self._header["name"], self._header["arguments"], parents)
        save_nodes(self._database, [node])
        self._nodes[node.id] = None
        return node.id

    def _add(self, event: Event, files: Files) -> None:
        record, target = event["record"], self.run.database_of(event)
        sources = [Node(*fields[:4]) for fields in event["sources"]]
        with self._database.writing():
            save_nodes(self._database, sources)
            origin = self.run.origins.get(record["content"]) or self._node(record["kind"])
            origins = [origin, *(source.id for source in sources)]
            if self._position >= 0 and not self._nodes:
                self._node()
        copy_ancestry(self._database, target, origins)
        catalog.add(target, record, files, origins, self.run.id if event["folder"] is None else None)
        copy_ancestry(target, self._database, [record["id"]])
        self._note_origin(record["content"], record["id"])
        self._nodes[record["id"]] = None
        if record["kind"] == "dataset":
            self._added_data.append(record["id"])

    def _log(self, event: Event, files: Files) -> None:
        row = {"name": event["name"], "kind": event["kind"], "value": json.dumps(event["value"])}
        with self._database.writing():
            if event["kind"] != "score":
                self._database.keep("runs", self.run.id, [event["value"]["file"]], files)
            self._database.put("logs", run=self.run.id, position=self._position, **row)

    def _write_row(self, state: Event) -> None:
        if self._position >= 0:
            call = {**self._header, **state}
            fields = ("name", "arguments", "status", "reason", "seconds", "error")
            row = {field: call.get(field) for field in fields}
            place = {"run": self.run.id, "position": self._position, "depth": self._depth}
            self._database.put("steps", **place, **row, nodes=json.dumps(list(self._nodes)))
