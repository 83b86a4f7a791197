"""A fitted classifier with a calibration or a threshold. All that asks it for answers gets the adjusted ones."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.errors import counted, listing
from nbkit.learners.contributions import Contributions
from nbkit.learners.fitted import Fitted
from nbkit.models.decisions.calibration import Calibration


@dataclass(frozen=True)
class Threshold:
    """The least probability of a row that is called positive. Unless given, `rows` chose it for a `goal`."""

    value: float
    costs: dict[str, float] | None = None
    goal: str = ""
    rows: int = 0


@dataclass(eq=False)
class Adjusted(Fitted):
    """`is_scored` says that the model's stored scores already allow for the adjustments."""

    learned: Fitted
    calibration: Calibration | None = None
    cut: Threshold | None = None
    is_scored: bool = False

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        """The adjustments of any learner, which may have none."""
        return fitted if isinstance(fitted, cls) else cls(fitted.problem, fitted)

    @property
    def format(self) -> int:
        return 2

    @property
    def native(self) -> Any:
        return self.learned.native

    @property
    def revision(self) -> object:
        return self.learned.revision

    @property
    def threshold(self) -> float | None:
        return self.cut.value if self.cut else None

    @property
    def has_probabilities(self) -> bool:
        return self.calibration is not None or self.learned.has_probabilities

    @property
    def array_outputs(self) -> Callable[[np.ndarray], np.ndarray] | None:
        own, calibration = self.learned.array_outputs, self.calibration
        if own is None or calibration is None:
            return own
        return None if calibration.floor is None else lambda rows: calibration(own(rows))

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        if self.calibration is None:
            return self.learned.outputs(prepared)
        given = (self.learned.margins if self.calibration.floor is None else self.learned.outputs)(prepared)
        assert given is not None
        return self.calibration(given)

    def margins(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return None if self.calibration else self.learned.margins(prepared)

    def unseen(self, rows: pd.DataFrame) -> list[str]:
        return self.learned.unseen(rows)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        return self.learned.importances(columns)

    def contributions(self, prepared: pd.DataFrame) -> Contributions | None:
        """A straight line keeps the learner's contributions exact. After a bent one they must be sampled."""
        line = self.calibration
        if (line and line.knots) or (found := self.learned.contributions(prepared)) is None:
            return None
        if line is None:
            return found
        if found.base.shape[1] != len(line.offsets):
            return None
        return found._replace(values=line.slopes[0] * found.values, base=line.mapped(found.base))

    @property
    def lines(self) -> list[str]:
        """The adjustments in words."""
        lines = []
        if self.calibration:
            lines.append(f"Its probabilities were calibrated on {counted(self.calibration.rows, 'row')}.")
        if cut := self.cut:
            how = f", which was chosen for {cut.goal} on {counted(cut.rows, 'row')}" if cut.goal else ""
            lines.append(
                f"It predicts {listing([self.problem.positive])} from a probability of {cut.value:.3g}{how}."
            )
        if lines and not self.is_scored:
            lines[-1] += " The scores here are from before that; evaluate gives new ones."
        return lines

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        own = {"calibration": self.calibration, "threshold": self.cut}
        adjusted = {name: each and asdict(each) for name, each in own.items()} | {"is_scored": self.is_scored}
        return self.learned.to_state(parts) | {"adjusted": adjusted}

    @classmethod
    def from_state(cls, state: dict[str, Any], learned: Fitted) -> Fitted:
        """Undo `to_state`, around the learner that the same state holds."""
        if not (own := state.get("adjusted")):
            return learned
        calibration = own["calibration"] and Calibration(**own["calibration"])
        cut = own["threshold"] and Threshold(**own["threshold"])
        return cls(learned.problem, learned, calibration, cut, own["is_scored"])
