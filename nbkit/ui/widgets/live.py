"""The live view of a run: progress, time left, a leaderboard, learning curves, and Stop."""

import threading
import time
from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure

from nbkit.errors import in_words
from nbkit.tuning.result import SearchResult
from nbkit.tuning.run import BackgroundRun
from nbkit.ui.html import card, notes, png_uri, tag
from nbkit.ui.plots import png
from nbkit.ui.views.tuning.run import html, status_line, troubles
from nbkit.ui.views.tuning.search_result import leaderboard
from nbkit.ui.widgets.frontend import parts

_TICK_SECONDS = 0.5
# Drawing competes with the engines for a core, so it gets at most this share of the time.
_DRAWING_SHARE = 0.03


class LiveRun(ipywidgets.VBox):
    """Follows `run` from a thread that ends with the run, or when the widget is closed.

    Without `can_stop` there is no Stop button. `hint` then says how to stop.
    """

    def __init__(
        self,
        run: BackgroundRun[Any],
        can_stop: bool = True,
        hint: str = "",
        on_done: Callable[[], None] = lambda: None,
    ) -> None:
        self.run = run
        self.bar = ipywidgets.FloatProgress(max=1, layout={"width": "150px", "flex": "none"})
        self.status = ipywidgets.HTML(layout={"flex": "0 1 auto", "margin": "0 12px"}).add_class("nk-status")
        self.stop_button = parts.button("Stop", "stop").add_class("nk-halt")
        self.stop_button.layout.margin = "0"
        self.stop_button.on_click(self._stop)
        parts.reveal(self.stop_button, can_stop)
        self.troubles = parts.text().add_class("nk-troubles")
        self.table = parts.text().add_class("nk-leaderboard")
        self.picture = parts.ImageBox(640).add_class("nk-curves")
        # Stop comes before the text, whose length changes, so that it stays under the pointer.
        self.bar.layout.margin = f"0 0 0 {12 * can_stop}px"
        top = ipywidgets.HBox([self.stop_button, self.bar, self.status], layout={"align_items": "center"})
        super().__init__([parts.style_sheet(), top, self.troubles, self.table, self.picture])
        self.add_class("nk-box").add_class("nk-live")
        self._hint, self._on_done = hint, on_done
        self._closing = threading.Event()
        self._show_status()
        self._thread = threading.Thread(target=self._follow, name="nbkit-live", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop following and free the parts. The run goes on."""
        if self._closing.is_set():
            return
        self._closing.set()
        if self._thread is not threading.current_thread():
            self._thread.join()
        parts.close_parts(self)
        super().close()

    def __repr__(self) -> str:
        return repr(self.run)

    def _stop(self, _: Any) -> None:
        self.run.stop(wait=False)
        self._show_status()

    def _follow(self) -> None:
        due = {self._show_table: 0.0, self._show_picture: 0.0}
        costs = dict.fromkeys(due, 0.0)
        is_over = False
        try:
            while not (is_over or self._closing.is_set()):
                is_over = self.run.wait(_TICK_SECONDS)
                self._show_status()
                for show, when in due.items():
                    if (is_over or time.monotonic() >= when) and not self._closing.is_set():
                        began = time.thread_time()
                        show(self.run.snapshot())
                        # The first drawing loads fonts, so one slow turn alone must not delay the next.
                        before, costs[show] = costs[show], time.thread_time() - began
                        due[show] = time.monotonic() + min(before, costs[show]) / _DRAWING_SHARE
        finally:
            # Even if a drawing failed, wait for the run's end, so that `on_done` is still called.
            while not (is_over or self._closing.is_set()):
                is_over = self.run.wait(_TICK_SECONDS)
            if is_over:
                self._on_done()

    def _show_status(self) -> None:
        state = self.run.state
        self.bar.value = self.run.progress.share
        self.bar.bar_style = {"finished": "success", "stopped": "warning", "failed": "danger"}.get(state, "")
        self.stop_button.disabled = state != "running"
        line = status_line(self.run) + (f" · {self._hint}" if self._hint and state == "running" else "")
        problem = tag("div", in_words(error), class_="nk-error") if (error := self.run.error) else None
        self.status.value = card(None, tag("div", line), problem)
        self.troubles.value = card(None, notes(lines)) if (lines := troubles(self.run)) else ""

    def _show_table(self, result: Any) -> None:
        is_brief = isinstance(result, SearchResult) and not self.run.done
        self.table.value = card(None, leaderboard(result)) if is_brief else result._repr_html_()

    def _show_picture(self, result: Any) -> None:
        self.picture.show(_picture(result))


def _picture(result: Any) -> bytes | None:
    if not (isinstance(result, SearchResult) and any(outcome.curve for outcome in result.outcomes)):
        return None
    figure = Figure(figsize=(6.4, 3.1))
    # Fixed margins halve the time that a layout engine would take.
    result.plot(figure.add_axes((0.12, 0.15, 0.86, 0.74)))
    return png(figure, dpi=120)


def _static_output(run: BackgroundRun[Any], picture: bytes | None = None) -> dict[str, str]:
    """What a saved notebook shows, since a widget needs a kernel."""
    page = html(run)
    if picture:
        page += tag("style", Markup(parts.DARK_PICTURES))
        page += tag("img", src=png_uri(picture), width=640, alt="The points' scores", class_="nk-picture")
    return {"text/plain": repr(run), "text/html": str(page)}


def show_live(run: BackgroundRun[Any]) -> None:
    """Display a live widget that turns into plain output when the run ends."""
    if run.done:
        display(_static_output(run, _picture(run.snapshot())), raw=True)
        return
    shown = threading.Event()

    def freeze() -> None:
        shown.wait()
        handle.update(_static_output(run, live.picture.value), raw=True)
        live.close()

    live = LiveRun(run, on_done=freeze)
    handle = display({**live._repr_mimebundle_(), **_static_output(run)}, raw=True, display_id=True)
    shown.set()


def watch_live(run: BackgroundRun[Any]) -> None:
    """Display progress while a cell blocks. After an interrupt, the results so far stay in its place."""
    live = LiveRun(run, can_stop=False, hint="interrupt the kernel to stop")
    handle = display(live, display_id=True)
    try:
        run.wait()
    finally:
        run.stop()
        handle.update({"text/plain": ""} if run.state == "finished" else _static_output(run), raw=True)
        live.close()
