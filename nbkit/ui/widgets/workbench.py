"""The panels in tabs, each feeding the next."""

from operator import attrgetter
from typing import Any

import ipywidgets as w

from nbkit.ui.widgets import parts
from nbkit.ui.widgets.cluster import ClusterPanel
from nbkit.ui.widgets.data import DataPanel
from nbkit.ui.widgets.explain import ExplainPanel
from nbkit.ui.widgets.jobs import STATE
from nbkit.ui.widgets.model import ModelPanel
from nbkit.ui.widgets.panel import Panel
from nbkit.ui.widgets.prepare import PreparePanel
from nbkit.ui.widgets.search import SearchPanel
from nbkit.ui.widgets.traces import Traced


def workbench(data: Any = None, target: Any = None) -> "Workbench":
    """Load, prepare, search, evaluate and explain by clicking, and leave with the code.

    Parameters
    ----------
    data : DataFrame, path or URL, optional
    target : column name, optional
        By default the last column.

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


def _from(path: str) -> Any:
    return property(attrgetter(path), doc=f"The same as ``{path}``.")


class Workbench(Panel):
    """What `workbench` returns. Each result is an attribute, and ``None`` until there is one."""

    data, target = _from("data_panel.data"), _from("data_panel.target")
    train, test, profile = _from("data_panel.train"), _from("data_panel.test"), _from("data_panel.profile")
    prepare, cluster = _from("prepare_panel.prepare"), _from("cluster_panel.cluster")
    run, result = _from("search_panel.run"), _from("search_panel.result")
    model, evaluation = _from("model_panel.model"), _from("model_panel.evaluation")
    explanation = _from("explain_panel.explanation")

    def __init__(self, data: Any = None, target: Any = None) -> None:
        self.data_panel = DataPanel(data, target)
        self.prepare_panel, self.cluster_panel, self.search_panel = (
            PreparePanel(),
            ClusterPanel(),
            SearchPanel(),
        )
        self.model_panel, self.explain_panel = ModelPanel(), ExplainPanel()
        self.panels: dict[str, Panel] = {
            "Data": self.data_panel,
            "Prepare": self.prepare_panel,
            "Cluster": self.cluster_panel,
            "Search": self.search_panel,
            "Model": self.model_panel,
            "Explain": self.explain_panel,
        }
        self.tabs = w.Tab(list(self.panels.values()), titles=list(self.panels), layout={"margin": "0"})
        super().__init__("workbench", [self.tabs])
        self._handed: dict[str, Any] = {}
        with STATE:
            for panel in self.panels.values():
                parts.reveal(panel.code_box, False)
                panel.listeners.append(self._hand_on)
            self._hand_on()

    @property
    def is_busy(self) -> bool:
        return any(panel.is_busy for panel in self.panels.values())

    def traces(self) -> list[Traced | None]:
        # A search brings the lines of the engines that it ran on.
        skipped = self.cluster_panel if self.run else None
        return [each for panel in self.panels.values() if panel is not skipped for each in panel.traces()]

    def _hand_on(self) -> None:
        """Give each panel what the ones before it hold now. That is nothing, once their own input has changed."""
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
        before, self._handed[what] = self._handed.get(what), value
        return value is not before

    def _release(self) -> None:
        # The search must leave the engines before they stop.
        for panel in reversed(self.panels.values()):
            panel.close()
