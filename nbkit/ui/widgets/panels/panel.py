"""What every panel shares: background work, messages, "Show code", and what a saved notebook shows."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import ipywidgets as w
from IPython.display import display
from markupsafe import Markup, escape

from nbkit.errors import in_words
from nbkit.ui.html import card, notes, soft, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.frontend.exchange import Pulse, RoundTrip, current_request
from nbkit.ui.widgets.frontend.saving import SavedOutput, view_of
from nbkit.ui.widgets.state.jobs import STATE, Job, Jobs
from nbkit.ui.widgets.state.traces import Traced, script
from nbkit.ui.widgets.state.wording import for_panel

_CLOSING_SECONDS = 20
OPEN_PANELS: list["Panel"] = []


class Panel(w.VBox):
    """Controls, then messages, then results, then the code that makes those results."""

    _is_open = False

    def __init__(self, name: str, controls: Sequence[Any], results: Sequence[Any] = ()) -> None:
        self._cell, self._execution = _current_cell()
        # Running a cell again takes its old panel off the page. That one's search and engines must end too.
        for earlier in OPEN_PANELS[::-1] if self._cell else ():
            if earlier._cell == self._cell and earlier._execution != self._execution:
                earlier.close()
        self.messages = parts.text().add_class("nk-messages")
        self.show_code = w.ToggleButton(description="Show code", icon="code").add_class("nk-show-code")
        self.listing = parts.text().add_class("nk-code")
        self._footer = parts.row(self.show_code).add_class("nk-footer")
        self._trip, self._pulse, self._carrier = RoundTrip(), Pulse(), w.HTML(layout={"display": "none"})
        hidden = [parts.page_setup(), self._trip, self._pulse, self._carrier]
        self._frame = w.VBox([self._footer, self.listing, *hidden])
        super().__init__([*controls, self.messages, *results, self._frame], layout={"max_width": "1100px"})
        self.add_class("nk-box").add_class(f"nk-{name}")
        self._cards = [
            each for each in parts.within(self) if isinstance(each, w.HTML) and each is not self.messages
        ]
        self._pulse.watch(self)
        self._saved_output, self._saved_summary = SavedOutput(), Markup()
        self._listener: Callable[[], None] | None = None
        self._jobs = Jobs(self._refresh)
        self._refusal: str | None = None
        self._is_listening = self._is_open = True
        OPEN_PANELS.append(self)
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
            errors = [self._refusal, *(job.error for job in self._jobs.latest.values())]
            return list(dict.fromkeys(for_panel(each) for each in errors if each))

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
            OPEN_PANELS.remove(self)
            self._jobs.drop()
        self._release()
        self._jobs.join(_CLOSING_SECONDS)
        parts.close_parts(self)
        super().close()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(a live widget: run this cell to use it)"

    def _ipython_display_(self, **_: Any) -> None:
        with STATE:
            if self._is_open:
                display(view_of(self), raw=True)
            self._save_summary(self._saved_output.show)

    def _summary(self) -> Markup:
        """The results that a saved notebook shows."""
        return Markup()

    def _save_summary(self, send: Callable[[dict[str, str]], None]) -> None:
        self._saved_summary = self._summary()
        words = f"This is a saved view of a {type(self).__name__}. Run the cell to use it."
        data, self._carrier.value = self._saved_output.beneath_widget(
            self._saved_summary + card(None, soft(words))
        )
        send(data)

    def _embed(self, whole: "Panel", listener: Callable[[], None]) -> None:
        """Become a part of `whole`, which shows the code and talks to the page, and tell it of each change."""
        self.set_trait("children", self.children[:-1])
        parts.close_parts(self._frame)
        self._frame.close()
        self._trip, self._listener = whole._trip, listener
        self.remove_class("nk-box")

    def _release(self) -> None:
        """Stop whatever the panel started."""

    def _leave(self, cluster: Any) -> Callable[[], None]:
        """Stop what runs on `cluster`, which is about to end. Return what waits until that has stopped."""
        return lambda: None

    def _update(self) -> None:
        """Show, hide, enable and disable controls to match the panel's state."""

    def _on(self, action: Callable[[], None], *controls: Any) -> None:
        """Have a click on, or a change of, each of `controls` call `action`."""
        for control in controls:
            if isinstance(control, w.Button):
                control.on_click(lambda _: self._press(action))
            else:
                control.observe(lambda _: self._act(action), "value")

    def _on_enter(self, action: Callable[[], None], *boxes: w.Text) -> None:
        """Have Enter in each of `boxes` call `action`."""

        def hear(_: Any, content: dict[str, Any], __: Any) -> None:
            if content.get("event") == "submit":
                self._press(action)

        for box in boxes:
            box.on_msg(hear)

    def _press(self, action: Callable[[], None]) -> None:
        self._trip.then(partial(self._act, action))

    def _act(self, action: Callable[[], None]) -> None:
        with STATE:
            if self._is_open and self._is_listening:
                self._refusal = None
                self._jobs.drop_failed_commands()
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

    def _set(self, controls: parts.Controls, settings: Mapping[str, Any]) -> None:
        with self._quietly():
            parts.apply_settings(controls, settings)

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
        with STATE:
            if not (self._is_open and self._is_listening):  # Whoever is setting controls will refresh.
                return
            with self._quietly():
                self._update()
                self._show_messages()
            if self._listener:
                self._listener()
                return
            self._show_code()
            if self._saved_output.is_shown and self._summary() != self._saved_summary:
                self._save_summary(self._saved_output.update)
            self._pulse.disabled = not self.is_busy

    def _show_messages(self) -> None:
        jobs = list(self._jobs.latest.values())
        lines = [tag("div", error, class_="nk-error", role="alert") for error in self.errors]
        lines += [tag("div", f"{job.label}…", class_="nk-busy") for job in jobs if not job.is_done][:1]
        warned = dict.fromkeys(for_panel(text) for job in jobs if job.is_done for text in job.warnings)
        news = [text for text in warned if not any(escape(text) in each.value for each in self._cards)]
        self.messages.value = card(None, *lines, notes(news)) if lines or news else ""

    def _show_code(self) -> None:
        code = self.show_code.value and (self.code or "# Nothing has run yet.")
        listing = tag("div", tag("pre", code), tag("button", "Copy", class_="nk-copy"), class_="nk-listing")
        self.listing.value = card(None, listing) if code else ""
        self.show_code.description = "Hide code" if code else "Show code"


def _current_cell() -> tuple[str | None, str | None]:
    """What names the cell that is running, and this run of it. Some front ends send only the cell's code."""
    request = current_request()
    about, code = request.get("metadata", {}), request.get("content", {}).get("code")
    cell = about.get("cellId") or about.get("colab", {}).get("cell_id") or code
    return cell, request.get("header", {}).get("msg_id")
