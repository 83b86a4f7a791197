"""The live view of a run: progress, time left, a leaderboard, learning curves, and Stop."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure

from nbkit.errors import in_words
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import BackgroundRun
from nbkit.tuning.trial import LEARNER
from nbkit.ui.html import card, notes, png_uri, tag
from nbkit.ui.plots import png
from nbkit.ui.views.tuning.run import html, status_line, troubles
from nbkit.ui.views.tuning.search_result import leaderboard
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.frontend.exchange import Pulse
from nbkit.ui.widgets.frontend.saving import SavedOutput, view_of
from nbkit.ui.widgets.state.jobs import STATE

_TICK_SECONDS = 0.5
# Drawing competes with the engines for a core, so it gets at most this share of the time.
_DRAWING_SHARE = 0.03
_ENDED_VIEWS_KEPT = 20
_ended_views: deque["_CellView"] = deque()


class LiveRun(w.VBox):
    """Shows one run at a time.

    Without `can_stop` there is no Stop button, and `hint` may say how to stop. All text passes through `reword`.
    """

    def __init__(self, can_stop: bool = True, hint: str = "", reword: Callable[[str], str] = str) -> None:
        self.bar = w.FloatProgress(max=1, layout={"width": "130px", "flex": "none", "margin": "0 12px 0 0"})
        self.status = w.HTML(layout={"flex": "0 1 auto", "margin": "0"}).add_class("nk-status")
        self.stop_button = parts.button("Stop", "stop", layout={"margin": "0 12px 0 0"}).add_class("nk-halt")
        self.stop_button.on_click(self._stop)
        parts.reveal(self.stop_button, can_stop)
        self.troubles = parts.text().add_class("nk-troubles")
        self.table = parts.text().add_class("nk-leaderboard")
        self.picture = parts.ImageBox(640).add_class("nk-curves")
        # Stop comes before the text, whose length changes, so that it stays under the pointer.
        top = w.HBox([self.stop_button, self.bar, self.status], layout={"align_items": "center"})
        super().__init__([top, self.troubles, self.table, self.picture])
        self.add_class("nk-live")
        self.run: BackgroundRun[Any] | None = None
        self._hint, self._reword = hint, reword
        self._threads: list[threading.Thread] = []

    def use(self, run: BackgroundRun[Any] | None) -> None:
        """Turn to another run. The last one goes on, but is no longer followed."""
        with STATE:
            self.run, self.table.value = run, ""
            self.picture.show(None)
            parts.reveal(self, run)
            if run:
                self._show_status(run)

    def follow(self, run: BackgroundRun[Any], on_done: Callable[[], None]) -> None:
        """Turn to `run`, and follow it from a thread that ends with it."""

        def follow_to_end() -> None:
            try:
                self._keep_up(run)
                if run is self.run:
                    for show in (self._show_status, self._show_table, self._show_picture):
                        show(run)
            finally:
                # Even if a drawing failed, `on_done` must be called at the run's end.
                while run is self.run and not run.wait(_TICK_SECONDS):
                    pass
                if run is self.run:
                    on_done()

        self.use(run)
        self._threads = [each for each in self._threads if each.is_alive()]
        self._threads.append(threading.Thread(target=follow_to_end, name="nbkit-live", daemon=True))
        self._threads[-1].start()

    def _keep_up(self, run: BackgroundRun[Any]) -> None:
        """Redraw for as long as `run` is under way and in use."""
        due = {self._show_table: 0.0, self._show_picture: 0.0}
        costs = dict.fromkeys(due, 0.0)
        while not run.wait(_TICK_SECONDS) and run is self.run:
            self._show_status(run)
            for show, when in due.items():
                if time.monotonic() >= when:
                    began = time.thread_time()
                    show(run)
                    # The first drawing loads fonts, so one slow turn alone must not delay the next.
                    before, costs[show] = costs[show], time.thread_time() - began
                    due[show] = time.monotonic() + min(before, costs[show]) / _DRAWING_SHARE

    def close(self) -> None:
        """Stop following and free the parts. The run goes on."""
        self.run = None
        for thread in self._threads:
            if thread is not threading.current_thread():
                thread.join()
        parts.close_parts(self)
        super().close()

    def _stop(self, _: Any) -> None:
        if run := self.run:
            run.stop(wait=False)
            self._show_status(run)

    def _show_status(self, run: BackgroundRun[Any]) -> None:
        state, lines = run.state, troubles(run)
        line = status_line(run) + (f" · {self._hint}" if self._hint and state == "running" else "")
        problem = tag("div", in_words(error), class_="nk-error") if (error := run.error) else None
        with STATE:
            if run is self.run:
                self.bar.value = run.progress.share
                styles = {"finished": "success", "stopped": "warning", "failed": "danger"}
                self.bar.bar_style, self.stop_button.disabled = styles.get(state, ""), state != "running"
                self.status.value = card(None, line)
                self.troubles.value = (
                    self._reword(card(None, problem, notes(lines))) if lines or problem else ""
                )

    def _show_table(self, run: BackgroundRun[Any]) -> None:
        result = run.snapshot()
        is_brief = isinstance(result, SearchResult) and not run.done
        table = self._reword(card(None, leaderboard(result)) if is_brief else result._repr_html_())
        with STATE:
            if run is self.run:
                self.table.value = table

    def _show_picture(self, run: BackgroundRun[Any]) -> None:
        picture = overview(run.snapshot())
        with STATE:
            if run is self.run:
                self.picture.show(picture)


def overview(result: Any) -> bytes | None:
    """A search's usual plot, if it has anything to show yet."""
    if not (isinstance(result, SearchResult) and any(outcome.curve for outcome in result.outcomes)):
        return None
    if LEARNER in result.parameters and not result.ranking:  # Several learners show only as whole scores.
        return None
    figure = Figure(figsize=(6.4, 3.1))
    # Fixed margins halve the time that a layout engine would take.
    result.plot(figure.add_axes((0.12, 0.19, 0.86, 0.7)))
    return png(figure, dpi=120)


def _static(run: BackgroundRun[Any], picture: bytes | None = None) -> Markup:
    """What a saved notebook shows, since a widget needs a kernel."""
    if not picture:
        return html(run)
    image = tag("img", src=png_uri(picture), width=640, alt="The points' scores", class_="nk-picture")
    return html(run) + parts.DARK_PICTURES + image


class _CellView(w.VBox):
    """A live view as a cell's output, which turns into plain output when the run ends."""

    def __init__(self, run: BackgroundRun[Any], live: LiveRun) -> None:
        self._setup, self.pulse, self._outcome = parts.page_setup(), Pulse(), parts.text()
        self._live, self._saved = live, SavedOutput()
        super().__init__([self._setup, self.pulse, live, self._outcome])
        self.add_class("nk-box")
        self.pulse.disabled = False
        self.pulse.watch(self)
        live.use(run)
        self._saved.show(view_of(self) | self._saved.data(repr(run), _static(run)))

    def end(self, run: BackgroundRun[Any], is_blank: bool = False) -> None:
        page = _static(run, None if is_blank else self._live.picture.value)
        data = self._saved.data(repr(run), page)
        self._saved.update({"text/plain": ""} if is_blank else data)
        # A page that was reloaded misses that update, and goes on showing this widget.
        self._outcome.value = page + self._saved.carrier(data)
        self.children, self.pulse.disabled = [self._setup, self.pulse, self._outcome], True
        self._live.close()
        _ended_views.append(self)
        if len(_ended_views) > _ENDED_VIEWS_KEPT:
            parts.close_parts(oldest := _ended_views.popleft())
            oldest.close()


def show_live(run: BackgroundRun[Any]) -> None:
    """Display a live widget that turns into plain output when the run ends."""
    if run.done:
        display({"text/plain": repr(run), "text/html": str(_static(run, overview(run.snapshot())))}, raw=True)
        return
    live = LiveRun()
    live.follow(run, partial(_CellView(run, live).end, run))


def watch_live(run: BackgroundRun[Any]) -> None:
    """Display progress while a cell blocks. After an interrupt, the results so far stay in its place."""
    live = LiveRun(can_stop=False, hint="interrupt the kernel to stop")
    view = _CellView(run, live)
    # Drawing stays off this thread: an interrupt that lands in one of matplotlib's finalizers is lost.
    live.follow(run, on_done=lambda: None)
    try:
        while not run.wait(_TICK_SECONDS):
            view.pulse.resend()  # A busy kernel does not hear the page ask.
    finally:
        run.stop()
        view.end(run, is_blank=run.state == "finished")
