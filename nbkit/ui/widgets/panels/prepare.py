"""The Prepare panel: gaps, outliers and scaling, with their effect."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.data.frames import require_column, require_frame
from nbkit.preparation.preparer import Preparer
from nbkit.ui.html import card
from nbkit.ui.plots import png
from nbkit.ui.views.data.preparer import before_and_after
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.data import NO_TABLE
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import read_number
from nbkit.ui.widgets.state.wording import for_panel

_DEFAULT: tuple[str, dict[str, Any]] = ("as needed", {})
_GAPS = [
    _DEFAULT,
    *((f"fill with the {name}", {"impute": name}) for name in ("median", "mean", "mode")),
    ("fill with 0", {"impute": 0}),
    ("median, and mark them", {"impute": "median", "indicators": True}),
    ("keep them", {"impute": None}),
]
_OUTLIERS = [
    ("keep them", {}),
    ("clip them", {"outliers": "clip"}),
    ("treat as gaps", {"outliers": "replace"}),
]
_SCALING = [_DEFAULT, ("standardize", {"scale": True}), ("none", {"scale": False})]
_USUAL_FENCE = 3
_HINT = "You can skip this: each learner gets what it needs. Steps that you choose are fitted afresh on each fold."
_UNTOUCHED = {"impute": None, "scale": False, "encode": None}


class PreparePanel(Panel):
    """Choose how gaps, outliers and scales are treated, and see what that does to each column.

    Parameters
    ----------
    data : DataFrame, default None
        The rows on which the effect is shown. Without them the panel only collects the settings.
    target : column name, default None
        A column to leave out of the preparation. ``None`` prepares every column.

    Examples
    --------
    >>> import nbkit as nk
    >>> panel = nk.PreparePanel(nk.example("churn"), "churn")
    >>> panel.outliers.label = "clip them"
    >>> panel.wait(), panel.prepare
    (True, {'outliers': 'clip'})
    """

    def __init__(self, data: pd.DataFrame | None = None, target: Hashable | None = None) -> None:
        if data is not None and target is not None:
            require_column(require_frame(data), target, "target")
        table = None if data is None else given(require_frame(data), "data")
        self.gaps = w.Dropdown(options=_GAPS).add_class("nk-gaps")
        self.outliers = w.Dropdown(options=_OUTLIERS).add_class("nk-outliers")
        self.fence = parts.NumberBox(_USUAL_FENCE).add_class("nk-fence")
        self.scaling = w.Dropdown(options=_SCALING).add_class("nk-scaling")
        self.column = w.Dropdown().add_class("nk-column")
        self.hint, self.report, self.picture = parts.text(), parts.text(), parts.ImageBox(640)
        steps = parts.row(
            parts.field("Gaps", self.gaps, 170),
            parts.field("Outliers", self.outliers, 120),
            parts.field("Fence, IQRs", self.fence, 85),
            parts.field("Scaling", self.scaling, 115),
        )
        self._effect = w.VBox([parts.row(parts.field("Show the effect on", self.column, 200)), self.picture])
        super().__init__("prepare", [steps, self.hint], [self._effect.add_class("nk-ruled"), self.report])
        self.controls = {name: getattr(self, name) for name in ("gaps", "outliers", "fence", "scaling")}
        self._fence: float = _USUAL_FENCE
        self._on(self._fit, *self.controls.values())
        self._on(self._pick, self.column)
        self.use(table, target)

    @property
    def prepare(self) -> dict[str, Any]:
        """The chosen settings, for the ``prepare=`` of `search` and `train`."""
        fence = {"fence": self._fence} if self.outliers.value and self._fence != _USUAL_FENCE else {}
        return {**self.gaps.value, **self.outliers.value, **fence, **self.scaling.value}

    @property
    def preparer(self) -> Preparer | None:
        """The fitted `Preparer` whose effect is on show."""
        return value_of(self._preparer)

    def use(self, table: Traced | None, target: Hashable | None) -> None:
        """Work on another table.

        Parameters
        ----------
        table : Traced or None
            The rows to prepare, with the code that made them. ``None`` empties the panel.
        target : column name or None
            A column to leave out of the preparation.
        """
        with self._quietly():
            self._table, self._target = table, target
            self.column.options, self._picked = (), None
            self._fit_again()
        self._refresh()

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Make earlier choices again.

        Parameters
        ----------
        settings : dict
            What the `controls` are to show, by their names.
        """
        self._set(self.controls, settings)
        self._act(self._fit)

    def traces(self) -> list[Traced | None]:
        return [self._preparer, self._prepared]

    def _update(self) -> None:
        self.fence.disabled = not self.outliers.value
        parts.reveal(self._effect, self.column.options)
        self.hint.value = card(None, subtitle=_HINT) if self._table else parts.invitation(NO_TABLE)

    def _fit(self) -> None:
        if self.outliers.value:
            try:
                self._fence = read_number(self.fence.value, "Fence, IQRs", 0.1, 100)
            finally:
                self._set(self.controls, {"fence": self._fence})
        self._fit_again()

    def _fit_again(self) -> None:
        self._forget()
        self._preparer: Traced | None = None
        self._prepared: Traced | None = None
        self.report.value = ""
        if not (table := self._table):
            self.picture.show(None)
            return
        target, settings = self._target, _UNTOUCHED | self.prepare

        def work() -> tuple[Traced, Traced, str]:
            features = table if target is None else table.call("drop", columns=[target]).named("features")
            preparer = NK.call("Preparer", **settings).call("fit_quietly", features).named("preparer")
            prepared = preparer.call("transform", features).named("prepared")
            return preparer, prepared, for_panel(preparer.value._repr_html_())

        self._do("fit", Job("Preparing", work, self._show))

    def _show(self, fitted: tuple[Traced, Traced, str]) -> None:
        self._preparer, self._prepared, self.report.value = fitted
        plan = self._preparer.value.to_frame()
        plan = plan[(plan["kind"] == "numeric") & (plan["outputs"] > 0)]
        # Until the user picks one, show the column that the settings change the most.
        order = ["outliers", "gaps"] if self.outliers.value else ["gaps"]
        names = plan.sort_values(order, ascending=False, kind="stable").index.tolist()
        with self._quietly():
            self.column.options = [(str(name), name) for name in names]
            picked = (at for at, name in enumerate(names) if str(name) == self._picked)
            self.column.index = next(picked, 0 if names else None)
        self._draw()

    def _pick(self) -> None:
        self._picked = self.column.label
        self._draw()

    def _draw(self) -> None:
        with STATE:
            if not (self._table and self._preparer and self._prepared and self.column.options):
                self.picture.show(None)
                return
            draw = partial(before_and_after, self._preparer.value, self._table.value[self.column.value])
            self._do("draw", Job("Drawing", lambda: png(draw(), dpi=150), self.picture.show))
