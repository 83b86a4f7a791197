"""The Model panel: scores on held-out rows, decisions, segments, and keeping the model and its report."""

from typing import Any, NamedTuple

import ipywidgets as w
import pandas as pd
from markupsafe import Markup

from nbkit.data.frames import require_frame
from nbkit.errors import InputError, counted
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.models.model import Model
from nbkit.store.versions import Version
from nbkit.tuning.result import SearchResult
from nbkit.ui.html import card, cell_text, frame_table, heading, shortened, soft, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.decision_form import DecisionForm
from nbkit.ui.widgets.panels.files import OutputFile
from nbkit.ui.widgets.panels.headline import headline, leading_metrics
from nbkit.ui.widgets.panels.panel import Panel
from nbkit.ui.widgets.panels.pictures import Plot, plotted, show_plots
from nbkit.ui.widgets.state.jobs import Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.wording import for_panel

_SIZE, _WIDE = (3.4, 2.9), (6.4, 3.0)
_SEARCHES_KEPT, _SEGMENTS_SHOWN = 5, 30
NO_MODEL = "There is no model yet. Run a search first."


class Offered(NamedTuple):
    """The models on offer, which of them is `chosen`, how many `searches` there were, and the `decision`."""

    sources: list[tuple[str, Traced]]
    chosen: int | None
    searches: int
    decision: dict[str, Any]


class ModelPanel(Panel):
    """Score a model on held-out rows and by segment; set its threshold; save it, register it, or report on it.

    Parameters
    ----------
    model : Model or SearchResult, default None
        The model to show. Of a search, its ``best_model`` is trained in the background.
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
        self.search_choice = w.Dropdown().add_class("nk-which")
        self.headline, self.scores, self.about = (
            parts.text().add_class("nk-headline"),
            parts.text(),
            parts.text(),
        )
        self.pictures = [parts.ImageBox() for _ in range(4)]
        self.decision, self.cost_picture = DecisionForm(), parts.ImageBox(560)
        self.segment_by, self.segment_metric = w.Dropdown().add_class("nk-by"), w.Dropdown()
        self.segment_table, self.segment_picture = parts.text().add_class("nk-segments"), parts.ImageBox(560)
        by = (
            parts.field("Score each value of", self.segment_by, 200),
            parts.field("Draw", self.segment_metric),
        )
        self.sections = parts.Sections(
            {
                "Plots": parts.gallery(*self.pictures),
                "All scores": self.scores,
                "Decide": w.VBox([self.decision, self.cost_picture]),
                "Segments": w.VBox([parts.row(*by), self.segment_table, self.segment_picture]),
                "Inside": self.about,
                "Save": self._keeping_controls(),
            }
        )
        which = parts.row(parts.field("Model of", self.search_choice, 300, grow=True))
        super().__init__("model", [which, self.headline], [self.sections])
        self._rows: Traced | None = None
        self._sources: list[tuple[str, Traced]] = []
        self._searches = 0
        self._on(self._pick, self.search_choice)
        self._on(self._adjust, *self.decision.controls.values())
        self._on(self._segment, self.segment_by, self.segment_metric)
        self._on(lambda: None, self.sections.choice, self.name, self.include_rows)
        self._on(self._register, self.register_button)
        self._on_enter(self._register, self.name)
        self.model_file.connect(self, self._save)
        self.report_file.connect(self, self._report)
        name = "model" if isinstance(model, Model) else "result"
        self.use(None if model is None else given(model, name), rows)

    def _keeping_controls(self) -> w.VBox:
        self.model_file = OutputFile("Model file", "model.nbkit", "Save", "save")
        self.report_file = OutputFile(
            "Report, as a web page", "report.html", "Write", "report", (".html", ".htm")
        )
        self.path, self.save_button = self.model_file.path, self.model_file.button
        self.name = w.Text("model").add_class("nk-name")
        self.register_button = parts.button("Register", "archive").add_class("nk-register")
        self.include_rows = parts.checkbox("Allow training rows in the model's file, as an SVM needs")
        self.status = parts.text().add_class("nk-kept")
        registering = parts.row(parts.field("Name in the workspace", self.name, 210), self.register_button)
        return w.VBox([self.model_file, registering, self.report_file, self.include_rows, self.status])

    @property
    def model(self) -> Model | None:
        """The `Model`, with the threshold, calibration or ranges that were chosen."""
        return value_of(self.trained)

    @property
    def evaluation(self) -> Evaluation | None:
        """Its `Evaluation` on the held-out rows."""
        return value_of(self._evaluation)

    @property
    def version(self) -> Version | None:
        """The version that Register made."""
        return value_of(self._made.get("register"))

    @property
    def offered(self) -> Offered:
        """What `restore` needs."""
        decision = parts.settings_of(self.decision.controls)
        return Offered(self._sources, self.search_choice.index, self._searches, decision)

    def use(self, source: Traced | None, rows: Traced | None) -> None:
        """Work on another model, or another search's winner. The last few for the same rows stay on offer.

        Parameters
        ----------
        source : Traced or None
            A `Model` or a `SearchResult`, with the code that made it. ``None`` empties the panel.
        rows : Traced or None
            The held-out rows to score it on. ``None`` shows the model without scores.
        """
        if source and rows is self._rows and any(each.value is source.value for _, each in self._sources):
            return
        with self._quietly():
            if rows is not self._rows:
                self._rows, self._sources, self._searches = rows, [], 0
                self.decision.reset()
                names = [] if rows is None else enumerate(rows.value.columns)
                self.segment_by.options = [
                    ("(choose a column)", -1),
                    *((str(name), at) for at, name in names),
                ]
                self.segment_by.index = 0
            if source:
                self._searches += 1
                self._sources = [(_described(source.value, self._searches), source), *self._sources]
            self._sources = self._sources[: _SEARCHES_KEPT if source else 0]
            self._offer(0 if source else None)
        self._refresh()

    def restore(self, offered: Offered) -> None:
        """Go back to earlier models of the same rows.

        Parameters
        ----------
        offered : Offered
            An earlier value of `offered`.
        """
        with self._quietly():
            self._sources, self._searches = offered.sources, offered.searches
            parts.apply_settings(self.decision.controls, offered.decision)
            self._offer(offered.chosen)
        self._refresh()

    def traces(self) -> list[Traced | None]:
        return [self.trained, self._evaluation, *self._plots, *self._made.values()]

    def actions(self) -> list[Traced | None]:
        """The `traces` without the plots."""
        return [self.trained, self._evaluation, *self._made.values()]

    def _summary(self) -> Markup:
        return Markup(self.headline.value if self.trained else "")

    def _update(self) -> None:
        has_scores = self._evaluation is not None
        absent = [] if has_scores else ["Plots", "All scores", "Segments"]
        if self.model and self.model.task == "clustering":
            absent.append("Segments")
        if self._base and not self.decision.update(self._base.value):
            absent.append("Decide")
        is_changing = self._jobs.is_pending("evaluate")
        # If a decision fails on a new model, its controls must show, so that it can be undone.
        if is_shown := self.trained or (self._base and not is_changing):
            self.sections.update(without=absent if self.trained else [*absent, "Save"])
        parts.reveal(self.sections, is_shown)
        parts.reveal(self.search_choice, len(self._sources) > 1)
        parts.reveal(self.report_file, has_scores)
        parts.reveal(self.segment_metric, "segments" in self._made)
        for button in (self.save_button, self.register_button, self.report_file.button):
            button.disabled = is_changing

    def _offer(self, chosen: int | None) -> None:
        self.search_choice.options = [(label, at) for at, (label, _) in enumerate(self._sources)]
        self.search_choice.index = chosen
        self._pick()

    def _pick(self) -> None:
        self._forget()
        self._base: Traced | None = None
        self._show(None, None, "", "")
        self.about.value = ""
        if not self._sources:
            self.headline.value = parts.invitation(NO_MODEL)
            return
        source = self._sources[self.search_choice.value][1]

        def train() -> tuple[Traced, str]:
            is_model = isinstance(source.value, Model)
            model = source if is_model else source.attribute("best_model").named("model")
            return model, for_panel(model.value._repr_html_())

        def show(trained: tuple[Traced, str]) -> None:
            self._base, self.about.value = trained
            self._act(self._adjust)

        self._do("train", Job("Training the winner", train, show))

    def _adjust(self) -> None:
        if not self._base:
            return
        origin, rows = _origin(self._sources[self.search_choice.value][1].value), self._rows
        with self._jobs.reading_for("evaluate"):
            adjust = self.decision.adjustment(self._base)

        def evaluate() -> tuple[Traced, Traced | None, str, str]:
            model = adjust()
            scored = rows and model.call("evaluate", rows).named("evaluation")
            top = for_panel(headline(model.value, value_of(scored), origin))
            return model, scored, top, _all_scores(scored.value) if scored else ""

        self._do("evaluate", Job("Evaluating", evaluate, lambda evaluated: self._show(*evaluated)))

    def _show(self, model: Traced | None, scored: Traced | None, top: str, scores: str) -> None:
        self.trained, self._evaluation, self.headline.value, self.scores.value = model, scored, top, scores
        self._made: dict[str, Traced] = {}
        self.status.value = ""
        self._jobs.drop("draw")
        self._show_plots(([], []))
        if scored:
            self._do("draw", Job("Drawing", lambda: _plots(scored), self._show_plots))
            with self._quietly():
                first = scored.value.main_metric
                parts.offer(self.segment_metric, list(dict.fromkeys([first, *scored.value.scores])))
        self._segment()

    def _show_plots(self, plots: tuple[list[Plot], list[Plot]]) -> None:
        self._plots = show_plots(self.pictures, plots[0]) + show_plots([self.cost_picture], plots[1])

    def _segment(self) -> None:
        model, rows, at, metric = self.trained, self._rows, self.segment_by.value, self.segment_metric.value
        self._jobs.drop("segments")
        self._made.pop("segments", None)
        self.segment_table.value = ""
        self.segment_picture.show(None)
        if not (model and rows and self._evaluation and at >= 0):
            return

        def work() -> tuple[Traced, str, bytes]:
            scored = model.call("evaluate", rows, by=rows.value.columns.tolist()[at])
            frame = scored.value.segments[["rows", *leading_metrics(scored.value)]]
            table = frame_table(frame.reset_index(allow_duplicates=True), limit=_SEGMENTS_SHOWN)
            size = (_WIDE[0], 1.3 + 0.25 * min(len(frame), 20))
            picture = plotted(scored, size, kind="segments", metric=metric)[1]
            return scored.attribute("segments").named("segments"), card(None, table), picture

        def show(found: tuple[Traced, str, bytes]) -> None:
            self._made["segments"], self.segment_table.value, picture = found
            self.segment_picture.show(picture)

        self._do("segments", Job("Scoring the segments", work, show))

    def _save(self, path: str) -> None:
        model, options = self.trained, self._rows_option()
        if model:
            said = "Saved. Read it back with ", tag("code", f"nk.load_model({path!r})")
            self._keep("save", "Saving", lambda: (model.call("save", path, **options), said))

    def _report(self, path: str) -> None:
        model, rows = self.trained, self._rows
        if model:
            said = "Wrote ", tag("code", path), ". Open it from the file browser, or send it as it is."
            self._keep("report", "Writing the report", lambda: (NK.call("report", model, rows, path), said))

    def _register(self) -> None:
        model, name, options = self.trained, self.name.value.strip(), self._rows_option()
        options |= {"scores": self._evaluation} if self._evaluation else {}

        def work() -> tuple[Traced, tuple[object, ...]]:
            version = NK.call("Workspace").attribute("models").call("add", name, model, **options)
            code = tag("code", f"nk.Workspace().models.get({name!r})")
            return version.named("version"), (
                f"Registered as {version.value.label}. Read it back with ",
                code,
            )

        if model:
            self._keep("register", "Registering", work)

    def _keep(self, topic: str, label: str, work: Any) -> None:
        """`work` stores something, and returns its call and the parts of a line that says so."""

        def show(kept: tuple[Traced, tuple[object, ...]]) -> None:
            self._made[topic], self.status.value = kept[0], card(None, *kept[1])

        self.status.value = ""
        self._do(topic, Job(label, work, show, is_command=True))

    def _rows_option(self) -> dict[str, Any]:
        return {"include_rows": True} if self.include_rows.value else {}


def _described(source: Model | SearchResult, number: int) -> str:
    if isinstance(source, Model):
        return source.learner
    score = f"{source.metric} {cell_text(source.best_score)}"
    return f"search {number}: {score} with {shortened(source._winner(), 70)}"


def _origin(source: Model | SearchResult) -> str:
    if isinstance(source, Model):
        return ""
    score = f"{source.metric} {cell_text(source.best_score)} on {counted(source.fold_count, 'fold')}"
    return f"From a search of {counted(len(source.points), 'point')}, in which it had {score}."


def _all_scores(evaluation: Evaluation) -> str:
    shown = [
        frame_table(evaluation.scores_with_intervals(), index=True, limit=60),
        soft(evaluation.intervals_line),
    ]
    if evaluation.problem.task == "classification":
        shown += [
            heading("By class"),
            frame_table(evaluation.by_class().rename(index=str), index=True, limit=40),
        ]
    return card(None, *shown)


def _plots(scored: Traced) -> tuple[list[Plot], list[Plot]]:
    """The usual plots, and that of the cost if the model has one."""
    evaluation = scored.value
    kinds = ["confusion"] + ["roc", "precision_recall", "calibration"] * (
        evaluation.probabilities is not None
    )
    kinds = {"regression": ["predicted", "residuals"], "clustering": ["sizes"]}.get(
        evaluation.problem.task, kinds
    )
    cost = [plotted(scored, _WIDE, kind="cost")] if evaluation.costs else []
    return [plotted(scored, _SIZE, kind=kind) for kind in kinds], cost
