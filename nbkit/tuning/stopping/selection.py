"""Turns the argument ``stopping=`` into a rule."""

from typing import Any, Literal

from nbkit.errors import unknown
from nbkit.tuning.curves import Measure
from nbkit.tuning.stopping.guards import FoldGuard, RoundGuard
from nbkit.tuning.stopping.median import MedianStopping, PublishedRule
from nbkit.tuning.stopping.rule import Rule

StoppingLike = Literal["auto", "median"] | MedianStopping


def check_stopping(stopping: Any) -> None:
    """Refuse a ``stopping=`` argument that is none of the accepted kinds."""
    if not isinstance(stopping, MedianStopping) and stopping not in ("auto", "median", None):
        raise unknown("stopping rule", stopping, ["auto", "median", None, "nk.MedianStopping(...)"])


def make_rule(stopping: Any, by_rounds: bool, objective: Measure, judged: Measure) -> Rule | None:
    """The rule for a ``stopping=`` argument. `judged` is the measure that its medians are taken of."""
    if stopping == "auto":
        return RoundGuard(judged, objective) if by_rounds else FoldGuard(objective)
    if stopping == "median":
        stopping = MedianStopping() if by_rounds else MedianStopping(min_steps=2)
    return stopping and PublishedRule(stopping, judged)
