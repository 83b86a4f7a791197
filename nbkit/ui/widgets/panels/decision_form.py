"""The controls that turn a model's outputs into decisions: a threshold, a calibration, or ranges."""

from collections.abc import Callable
from typing import Any

import ipywidgets as w

from nbkit.models.model import Model
from nbkit.ui.html import card
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.state.traces import Traced
from nbkit.ui.widgets.state.typed import read_number

_RULES = [
    ("as trained", ""),
    ("with the least cost", "costs"),
    ("with the best f1", "f1"),
    ("with the best balanced accuracy", "balanced_accuracy"),
    ("of my own", "value"),
]
_FROM_FOLDS = "These are fitted on the search's out-of-fold rows, so the test rows still give a fair score."
_NO_FOLDS = "Only a model that comes straight from a search has out-of-fold rows to fit more on."


class DecisionForm(w.VBox):
    """Offers what suits the model's task."""

    def __init__(self) -> None:
        self.rule = w.Dropdown(options=_RULES).add_class("nk-rule")
        self.miss, self.false_alarm = (
            parts.NumberBox(1).add_class("nk-fn"),
            parts.NumberBox(1).add_class("nk-fp"),
        )
        self.probability = parts.NumberBox(0.5).add_class("nk-probability")
        self.calibrate = parts.checkbox("Calibrate the probabilities").add_class("nk-calibrate")
        self.ranges = parts.checkbox("Give each prediction a 90% range").add_class("nk-ranges")
        self._hint = parts.text()
        threshold = parts.row(
            parts.field("Threshold", self.rule, 220),
            parts.field("Cost of a miss", self.miss, 100),
            parts.field("Cost of a false alarm", self.false_alarm, 135),
            parts.field("Probability", self.probability, 90),
        )
        super().__init__([threshold, parts.row(self.calibrate, self.ranges), self._hint])
        names = ("rule", "miss", "false_alarm", "probability", "calibrate", "ranges")
        self.controls = {name: getattr(self, name) for name in names}

    def reset(self) -> None:
        """Leave the model as it was trained."""
        self.rule.index, self.calibrate.value, self.ranges.value = 0, False, False

    def update(self, model: Model) -> bool:
        """Show what suits `model`, and say whether anything does."""
        has_folds, has_chances = model.out_of_fold is not None, model.fitted.has_probabilities
        has_threshold = model.problem.kind == "binary" and has_chances
        parts.offer(self.rule, _RULES if has_folds else [_RULES[0], _RULES[-1]])
        parts.reveal(self.rule, has_threshold)
        for box, rule in ((self.miss, "costs"), (self.false_alarm, "costs"), (self.probability, "value")):
            parts.reveal(box, has_threshold and self.rule.value == rule)
        parts.reveal(self.calibrate, has_folds and model.task == "classification")
        parts.reveal(self.ranges, has_folds and model.task == "regression")
        self._hint.value = card(None, subtitle=_FROM_FOLDS if has_folds else _NO_FOLDS)
        return has_threshold or (has_folds and model.task != "clustering")

    def adjustment(self, model: Traced) -> Callable[[], Traced]:
        """Read the controls, and return the slow work of applying them to `model`."""
        problem, calls = model.value.problem, list[tuple[str, Any, Any]]()
        if self.calibrate.value and problem.task == "classification":
            calls.append(("calibrated", (), {}))
        if self.ranges.value and problem.task == "regression":
            calls.append(("with_intervals", (), {}))
        if self.rule.value and problem.kind == "binary":
            calls.append(("with_threshold", *self._threshold()))

        def adjust() -> Traced:
            adjusted = model
            for method, arguments, options in calls:
                adjusted = adjusted.call(method, *arguments, **options).named("model")
            return adjusted

        return adjust

    def _threshold(self) -> tuple[Any, Any]:
        if self.rule.value == "value":
            return (_number(self.probability, most=1),), {}
        if self.rule.value == "costs":
            return (), {"costs": {"fn": _number(self.miss), "fp": _number(self.false_alarm)}}
        return (), {"metric": self.rule.value}


def _number(box: w.Text, **limits: Any) -> float:
    return read_number(box.value, box.description, 0, **limits)
