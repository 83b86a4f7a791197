"""A stopping rule that the user wrote."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nbkit.errors import as_input_error
from nbkit.tuning.curves import Curve, Measure, shown
from nbkit.tuning.stopping.rule import Reference, Stop


class StoppingRule(Protocol):
    """What ``stopping=`` asks of a user's object. `MedianStopping` is one."""

    def should_stop(
        self, curve: Sequence[float], completed: Iterable[Sequence[float]], *, maximize: bool
    ) -> bool | str:
        """Judge a running trial at its latest step. Text stops it, and becomes its reason."""


@dataclass(frozen=True)
class OwnRule:
    """Asks `should_stop` about each step in turn. It is called `name` in reasons."""

    should_stop: Callable[..., object]
    name: str
    measure: Measure
    first_step: int = 1

    def contribution(self, curve: Curve, steps: np.ndarray) -> np.ndarray:
        return np.full(len(steps), np.nan)

    def first_stop(self, curve: Curve, reference: Reference) -> Stop | None:
        running, *completed = (
            each.values[:, self.measure.column].tolist() for each in (curve, *reference.curves)
        )
        for at, value in enumerate(running if completed else ()):
            with as_input_error(f"The stopping rule {self.name} failed"):
                verdict = self.should_stop(running[: at + 1], completed, maximize=self.measure.maximize)
                if verdict:
                    figures = f"{self.measure.name} {shown(value)}, against {len(completed):,} completed"
                    return Stop(
                        at,
                        f"{verdict if isinstance(verdict, str) else self.name + ' stopped it'} ({figures})",
                    )
        return None
