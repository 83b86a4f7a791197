"""The Search panel: set a search up, run it, and look at what it and earlier searches found."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import ipywidgets as w
import pandas as pd
from markupsafe import Markup

from nbkit.backends.cluster import Cluster
from nbkit.data.frames import require_frame
from nbkit.errors import InputError, NbkitError, SearchError, unknown
from nbkit.preparation.preparer import PrepareLike
from nbkit.store.workspace import Workspace
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import SearchRun
from nbkit.tuning.sampling.grid import GridLike, grid_lines
from nbkit.ui.html import card, cell_text, notes, shortened
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.live import LiveRun, overview
from nbkit.ui.widgets.panels.data import NO_TABLE, target_of
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.search_form import SearchForm
from nbkit.ui.widgets.panels.search_plots import ParameterPlots
from nbkit.ui.widgets.state.default_target import doubt_about_last
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import grid_text
from nbkit.ui.widgets.state.unfinished import Unfinished, key_of, unfinished_searches
from nbkit.ui.widgets.state.wording import for_panel

_CHANGED = "The settings have changed since the search below. Press Start to run them."
_KEPT = "The last search that gave a model is kept, with that model."
_UNFINISHED = "A search of these rows did not finish. Resume goes on from where it stood, with its settings."
_PAST_LISTED = 50


@dataclass(frozen=True, eq=False)
class StartedSearch:
    """A `run`, the `settings` that the form gave for it, and the call that it stands for."""

    run: SearchRun
    settings: dict[str, Any]
    note: Unfinished
    arguments: tuple[Any, ...]
    options: dict[str, Any]

    def traced(self, result: SearchResult | None = None) -> Traced:
        """The blocking call that gives the same result. How far a budget gets depends on the clock."""
        options, comment = dict(self.options), ""
        if result and not result.is_complete:
            comment = (
                "The search was stopped early. This code runs it to its end, and may find another winner."
            )
        elif result and "budget" in options:
            comment = f"budget={options.pop('budget')} had time for this many trials."
            options["trials"] = result.trials
        call = NK.written(result, "search", *self.arguments, **options)
        return (call.noted(comment) if comment else call).named("result")


class SearchPanel(Panel):
    """Search with a time budget or a grid; start, stop and resume; see the results live, and past ones.

    Parameters
    ----------
    data : DataFrame, default None
        The raw rows to search on. Without them the panel cannot start a search.
    target : column name, default None
        The column to predict. ``None`` takes the last column, unless that is an unlikely target.
    grid : dict of lists or path, default None
        The values to try, which fill the editable grid. ``None`` fills in a grid that suits the `learner`.
    learner : str, default None
        The learner that is selected at first. With neither a grid nor a learner, the search has no grid.
    prepare : Preparer, dict or bool, default None
        How each fold's rows are prepared, as for `search`. ``None`` prepares them as the learner needs.
    cluster : Cluster, int or "serial", default None
        Where the fits run, as for `search`. ``None`` picks this process or local engines by the work's size.

    Examples
    --------
    >>> import nbkit as nk
    >>> panel = nk.SearchPanel(nk.example("iris"), "target", {"C": [0.01, 100]}, learner="linear")
    >>> panel.start()
    >>> panel.wait(), panel.result.best_params
    (True, {'C': 100})
    """

    def __init__(
        self,
        data: pd.DataFrame | None = None,
        target: Hashable | None = None,
        grid: GridLike | None = None,
        *,
        learner: str | None = None,
        prepare: PrepareLike | None = None,
        cluster: Cluster | int | str | None = None,
    ) -> None:
        if data is not None and target is None and (doubt := doubt_about_last(require_frame(data))):
            raise InputError(f"{doubt} Pass the column to predict as target=.")
        target = None if data is None else target_of(data, target)
        lines = [] if grid is None else grid_lines(grid)
        if len(lines) > 1:
            raise InputError("The panel edits one dict of lists. Pass a list of them to nk.start_search.")
        self.form = SearchForm()
        if learner is not None and learner not in (
            known := [name for _, name in self.form.learner.options[1:]]
        ):
            raise unknown("learner", learner, known)
        self.start_button = parts.button("Start", "play", primary=True).add_class("nk-start")
        self.stop_button = parts.button("Stop", "stop").add_class("nk-stop")
        self.resume_button = parts.button("Resume", "forward").add_class("nk-resume")
        self.live, self.plots = LiveRun(can_stop=False, reword=for_panel), ParameterPlots()
        self.past = w.Dropdown().add_class("nk-past")
        self.hint, self.past_report, self._past_picture = parts.text(), parts.text(), parts.ImageBox()
        past = w.VBox(
            [parts.row(parts.field("Search", self.past, 300, True)), self.past_report, self._past_picture]
        )
        self.sections = parts.Sections({"This search": w.VBox([self.hint, self.live]), "Past searches": past})
        buttons = parts.row(self.start_button, self.stop_button, self.resume_button, self.form.size)
        self._setup = w.VBox([self.form, buttons])
        super().__init__("search", [self._setup], [self.sections, self.plots])
        self.plots.connect(self)
        self.prepare = prepare if isinstance(prepare, dict | None) else given(prepare, "preparer")
        self.cluster = None if cluster is None else given(cluster, "cluster")
        self._context: dict[str, Any] = {}
        self.started: StartedSearch | None = None
        self.finished: Traced | None = None
        self.last_finished: StartedSearch | None = None
        self._past: Traced | None = None
        self._on(self._start, self.start_button)
        self._on(self._stop, self.stop_button)
        self._on(self._resume, self.resume_button)
        self._on(self._turn, self.sections.choice)
        self._on(self._open_past, self.past)
        self._on(lambda: setattr(self.form.plan, "value", "grid"), self.form.grid)
        self._on(lambda: None, *self.form.controls.values())
        self._has_own_settings = bool(lines or learner)
        with STATE:
            self.use(None if data is None else given(require_frame(data), "data"), target)
            if self._has_own_settings:
                typed = grid_text(lines[0]) if lines else None
                self.apply({"plan": "a grid of my own", "learner": learner, "grid": typed})

    @property
    def run(self) -> SearchRun | None:
        """The latest `SearchRun`."""
        return self.started.run if self.started else None

    @property
    def result(self) -> SearchResult | None:
        """The `SearchResult`, once the search has ended or been stopped. A failed one leaves the last."""
        return value_of(self._result)

    @property
    def is_searching(self) -> bool:
        """Whether a search is under way."""
        return self._is_open and (self._is_followed or self._jobs.is_pending("start"))

    @property
    def best_so_far(self) -> SearchResult | None:
        """The `result` of a search that ended early with a completed point, until `take_best_so_far`."""
        result = self.result
        is_partial = self._result is not self.finished and not self.is_searching
        return result if result and is_partial and result.ranking else None

    @property
    def is_busy(self) -> bool:
        return self.is_searching or super().is_busy

    def start(self) -> None:
        """Press Start."""
        self._act(self._start)

    def stop(self) -> None:
        """Press Stop."""
        self._act(self._stop)

    def resume(self) -> None:
        """Press Resume."""
        self._act(self._resume)

    def take_best_so_far(self) -> None:
        """Let the `best_so_far` stand for a finished search. It can still be resumed."""
        with STATE:
            if self.best_so_far:
                self.finished, self.last_finished = self._result, self.started
            self._refresh()

    def use(self, table: Traced | None, target: Hashable | None) -> None:
        """Work on another table or target. A search of the old one is stopped.

        Parameters
        ----------
        table : Traced or None
            The rows to search on, with the code that made them. ``None`` empties the panel.
        target : column name or None
            The column to predict, from which the task is inferred.
        """

        def recall() -> Unfinished | None:
            searches = unfinished_searches()
            rows = searches and key_of(value_of(table), target)
            return next((each for each in searches if each.rows == rows), None)

        with self._quietly():
            self._forget()
            self._leave_run()
            self._table, self._target = table, target
            self.finished = self.last_finished = None
            self.unfinished: Unfinished | None = None
            if table:
                self.form.set_target(table.value, target)
                self._do("recall", Job("Looking for an unfinished search", recall, self._offer))
        self._refresh()

    def clear_target(self) -> None:
        """Take the last target's classes out of the form, while a table has no target."""
        with self._quietly():
            self.form.clear_target()
        self._refresh()

    def share(self, prepare: dict[str, Any], cluster: Traced | None, context: dict[str, Any]) -> None:
        """Take what other panels have chosen for the next search.

        Parameters
        ----------
        prepare : dict
            Settings of `Preparer`. An empty dict prepares the rows as the learner needs.
        cluster : Traced or None
            The `Cluster` to run on, with the code that made it. ``None`` lets the search pick.
        context : dict
            What to write down beside the form's settings, so that another kernel can resume.
        """
        self._context = context
        if (prepare or None, cluster) != (self.prepare, self.cluster):
            self.prepare, self.cluster = prepare or None, cluster
            self._refresh()

    def apply(self, settings: dict[str, Any]) -> None:
        """Fill in the form.

        Parameters
        ----------
        settings : dict
            What its controls are to show, by their names.
        """
        with self._quietly():
            self.form.apply(settings)
        self._refresh()

    def restore(self, started: StartedSearch) -> None:
        """Show an earlier search of these rows again.

        Parameters
        ----------
        started : StartedSearch
            An earlier value of `last_finished`.
        """
        self._jobs.drop("recall")
        self.last_finished = started
        self._follow(started)
        self.apply(started.note.settings["search"])

    def dismiss(self) -> None:
        """Forget the `unfinished` search. Its fits stay in the journal."""
        if self.unfinished:
            self.unfinished.forget()
        self.unfinished = None
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._past if self._is_in_past else self.own_search, *self.plots.calls]

    @property
    def own_search(self) -> Traced | None:
        """The `result`, or the search under way, with its code."""
        return self._result or (self.started.traced() if self.started else None)

    @property
    def _is_in_past(self) -> bool:
        return self.sections.choice.index == 1

    def _summary(self) -> Markup:
        return Markup(self.live.table.value if self.run and self.run.done else "")

    def _chosen(self) -> dict[str, Any]:
        return self.form.settings() | ({} if self.prepare is None else {"prepare": self.prepare})

    def _is_as_started(self) -> bool:
        try:
            return self.started is not None and self.started.settings == self._chosen()
        except NbkitError:
            return False

    def _update(self) -> None:
        run, is_searching = self.run, self.is_searching
        self.form.update(is_locked=is_searching)
        self.sections.update()
        parts.reveal(self._setup, self._table)
        is_as_started = self._is_as_started()
        is_over = run is not None and (run.state == "finished" or isinstance(run.error, SearchError))
        self.start_button.disabled = is_searching or not self._table
        self.stop_button.disabled = not is_searching or (run is not None and run.state != "running")
        self.resume_button.disabled = is_searching or is_over or not (is_as_started or self.unfinished)
        is_cut_short = not is_searching and run is not None and run.state != "finished"
        hints = {
            _CHANGED: run and not is_as_started,
            _UNFINISHED: self.unfinished and not is_searching,
            _KEPT: self.finished and is_cut_short and self.started is not self.last_finished,
        }
        if lines := [line for line, holds in hints.items() if holds]:
            self.hint.value = card(None, notes(lines))
        elif run or is_searching:
            self.hint.value = ""
        else:
            self.hint.value = parts.invitation("Press Start to find a model." if self._table else NO_TABLE)

    def _offer(self, unfinished: Unfinished | None) -> None:
        if unfinished and not (self.started or self.is_searching):
            self.unfinished = unfinished
            if not self._has_own_settings:
                self.apply(unfinished.settings["search"])

    def _leave_run(self) -> None:
        if run := self.run:
            run.stop(wait=False)
            self._jobs.add_cleanup(run.stop)
        self.started, self._is_followed = None, False
        self._result: Traced | None = None
        self._jobs.drop("result")
        self.live.use(None)
        self.sections.choice.index = 0
        self.plots.use(None)

    def _start(self) -> None:
        if self.is_searching:
            return
        if not (table := self._table):
            raise InputError(NO_TABLE)
        settings, target, cluster, context = self._chosen(), self._target, self.cluster, dict(self._context)
        context["settings"] = context.get("settings", {}) | {"search": parts.settings_of(self.form.controls)}

        def work() -> StartedSearch:
            options = settings | ({"cluster": cluster} if cluster else {})
            if isinstance(rule := options.get("stopping"), dict):
                options["stopping"] = NK.call("MedianStopping", **rule)
            arguments = (table, target, *([options.pop("grid")] if "grid" in options else []))
            note = Unfinished(key_of(table.value, target), str(target), time.time(), **context)
            run = NK.call("start_search", *arguments, **options).value
            note.keep()
            return StartedSearch(run, settings, note, arguments, options)

        job = Job("Planning the search", work, self._follow, lambda each: each.run.stop(), is_command=True)
        self._do("start", job)

    def _follow(self, started: StartedSearch) -> None:
        with self._quietly():
            self._leave_run()
            self.started, self.unfinished, self._is_followed = started, None, True
            self.live.follow(started.run, on_done=lambda: self._conclude(started))

    def _resume(self) -> None:
        if not self.resume_button.disabled:
            if self.unfinished:
                self.apply(self.unfinished.settings["search"])
            self._start()

    def _stop(self) -> None:
        if self._jobs.is_pending("start"):
            self._jobs.drop("start")
        elif run := self.run:
            run.stop(wait=False)

    def _leave(self, cluster: Cluster) -> Callable[[], None]:
        if not (self.started and value_of(self.started.options.get("cluster")) is cluster):
            if value_of(self.cluster) is cluster:
                self._jobs.drop("start")
            return super()._leave(cluster)
        self._act(self._stop)
        return self.started.run.stop

    def _release(self) -> None:
        if run := self.run:
            run.stop()

    def _conclude(self, started: StartedSearch) -> None:
        run = started.run

        def sum_up() -> Traced | None:
            if run.state == "finished" or isinstance(run.error, SearchError):
                started.note.forget()
            # The live view shows the error. What was fitted before a cluster was lost still counts.
            result = run.snapshot() if run.error else run.result()
            return None if isinstance(run.error, SearchError) else started.traced(result)

        def show(result: Traced | None) -> None:
            if run.state == "finished" or started is self.last_finished:
                self.finished, self.last_finished = result, started
            self._result = result or self.finished
            if not self._is_in_past:
                self.plots.use(result)

        with STATE:
            if started is self.started:
                self._is_followed = False
                self._do("result", Job("Summing up", sum_up, show))

    def _turn(self) -> None:
        self._jobs.drop("list", "past")
        is_own = not self._is_in_past and self.run and not isinstance(self.run.error, SearchError)
        self.plots.use(self._result if is_own else None)
        if self._is_in_past:
            self._do("list", Job("Listing past searches", _past_searches, self._list_past))

    def _list_past(self, searches: list[tuple[str, int]]) -> None:
        with self._quietly():
            self.past.options = searches
            self.past.index = 0 if searches else None
            parts.reveal(self.past, searches)
        self._open_past()

    def _open_past(self) -> None:
        def work() -> tuple[Traced, str, bytes | None]:
            result = NK.call("Workspace").attribute("searches").call("get", number).named("past")
            return result, for_panel(result.value._repr_html_()), overview(result.value)

        def show(opened: tuple[Traced, str, bytes | None]) -> None:
            self._past, self.past_report.value, picture = opened
            self._past_picture.show(picture)
            self.plots.use(self._past)

        if (number := self.past.value) is None:
            self.past_report.value = parts.invitation("None yet. Each search is listed here when it ends.")
        else:
            self._do("past", Job("Opening the search", work, show))


def _past_searches() -> list[tuple[str, int]]:
    """A line and the id for each of the workspace's latest searches."""
    searches = Workspace().searches.list().tail(_PAST_LISTED).iloc[::-1]
    return [
        (
            f"{each.started:%Y-%m-%d %H:%M} · {shortened(each.target, 24)} in {shortened(each.data, 30)} · "
            f"{each.metric} {cell_text(each.score)}{'' if each.status == 'finished' else ', ' + each.status}",
            int(each.Index),
        )
        for each in searches.itertuples()
    ]
