"""The Search panel: set a search up, run it, and look at what each parameter does."""

from collections.abc import Hashable
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.backends.cluster import Cluster
from nbkit.data.columns.targets import infer_task
from nbkit.data.frames import require_frame
from nbkit.errors import InputError, NbkitError, unknown
from nbkit.learners.registry import DEFAULT_LEARNER
from nbkit.preparation.preparer import PrepareLike
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import SearchRun
from nbkit.tuning.sampling.grid import GridLike, grid_lines
from nbkit.ui.html import card, notes
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.live import LiveRun
from nbkit.ui.widgets.panels.data import target_of
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.search_form import SearchForm
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import grid_text

_CHANGED = "The settings have changed since the search below. Press Start to run them."


class SearchPanel(Panel):
    """Choose a learner, a grid, a metric and a stopping rule; start, stop and resume; see the results live.

    Parameters
    ----------
    data : DataFrame, default None
        The raw rows to search on. Without them the panel cannot start a search.
    target : column name, default None
        The column to predict. ``None`` takes the last column.
    grid : dict of lists or path, default None
        The values to try, which fill the editable grid. ``None`` fills in a grid that suits the learner.
    learner : str, default "xgboost"
        The learner that is selected at first.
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
        learner: str = DEFAULT_LEARNER,
        prepare: PrepareLike | None = None,
        cluster: Cluster | int | str | None = None,
    ) -> None:
        target = None if data is None else target_of(data, target)
        lines = [] if grid is None else grid_lines(grid)
        if len(lines) > 1:
            raise InputError("The panel edits one dict of lists. Pass a list of them to nk.start_search.")
        self.form = SearchForm()
        if learner not in self.form.learner.options:
            raise unknown("learner", learner, self.form.learner.options)
        self.form.learner.value = learner
        self.start_button = parts.button("Start", "play", primary=True).add_class("nk-start")
        self.stop_button = parts.button("Stop", "stop").add_class("nk-stop")
        self.resume_button = parts.button("Resume", "forward").add_class("nk-resume")
        self.x, self.y = w.Dropdown().add_class("nk-x"), w.Dropdown().add_class("nk-y")
        self.hint, self._stage = parts.text(), w.VBox()
        self.effect, self.heat_map = parts.ImageBox(385), parts.ImageBox(385).add_class("nk-heat-map")
        pickers = parts.field("The effect of", self.x, 180), parts.field("Heat map against", self.y, 180)
        pictures = parts.row(self.effect, self.heat_map)
        self._afterwards = w.VBox([parts.row(*pickers), pictures], layout={"margin": "10px 0 0"})
        buttons = parts.row(self.start_button, self.stop_button, self.resume_button, self.form.size)
        super().__init__("search", [self.form, buttons, self.hint], [self._stage, self._afterwards])
        self.prepare = prepare if isinstance(prepare, dict | None) else given(prepare, "preparer")
        self.cluster = None if cluster is None else given(cluster, "cluster")
        self.live: LiveRun | None = None
        self._run: Traced | None = None
        self._on(self._start, self.start_button)
        self._on(self._stop, self.stop_button)
        self._on(self._resume, self.resume_button)
        self._on(self._draw, self.x, self.y)
        self._on(lambda: None, *self.form.controls)
        self.use(None if data is None else given(require_frame(data), "data"), target)
        if lines:
            self.form.grid.value = grid_text(lines[0])

    @property
    def run(self) -> SearchRun | None:
        """The latest `SearchRun`."""
        return value_of(self._run)

    @property
    def result(self) -> SearchResult | None:
        """The `SearchResult`, once the search has ended or been stopped."""
        return value_of(self._result)

    @property
    def finished(self) -> Traced | None:
        """The result, if the search ran to its end."""
        return self._result if self._result and self._result.value.is_complete else None

    @property
    def is_busy(self) -> bool:
        return self._is_searching or super().is_busy

    def start(self) -> None:
        """Press Start."""
        self._act(self._start)

    def stop(self) -> None:
        """Press Stop."""
        self._act(self._stop)

    def resume(self) -> None:
        """Press Resume."""
        self._act(self._resume)

    def use(self, table: Traced | None, target: Hashable | None) -> None:
        """Work on another table or target. A search of the old one is stopped and forgotten.

        Parameters
        ----------
        table : Traced or None
            The rows to search on, with the code that made them. ``None`` empties the panel.
        target : column name or None
            The column to predict, from which the task is inferred.
        """
        with self._quietly():
            self._clear()
            self._table, self._target = table, target
            self._settings: dict[str, Any] | None = None
            if table:
                column = table.value[target]
                self.form.set_target(infer_task(column), is_binary=column.nunique() == 2)
        self._refresh()

    def share(self, prepare: dict[str, Any], cluster: Traced | None) -> None:
        """Take the preparation and the engines for the next search.

        Parameters
        ----------
        prepare : dict
            Settings of `Preparer`. An empty dict prepares the rows as the learner needs.
        cluster : Traced or None
            The `Cluster` to run on, with the code that made it. ``None`` lets the search pick.
        """
        if (prepare or None, cluster) != (self.prepare, self.cluster):
            self.prepare, self.cluster = prepare or None, cluster
            self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._run, self._result, *self._plots]

    @property
    def _is_searching(self) -> bool:
        return self._is_open and (self._is_followed or self._jobs.is_pending("start"))

    def _chosen(self) -> dict[str, Any]:
        return self.form.settings() | ({} if self.prepare is None else {"prepare": self.prepare})

    def _is_as_started(self) -> bool:
        try:
            return self._settings == self._chosen()
        except NbkitError:
            return False

    def _update(self) -> None:
        run, is_searching = self.run, self._is_searching
        self.form.update(is_locked=is_searching)
        has_changed = run is not None and not self._is_as_started()
        self.start_button.disabled = is_searching or not self._table
        self.stop_button.disabled = not is_searching or (run is not None and run.state != "running")
        self.resume_button.disabled = is_searching or has_changed or not run or run.state == "finished"
        hint = card(None, notes([_CHANGED])) if has_changed else ""
        self.hint.value = hint if self._table else card(None, subtitle="Load a table first.")
        parts.reveal(self._afterwards, self._result and self._result.value.ranking)

    def _clear(self) -> None:
        self._forget()
        if (run := self.run) and (live := self.live):
            run.stop(wait=False)
            self._jobs.add_cleanup(lambda: _end(run, live))
        self._run, self.live, self._stage.children, self._is_followed = None, None, (), False
        self._result: Traced | None = None
        self._show_plots([])

    def _start(self) -> None:
        if self._is_searching:
            return
        if not (table := self._table):
            raise InputError("Load a table first.")
        settings, target, cluster = self._chosen(), self._target, self.cluster
        grid_lines(settings["grid"])  # Raises for a bad grid, before the shown results are cleared.

        def work() -> Traced:
            options = settings | ({"cluster": cluster} if cluster else {})
            if isinstance(rule := options["stopping"], dict):
                options["stopping"] = NK.call("MedianStopping", **rule)
            return NK.call("start_search", table, target, options.pop("grid"), **options).named("run")

        def show(run: Traced) -> None:
            self._clear()
            self._run, self._settings, self._is_followed = run, settings, True
            self.live = LiveRun(run.value, can_stop=False, on_done=lambda: self._conclude(run))
            self._stage.children = [self.live]
            self._jobs.latest["start"] = job  # `_clear` dropped this job, but its warnings must stay visible.

        job = Job("Planning the search", work, show, discard=lambda run: run.value.stop())
        self._do("start", job)

    def _resume(self) -> None:
        if not self.resume_button.disabled:
            self._start()

    def _stop(self) -> None:
        if self._jobs.is_pending("start"):
            self._jobs.drop("start")
        elif run := self.run:
            run.stop(wait=False)

    def _release(self) -> None:
        if (run := self.run) and self.live:
            _end(run, self.live)

    def _conclude(self, run: Traced) -> None:
        with STATE:
            if run is not self._run:
                return
            self._is_followed = False
            if not run.value.error:  # The live view already shows an error.
                self._do("result", Job("Summing up", lambda: run.call("result").named("result"), self._show))
            self._refresh()

    def _show(self, result: Traced) -> None:
        comment = "The search was stopped early. This code runs it to its end."
        self._result = result if result.value.is_complete else result.noted(comment)
        names = result.value.parameters
        with self._quietly():
            self.x.options = self.y.options = names
            self.x.index, self.y.index, self.y.disabled = 0, min(len(names) - 1, 1), len(names) < 2
        self._draw()

    def _draw(self) -> None:
        result, x, y = self._result, self.x.value, self.y.value
        if not (result and result.value.ranking):
            return

        def work() -> list[tuple[Traced, bytes]]:
            views = [{"x": x}] if x == y else [{"x": x}, {"x": x, "y": y}]
            return [parts.plotted(result, (4.6, 3.2), **view) for view in views]

        self._do("draw", Job("Drawing", work, self._show_plots))

    def _show_plots(self, plots: list[tuple[Traced, bytes]]) -> None:
        self._plots = parts.show_plots([self.effect, self.heat_map], plots)


def _end(run: SearchRun, live: LiveRun) -> None:
    run.stop()
    live.close()
