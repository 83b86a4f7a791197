"""Draws a lineage, as inline SVG or on matplotlib axes. Data has square corners, and code round ones."""

from collections.abc import Mapping
from typing import Any

from markupsafe import Markup

from nbkit.errors import counted
from nbkit.store.lineage import Lineage
from nbkit.ui.colours import GREY
from nbkit.ui.html import join, soft, tag
from nbkit.ui.views.store.graph_layout import BOX_HEIGHT, Box, lay_out

_ARROW = 5


def beside_graph(lineage: Lineage, statuses: Mapping[str, str], *parts: object) -> Markup:
    """The graph, with `parts` to its right, or under it on a narrow page."""
    layout = lay_out(lineage, statuses)
    shapes = [_edge(start, box) for box in layout.boxes for start in box.above]
    shapes += [_shape(box) for box in layout.boxes if box.title]
    size = {"width": f"{layout.width:.0f}", "height": f"{layout.height:.0f}"}
    picture = tag("svg", *shapes, **size, role="img", aria_label="Lineage graph", style="max-width:none")
    earlier = counted(layout.left_out, "earlier box", "earlier boxes")
    note = soft(f"… after {earlier}" if layout.left_out else None)
    graph = tag("div", note, picture) if layout.boxes else None
    style = "display:flex;flex-wrap:wrap;gap:8px 28px;align-items:flex-start;margin-top:8px"
    return tag("div", graph, tag("div", *parts, style="flex:1 1 420px;min-width:0"), style=style)


def _ends(start: Box, end: Box) -> tuple[float, float, float, float]:
    """Where an edge leaves `start` and meets `end`. Edges into one box arrive side by side."""
    reach = max(0, end.width / 2 - BOX_HEIGHT / 2)
    arrival = end.x + max(-reach, min(reach, (start.x - end.x) / 3))
    return start.x, start.y + BOX_HEIGHT / 2, arrival, end.y - BOX_HEIGHT / 2


def _edge(start: Box, end: Box) -> Markup:
    x0, y0, x1, y1 = (round(value) for value in _ends(start, end))
    tip = y1 - _ARROW if end.title else y1
    middle = (y0 + tip) / 2
    path = f"M{x0} {y0}C{x0} {middle} {x1} {middle} {x1} {tip}" + ("" if end.title else f"v{BOX_HEIGHT}")
    head = tag("path", d=f"M{x1 - 3.5} {tip}h7l-3.5 {_ARROW}z", fill=GREY) if end.title else None
    return join([tag("path", d=path, fill="none", stroke=GREY, stroke_width=1.2), head])


def _shape(box: Box) -> Markup:
    place = {"x": round(box.x - box.width / 2), "y": box.y - BOX_HEIGHT / 2, "width": round(box.width)}
    paint = {"fill": box.colour, "fill_opacity": 0.16, "stroke": box.colour, "stroke_width": 1.2}
    frame = tag("rect", **place, height=BOX_HEIGHT, rx=BOX_HEIGHT / 2 if box.is_code else 3, **paint)
    centred = {"text_anchor": "middle", "fill": "currentColor"}
    title = tag("text", box.title, x=round(box.x), y=box.y - 2, **centred, font_size=12, font_weight=600)
    below = tag("text", box.subtitle, x=round(box.x), y=box.y + 11, **centred, font_size=10.5, opacity=0.72)
    return tag("g", tag("title", box.tooltip), frame, title, below)


def draw(lineage: Lineage, statuses: Mapping[str, str], ax: Any) -> Any:
    """Draw the same graph on matplotlib axes."""
    from matplotlib.colors import to_rgba
    from matplotlib.patches import FancyBboxPatch

    from nbkit.ui.plots import axes, literal

    layout = lay_out(lineage, statuses)
    ax = axes(ax, (max(layout.width / 96, 1) + 0.2, max(layout.height / 96, 0.5) + 0.2))
    ax.set(xlim=(0, layout.width), ylim=(layout.height, 0), aspect="equal")
    ax.set_axis_off()
    room = ax.get_position(original=True).size * ax.figure.bbox.size / ax.figure.dpi * 96
    points = 9 * min(1, *(1.2 * room / (layout.width, layout.height)))
    for box in layout.boxes:
        for start in box.above:
            x0, y0, x1, y1 = _ends(start, box)
            style = {"arrowstyle": "-|>" if box.title else "-", "color": GREY, "shrinkA": 0, "shrinkB": 0}
            ax.annotate("", (x1, y1), (x0, y0), arrowprops=style, fontsize=points)
        left, top = box.x - box.width / 2, box.y - BOX_HEIGHT / 2
        if not box.title:
            ax.plot([box.x] * 2, [top, top + BOX_HEIGHT], color=GREY, linewidth=1)
            continue
        corners = f"round,pad=0,rounding_size={BOX_HEIGHT / 2 if box.is_code else 3}"
        paint: dict[str, Any] = {"facecolor": to_rgba(box.colour, 0.16), "edgecolor": box.colour}
        ax.add_patch(FancyBboxPatch((left, top), box.width, BOX_HEIGHT, boxstyle=corners, **paint))
        ax.text(box.x, box.y - 2, literal(box.title, 60), ha="center", size=points * 0.95, weight="bold")
        ax.text(box.x, box.y + 11, literal(box.subtitle, 60), ha="center", size=points * 0.8, alpha=0.72)
    return ax
