"""Places the nodes of a lineage in rows, sources at the top, for SVG and matplotlib alike."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from statistics import fmean

from nbkit.store.lineage import Lineage, Node
from nbkit.ui.colours import BLUE, GREEN, GREY, ORANGE, RED
from nbkit.ui.html import shortened

BOX_HEIGHT = 36
_ROW_HEIGHT, _GAP, _MARGIN = 56, 16, 2
_LONGEST_TEXT = 32
_MOST_ALIKE = 4
_MOST_BOXES = 60
_COLOURS = {"source": GREY, "dataset": BLUE, "model": ORANGE, "step": GREEN, "pipeline": GREEN}
STATUS_COLOURS = {"reused": GREY, "failed": RED, "interrupted": RED, "running": ORANGE}


@dataclass(eq=False)
class Box:
    """One or several like nodes. With no title, it is a point that a long edge passes through."""

    row: int
    title: str = ""
    subtitle: str = ""
    tooltip: str = ""
    colour: str = GREY
    is_code: bool = False
    above: list["Box"] = field(default_factory=list)
    x: float = 0

    @property
    def y(self) -> float:
        return _MARGIN + self.row * _ROW_HEIGHT + BOX_HEIGHT / 2

    @property
    def width(self) -> float:
        return max(8 * len(self.title), 6.2 * len(self.subtitle)) + 26 if self.title else 0


@dataclass
class GraphLayout:
    """Boxes with their places in pixels, and how many earlier ones there was no room for."""

    boxes: list[Box]
    width: float
    height: float
    left_out: int


def lay_out(lineage: Lineage, statuses: Mapping[str, str]) -> GraphLayout:
    """Arrange `lineage`. Steps with a status are coloured by it."""
    boxes = _boxes(lineage.nodes, statuses)
    shown = sorted(boxes, key=lambda box: box.row)[-_MOST_BOXES:]
    top = shown[0].row if shown else 0
    for box in shown:
        box.row -= top
        box.above = [other for other in box.above if other in shown]
    _drop_implied_edges(shown)
    left_out = len(boxes) - len(shown)
    shown += _waypoints(shown)
    _spread(shown)
    width = max((box.x + box.width / 2 for box in shown), default=0) + _MARGIN
    height = max((box.y for box in shown), default=0) + BOX_HEIGHT / 2 + _MARGIN
    return GraphLayout(shown, width, height, left_out)


def _rows(nodes: list[Node]) -> dict[str, int]:
    rows: dict[str, int] = {}
    for node in nodes:
        rows[node.id] = 1 + max((rows[id] for id in node.parents if id in rows), default=-1)
    first_use: dict[str, int] = {}
    for node in reversed(nodes):  # Then each node sinks to just above its first use.
        rows[node.id] = first_use.get(node.id, rows[node.id] + 1) - 1
        for id in node.parents:
            first_use[id] = min(first_use.get(id, rows[node.id]), rows[node.id])
    return rows


def _boxes(nodes: list[Node], statuses: Mapping[str, str]) -> list[Box]:
    rows, alike = _rows(nodes), defaultdict(list)
    for node in nodes:
        alike[rows[node.id], node.kind, None if node.kind == "source" else node.name].append(node)
    box_of = {}
    for (row, *_), group in alike.items():
        group.sort(key=lambda node: (len(node.label), node.label))
        for members in [group] if len(group) > _MOST_ALIKE else [[node] for node in group]:
            box_of.update(dict.fromkeys([node.id for node in members], _box(row, members, statuses)))
    for node in nodes:
        box = box_of[node.id]
        box.above = list(dict.fromkeys([*box.above, *(box_of[id] for id in node.parents if id in box_of)]))
    return list(dict.fromkeys(box_of.values()))


def _box(row: int, members: list[Node], statuses: Mapping[str, str]) -> Box:
    node = members[0]
    is_code = node.kind in ("step", "pipeline")
    states = sorted({statuses[each.id] for each in members if is_code and each.id in statuses})
    colour = STATUS_COLOURS.get(states[0] if states else "", _COLOURS[node.kind])
    name = shortened(node.name, _LONGEST_TEXT)
    if len(members) > 1:
        title = f"{len(members):,} files" if node.kind == "source" else f"{name} × {len(members):,}"
        subtitle = ", ".join(states) or node.kind
    elif is_code:
        details = filter(None, [*states, shortened(node.detail, _LONGEST_TEXT)])
        title, subtitle = name, " · ".join(details) or node.kind
    elif node.kind == "source":
        title, subtitle = shortened(PurePath(node.name).name, _LONGEST_TEXT), "source"
    else:
        title, subtitle = f"{name} {node.detail}", node.kind
    return Box(row, title or "?", subtitle, "\n".join(each.label for each in members[:20]), colour, is_code)


def _drop_implied_edges(boxes: list[Box]) -> None:
    """Transitive reduction: drop each edge whose ends are also joined by a longer path."""
    ancestors: dict[Box, set[Box]] = {}
    for box in boxes:
        indirect = set().union(*(ancestors[other] for other in box.above))
        box.above = [other for other in box.above if other not in indirect]
        ancestors[box] = indirect | set(box.above)


def _waypoints(boxes: list[Box]) -> list[Box]:
    """Give each long edge a place in the rows that it crosses, so that it runs through no box."""
    points: dict[tuple[Box, int], Box] = {}
    for box in boxes:
        for position, start in enumerate(box.above):
            last = start
            for row in range(start.row + 1, box.row):
                last = points.setdefault((start, row), Box(row, above=[last]))
            box.above[position] = last
    return list(points.values())


def _spread(boxes: list[Box]) -> None:
    """Order and centre each row by the mean position of its boxes' parents, so that few edges cross."""
    for row in sorted({box.row for box in boxes}):
        members = [box for box in boxes if box.row == row]
        wanted = {box: fmean(other.x for other in box.above) for box in members if box.above}
        members.sort(key=lambda box: wanted.get(box, float("inf")))
        edge = 0.0
        for box in members:
            box.x = edge + box.width / 2
            edge += box.width + _GAP
        shift = fmean(x - box.x for box, x in wanted.items()) if wanted else 0
        for box in members:
            box.x += shift
    left = min((box.x - box.width / 2 for box in boxes), default=0) - _MARGIN
    for box in boxes:
        box.x -= left
