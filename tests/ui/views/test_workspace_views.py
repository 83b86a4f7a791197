"""Runs, lineage and versions show themselves, with the user's text as text."""

import re
from html.parser import HTMLParser

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.store.lineage import Lineage, Node
from nbkit.ui.views.store.graph_layout import lay_out

NASTY = "<img src=x>$\\x$"


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text():
    workspace = nk.Workspace()

    @nk.step
    def add(name):
        nk.log({name: name, f"{name} table": pd.DataFrame({name: [name]})})
        workspace.datasets.add(name, pd.DataFrame({"a": [1]}), tags=name)
        raise ValueError(name)

    with pytest.raises(ValueError, match="img"):
        add(NASTY)
    version = workspace.datasets.version(NASTY)
    graphs = [add.last_run, workspace.lineage(version)]
    for result in [*graphs, version, workspace.datasets, workspace.runs]:
        page = Page(result)
        assert NASTY in page.text
        assert not page.tags & {"img", "script"}
    for result in graphs:
        assert {"svg", "table"} <= Page(result).tags
        ax = result.plot(Figure().subplots())
        ax.figure.savefig("graph.png")
        assert any("<img src=x>" in text.get_text() for text in ax.texts)


def test_empty_things_show():
    workspace = nk.Workspace()
    assert all(
        "None yet" in Page(part).text for part in (workspace.runs, workspace.models, workspace.datasets)
    )
    assert re.search(r"cache00 bytes", Page(workspace).text)
    (nothing := nk.pipeline(lambda: None))()
    assert "No steps." in Page(nothing.last_run).text
    assert not nothing.last_run.plot().patches


def lineage_of(*links):
    """Node n is a step with this name that comes from the nodes with these numbers."""
    nodes = [
        Node(str(n), "step", name, "", tuple(map(str, parents))) for n, (name, parents) in enumerate(links)
    ]
    return Lineage({node.id: node for node in nodes})


@given(st.lists(st.tuples(st.text("ab", min_size=1), st.sets(st.integers(0, 11), max_size=3)), max_size=12))
def test_boxes_never_overlap_and_edges_cross_none(links):
    layout = lay_out(
        lineage_of(*((name, {p for p in parents if p < n}) for n, (name, parents) in enumerate(links))), {}
    )
    for box in layout.boxes:
        assert all(other.row == box.row - 1 for other in box.above)
        assert 0 <= box.x - box.width / 2 <= box.x + box.width / 2 <= layout.width
        neighbours = [other for other in layout.boxes if other.row == box.row and other is not box]
        assert all(abs(other.x - box.x) > (other.width + box.width) / 2 for other in neighbours)


def test_a_wide_or_a_long_graph_stays_small():
    wide = lineage_of(("read", []), *[("fit", [0])] * 500, ("choose", range(1, 501)))
    assert [box.title for box in lay_out(wide, {}).boxes] == ["read", "fit × 500", "choose"]
    long = lineage_of(("read", []), *(("next", [n]) for n in range(2000)))
    assert "after 1,941 earlier boxes" in Page(long).text
    assert len(long._repr_html_()) < 60_000
