"""The Predict panel: score a new file, see how it differs from training, and write the answers."""

from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.data.streaming import part_writer
from nbkit.errors import InputError, counted, listing, warn
from nbkit.models.drift import Drift
from nbkit.models.model import Model
from nbkit.ui.html import card, cell_text, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.files import LoadingPanel, OutputFile, TypedFile, first_rows, load_notes
from nbkit.ui.widgets.panels.model import NO_MODEL
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, PD, Traced, given, value_of
from nbkit.ui.widgets.state.wording import for_panel

_INVITATION = (
    "Name or upload a file of new rows. They get predictions, and are compared with the training rows."
)
_REMINDER = "The training table was read with {}. If this file is written alike, put that in “Options” too."
_PREVIEW_DECIMALS = 4


class PredictPanel(LoadingPanel):
    """Score a path, a URL or an upload with a model; see its drift; write the predictions to a file.

    Parameters
    ----------
    model : Model, default None
        The model to score with. ``None`` leaves the panel empty.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> iris.drop(columns="target").to_csv("new.csv", index=False)
    >>> panel = nk.PredictPanel(nk.train(iris, "target", learner="linear"))
    >>> panel.source.value = "new.csv"
    >>> panel.load_button.click()
    >>> panel.wait(), panel.predictions["prediction"].iloc[0], panel.drift.drifted
    (True, 'setosa', False)
    """

    def __init__(self, model: Model | None = None) -> None:
        if not isinstance(model, Model | None):
            raise InputError(f"Expected a Model, but got {type(model).__name__}.")
        self.reasons = w.Dropdown(options=[("none", 0), *((str(n), n) for n in (1, 2, 3, 5))])
        self.output = OutputFile(
            "Write the rows and their predictions to", "predictions.csv", "Write", "write"
        )
        self.output.path.layout.flex = "0 1 260px"
        self.preview, self.report = parts.text().add_class("nk-wide"), parts.text().add_class("nk-drift")
        self.status = parts.text().add_class("nk-kept")
        reasons = parts.field("Reasons", self.reasons.add_class("nk-reasons"), 75)
        super().__init__(
            "predict", "Score", [reasons], [], [self.preview, self.output, self.status, self.report]
        )
        self._file: TypedFile | None = None
        self._awaited: TypedFile | None = None
        self._rows: Traced | None = None
        self._on(self._score_again, self.reasons)
        self.output.connect(self, self._write)
        self.use(None if model is None else given(model, "model"))

    @property
    def predictions(self) -> pd.DataFrame | None:
        """The new rows, with the model's answers after their own columns."""
        return value_of(self._scored)

    @property
    def drift(self) -> Drift | None:
        """Their `Drift` from the training rows."""
        return value_of(self._drift)

    def use(self, model: Traced | None, options: str = "", rows: Traced | None = None) -> None:
        """Work with another model. If its `rows` are the last model's, it scores the last file again.

        Parameters
        ----------
        model : Traced or None
            The `Model`, with the code that made it. ``None`` empties the panel.
        options : str, default ""
            The options that its training table was read with, of which a file with none gets a reminder.
        rows : Traced, default None
            The rows that were held out from it, which tell a model of the same data.
        """
        with self._quietly():
            if self._jobs.is_pending("load"):
                self._file = self._awaited or self._file
            self._forget()
            self._model, self._training_options = model, options
            if model and rows is not self._rows:
                self._rows, self._file, self._awaited = rows, None, None
            self._show((None, None, parts.invitation(_INVITATION if model else NO_MODEL), ""))
            if model and self._file:
                self.preview.value = ""
                self._score_again()
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self._scored, self._drift, self._written]

    def _update(self) -> None:
        parts.reveal(self._file_row, self._model)
        parts.reveal(self.output, self._scored)
        self.output.button.disabled = self._jobs.is_pending("load")
        self.load_button.button_style = "" if self._scored else "primary"

    def _score_again(self) -> None:
        if self._file:
            self._load_file(self._file)

    def _load_file(self, file: TypedFile) -> None:
        model, reasons = self._model, self.reasons.value
        if not model:
            raise InputError(NO_MODEL)
        self._awaited = file
        forgotten = "" if file.options.strip() else self._training_options

        def work() -> tuple[Traced, Traced, str, str]:
            if forgotten:  # As a warning it also shows beside an error that the missing options cause.
                warn(_REMINDER.format(forgotten))
            rows = file.load(like=model).named("new")
            answers = _answers(model, rows, reasons)
            own = pd.concat([each.value for each in answers], axis=1)
            if taken := [name for name in own.columns if name in rows.value.columns]:
                raise InputError(f"The file has {listing(taken)} already. Put drop={taken!r} in “Options”.")
            scored = PD.written(pd.concat([rows.value, own], axis=1), "concat", [rows, *answers], axis=1)
            drift = model.call("drift", rows).named("drift")
            head = pd.concat([own.head().round(_PREVIEW_DECIMALS), rows.value.head()], axis=1)
            told = _in_short(own["prediction"], model.value)
            preview = card(file.title, first_rows(head), load_notes(rows.value), subtitle=told)
            return scored.named("scored"), drift, preview, for_panel(drift.value._repr_html_())

        def show(made: tuple[Traced, Traced, str, str]) -> None:
            self._file = file
            self._note_loaded(file)
            self._show(made)

        self._do("load", Job("Scoring", work, show, is_command=True))

    def _show(self, made: tuple[Traced | None, Traced | None, str, str]) -> None:
        self._scored, self._drift, self.preview.value, self.report.value = made
        self._written: Traced | None = None
        self.status.value = ""

    def _write(self, path: str) -> None:
        if not (scored := self._scored):
            return

        def work() -> Traced:
            # Unlike pandas' own writer, this leaves no half-written file, and no text that a spreadsheet runs.
            with part_writer(path) as add:
                add(scored.value.rename(columns=str))
            method = "to_parquet" if path.lower().endswith(".parquet") else "to_csv"
            return scored.written(None, method, path, index=False)

        def show(written: Traced) -> None:
            self._written = written
            self.status.value = card(
                None, f"Wrote {counted(len(scored.value), 'row')} to ", tag("code", path)
            )

        self._do("write", Job("Writing", work, show, is_command=True))


def _answers(model: Traced, rows: Traced, reasons: int) -> list[Traced]:
    """The same columns as ``nbkit predict`` gives."""
    own: Any = model.value
    answers = [model.call("predict", rows).call("rename", "prediction").named("prediction")]
    if own.task == "classification" and own.fitted.has_probabilities:
        answers.append(model.call("predict_proba", rows).call("add_prefix", "probability_").named("chances"))
    if own.widths:
        answers.append(model.call("predict_interval", rows).named("ranges"))
    if reasons:
        # Sampled contributions are too slow for a file.
        options = {"method": "shapley"} if own.has_exact_contributions else {"features": len(own.features)}
        answers.append(NK.call("explain", model, rows, **options).call("reasons", reasons).named("reasons"))
    return answers


def _in_short(predictions: pd.Series, model: Model) -> str:
    rows = counted(len(predictions), "row")
    if model.task == "regression":
        return f"{rows}, with a mean prediction of {cell_text(predictions.mean())}"
    counts = predictions.value_counts()
    return (
        f"{rows}: "
        + ", ".join(f"{n:,} {label}" for label, n in counts.head(5).items())
        + ", …" * (len(counts) > 5)
    )
