"""How results show themselves. Views are loaded by name on first use, so engines never import them."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLAIN_SIGNS = {
    "≤": "<=",
    "≥": ">=",
    "−": "-",
    "–": "-",
    "×": "x",
    "÷": "/",
    "±": "+/-",
    "²": "^2",
    "…": "...",
}
_PLAIN_SIGNS |= {"·": "-", "→": "->", "≈": "~", "“": '"', "”": '"', "‘": "'", "’": "'"}


class Displayable:
    """Gives a result an HTML repr, drawn by ``html(result)`` in the module ``nbkit.ui.views.<_view>``."""

    _view: ClassVar[str]

    def __str__(self) -> str:
        """The text form, with signs that `print` can write: Windows gives redirected output a small code page."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        lacking = {
            ord(sign): text for sign, text in _PLAIN_SIGNS.items() if not sign.encode(encoding, "ignore")
        }
        return repr(self).translate(lacking)

    def _view_module(self) -> Any:
        return import_module(f"nbkit.ui.views.{self._view}")

    def _repr_html_(self) -> str:
        return str(self._view_module().html(self))


class Plottable(Displayable):
    """Also gives a result a picture, drawn by ``plot(result, ax, **options)`` in the same module."""

    def plot(self, ax: "Axes | None" = None, **options: object) -> "Axes":
        """Draw the result, and return the axes.

        Parameters
        ----------
        ax : matplotlib Axes, default None
            Where to draw. ``None`` makes a new figure.
        **options
            Which picture to draw, such as ``kind="roc"``. The class's docstring lists them.
        """
        return self._view_module().plot(self, ax, **options)


class Watchable(Displayable):
    """Work under way, which ``nbkit.ui.watching`` shows as it goes."""

    def _ipython_display_(self) -> None:
        import_module("nbkit.ui.watching").display(self)

    def _watch(self) -> None:
        """Show progress until the work is over."""
        import_module("nbkit.ui.watching").watch(self)
