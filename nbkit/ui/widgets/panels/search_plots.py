"""What each parameter of a search did."""

from functools import partial

import ipywidgets as w

from nbkit.tuning.trial import LEARNER
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.pictures import Plot, plotted, show_plots
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import Traced


class ParameterPlots(w.VBox):
    """One parameter's effect, and a heat map of two. They are drawn as jobs of the panel that shows them."""

    def __init__(self) -> None:
        self.x, self.y = w.Dropdown().add_class("nk-x"), w.Dropdown().add_class("nk-y")
        self.effect, self.heat_map = parts.ImageBox(480), parts.ImageBox(480).add_class("nk-heat-map")
        pickers = parts.field("The effect of", self.x, 180), parts.field("Heat map against", self.y, 180)
        super().__init__([parts.row(*pickers), parts.row(self.effect, self.heat_map)])
        self.add_class("nk-ruled")
        self.calls: list[Traced] = []
        self._result: Traced | None = None

    def connect(self, panel: Panel) -> None:
        """Work as a part of `panel`."""
        self._panel = panel
        panel._on(self._draw, self.x, self.y)

    def use(self, result: Traced | None) -> None:
        """Draw another search. A portfolio's learners share no parameters, so it gets no plots here."""
        names = result.value.parameters if result and result.value.ranking else []
        self._result = None if not names or LEARNER in names else result
        self._panel._jobs.drop("draw")
        self._show([])
        parts.reveal(self, self._result)
        if self._result:
            with self._panel._quietly():
                self.x.options = self.y.options = names
                self.x.index, self.y.index, self.y.disabled = 0, min(len(names) - 1, 1), len(names) < 2
            self._draw()

    def _draw(self) -> None:
        x, y = self.x.value, self.y.value
        if result := self._result:
            views = [{"x": x}] if x == y else [{"x": x}, {"x": x, "y": y}]
            draw = partial(plotted, result, (5.0, 3.3))
            self._panel._do("draw", Job("Drawing", lambda: [draw(**view) for view in views], self._show))

    def _show(self, plots: list[Plot]) -> None:
        self.calls = show_plots([self.effect, self.heat_map], plots)
