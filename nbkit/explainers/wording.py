"""What explanations say in words."""

import math
from dataclasses import dataclass
from typing import Any

from scipy.special import expit

from nbkit.explainers.parts import Bar, Waterfall

LOG_ODDS, SCORE, SHARES = "log-odds", "score", ("probability", "membership")
STEPS_SHOWN = 12
_GREATEST_FACTOR = 1e6


@dataclass(frozen=True)
class Subject:
    """What a model outputs."""

    task: str
    labels: list[Any]
    quantity: str

    @property
    def is_share(self) -> bool:
        """Whether the outputs lie between 0 and 1."""
        return bool(self.labels) and self.quantity in SHARES

    def output(self, label: Any) -> str:
        """Name the output for `label`. None stands for each row's own predicted class or cluster."""
        return self.measure(self.quantity, label)

    def measure(self, scale: str, label: Any) -> str:
        """Name the output for `label` in the units of `scale`."""
        if not self.labels:
            return f"the {scale}"
        own = "the predicted cluster" if self.task == "clustering" else "the predicted class"
        return f"the {scale} of {own if label is None else self._name(label)}"

    def sides(self, label: Any) -> tuple[str, str]:
        """Name what a negative amount favours, and what a positive one does."""
        if not self.labels:
            return "lower", "higher"
        if label is None:
            return ("other clusters" if self.task == "clustering" else "other classes"), "predicted"
        others = [other for other in self.labels if other != label]
        return self._name(others[0]) if len(others) == 1 else f"not {self._name(label)}", self._name(label)

    def verdict(self, label: Any, predicted: Any, prediction: float) -> str:
        """Say what the model predicts, and which label is explained if that is another."""
        if not self.labels:
            return f"the {self.quantity} is {number(prediction)}"
        verdict = f"the model predicts {self._name(predicted)}"
        return verdict if label == predicted else f"{verdict}; the reasons are for {self._name(label)}"

    def _name(self, label: Any) -> str:
        if self.task == "clustering":
            return f"cluster {label}"
        return str(label) if isinstance(label, str | bool) else f"class {label}"


def number(value: float, digits: int = 4) -> str:
    """Spell a number with significant `digits`, and without an exponent unless it is extreme.

    >>> number(0.87654), number(-123456.7), number(0.00001234), number(0.5, 3)
    ('0.8765', '−123,457', '0.00001234', '0.500')
    """
    return _fixed(value, _decimals(value, digits))


def changes(fall: Waterfall, scale: str) -> list[str]:
    """Spell the amount of each bar. Between two probabilities, log-odds read better as factors of the odds."""
    return [_factor(bar.amount) for bar in fall.bars] if scale == LOG_ODDS else _amounts(fall.bars)


def _factor(amount: float) -> str:
    factor = math.exp(min(abs(amount), 700))
    return f"odds {'÷' if amount < 0 else '×'} {_fixed(factor, 2 if factor < 10 else 0)}"


def _amounts(steps: list[Bar]) -> list[str]:
    """Spell each amount, with its error if that shows, all to the same decimal place."""
    greatest = max((abs(step.amount) for step in steps if step.known), default=0)
    decimals = min(_decimals(greatest, 3), 3) if greatest > 0.01 else _decimals(greatest, 3)

    def amount(step: Bar) -> str:
        error = f" ± {_fixed(step.error, decimals)}" if round(step.error, decimals) else ""
        return _fixed(step.amount, decimals, "+") + error

    return [amount(step) if step.known else "no estimate" for step in steps]


def aligned(values: list[float], greatest: float | None = None, sign: str = "") -> list[str]:
    """Spell numbers to the decimal place that gives the `greatest` three digits."""
    decimals = _decimals(greatest or max(map(abs, values)), 3)
    return [_fixed(value, decimals, sign) for value in values]


def share(value: float) -> str:
    """Spell a probability. Rounding never makes it certain.

    >>> share(0.2468), share(0.99996), share(0.00004), share(1)
    ('0.247', 'over 0.999', 'under 0.001', '1.000')
    """
    if 0 < value < 0.001 or 0.999 < value < 1:
        return "under 0.001" if value < 0.5 else "over 0.999"
    return f"{min(max(value, 0.0), 1.0):.3f}"


def ends(fall: Waterfall, scale: str) -> list[str]:
    """Spell a typical row's output and this row's. Log-odds are turned into probabilities."""
    if scale == LOG_ODDS:
        return [share(float(expit(value))) for value in (fall.start, fall.end)]
    if scale in SHARES:
        return [share(fall.start), share(fall.end)]
    decimals = _decimals(max(abs(fall.start), abs(fall.end)), 4)
    decimals = min(max(decimals, _decimals(fall.end - fall.start, 2)), decimals + 6)
    return [_fixed(fall.start, decimals), _fixed(fall.end, decimals)]


def journey(fall: Waterfall, subject: Subject, scale: str) -> str:
    """Say in a line where a waterfall starts and where it ends."""
    start, end = ends(fall, scale)
    measure = subject.output(fall.label) if scale == LOG_ODDS else subject.measure(scale, fall.label)
    also = f" ({subject.quantity} {share(fall.prediction)})" if scale == SCORE and subject.is_share else ""
    return f"T{measure[1:]} is {start} for a typical row, and {end} for this one{also}."


def sentence(step: Bar, subject: Subject, scale: str, label: Any) -> str:
    """Say what one value does to the output for `label`."""
    measure = subject.measure(scale, label)
    if not step.known:
        return f"“{step.text}” has no estimate: training had too few rows to compare it with."
    if not step.clear:
        return f"“{step.text}” has no {'clear ' if step.error else ''}effect on {measure}."
    if scale == LOG_ODDS and subject.labels and abs(step.amount) < math.log(_GREATEST_FACTOR):
        factor, odds = math.exp(abs(step.amount)), subject.measure("odds", label)
        if round(factor, 2) == 1:
            return f"“{step.text}” hardly changes {odds}."
        verb = "multiplies" if step.amount > 0 else "divides"
        return f"“{step.text}” {verb} {odds} by {_fixed(factor, 2 if factor < 10 else 0)}."
    return f"“{step.text}” {'raises' if step.amount > 0 else 'lowers'} {measure} by {number(abs(step.amount), 2)}."


def _decimals(value: float, digits: int) -> int:
    return max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0


def _fixed(value: float, decimals: int, sign: str = "") -> str:
    extreme = decimals > 10 or abs(value) >= 1e15
    return (f"{value:{sign}.3g}" if extreme else f"{value:{sign}z,.{decimals}f}").replace("-", "−")
