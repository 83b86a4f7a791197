"""The Explain panel: why a row got its prediction, and what would change it."""

from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd

from nbkit.data.frames import require_frame
from nbkit.errors import InputError, listing
from nbkit.explainers.explanation import Explanation
from nbkit.explainers.predictors import ModelLike
from nbkit.models.model import Model
from nbkit.ui.html import card, cell_text, table, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import read_cell

_MISTAKES, _SUGGESTIONS = 20, 50
_PREDICTED: tuple[str, dict[str, Any]] = ("the predicted one", {})
_METHODS = [("Contributions that add up", "shapley"), ("LIME's conditions", "lime")]


class ExplainPanel(Panel):
    """Pick a row or one of the worst mistakes, pick a class and a method, edit values, and see why.

    Parameters
    ----------
    model : Model, fitted estimator or function, default None
        The model to explain, as for `explain`. ``None`` leaves the panel empty.
    data : DataFrame, default None
        The rows to pick from, needed with a `model`. If they have a `Model`'s target, its mistakes are listed.
        For any other model it holds just the features, and samples are drawn from it.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> panel = nk.ExplainPanel(nk.train(iris, "target", learner="linear"), iris)
    >>> panel.wait(), panel.explanation.label
    (True, 'setosa')
    """

    def __init__(self, model: ModelLike | None = None, data: pd.DataFrame | None = None) -> None:
        rows = None if model is None else given(require_frame(data), "data")
        self.row_name = w.Text(continuous_update=False).add_class("nk-row")
        self.previous_button = parts.button("", "chevron-left", tooltip="The row before")
        self.next_button = parts.button("", "chevron-right", tooltip="The next row")
        self.mistakes, self.label = w.Dropdown().add_class("nk-mistakes"), w.Dropdown().add_class("nk-label")
        self.method = w.Dropdown(options=_METHODS).add_class("nk-method")
        self.column = w.Dropdown().add_class("nk-column")
        self.new_value = w.Combobox(placeholder="a gap", continuous_update=False).add_class("nk-value")
        self.reset_button = parts.button("Undo edits", "undo").add_class("nk-reset")
        self.changes, self.report = parts.text().add_class("nk-changes"), parts.text().add_class("nk-why")
        self._mistakes = parts.field("or one of the worst mistakes", self.mistakes, 300)
        self._label = parts.field("Class to explain", self.label, 160)
        picking = [parts.field("Row", self.row_name, 90), self.previous_button, self.next_button]
        column = parts.field("What if", self.column, 220)
        editing = parts.row(column, parts.field("were (press Enter)", self.new_value, 180), self.reset_button)
        method = parts.field("Explain with", self.method, 210)
        self._controls = w.VBox([parts.row(*picking, self._mistakes, self._label, method), editing])
        super().__init__("explain", [self._controls], [self.changes, self.report])
        self._on(self._pick_by_name, self.row_name)
        self._on(lambda: self._pick(self._position - 1), self.previous_button)
        self._on(lambda: self._pick(self._position + 1), self.next_button)
        self._on(lambda: self._pick(self.mistakes.value or 0), self.mistakes)
        self._on(lambda: self._pick(self._position), self.reset_button)
        self._on(self._explain, self.label)
        self._on(self._explain, self.method)
        self._on(self._offer_value, self.column)
        self._on(self._edit, self.new_value)
        self.use(None if model is None else given(model, "model"), rows)

    @property
    def explanation(self) -> Explanation | None:
        """The `Explanation` on show."""
        return value_of(self._explanation)

    @property
    def row(self) -> pd.DataFrame | None:
        """The explained row with its edits, as a frame."""
        return value_of(self._row)

    def use(self, model: Traced | None, rows: Traced | None) -> None:
        """Work on another model.

        Parameters
        ----------
        model : Traced or None
            The model to explain, with the code that made it. ``None`` empties the panel.
        rows : Traced or None
            The rows to pick from. With ``None`` nothing is explained.
        """
        with self._quietly():
            self._forget()
            self._model, self._rows, self._position = model, rows, 0
            self._edits: dict[Any, Any] = {}
            self._explainer: Traced | None = None
            self._explanation: Traced | None = None
            self._row: Traced | None = None
            self.mistakes.options, self.label.options, self.column.options = (), [_PREDICTED], ()
            self.changes.value = ""
            self.report.value = "" if model else card(None, subtitle="Run a search to its end first.")
            if model and rows:
                data = {} if isinstance(model.value, Model) else {"data": rows}
                set_up = partial(NK.call, "Explainer", model, **data)
                find_mistakes = partial(_worst, model.value, rows.value)
                self._do("set up", Job("Explaining", set_up, self._begin))
                self._do("mistakes", Job("Looking for mistakes", find_mistakes, self._list))
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._explanation]

    def _update(self) -> None:
        parts.reveal(self._controls, self._explainer)
        parts.reveal(self._mistakes, self.mistakes.options)
        parts.reveal(self._label, len(self.label.options) > 1)
        self.reset_button.disabled = not self._edits

    def _begin(self, explainer: Traced) -> None:
        self._explainer = explainer.named("explainer")
        with self._quietly():
            self.column.options = [(str(name), name) for name in explainer.value.distributions.names]
            self.column.index = self.label.index = 0
        self._pick(0)

    def _list(self, mistakes: list[tuple[str, int]]) -> None:
        with self._quietly():
            self.mistakes.options, self.mistakes.index = mistakes, None

    def _pick_by_name(self) -> None:
        index, name = value_of(self._rows).index, self.row_name.value.strip()
        found = np.flatnonzero(index.to_flat_index().map(str) == name)
        if not len(found):
            raise InputError(f"There is no row {name!r}. The rows here are {listing(index, limit=5)}.")
        self._pick(int(found[0]))

    def _pick(self, position: int) -> None:
        index = value_of(self._rows).index
        self._position, self._edits = position % len(index), {}
        with self._quietly():
            self.row_name.value = str(index[self._position])
            is_mistake = any(at == self._position for _, at in self.mistakes.options)
            self.mistakes.value = self._position if is_mistake else None
        self._explain()
        self._offer_value()

    def _offer_value(self) -> None:
        name = self.column.value
        if (column := value_of(self._rows).get(name)) is None:  # The explanation says what is missing.
            return
        value = self._edits.get(name, column.iloc[self._position])
        known = [] if column.dtype.kind in "iufmM" else column.value_counts().index[:_SUGGESTIONS]
        with self._quietly():
            self.new_value.options = [str(each) for each in known]
            self.new_value.value = "" if pd.isna(value) else str(value).removesuffix(" 00:00:00")

    def _edit(self) -> None:
        name = self.column.value
        self._edits[name] = read_cell(self.new_value.value, value_of(self._rows)[name])
        self._explain()

    def _explain(self) -> None:
        explainer, rows, position, edits = self._explainer, self._rows, self._position, dict(self._edits)
        if not (explainer and rows):
            return
        options = {"method": self.method.value, **self.label.value}
        target = getattr(value_of(self._model), "target", None)
        self._explanation = self._row = None

        def work() -> tuple[Traced, Traced, str, str]:
            row = rows.attribute("iloc").item([position]).named("row")
            for name, value in edits.items():
                row = row.with_item(name, value)
            explanation = explainer.call("explain", row, **options).named("explanation")
            changes = _changes(explainer.value, rows.value.iloc[[position]], edits, explanation.value, target)
            return row, explanation, changes, explanation.value._repr_html_()

        def show(explained: tuple[Traced, Traced, str, str]) -> None:
            self._row, self._explanation, self.changes.value, self.report.value = explained
            if len(self.label.options) == 1:
                labels = self._explanation.value.subject.labels or ()
                with self._quietly():
                    self.label.options = [_PREDICTED, *((str(each), {"label": each}) for each in labels)]
                    self.label.index = 0

        self._do("explain", Job("Explaining", work, show))

    def _refresh(self) -> None:
        # The old explanation stays until the next is ready, so the page does not jump. Clear it if that fails.
        if (job := self._jobs.latest.get("explain")) and job.error:
            self.changes.value = self.report.value = ""
        super()._refresh()


def _worst(model: Any, rows: pd.DataFrame) -> list[tuple[str, int]]:
    """Return a description and the row's position for each of the model's worst mistakes."""
    if not isinstance(model, Model) or model.target not in rows.columns or rows[model.target].isna().all():
        return []
    made = model.evaluate(rows.reset_index(drop=True)).predictions()
    made = made[made["actual"] != made["predicted"]]
    worst = made.loc[made["error"].abs().nlargest(_MISTAKES).index]
    return [
        (f"{rows.index[at]}: is {cell_text(actual)}, predicted {cell_text(predicted)}", at)
        for at, actual, predicted, _ in worst.itertuples()
    ]


def _changes(explainer: Any, row: pd.DataFrame, edits: dict[Any, Any], now: Explanation, target: Any) -> str:
    """The row's true target, and what the edits did to its prediction."""
    knows = target is not None and target in row.columns
    truth = f"Actual {target}: {_shown(row[target].iloc[0])}" if knows else None
    if not edits:
        return card(None, subtitle=truth)
    before = explainer.explain(row, method=now.method, label=now.label)
    lines = [[str(name), _shown(row[name].iloc[0]), _shown(value)] for name, value in edits.items()]
    output = now.subject.output(now.label).removeprefix("the ")
    lines.append([tag("b", each) for each in (output, _shown(before.prediction), _shown(now.prediction))])
    if now.predicted is not None:
        lines.append([tag("b", each) for each in ("prediction", str(before.predicted), str(now.predicted))])
    return card(None, table(["", "as it is", "with your edits"], lines), subtitle=truth)


def _shown(value: Any) -> str:
    return cell_text(value) or "a gap"
