"""Where something came from."""

from typing import Any

from markupsafe import Markup

from nbkit.store.lineage import Lineage
from nbkit.ui.html import card, frame_table
from nbkit.ui.views.store.graph import beside_graph, draw


def html(lineage: Lineage) -> Markup:
    rows = frame_table(lineage.to_frame().drop(columns="from"), limit=40)
    return card(repr(lineage).partition("\n")[0], beside_graph(lineage, {}, rows))


def plot(lineage: Lineage, ax: Any) -> Any:
    return draw(lineage, {}, ax)
