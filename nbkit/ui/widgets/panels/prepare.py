"""The Prepare panel: gaps, outliers and scaling, with their effect."""

from collections.abc import Hashable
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
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of

_DEFAULT: tuple[str, dict[str, Any]] = ("as the learner needs", {})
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
        self.fence = w.BoundedFloatText(3, min=0.1, max=100, step=0.5).add_class("nk-fence")
        self.scaling = w.Dropdown(options=_SCALING).add_class("nk-scaling")
        self.column = w.Dropdown().add_class("nk-column")
        self.hint, self.report, self.picture = parts.text(), parts.text(), parts.ImageBox(720)
        controls = parts.row(
            parts.field("Gaps", self.gaps, 170),
            parts.field("Outliers", self.outliers, 120),
            parts.field("beyond, in IQRs", self.fence, 105),
            parts.field("Scaling", self.scaling, 160),
            parts.field("Show the effect on", self.column, 140, grow=True),
        )
        super().__init__("prepare", [controls, self.hint], [self.picture, self.report])
        self._on(self._fit, self.gaps, self.outliers, self.fence, self.scaling)
        self._on(self._pick, self.column)
        self.use(table, target)

    @property
    def prepare(self) -> dict[str, Any]:
        """The chosen settings, for the ``prepare=`` of `search` and `train`."""
        fence = {"fence": self.fence.value} if self.outliers.value and self.fence.value != 3 else {}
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
            self._fit()
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._preparer, self._prepared]

    def _update(self) -> None:
        self.fence.disabled, self.column.disabled = not self.outliers.value, not self.column.options
        hint = "Only the steps that you choose show here. A search fits them afresh on each fold."
        self.hint.value = card(None, subtitle=hint if self._table else "Load a table first.")

    def _fit(self) -> None:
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
            return preparer, prepared, preparer.value._repr_html_()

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
