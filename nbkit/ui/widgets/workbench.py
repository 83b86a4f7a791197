"""The panels in tabs, each feeding the next."""

from collections.abc import Hashable
from operator import attrgetter
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.files import PathLike
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.cluster import ClusterPanel
from nbkit.ui.widgets.panels.data import DataPanel
from nbkit.ui.widgets.panels.explain import ExplainPanel
from nbkit.ui.widgets.panels.model import ModelPanel
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.prepare import PreparePanel
from nbkit.ui.widgets.panels.search import SearchPanel
from nbkit.ui.widgets.state.jobs import STATE
from nbkit.ui.widgets.state.traces import Traced


def workbench(data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> "Workbench":
    """Load, prepare, search, evaluate and explain by clicking, and leave with the code.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column.

    Examples
    --------
    >>> import nbkit as nk
    >>> bench = nk.workbench(nk.example("iris"))
    >>> bench.wait(), len(bench.train)
    (True, 120)
    >>> print(bench.code)
    import nbkit as nk
    ...
    train, test = nk.split(data, 'target', test_size=0.2)
    ...
    >>> bench.close()
    """
    return Workbench(data, target)


def _alias(path: str) -> Any:
    return property(attrgetter(path), doc=f"The same as ``{path}``.")


class Workbench(Panel):
    """What `workbench` returns. Each result is an attribute, and ``None`` until there is one.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column.
    """

    data, target = _alias("data_panel.data"), _alias("data_panel.target")
    train, test, profile = _alias("data_panel.train"), _alias("data_panel.test"), _alias("data_panel.profile")
    prepare, cluster = _alias("prepare_panel.prepare"), _alias("cluster_panel.cluster")
    run, result = _alias("search_panel.run"), _alias("search_panel.result")
    model, evaluation = _alias("model_panel.model"), _alias("model_panel.evaluation")
    explanation = _alias("explain_panel.explanation")

    def __init__(self, data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> None:
        self.data_panel = DataPanel(data, target)
        self.prepare_panel, self.cluster_panel = PreparePanel(), ClusterPanel()
        self.search_panel, self.model_panel, self.explain_panel = SearchPanel(), ModelPanel(), ExplainPanel()
        self.panels: dict[str, Panel] = {
            "Data": self.data_panel,
            "Prepare": self.prepare_panel,
            "Cluster": self.cluster_panel,
            "Search": self.search_panel,
            "Model": self.model_panel,
            "Explain": self.explain_panel,
        }
        self.tabs = w.Tab(list(self.panels.values()), layout={"margin": "0"})
        for position, title in enumerate(self.panels):
            self.tabs.set_title(position, title)
        super().__init__("workbench", [self.tabs])
        self._propagated: dict[str, Any] = {}
        with STATE:
            for panel in self.panels.values():
                parts.reveal(panel.code_box, False)
                panel.listeners.append(self._propagate)
            self._propagate()

    @property
    def is_busy(self) -> bool:
        return any(panel.is_busy for panel in self.panels.values())

    def traces(self) -> list[Traced | None]:
        # A search's code already starts the cluster that it ran on, which may not be the panel's current one.
        skipped = self.cluster_panel if self.run else None
        return [each for panel in self.panels.values() if panel is not skipped for each in panel.traces()]

    def _propagate(self) -> None:
        """Pass each panel's results to the panels after it. A result that was cleared clears those panels too."""
        with STATE:
            if not self._is_open:
                return
            train, test = self.data_panel.halves or (None, None)
            if self._is_new("table", train):
                self.search_panel.use(train, self.target)
                self.prepare_panel.use(train, self.target)
            self.search_panel.share(self.prepare, self.cluster_panel.engines)
            if self._is_new("result", self.search_panel.finished):
                self.model_panel.use(self.search_panel.finished, test)
            if self._is_new("model", self.model_panel.trained):
                self.explain_panel.use(self.model_panel.trained, test)
            self._refresh()

    def _is_new(self, what: str, value: Traced | None) -> bool:
        before, self._propagated[what] = self._propagated.get(what), value
        return value is not before

    def _release(self) -> None:
        # In reverse, so that the search ends before its engines are stopped.
        for panel in reversed(self.panels.values()):
            panel.close()
