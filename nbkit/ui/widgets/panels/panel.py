"""What every panel shares: background work, error messages, and "Show code"."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ipywidgets as w

from nbkit.errors import in_words
from nbkit.ui.html import card, notes, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.state.jobs import STATE, Job, Jobs
from nbkit.ui.widgets.state.traces import Traced, script

_CLOSING_SECONDS = 20


class Panel(w.VBox):
    """Controls, then messages, then results, then the code that makes those results."""

    _is_open = False

    def __init__(self, name: str, controls: Sequence[Any], results: Sequence[Any] = ()) -> None:
        self.messages = parts.text().add_class("nk-messages")
        self.show_code = w.ToggleButton(description="Show code", icon="code", layout={"margin": "8px 0 4px"})
        self.listing = parts.text().add_class("nk-code")
        self.code_box = w.VBox([self.show_code.add_class("nk-show-code"), self.listing])
        super().__init__([parts.style_sheet(), *controls, self.messages, *results, self.code_box])
        self.layout.max_width = "1100px"
        self.add_class("nk-box").add_class(f"nk-{name}")
        self.listeners: list[Callable[[], None]] = []
        self._jobs = Jobs(self._refresh)
        self._refusal: str | None = None
        self._is_listening = self._is_open = True
        self.show_code.observe(lambda _: self._refresh(), "value")

    @property
    def code(self) -> str:
        """The plain nbkit calls that make what the panel shows."""
        with STATE:
            return script(self.traces())

    @property
    def errors(self) -> list[str]:
        """The errors on show."""
        with STATE:
            return list(filter(None, [self._refusal, *(job.error for job in self._jobs.latest.values())]))

    @property
    def is_busy(self) -> bool:
        """Whether work that a click started is still under way."""
        return self._jobs.is_busy

    def traces(self) -> list[Traced | None]:
        """The values that the panel shows, each with the code that made it."""
        raise NotImplementedError

    def wait(self, timeout: float = float("inf")) -> bool:
        """Wait until the panel's background work has ended, and return whether it has.

        Parameters
        ----------
        timeout : float, default inf
            The most seconds to wait. The work goes on after that.
        """
        deadline = time.monotonic() + timeout
        while True:
            with STATE:
                if not (is_busy := self.is_busy) or time.monotonic() >= deadline:
                    return not is_busy
            time.sleep(0.02)

    def close(self) -> None:
        """End the panel's work and its threads. Its results stay, as attributes."""
        if not self._is_open:
            return
        with STATE:
            self._is_open = False
            self._jobs.drop()
        self._release()
        self._jobs.join(_CLOSING_SECONDS)
        parts.close_parts(self)
        super().close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(a live widget: run this cell to use it)"

    def _release(self) -> None:
        """Stop whatever the panel started."""

    def _update(self) -> None:
        """Show, hide, enable and disable controls to match the panel's state."""

    def _on(self, action: Callable[[], None], *controls: Any) -> None:
        """Have a click on, or a change of, each of `controls` call `action`."""
        for control in controls:
            if isinstance(control, w.Button):
                control.on_click(lambda _: self._act(action))
            else:
                control.observe(lambda _: self._act(action), "value")

    def _act(self, action: Callable[[], None]) -> None:
        with STATE:
            if self._is_open and self._is_listening:
                self._refusal = None
                try:
                    action()
                except Exception as error:
                    self._refusal = in_words(error)
                self._refresh()

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """Set controls from code, without calling the handlers that a user's change would."""
        with STATE:
            was_listening, self._is_listening = self._is_listening, False
            try:
                yield
            finally:
                self._is_listening = was_listening

    def _do(self, topic: str, job: Job) -> None:
        with STATE:
            if self._is_open:
                self._jobs.add(topic, job)
                self._refresh()

    def _forget(self) -> None:
        """Drop the work under way and the messages: they were about other data."""
        self._refusal = None
        self._jobs.drop()

    def _refresh(self) -> None:
        with self._quietly():
            if not self._is_open:
                return
            self._update()
            jobs = list(self._jobs.latest.values())
            lines = [tag("div", error, class_="nk-error", role="alert") for error in self.errors]
            lines += [tag("div", f"{job.label}…", class_="nk-busy") for job in jobs if not job.is_done][:1]
            warned = dict.fromkeys(text for job in jobs if job.is_done for text in job.warnings)
            self.messages.value = card(None, *lines, notes(warned)) if lines or warned else ""
            code = self.show_code.value and (self.code or "# Nothing has run yet.")
            self.listing.value = card(None, tag("pre", code)) if code else ""
            self.show_code.description = "Hide code" if code else "Show code"
        for listener in self.listeners:
            listener()
