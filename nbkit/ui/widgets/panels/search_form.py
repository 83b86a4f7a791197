"""The controls that spell out a search's arguments."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ipywidgets as w
import pandas as pd

from nbkit.data.splitting.structure import whole_table_task
from nbkit.errors import NbkitError, counted
from nbkit.learners.problem import Problem
from nbkit.learners.registry import DEFAULT_LEARNER, LEARNERS
from nbkit.models.training.task import define_problem
from nbkit.tuning.options import USUAL_FOLDS
from nbkit.tuning.sampling.grid import grid_lines
from nbkit.ui.html import card, soft, tag
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.state.typed import grid_text, read_grid, read_number, read_seconds

_MANY_CLASSES = ["logloss", "accuracy", "balanced_accuracy", "auc", "f1_macro"]
_METRICS = {
    "regression": ["rmse", "mae", "r2", "mape"],
    "multiclass": _MANY_CLASSES,
    "binary": [*_MANY_CLASSES[:-1], "aucpr", "f1", "precision", "recall"],
}
_PLANS = [("the best blend", "portfolio"), ("a grid of my own", "grid")]
_RULES = [("race the folds", "auto"), ("median rule", "median"), ("none: fit all in full", "")]
_FOLDS = [("auto", 0), *((str(count), count) for count in (*range(2, 11), 15, 20))]
# A label, the least value and the first value for each argument of `MedianStopping`.
_RULE_BOXES = {
    "min_steps": ("Judge from step", 1, 20),
    "margin": ("Margin", 0, 0),
    "burn_in": ("Steps to leave out", 0, 0),
    "min_completed": ("Trials to wait for", 1, 1),
}
_MOST_CLASSES_LISTED = 100


class SearchForm(w.VBox):
    """What to try and for how long; the task, learner, metric, folds and stopping rule; and the grid."""

    def __init__(self) -> None:
        self.plan = w.Dropdown(options=_PLANS).add_class("nk-plan")
        self.budget = w.Text(placeholder="e.g. 5 min").add_class("nk-budget")
        self.task = w.Dropdown(options=["classification", "regression"]).add_class("nk-task")
        self.positive = w.Dropdown().add_class("nk-positive")
        self.learner = w.Dropdown().add_class("nk-learner")
        self.metric = w.Dropdown().add_class("nk-metric")
        self.folds = w.Dropdown(options=_FOLDS).add_class("nk-folds")
        self.stopping = w.Dropdown(options=_RULES).add_class("nk-stopping")
        self.rule = {name: parts.NumberBox(first) for name, (_, _, first) in _RULE_BOXES.items()}
        self.grid = w.Textarea(rows=4).add_class("nk-grid").add_class("nk-mono")
        self.size = parts.text().add_class("nk-size").add_class("nk-beside")
        self._rule = parts.row(
            *(parts.field(_RULE_BOXES[name][0], box, 120) for name, box in self.rule.items())
        )
        what = parts.row(
            parts.field("Search for", self.plan, 160),
            parts.field("Time budget", self.budget, 85),
            parts.field("Learner", self.learner, 110),
            parts.field("Metric", self.metric, 135),
        )
        how = parts.row(
            parts.field("Task", self.task, 130),
            parts.field("Positive class", self.positive, 115),
            parts.field("Folds", self.folds, 75),
            parts.field("Stop weak trials early", self.stopping, 170),
        )
        self._grid = parts.row(
            parts.field("Grid: a parameter on each line, with its values", self.grid, 300, True)
        )
        super().__init__([what, how, self._rule, self._grid])
        names = ("plan", "budget", "task", "positive", "learner", "metric", "folds", "stopping", "grid")
        self.controls = {name: getattr(self, name) for name in names} | self.rule
        self._inferred, self._classes = "classification", Problem("classification")
        self._grid_is_for: tuple[str, str] | None = None
        self._typed_grids: dict[tuple[str, str], str] = {}
        self._displaced: dict[w.Dropdown, tuple[str, str]] = {}
        # Without boosting rounds a step is a fold, and a search rarely has twenty folds.
        self._by_rounds, self._first_steps = True, {False: "2"}
        self.update(is_locked=False)

    def set_target(self, table: pd.DataFrame, target: Hashable) -> None:
        """Take the target, which decides the task, and with it the classes, learners and metrics on offer."""
        inferred, classes = whole_table_task(table, target), _classes_of(table[target])
        if (inferred, classes) == (self._inferred, self._classes):
            return
        self.task.value, self._inferred, self._classes = inferred, inferred, classes
        own = [(str(label), at) for at, label in enumerate(classes.labels)]
        self.positive.options = own[::-1] if classes.kind == "binary" else [("(all classes)", -1), *own]
        self.positive.index = 0

    def clear_target(self) -> None:
        """Stop offering the classes of the last target."""
        self._classes, self.positive.options = Problem("classification"), ()

    def update(self, is_locked: bool) -> None:
        """Bring the controls into line with each other. Each learner keeps what was typed for it."""
        task, has_grid = self.task.value, self.plan.value == "grid"
        is_binary = self.positive.value not in (None, -1)
        self._offer(
            self.metric, _METRICS[task if task == "regression" else "binary" if is_binary else "multiclass"]
        )
        learners = [(name, name) for name, learner in LEARNERS.items() if task in learner.grids]
        self._offer(self.learner, learners if has_grid else [("several", ""), *learners])
        learner = LEARNERS[self.learner.value or DEFAULT_LEARNER]
        usual = grid_text(dict(learner.grids[task]))
        if (wanted := (learner.name, usual)) != self._grid_is_for:
            if self._grid_is_for:
                self._typed_grids[self._grid_is_for] = self.grid.value
            self.grid.value, self._grid_is_for = self._typed_grids.get(wanted, usual), wanted
        if (by_rounds := bool(learner.round_parameter)) != self._by_rounds:
            box = self.rule["min_steps"]
            self._first_steps[self._by_rounds] = box.value
            box.value, self._by_rounds = self._first_steps[by_rounds], by_rounds
        parts.reveal(self.positive, task == "classification" and self._classes.labels)
        parts.reveal(self._rule, self.stopping.value == "median")
        parts.reveal(self._grid, has_grid)
        for control in self.controls.values():
            control.disabled = is_locked
        self.size.value = card(None, self._size())

    def apply(self, settings: Mapping[str, Any]) -> None:
        """Show again what `parts.settings_of` found in the `controls`."""
        for name, control in self.controls.items():  # Each decides what later ones offer or hold.
            parts.apply_settings({name: control}, settings)
            self.update(is_locked=False)

    def settings(self) -> dict[str, Any]:
        """The arguments of `search` that are not its defaults. A dict as ``stopping`` is for `MedianStopping`."""
        is_positive_set = self.task.value == "classification" and self.positive.index
        chosen = {
            "grid": read_grid(self.grid.value) if self.plan.value == "grid" else None,
            "learner": self.learner.value or None,
            "budget": read_seconds(self.budget.value),
            "task": None if self.task.value == self._inferred else self.task.value,
            "positive": self._classes.labels[self.positive.value] if is_positive_set else None,
            "metric": self.metric.value if self.metric.index else None,
            "cv": self.folds.value or None,
        }
        settings = {name: value for name, value in chosen.items() if value is not None}
        if self.stopping.value != "auto":
            settings["stopping"] = self._median_rule() if self.stopping.value else None
        return settings

    def _offer(self, choice: w.Dropdown, options: Sequence[Any]) -> None:
        """A choice that goes off the list comes back with it, unless the user has made another since."""
        wanted, stand_in = self._displaced.pop(choice, (None, None))
        wanted = wanted if wanted and choice.label == stand_in else choice.label
        parts.offer(choice, options)
        parts.apply_settings({"choice": choice}, {"choice": wanted})
        if wanted and choice.label != wanted:
            self._displaced[choice] = wanted, choice.label

    def _median_rule(self) -> dict[str, Any]:
        return {
            name: read_number(self.rule[name].value, label, least, whole=name != "margin")
            for name, (label, least, _) in _RULE_BOXES.items()
        }

    def _size(self) -> Any:
        if self.plan.value != "grid":
            who = f"settings of {self.learner.value}" if self.learner.value else "a few learners"
            tunes = ", tunes them until the time is up," if self.budget.value.strip() else ""
            return soft(f"Needs no grid: it races {who}{tunes} and blends the best.")
        try:
            lines = grid_lines(read_grid(self.grid.value))
        except NbkitError as error:
            return tag("div", str(error), class_="nk-note")
        points = sum(math.prod(map(len, line.values())) for line in lines)
        folds = self.folds.value or USUAL_FOLDS
        count = LEARNERS[self.learner.value].round_parameter or "n_estimators"
        fewer = ", at most" if self.stopping.value or count in lines[0] else ""
        fits = tag("b", f"{points * folds:,} fits")
        return tag("span", f"{counted(points, 'point')} × {folds} folds = ", fits, fewer)


def _classes_of(target: pd.Series) -> Problem:
    """The target's values as classes, in a model's order; none if they are too many to list."""
    distinct = target.dropna().drop_duplicates()
    with suppress(NbkitError):
        if len(distinct) <= _MOST_CLASSES_LISTED:
            return define_problem(distinct.to_frame("y").assign(x=0), "y", task="classification")[0]
    return Problem("classification")
