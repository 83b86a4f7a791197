"""The controls that spell out a search's arguments."""

import math
from typing import Any

import ipywidgets as w

from nbkit.errors import NbkitError, counted
from nbkit.learners.registry import LEARNERS
from nbkit.tuning.sampling.grid import grid_lines
from nbkit.ui.html import card, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.state.typed import grid_text, read_grid

_MANY_CLASSES = ["logloss", "accuracy", "balanced_accuracy", "auc", "f1_macro"]
_METRICS = {
    "regression": ["rmse", "mae", "r2", "mape"],
    "multiclass": _MANY_CLASSES,
    "binary": [*_MANY_CLASSES[:-1], "aucpr", "f1", "precision", "recall"],
}
_RULES = [("race the folds", "auto"), ("published median rule", "median"), ("none: fit all in full", "")]


class SearchForm(w.VBox):
    """The task, learner, metric, folds, stopping rule and grid."""

    def __init__(self) -> None:
        self.task = w.Dropdown(options=["classification", "regression"]).add_class("nk-task")
        self.learner = w.Dropdown(options=_learners_for("classification")).add_class("nk-learner")
        self.metric = w.Dropdown(options=_MANY_CLASSES).add_class("nk-metric")
        self.folds = w.BoundedIntText(5, min=2, max=1000).add_class("nk-folds")
        self.stopping = w.Dropdown(options=_RULES).add_class("nk-stopping")
        self.rule = {
            "min_steps": w.BoundedIntText(20, min=1, max=10**6),
            "margin": w.BoundedFloatText(0, min=0, max=1e300, step=0.01),
            "burn_in": w.BoundedIntText(0, min=0, max=10**6),
            "min_completed": w.BoundedIntText(1, min=1, max=10**6),
        }
        self.grid = w.Textarea(rows=4).add_class("nk-grid").add_class("nk-mono")
        self.size = parts.text().add_class("nk-size")
        self.size.layout.margin = "0 0 12px 2px"
        labels = ("Judge from step", "Margin", "Steps to leave out", "Completed trials, min.")
        self._rule = parts.row(*map(parts.field, labels, self.rule.values()))
        choices = parts.row(
            parts.field("Task", self.task, 130),
            parts.field("Learner", self.learner, 110),
            parts.field("Metric", self.metric, 160),
            parts.field("Folds", self.folds, 70),
            parts.field("Early stopping of trials", self.stopping, 185),
        )
        grid = parts.field("Grid: a parameter on each line, with its values", self.grid, 695)
        super().__init__([choices, self._rule, parts.row(grid)])
        self.controls = [self.task, self.learner, self.metric, self.folds, self.stopping, self.grid]
        self.controls += self.rule.values()
        self._inferred, self._is_binary = "classification", False
        self._grid_is_for: tuple[str, str] | None = None
        self._typed_grids: dict[tuple[str, str], str] = {}

    def set_target(self, task: str, is_binary: bool) -> None:
        """Take the target's inferred task, which decides the learners and metrics on offer."""
        self.task.value = self._inferred = task
        self._is_binary = is_binary

    def update(self, is_locked: bool) -> None:
        """Bring the controls into line with each other. Each learner keeps the grid that was typed for it."""
        is_regression = self.task.value == "regression"
        kind = "regression" if is_regression else "binary" if self._is_binary else "multiclass"
        _offer(self.metric, _METRICS[kind])
        _offer(self.learner, _learners_for(self.task.value))
        learner = LEARNERS[self.learner.value]
        usual = grid_text(dict(learner.grids[self.task.value]))
        if (wanted := (learner.name, usual)) != self._grid_is_for:
            if self._grid_is_for:
                self._typed_grids[self._grid_is_for] = self.grid.value
            self.grid.value, self._grid_is_for = self._typed_grids.get(wanted, usual), wanted
            # Without boosting rounds a step is a fold, and a search rarely has twenty folds.
            self.rule["min_steps"].value = 20 if learner.round_parameter else 2
        parts.reveal(self._rule, self.stopping.value == "median")
        for control in self.controls:
            control.disabled = is_locked
        self.size.value = card(None, self._size())

    def settings(self) -> dict[str, Any]:
        """The arguments of `search`. For the median rule, ``stopping`` holds `MedianStopping`'s arguments."""
        rule = {name: box.value for name, box in self.rule.items()}
        return {
            "grid": read_grid(self.grid.value),
            "learner": self.learner.value,
            **({} if self.task.value == self._inferred else {"task": self.task.value}),
            "metric": self.metric.value,
            "cv": self.folds.value,
            "stopping": rule if self.stopping.value == "median" else self.stopping.value or None,
        }

    def _size(self) -> Any:
        try:
            lines = grid_lines(read_grid(self.grid.value))
        except NbkitError as error:
            return tag("div", str(error), class_="nk-note")
        points, folds = sum(math.prod(map(len, line.values())) for line in lines), self.folds.value
        count = LEARNERS[self.learner.value].round_parameter or "n_estimators"
        fewer = ", at most" if self.stopping.value or count in lines[0] else ""
        fits = tag("b", f"{points * folds:,} fits")
        return tag("span", f"{counted(points, 'point')} × {folds} folds = ", fits, fewer)


def _learners_for(task: str) -> list[str]:
    return [name for name, learner in LEARNERS.items() if task in learner.grids]


def _offer(choice: w.Dropdown, options: list[str]) -> None:
    if list(choice.options) != options:
        chosen, choice.options = choice.value, options
        choice.value = chosen if chosen in options else options[0]
