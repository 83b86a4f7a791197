"""How results show themselves. This is the only module below `nbkit.ui` that may import it."""

from typing import Any, ClassVar


class Displayable:
    """Gives a result an HTML repr, drawn by ``html(result)`` in the module ``nbkit.ui.views.<_view>``."""

    _view: ClassVar[str]

    def _view_module(self) -> Any:
        from nbkit.ui.views import view_named

        return view_named(self._view)

    def _repr_html_(self) -> str:
        return str(self._view_module().html(self))


class Plottable(Displayable):
    """Also gives a result a picture, drawn by ``plot(result, ax, **options)`` in the same module."""

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Draw on the matplotlib axes `ax`, or on a new figure, and return the axes."""
        return self._view_module().plot(self, ax, **options)


class Watchable(Displayable):
    """Work under way. Its module also has ``display(run)`` and ``watch(run)``."""

    def _ipython_display_(self) -> None:
        self._view_module().display(self)

    def _watch(self) -> None:
        """Show progress until the work is over."""
        self._view_module().watch(self)
