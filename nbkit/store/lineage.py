"""What came from what: a graph of source files, steps and versions."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from nbkit.display import Plottable
from nbkit.fingerprints.hasher import Hasher
from nbkit.store.database import Database

_ANCESTRY = """
WITH RECURSIVE reached (id) AS (
    SELECT value FROM json_each(?)
    UNION SELECT parent.value FROM reached JOIN nodes USING (id), json_each(nodes.parents) AS parent
) SELECT nodes.* FROM reached JOIN nodes USING (id)
"""


@dataclass(frozen=True)
class Node:
    """A ``"source"``, ``"step"``, ``"pipeline"``, ``"dataset"`` or ``"model"``, and what it came from."""

    id: str
    kind: str
    name: str
    detail: str
    parents: tuple[str, ...] = ()

    @classmethod
    def of(cls, kind: str, name: str, detail: str, parents: Iterable[str] = ()) -> "Node":
        """Make a node whose id follows from the rest, so that a repeated run adds nothing to the graph."""
        fields = (kind, name, detail, tuple(parents))
        return cls(Hasher().fingerprint(fields)[:24], *fields)

    @property
    def row(self) -> dict[str, str]:
        """As the index holds it."""
        return {**vars(self), "parents": json.dumps(self.parents)}

    @property
    def label(self) -> str:
        """The name, with the number of a version or the arguments of a step."""
        if self.kind in ("dataset", "model"):
            return f"{self.name} {self.detail}"
        return self.name if self.kind == "source" or not self.detail else f"{self.name}({self.detail})"


def save_nodes(database: Database, nodes: Iterable[Node]) -> None:
    """Store nodes, in place of any with the same ids."""
    with database.writing():
        for node in nodes:
            database.put("nodes", **node.row)


def ancestry(database: Database, ids: Iterable[str]) -> dict[str, Node]:
    """The nodes with these ids, and all that they came from, nearest first."""
    rows = database.execute(_ANCESTRY, json.dumps(list(ids)))
    return {row["id"]: Node(**{**row, "parents": tuple(json.loads(row["parents"]))}) for row in rows}


def copy_ancestry(source: Database, target: Database, ids: list[str]) -> None:
    """Let a lineage go on in another workspace."""
    if source.folder != target.folder:
        known = ancestry(target, ids)
        save_nodes(target, [node for id, node in ancestry(source, ids).items() if id not in known])


def origin_of(database: Database, content: str) -> str | None:
    """The node that last produced the frame, array or model with this fingerprint."""
    rows = database.newest("SELECT node FROM origins WHERE content = ?", content)
    return next((row["node"] for row in rows), None)


def nearest_datasets(nodes: dict[str, Node], ids: Iterable[str]) -> list[str]:
    """The data versions that `ids` are, or reach without passing through another data version."""
    reached = list(dict.fromkeys(ids))
    seen = set(reached)
    for id in reached:
        if id in nodes and nodes[id].kind != "dataset":
            fresh = [parent for parent in nodes[id].parents if parent not in seen]
            seen.update(fresh)
            reached += fresh
    return [id for id in reached if id in nodes and nodes[id].kind == "dataset"]


def in_order(nodes: dict[str, Node], ids: Iterable[str]) -> list[str]:
    """`ids` and all that they came from, each just before the first that came from it."""
    order, seen = [], set()
    pending = [(id, False) for id in reversed(list(ids))]
    while pending:
        id, is_ready = pending.pop()
        if is_ready:
            order.append(id)
        elif id in nodes and id not in seen:
            seen.add(id)
            pending += [(id, True), *((parent, False) for parent in reversed(nodes[id].parents))]
    return order


class Lineage(Plottable):
    """Where something came from, sources first. It shows as a graph and a table.

    Attributes
    ----------
    nodes
        The files, steps and versions, each after those that it came from.
    """

    _view = "store.lineage"

    def __init__(self, nodes: dict[str, Node]) -> None:
        self.nodes = [nodes[id] for id in in_order(nodes, nodes)]

    @property
    def sources(self) -> list[str]:
        """The files and URLs that were read."""
        return list(dict.fromkeys(node.name for node in self.nodes if node.kind == "source"))

    def to_frame(self) -> pd.DataFrame:
        """A row per node: ``kind``, ``name``, ``detail``, and ``from``, the labels of what it came from."""
        labels = {node.id: node.label for node in self.nodes}
        rows = [
            (node.kind, node.name, node.detail, [labels[id] for id in node.parents if id in labels])
            for node in self.nodes
        ]
        return pd.DataFrame(rows, columns=["kind", "name", "detail", "from"])

    def __repr__(self) -> str:
        lines = [f"  {node.kind:<8} {node.label}" for node in self.nodes]
        return "\n".join([f"Lineage of {self.nodes[-1].label}" if self.nodes else "Empty lineage", *lines])
