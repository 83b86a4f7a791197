"""What a saved notebook shows in place of a widget, which needs its kernel."""

import json
import secrets
from typing import Any

from IPython.display import display, update_display
from markupsafe import Markup

from nbkit.ui.html import tag

# Hides "Loading widget…" in the output before this one, once there is no kernel to load it from.
_WITHOUT_PLACEHOLDER = Markup(
    "<style>.jp-OutputArea-child:has(+ .jp-OutputArea-child .nk-saved):not(:has(.nk-box)){display:none}</style>"
)


def view_of(widget: Any) -> dict[str, Any]:
    """The data of an output that shows `widget`."""
    return {"application/vnd.jupyter.widget-view+json": widget.get_view_spec(), "text/plain": repr(widget)}


class SavedOutput:
    """An output of plain HTML that can be brought up to date, even after the page was reloaded.

    A reloaded page no longer knows which cell an update is for. So a widget in that cell also holds the
    `carrier`, from which page.js copies the output into the notebook.
    """

    def __init__(self) -> None:
        self._name = f"nk-saved-{secrets.token_hex(6)}"
        self.is_shown = False

    def data(self, words: str, html: object) -> dict[str, str]:
        """An output's data, with the name by which it is found again."""
        return {"text/plain": words, "text/html": str(tag("div", html, class_=f"nk-saved {self._name}"))}

    def show(self, data: dict[str, Any]) -> None:
        self.is_shown = True
        display(data, raw=True, display_id=self._name)

    def update(self, data: dict[str, Any]) -> None:
        update_display(data, raw=True, display_id=self._name)

    def carrier(self, data: dict[str, str]) -> Markup:
        return tag("div", class_="nk-carrier", data_name=self._name, data_output=json.dumps(data))

    def beneath_widget(self, html: Markup) -> tuple[dict[str, str], Markup]:
        """The data of an output that follows a widget, and what that widget must hold to hide and update it."""
        data = self.data("", _WITHOUT_PLACEHOLDER + html)
        hiding = Markup(
            f"<style>.jp-OutputArea-child:has(.{self._name}),.{self._name}{{display:none}}</style>"
        )
        return data, hiding + self.carrier(data)
