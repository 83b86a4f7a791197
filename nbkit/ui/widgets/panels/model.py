"""The Model panel: scores and plots on held-out rows, and keeping the model."""

from pathlib import Path
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.data.frames import require_frame
from nbkit.errors import InputError
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.models.model import Model
from nbkit.store.versions import Version
from nbkit.tuning.result import SearchResult
from nbkit.ui.html import card, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of

_SIZE = (4.4, 3.5)


class ModelPanel(Panel):
    """Evaluate a model on held-out rows, save it as a file, or register it in the workspace.

    Parameters
    ----------
    model : Model or SearchResult, default None
        The model to show. Of a search, the best point is trained in the background.
    data : DataFrame, default None
        Rows that the model has not seen, with the target. Without them the model is shown but not scored.

    Examples
    --------
    >>> import nbkit as nk
    >>> train, test = nk.split(nk.example("iris"), "target")
    >>> panel = nk.ModelPanel(nk.train(train, "target", learner="linear"), test)
    >>> panel.wait(), panel.evaluation.scores["accuracy"] > 0.8
    (True, True)
    """

    def __init__(self, model: Model | SearchResult | None = None, data: pd.DataFrame | None = None) -> None:
        if not isinstance(model, Model | SearchResult | None):
            raise InputError(f"Expected a Model or a SearchResult, but got {type(model).__name__}.")
        rows = None if data is None else given(require_frame(data), "test")
        self.path = w.Text("model.nbkit").add_class("nk-path")
        self.name = w.Text("model").add_class("nk-name")
        self.save_button = parts.button("Save", "save").add_class("nk-save")
        self.replace_button = parts.button("Replace", "exclamation-triangle").add_class("nk-replace")
        self.register_button = parts.button("Register", "archive").add_class("nk-register")
        layout = {"width": "auto", "margin": "0 0 8px"}
        self.include_rows = w.Checkbox(description="Allow training rows in it", indent=False, layout=layout)
        self.status, self.report = parts.text().add_class("nk-kept"), parts.text()
        self.report.layout.flex = "0 1 389px"
        self.pictures = [parts.ImageBox(385) for _ in range(5)]
        self._keeping = parts.row(
            parts.field("File", self.path, 170),
            self.save_button,
            self.replace_button,
            parts.field("Workspace name", self.name, 150),
            self.register_button,
            self.include_rows,
        )
        results = parts.row(self.report, *self.pictures, align="flex-start")
        super().__init__("model", [self._keeping, self.status], [results])
        self._on(self._save, self.save_button)
        self._on(lambda: self._save(may_replace=self._to_replace), self.replace_button)
        self._on(self._register, self.register_button)
        self._on(self._ask_again, self.path)
        name = "model" if isinstance(model, Model) else "result"
        self.use(None if model is None else given(model, name), rows)

    @property
    def model(self) -> Model | None:
        """The `Model`."""
        return value_of(self.trained)

    @property
    def evaluation(self) -> Evaluation | None:
        """Its `Evaluation` on the held-out rows."""
        return value_of(self._evaluation)

    @property
    def version(self) -> Version | None:
        """The version that Register made."""
        return value_of(self._version)

    def use(self, source: Traced | None, rows: Traced | None) -> None:
        """Work on another model, or another search's winner.

        Parameters
        ----------
        source : Traced or None
            A `Model` or a `SearchResult`, with the code that made it. ``None`` empties the panel.
        rows : Traced or None
            The held-out rows to score it on. ``None`` shows the model without scores.
        """
        with self._quietly():
            self._forget()
            self._rows = rows
            self._to_replace: str | None = None
            self.trained: Traced | None = None
            self._evaluation: Traced | None = None
            self._saved: Traced | None = None
            self._version: Traced | None = None
            self._show_plots([])
            self.report.value = "" if source else card(None, subtitle="Run a search to its end first.")
            self.status.value = ""
            if source and isinstance(source.value, Model):
                self._evaluate(source)
            elif source:
                self._train(source)
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self.trained, self._evaluation, *self._plots, self._saved, self._version]

    def _update(self) -> None:
        parts.reveal(self._keeping, self.trained)
        parts.reveal(self.replace_button, self._to_replace)
        self.register_button.disabled = self._jobs.is_pending("evaluate")

    def _train(self, result: Traced) -> None:
        def work() -> Traced:
            return result.attribute("best_model").named("model")

        self._do("train", Job("Training the winner", work, self._evaluate))

    def _evaluate(self, model: Traced) -> None:
        self.trained, rows = model, self._rows

        def evaluate() -> tuple[Traced | None, str]:
            evaluation = rows and model.call("evaluate", rows).named("evaluation")
            return evaluation, (evaluation or model).value._repr_html_()

        def draw() -> list[tuple[Traced, bytes]]:
            plots = []
            if scored := self._evaluation:
                plots = [parts.plotted(scored, _SIZE, kind=kind) for kind in _kinds(scored.value)]
            if model.value.known_importance:
                plots.append(parts.plotted(model, _SIZE, kind="importance"))
            return plots

        def show(evaluated: tuple[Traced | None, str]) -> None:
            self._evaluation, self.report.value = evaluated
            self._do("draw", Job("Drawing", draw, self._show_plots))

        self._do("evaluate", Job("Evaluating", evaluate, show))

    def _show_plots(self, plots: list[tuple[Traced, bytes]]) -> None:
        self._plots = parts.show_plots(self.pictures, plots)

    def _ask_again(self) -> None:
        self._to_replace = None

    def _save(self, may_replace: str | None = None) -> None:
        model, path, options = self.trained, self.path.value.strip(), self._rows_option()
        if not model or self._jobs.is_pending("save"):
            return
        if not path:
            raise InputError("Type a name for the file first.")
        self.status.value = ""
        if Path(path).expanduser().exists() and may_replace != path:
            self._to_replace = path
            raise InputError(f"{path} exists. Press Replace to write over it, or type another name.")
        self._to_replace = None

        def show(saved: Traced) -> None:
            self._saved = saved
            self._report_stored("Saved", f"nk.load_model({path!r})")

        self._do("save", Job("Saving", lambda: model.call("save", path, **options), show))

    def _register(self) -> None:
        model, name, options = self.trained, self.name.value.strip(), self._rows_option()
        if not model:
            return
        options |= {"scores": self._evaluation} if self._evaluation else {}
        self.status.value = ""

        def work() -> tuple[Traced, str]:
            version = NK.call("Workspace").attribute("models").call("add", name, model, **options)
            return version.named("version"), version.value.label

        def show(added: tuple[Traced, str]) -> None:
            self._version, label = added
            self._report_stored(f"Registered as {label}", f"nk.Workspace().models.get({name!r})")

        self._do("register", Job("Registering", work, show))

    def _report_stored(self, outcome: str, code: str) -> None:
        self.status.value = card(None, f"{outcome}. Read it back with ", tag("code", code))

    def _rows_option(self) -> dict[str, Any]:
        return {"include_rows": True} if self.include_rows.value else {}


def _kinds(evaluation: Evaluation) -> list[str]:
    if evaluation.problem.task != "classification":
        return ["predicted", "residuals"] if evaluation.problem.task == "regression" else ["sizes"]
    if evaluation.probabilities is None:
        return ["confusion"]
    return ["confusion", "roc", "precision_recall", "calibration"]
