"""The panels in tabs, each feeding the next, with one button that goes all the way."""

import time
from collections.abc import Callable, Hashable
from operator import attrgetter
from typing import Any, NamedTuple

import ipywidgets as w
import pandas as pd
from markupsafe import Markup

from nbkit.errors import counted, listing
from nbkit.files import PathLike
from nbkit.tuning.result import SearchResult
from nbkit.ui.html import card, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.cluster import ClusterPanel
from nbkit.ui.widgets.panels.data import DataPanel, LoadedTable, SplitTable, checked_start
from nbkit.ui.widgets.panels.explain import ExplainPanel
from nbkit.ui.widgets.panels.model import ModelPanel, Offered
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.predict import PredictPanel
from nbkit.ui.widgets.panels.prepare import PreparePanel
from nbkit.ui.widgets.panels.search import SearchPanel, StartedSearch
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import Traced
from nbkit.ui.widgets.state.unfinished import Unfinished, unfinished_searches

# For each tab, the words on the button below it, and where that leads.
_NEXT = {
    "Data": ("Next: prepare the columns", "Prepare"),
    "Prepare": ("Next: search", "Search"),
    "Cluster": ("Next: search", "Search"),
    "Search": ("Next: see the model", "Model"),
    "Model": ("Next: explain it", "Explain"),
    "Explain": ("Next: score new rows", "Predict"),
    "Predict": ("Next: save the model", "Model"),
}


def workbench(data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> "Workbench":
    """Load, search, evaluate, explain and predict by clicking, and leave with the code.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column, or asks if that is an unlikely target.

    Examples
    --------
    >>> import nbkit as nk
    >>> bench = nk.workbench(nk.example("iris"))
    >>> bench.wait(), len(bench.train)
    (True, 120)
    >>> print(bench.code)
    import nbkit as nk
    ...
    train, test = nk.split(data, 'target')
    >>> bench.close()
    """
    return Workbench(data, target)


def _alias(path: str) -> Any:
    return property(attrgetter(path), doc=f"The same as ``{path}``.")


def _is_of(search: Unfinished, loaded: LoadedTable) -> bool:
    """Whether `search` was of the same table, or of the same file read with other options."""
    source = (search.source or {}).get("source")
    return search.table == loaded.key != "" or bool(loaded.file and loaded.file.source == source)


class _SetAside(NamedTuple):
    """What a change of the data took away. `search` is ``None`` if none had finished."""

    split: SplitTable
    search: StartedSearch | None
    models: Offered


class _Offer(w.HBox):
    """A line above the tabs, with a button to take it up and one to turn it down."""

    def __init__(self, name: str, accept: str, icon: str) -> None:
        self.words = parts.text().add_class("nk-beside")
        self.accept = parts.button(accept, icon, primary=True).add_class("nk-accept")
        self.decline = parts.button("Dismiss").add_class("nk-decline")
        super().__init__([self.words, self.accept, self.decline])
        self.add_class("nk-row").add_class("nk-offer").add_class(f"nk-{name}")

    def show(self, words: str) -> None:
        self.words.value = card(None, words) if words else ""
        parts.reveal(self, words)


class Workbench(Panel):
    """What `workbench` returns. Each result is an attribute, and ``None`` until there is one.

    Parameters
    ----------
    data : DataFrame, path or URL, default None
        The table to start with. A path or URL is read with `load`. ``None`` leaves the choice to the user.
    target : column name, default None
        The column to predict. ``None`` takes the last column, or asks if that is an unlikely target.
    """

    data, target = _alias("data_panel.data"), _alias("data_panel.target")
    train, test, profile = _alias("data_panel.train"), _alias("data_panel.test"), _alias("data_panel.profile")
    prepare, cluster = _alias("prepare_panel.prepare"), _alias("cluster_panel.cluster")
    run, result = _alias("search_panel.run"), _alias("search_panel.result")
    model, evaluation = _alias("model_panel.model"), _alias("model_panel.evaluation")
    explanation = _alias("explain_panel.explanation")
    predictions, drift = _alias("predict_panel.predictions"), _alias("predict_panel.drift")

    def __init__(self, data: pd.DataFrame | PathLike | None = None, target: Hashable | None = None) -> None:
        data = checked_start(data, target)
        self.data_panel, self.prepare_panel, self.cluster_panel = DataPanel(), PreparePanel(), ClusterPanel()
        self.search_panel, self.model_panel = SearchPanel(), ModelPanel()
        self.explain_panel, self.predict_panel = ExplainPanel(), PredictPanel()
        self.panels: dict[str, Panel] = {name: getattr(self, f"{name.lower()}_panel") for name in _NEXT}
        self.tabs = w.Tab(list(self.panels.values()), layout={"margin": "0"})
        for at, name in enumerate(self.panels):
            self.tabs.set_title(at, name)
        self.build_button = parts.button("Build a model", "magic", primary=True).add_class("nk-build")
        self.next_button = parts.button("Next").add_class("nk-next")
        self.resume_offer, self.undo_offer = (
            _Offer("unfinished", "Resume", "forward"),
            _Offer("undo", "Undo", "undo"),
        )
        self.best_offer = _Offer("best-so-far", "Use the best so far", "check")
        form = self.search_panel.form
        self.data_panel.target_row.children += (form.positive, form.budget, self.build_button)
        super().__init__("workbench", [self.resume_offer, self.undo_offer, self.best_offer, self.tabs])
        self._footer.children += (self.next_button,)
        self._pulse.watch(self._footer)
        self._given_target, self._searches = target, list[Unfinished]()
        self._passed_on: dict[str, Any] = {}
        self._set_aside: _SetAside | None = None
        self._resuming: Unfinished | None = None
        self._declined: SearchResult | None = None
        self._is_first_table = True
        self._is_building = self._awaits_model = self._is_passing = self._has_news = False
        self._on(self._build, self.build_button)
        self._on(self._go_on, self.next_button)
        self._on(self._resume, self.resume_offer.accept)
        self._on(self._dismiss, self.resume_offer.decline)
        self._on(self._undo, self.undo_offer.accept)
        self._on(lambda: setattr(self, "_set_aside", None), self.undo_offer.decline)
        self._on(self._take_best, self.best_offer.accept)
        self._on(lambda: setattr(self, "_declined", self.search_panel.best_so_far), self.best_offer.decline)
        self.tabs.observe(lambda _: self._refresh(), "selected_index")
        with STATE:
            for panel in self.panels.values():
                panel._embed(self, self._pass_on)
            self._do("recall", Job("Looking for unfinished searches", unfinished_searches, self._recall))
            self.data_panel.begin_with(data, target)

    @property
    def is_busy(self) -> bool:
        return super().is_busy or any(panel.is_busy for panel in self.panels.values())

    def build(self) -> None:
        """Press "Build a model"."""
        self._act(self._build)

    def traces(self) -> list[Traced | None]:
        """What leads to the model and what was done with it; or else to the search, or to the rows."""
        data = self.data_panel
        if self.model_panel.trained:
            return [*self.model_panel.actions(), *self.explain_panel.traces(), *self.predict_panel.traces()]
        rows = data.split.train if data.split else data.loaded.data if data.loaded else None
        return [self.search_panel.own_search or rows]

    def _summary(self) -> Markup:
        result = self.model_panel._summary() or self.search_panel._summary()
        code = tag("details", tag("summary", "The code"), tag("pre", self.code))
        return result + card(None, code) if result else Markup()

    @property
    def _tab(self) -> str:
        return list(self.panels)[self.tabs.selected_index or 0]

    def _open(self, tab: str) -> None:
        self.tabs.selected_index = list(self.panels).index(tab)

    @property
    def _offered(self) -> Unfinished | None:
        """The unfinished search of these rows, or else of this table; with no table, any that can be loaded."""
        if self._is_building or self.search_panel.is_searching:
            return None
        if self.search_panel.unfinished or not self.data_panel.is_settled:
            return self.search_panel.unfinished
        loaded = self.data_panel.loaded
        return next(
            (each for each in self._searches if (_is_of(each, loaded) if loaded else each.source)), None
        )

    def _next_step(self) -> tuple[str, Callable[[], None] | None]:
        """The words on the button below the tabs, and what it does, if that is possible yet."""
        words, tab = _NEXT[self._tab]
        if not self.data_panel.split:
            first = "Next: choose the target" if self.data_panel.lacks_target else "Next: load a table"
            return (words, None) if self._tab == "Data" else (first, lambda: self._open("Data"))
        if self.search_panel.finished or tab in ("Prepare", "Search"):
            return words, self._show_saving if self._tab == "Predict" else lambda: self._open(tab)
        if self.search_panel.is_searching:
            return (
                (words, None)
                if self._tab == "Search"
                else ("Next: see the search", lambda: self._open("Search"))
            )
        if self.search_panel.best_so_far:
            return "Next: use the best so far", self._take_best
        return "Next: build a model", self._build

    def _update(self) -> None:
        self.next_button.description, step = self._next_step()
        self.next_button.disabled = step is None
        can_build = self.data_panel.split or not self.data_panel.is_settled
        self.build_button.disabled = self._is_building or self.search_panel.is_searching or not can_build
        words = ""
        if search := self._offered:
            begun = time.strftime("%Y-%m-%d at %H:%M", time.localtime(search.started))
            where = f" in {search.title}" if search.title else ""
            words = f"The search for {listing([search.target])}{where}, begun on {begun}, did not finish."
        self.resume_offer.show(words)
        if aside := self._set_aside:
            lost = "model" if aside.search else "search"
            words = f"The data has changed, so the {lost} for {listing([aside.split.target])} was set aside."
        self.undo_offer.show(words if aside else "")
        if (partial := self.search_panel.best_so_far) and partial is not self._declined:
            self.best_offer.show(
                f"The search ended early, with {counted(len(partial.ranking), 'point')} completed."
            )
        else:
            self.best_offer.show("")

    def _go_on(self) -> None:
        if step := self._next_step()[1]:
            step()

    def _show_saving(self) -> None:
        self._open("Model")
        if self.model:
            self.model_panel.sections.choice.value = "Save"

    def _build(self) -> None:
        self._is_building = not self.search_panel.is_searching
        self._pass_on()

    def _take_best(self) -> None:
        self.search_panel.take_best_so_far()
        self._open("Model")

    def _recall(self, searches: list[Unfinished]) -> None:
        self._searches = searches
        self._pass_on()

    def _resume(self) -> None:
        if search := self._offered:
            loaded, is_of_rows = self.data_panel.loaded, search is self.search_panel.unfinished
            self._resuming, self._is_building = search, True
            self._passed_on.pop("settings", None)
            if not (loaded and (is_of_rows or search.table == loaded.key)):
                self.data_panel.reload(search.source or {})
            self._pass_on()

    def _dismiss(self) -> None:
        if search := self._offered:
            search.forget()
            self._searches = [each for each in self._searches if each.rows != search.rows]
            self.search_panel.dismiss()

    def _undo(self) -> None:
        if aside := self._set_aside:
            self._set_aside = None
            self.data_panel.restore(aside.split)
            self.model_panel.restore(aside.models)
            if aside.search:
                self.search_panel.restore(aside.search)

    def _pass_on(self) -> None:
        """Pass each panel's results to the panels after it, until nothing more changes."""
        with STATE:
            self._has_news = True
            if self._is_passing or not self._is_open:
                return
            self._is_passing = True
            try:
                while self._has_news:
                    self._has_news = False
                    self._take_up_settings()
                    self._pass_rows()
                    self._pass_model()
                    self._lead()
            finally:
                self._is_passing = False
            self._refresh()

    def _take_up_settings(self) -> None:
        """The first table gets the choices that its unfinished search had, as does one that is resumed."""
        loaded = self.data_panel.loaded
        if (
            not loaded
            or self._jobs.is_pending("recall")
            or (self._resuming and not self.data_panel.is_settled)
        ):
            return
        target = None if self._given_target is None else str(self._given_target)
        own = [
            each
            for each in self._searches
            if self._is_first_table and each.table == loaded.key != "" and target in (None, each.target)
        ]
        search, self._is_first_table = self._resuming or next(iter(own), None), False
        if search and self._is_new("settings", search):
            self.data_panel.apply(search.settings.get("data", {}))
            self.prepare_panel.apply(search.settings.get("prepare", {}))

    def _pass_rows(self) -> None:
        before, split, search = self._passed_on.get("rows"), self.data_panel.split, self.search_panel
        if self._is_new("lacks target", lacks := self.data_panel.lacks_target) and lacks:
            search.clear_target()
        if self._is_new("rows", split):
            has_better = self._set_aside and self._set_aside.search and not search.last_finished
            if before and search.started and not has_better:
                self._set_aside = _SetAside(before, search.last_finished, self.model_panel.offered)
            self._awaits_model = False
            train, target = (split.train, split.target) if split else (None, None)
            search.use(train, target)
            self.prepare_panel.use(train, target)
            self.model_panel.use(None, split.test if split else None)
        if search.started:  # The user has moved on from the searches of other workbenches.
            self._searches = []
        search.share(self.prepare, self.cluster_panel.engines, self._context(split) if split else {})

    def _context(self, split: SplitTable) -> dict[str, Any]:
        settings = {"data": split.settings, "prepare": parts.settings_of(self.prepare_panel.controls)}
        loaded = split.loaded
        return {"table": loaded.key, "title": loaded.title, "source": loaded.source, "settings": settings}

    def _pass_model(self) -> None:
        split = self.data_panel.split
        test, file = (split.test, split.loaded.file) if split else (None, None)
        if self._is_new("result", result := self.search_panel.finished):
            self.model_panel.use(result, test)
        if self._is_new("model", model := self.model_panel.trained):
            self.explain_panel.use(model, test)
            self.predict_panel.use(model, file.shown_options if file else "", test)
            if model and self._awaits_model and self._tab == "Search":
                self._open("Model")
            self._awaits_model &= model is None

    def _lead(self) -> None:
        """Start the search that was asked for, once the rows are there."""
        if self._is_building and self.data_panel.is_settled and not self._jobs.is_pending("recall"):
            resuming, self._resuming, self._is_building = self._resuming, None, False
            if self.data_panel.split:
                if resuming:
                    self.search_panel.apply(resuming.settings["search"])
                self._awaits_model = True
                self._open("Search")
                self.search_panel.start()

    def _is_new(self, what: str, value: object) -> bool:
        before, self._passed_on[what] = self._passed_on.get(what), value
        return value is not before

    def _release(self) -> None:
        # In reverse, so that the search ends before its engines are stopped.
        for panel in reversed(self.panels.values()):
            panel.close()
