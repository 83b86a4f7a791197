"""The Explain panel: why a row got its prediction, what would change it, and what drives the model overall."""

from functools import partial
from typing import Any

import ipywidgets as w
import numpy as np
import pandas as pd
from markupsafe import Markup

from nbkit.data.frames import require_frame
from nbkit.errors import InputError, listing
from nbkit.explainers.explanation import Explanation
from nbkit.explainers.predictors import ModelLike
from nbkit.models.effects import Effect
from nbkit.models.model import Model
from nbkit.ui.html import and_more, card, cell_text, shortened, table, tag, value_text
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.model import NO_MODEL
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import read_cell
from nbkit.ui.widgets.state.wording import for_panel

_MISTAKES, _SUGGESTIONS, _VALUES_SHOWN, _MOST_VALUES = 20, 50, 24, 500
# Sampled contributions take far longer than exact ones, so the summary has fewer rows and walks.
_EXACT_ROWS, _SAMPLED_ROWS, _SUMMARY_SAMPLES = 1000, 150, 256
_PREDICTED: tuple[str, dict[str, Any]] = ("the predicted one", {})
_METHODS = [("contributions", "shapley"), ("LIME's conditions", "lime")]


class ExplainPanel(Panel):
    """See why a row got its prediction, and edit its values; see what drives all rows, and one column's effect.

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
        self.values, self.invitation = parts.text().add_class("nk-row-values"), parts.text()
        self.effect_column = w.Dropdown().add_class("nk-effect-column")
        self.summary_report, self.effect_report = (
            parts.text().add_class("nk-all"),
            parts.text().add_class("nk-effect"),
        )
        picking = parts.row(
            parts.field("Row", self.row_name, 80),
            self.previous_button,
            self.next_button,
            parts.field("or one of the worst mistakes", self.mistakes, 260),
        )
        column = parts.field("What if", self.column, 190)
        editing = parts.row(column, parts.field("were (press Enter)", self.new_value, 160), self.reset_button)
        one_column = parts.row(parts.field("The effect of", self.effect_column, 220))
        self.sections = parts.Sections(
            {
                "One row": w.VBox([picking, self.values, editing, self.changes, self.report]),
                "All rows": self.summary_report,
                "One column": w.VBox([one_column, self.effect_report]),
            }
        )
        self._how = parts.row(
            parts.field("Explain with", self.method, 150), parts.field("Class", self.label, 160)
        )
        super().__init__("explain", [self.invitation, self._how], [self.sections])
        self._on(self._look_wider, self.sections.choice, self.effect_column)
        self._on(self._pick_by_name, self.row_name)
        self._on(lambda: self._pick(self._position - 1), self.previous_button)
        self._on(lambda: self._pick(self._position + 1), self.next_button)
        self._on(lambda: self._pick(self.mistakes.value or 0), self.mistakes)
        self._on(lambda: self._pick(self._position), self.reset_button)
        self._on(self._explain_again, self.label, self.method)
        self._on(self._offer_value, self.column)
        self._on(self._edit, self.new_value)
        self._picked_from: Traced | None = None
        self._position, self._edits = 0, dict[Any, Any]()
        self._labels: tuple[Any, ...] = ()
        self.use(None if model is None else given(model, "model"), rows)

    @property
    def explanation(self) -> Explanation | None:
        """The `Explanation` on show."""
        return value_of(self._explanation)

    @property
    def row(self) -> pd.DataFrame | None:
        """The explained row with its edits, as a frame."""
        return value_of(self._row)

    @property
    def effect(self) -> Effect | None:
        """The `Effect` on show."""
        return value_of(self._wider.get("One column"))

    def use(self, model: Traced | None, rows: Traced | None) -> None:
        """Work on another model. If the rows are the last model's, the chosen row and its edits stay.

        Parameters
        ----------
        model : Traced or None
            The model to explain, with the code that made it. ``None`` empties the panel.
        rows : Traced or None
            The rows to pick from. With ``None`` nothing is explained.
        """
        with self._quietly():
            self._forget()
            self._model, self._rows = model, rows
            self._explainer: Traced | None = None
            self._explanation: Traced | None = None
            self._row: Traced | None = None
            self.mistakes.options = ()
            self._wider: dict[str, Traced] = {}
            for place in (self.values, self.changes, self.report, self.summary_report, self.effect_report):
                place.value = ""
            self.invitation.value = "" if model else parts.invitation(NO_MODEL)
            if model and rows:
                self._keep_choices(model.value, rows)
                data = {} if isinstance(model.value, Model) else {"data": rows}
                set_up = partial(NK.call, "Explainer", model, **data)
                find_mistakes = partial(_worst, model.value, rows.value)
                self._do("set up", Job("Explaining", set_up, self._begin))
                # Its warnings are about all the rows, and would be read as being about the one on show.
                self._do("mistakes", Job("Looking for mistakes", find_mistakes, self._list, is_quiet=True))
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._explanation, *self._wider.values()]

    def _summary(self) -> Markup:
        return Markup(self.report.value)

    def _update(self) -> None:
        self.sections.update(without=["One column"] * (not isinstance(value_of(self._model), Model)))
        parts.reveal(self.sections, self._explainer)
        parts.reveal(self._how, self._explainer)
        parts.reveal(self.mistakes, self.mistakes.options)
        parts.reveal(self.label, len(self.label.options) > 1)
        self.method.disabled = self.sections.choice.value == "One column"
        self.reset_button.disabled = not self._edits

    def _keep_choices(self, model: Any, rows: Traced) -> None:
        """Drop the choices that were about other rows or other classes."""
        labels = tuple(model.problem.labels) if isinstance(model, Model) else ()
        if rows is not self._picked_from or not labels or labels != self._labels:
            self.label.options, self.label.index = [_PREDICTED], 0
        if rows is not self._picked_from:
            self._position, self._edits = 0, {}
            self.column.options = self.effect_column.options = ()
        self._picked_from, self._labels = rows, labels

    def _begin(self, explainer: Traced) -> None:
        self._explainer = explainer.named("explainer")
        with self._quietly():
            names = _by_importance(value_of(self._model)) or explainer.value.distributions.names
            for choice in (self.column, self.effect_column):
                parts.offer(choice, [(str(name), name) for name in names])
        self._edits = {name: value for name, value in self._edits.items() if name in names}
        self._show_row()
        self._look_wider()

    def _list(self, mistakes: list[tuple[str, int]]) -> None:
        with self._quietly():
            self.mistakes.options = mistakes
            self._mark_mistake()

    def _mark_mistake(self) -> None:
        is_mistake = any(at == self._position for _, at in self.mistakes.options)
        self.mistakes.value = self._position if is_mistake else None

    def _pick_by_name(self) -> None:
        index, name = value_of(self._rows).index, self.row_name.value.strip()
        found = np.flatnonzero(index.to_flat_index().map(str) == name)
        if not len(found):
            raise InputError(f"There is no row {name!r}. The rows here are {listing(index, limit=5)}.")
        self._pick(int(found[0]))

    def _pick(self, position: int) -> None:
        self._position, self._edits = position % len(value_of(self._rows)), {}
        self._show_row()

    def _show_row(self) -> None:
        with self._quietly():
            self.row_name.value = str(value_of(self._rows).index[self._position])
            self._mark_mistake()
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

    def _explain_again(self) -> None:
        self._wider.clear()
        self._explain()
        self._look_wider()

    def _look_wider(self) -> None:
        """Work out the section that is open, if it is about more than one row."""
        section, model, explainer, rows = self.sections.choice.value, self._model, self._explainer, self._rows
        self._jobs.drop("wider")
        if not (model and explainer and rows) or section == "One row":
            return
        label, method, column = self.label.value, self.method.value, self.effect_column.value

        def summarize() -> Traced:
            is_slow = method == "shapley" and not getattr(model.value, "has_exact_contributions", False)
            most, options = (_SAMPLED_ROWS, {"samples": _SUMMARY_SAMPLES}) if is_slow else (_EXACT_ROWS, {})
            some = rows if len(rows.value) <= most else rows.call("sample", most, random_state=0)
            return explainer.call("explain", some, method=method, **options, **label).named("overall")

        def work() -> tuple[Traced, str]:
            is_effect = section == "One column"
            made = model.call("effects", column, rows, **label).named("effect") if is_effect else summarize()
            return made, for_panel(made.value._repr_html_())

        def show(found: tuple[Traced, str]) -> None:
            self._wider[section], place.value = found

        place = self.effect_report if section == "One column" else self.summary_report
        if section == "One column" or section not in self._wider:
            self._wider.pop(section, None)
            place.value = ""
            self._do("wider", Job("Explaining", work, show))

    def _explain(self) -> None:
        explainer, rows, position, edits = self._explainer, self._rows, self._position, dict(self._edits)
        if not (explainer and rows):
            return
        options = {"method": self.method.value, **self.label.value}
        target = getattr(value_of(self._model), "target", None)
        self._explanation = self._row = None
        self.values.value = _values(
            rows.value.iloc[[position]], explainer.value.distributions.names, edits, target
        )

        def work() -> tuple[Traced, Traced, str, str]:
            row = rows.attribute("iloc").item([position])
            row = (row.call("copy") if edits else row).named("row")  # pandas 2 warns of an edited slice.
            for name, value in edits.items():
                row = row.with_item(name, value)
            explanation = explainer.call("explain", row, **options).named("explanation")
            changes = _changes(explainer.value, rows.value.iloc[[position]], edits, explanation.value)
            return row, explanation, changes, for_panel(explanation.value._repr_html_())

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


def _by_importance(model: Any) -> list[Any]:
    return model.importance().index.tolist() if isinstance(model, Model) and model.known_importance else []


def _values(row: pd.DataFrame, features: list[Any], edits: dict[Any, Any], target: Any) -> str:
    """The row's true target and its values, with the edits marked. A wide row's later ones are folded away."""
    names = [name for name in (target, *features) if name is not None and name in row.columns]
    cells = []
    for name in names[:_MOST_VALUES]:
        value = _shown(edits[name] if name in edits else row[name].iloc[0])
        title = tag("b", f"actual {name}") if name == target else tag("span", str(name), class_="nk-soft")
        shown = tag("span", shortened(value, 60), class_="nk-edited" if name in edits else None)
        cells.append(tag("div", title, shown, title=f"{name}: {shortened(value, 600)}"))
    first, rest = (
        tag("div", *part, class_="nk-values") for part in (cells[:_VALUES_SHOWN], cells[_VALUES_SHOWN:])
    )
    summary = tag("summary", f"{len(names) - _VALUES_SHOWN:,} more", style="cursor:pointer")
    folded = tag("details", summary, rest, and_more(len(names) - len(cells)))
    return card(None, first, folded if len(names) > _VALUES_SHOWN else None)


def _changes(explainer: Any, row: pd.DataFrame, edits: dict[Any, Any], now: Explanation) -> str:
    """What the edits did to the row's prediction."""
    if not edits:
        return ""
    before = explainer.explain(row, method=now.method, label=now.label)
    lines = [[str(name), _shown(row[name].iloc[0]), _shown(value)] for name, value in edits.items()]
    output = now.subject.output(now.label).removeprefix("the ")
    lines.append(
        [tag("b", each) for each in (output, cell_text(before.prediction), cell_text(now.prediction))]
    )
    if now.predicted is not None:
        lines.append([tag("b", each) for each in ("prediction", str(before.predicted), str(now.predicted))])
    return card(None, table(["", "as it is", "with your edits"], lines))


def _shown(value: Any) -> str:
    return value_text(value) or "a gap"
