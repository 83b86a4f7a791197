"""Keeps the kernel and the page in step, where the stock messages between them would not."""

import threading
from collections.abc import Callable
from typing import Any

import ipywidgets as w
from IPython import get_ipython

from nbkit.progress import in_notebook
from nbkit.ui.widgets.frontend import parts


def current_request() -> dict[str, Any]:
    """The message that the kernel is handling; empty outside a notebook."""
    return get_ipython().kernel.get_parent("shell") if in_notebook() else {}


class RoundTrip(w.Box):
    """Holds a click back until the page has sent all that was typed before it.

    While the kernel is busy, the page sends a box's first letter and keeps the rest until that has been
    handled. A click is sent at once, and so overtakes them. A number that the page echoes comes after them.
    """

    def __init__(self) -> None:
        super().__init__(layout={"display": "none"})
        self._sent, self._echo = w.IntText(1), w.IntText(0)
        self._link = w.jsdlink((self._sent, "value"), (self._echo, "value"))
        self._waiting: list[tuple[int, Callable[[], None]]] = []
        self._echo.observe(self._hear, "value")

    def then(self, action: Callable[[], None]) -> None:
        """Call `action` after the trip; or at once if the click is Python's own, or the page never echoes."""
        is_click = current_request().get("header", {}).get("msg_type") == "comm_msg"
        if not (is_click and self._echo.value):
            action()
            return
        self._waiting.append((self._sent.value + 1, action))
        self._sent.value += 1

    def close(self) -> None:
        for part in (self._link, self._sent, self._echo):
            parts.close_parts(part)
            part.close()
        super().close()

    def _hear(self, _: Any) -> None:
        while self._waiting and self._waiting[0][0] <= self._echo.value:
            self._waiting.pop(0)[1]()


class Pulse(w.Checkbox):
    """Sends again what threads have changed, for front ends such as Colab, which show only answers.

    While it is enabled, page.js toggles it whenever its box has stood still for a second.
    """

    def __init__(self) -> None:
        super().__init__(disabled=True, layout={"display": "none"})
        self.add_class("nk-pulse")
        self._changed: dict[tuple[Any, str], None] = {}
        self.observe(lambda _: self.resend(), "value")

    def watch(self, box: Any) -> None:
        """Note from now on what threads change in `box`, which holds this widget."""
        for widget in [box, *parts.within(box)]:
            widget.observe(self._note, widget.keys)

    def _note(self, change: Any) -> None:
        if self.comm and threading.current_thread() is not threading.main_thread():
            self._changed[change.owner, change.name] = None

    def resend(self) -> None:
        """Send, from this thread, what other threads have changed since the last time."""
        by_widget: dict[Any, list[str]] = {}
        for widget, name in list(self._changed):
            self._changed.pop((widget, name), None)
            by_widget.setdefault(widget, []).append(name)
        for widget, names in by_widget.items():
            widget.send_state(names)
