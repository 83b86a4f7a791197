"""Turns the argument ``stopping=`` into a rule."""

from collections.abc import Callable
from typing import Any, Literal

from nbkit.errors import InputError, unknown
from nbkit.tuning.curves import Measure
from nbkit.tuning.stopping.median import MedianStopping, PublishedRule
from nbkit.tuning.stopping.own import OwnRule, StoppingRule
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Rule

StoppingLike = Literal["auto", "median"] | StoppingRule | Callable[..., bool | str]


def check_stopping(stopping: Any) -> None:
    """Refuse a ``stopping=`` argument that is none of the accepted kinds."""
    if isinstance(stopping, type):
        raise InputError(f"The stopping rule is a class. Pass an instance of it: {stopping.__name__}().")
    if not callable(getattr(stopping, "should_stop", stopping)) and stopping not in ("auto", "median", None):
        raise unknown("stopping rule", stopping, ["auto", "median", None, "nk.MedianStopping(...)"])


def make_rule(stopping: Any, by_rounds: bool, judged: Measure, race: Race) -> Rule | Race | None:
    """The rule for a ``stopping=`` argument: the `race`, or one that looks at the measure `judged`."""
    if stopping is None or stopping == "auto":
        return stopping and race
    if stopping == "median":
        stopping = MedianStopping() if by_rounds else MedianStopping(min_steps=2)
    if getattr(type(stopping), "should_stop", None) is MedianStopping.should_stop:
        return PublishedRule(stopping, judged)
    name = getattr(stopping, "__name__", type(stopping).__name__)
    return OwnRule(getattr(stopping, "should_stop", stopping), name, judged)
