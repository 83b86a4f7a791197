"""Replays a trial's recorded scores against its peers. Timing plays no part in a verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from nbkit.tuning.curves import STRIDE, Curve, Measure, Outcome
from nbkit.tuning.stopping import Field, Rule
from nbkit.tuning.trial import Record, Trial


@dataclass(frozen=True)
class Terms:
    """How a contest is scored and judged.

    With `by_rounds` a step is a boosting round, else a fold. With `every_fold`, a point that fails on one fold
    is still fitted on the others.
    """

    measures: tuple[Measure, ...]
    rule: Rule | None = None
    by_rounds: bool = False
    every_fold: bool = False

    @property
    def step_name(self) -> str:
        """What a step is."""
        return "round" if self.by_rounds else "fold"


@dataclass
class Standing:
    """An outcome for each tree count, and for those still pending, how far to fit which folds.

    `due` is the work that the next verdict waits for; `ahead` is all that the trial could still need.
    """

    outcomes: dict[int, Outcome]
    due: dict[int, int] = field(default_factory=dict)
    ahead: dict[int, int] = field(default_factory=dict)


FieldOf = Callable[[int], Field] | None


def judge(trial: Trial, record: Record, terms: Terms, field_of: FieldOf) -> Standing:
    """Judge a trial on what is recorded. ``field_of(n)`` gives its peers over `n` steps, if it can have any."""
    if terms.by_rounds:
        return _judge_rounds(trial, record, terms, field_of)
    return _judge_folds(trial, record, terms, field_of)


def _leading(known: np.ndarray) -> int:
    return len(known) if known.all() else int(known.argmin())


def _not_finite(terms: Terms, scores: np.ndarray) -> str:
    fold = _leading(np.isfinite(scores))
    return f"{terms.measures[0].name} is {scores[fold]} on fold {fold + 1}".replace(" nan ", " NaN ")


def _judge_rounds(trial: Trial, record: Record, terms: Terms, field_of: FieldOf) -> Standing:
    marks, folds = record.marks, range(len(record.known))
    scored = int(min(map(_leading, record.known)))
    means = record.values[:, :scored].mean(axis=0)
    strides = np.flatnonzero((marks[:scored] % STRIDE == 0) & (marks[:scored] < marks[-1]))

    def outcome_at(position: int, status: str, reason: str = "") -> Outcome:
        rows = np.append(strides[strides < position], position)
        curve, scores = Curve(marks[rows], means[rows]), record.values[:, position].copy()
        if status == "completed" and not np.isfinite(scores[:, 0]).all():
            status, reason = "failed", _not_finite(terms, scores[:, 0])
        return Outcome(status, int(marks[position]), reason, scores, curve)  # type: ignore[arg-type]

    stop = None
    if terms.rule and field_of and len(strides):
        stop = terms.rule.first_stop(Curve(marks[strides], means[strides]), marks[-1], field_of(len(strides)))
    front = int(marks[scored - 1]) if scored else 0
    # Only the first fold that lacks the next mark may fail the trial: a later one might just be quicker.
    error = record.errors.get(_leading(record.known[:, scored])) if scored < len(marks) else None
    if stop:
        front = int(marks[strides[stop.position]])
        rest = outcome_at(strides[stop.position], "stopped", f"at round {front:,}: {stop.why}")
    elif error:
        rest = Outcome("failed", front, error)
    else:
        rest = outcome_at(scored - 1, "pending") if scored else Outcome("pending")
    outcomes = {n: outcome_at(record.position(n), "completed") if n <= front else rest for n in trial.points}
    if rest.status != "pending" or scored == len(marks):
        return Standing(outcomes)
    ahead = record.goals(folds, marks[-1])
    if not (terms.rule and field_of):
        return Standing(outcomes, ahead, ahead)
    next_verdict = max(terms.rule.first_step + STRIDE - 1, marks[scored])
    return Standing(outcomes, record.goals(folds, next_verdict), ahead)


def _judge_folds(trial: Trial, record: Record, terms: Terms, field_of: FieldOf) -> Standing:
    standing, folds = Standing({}), len(record.known)
    for count in sorted(trial.points):
        outcome = standing.outcomes[count] = _judge_point(record, record.position(count), terms, field_of)
        if outcome.status == "pending":
            due = max(outcome.steps + 1, terms.rule.first_step) if terms.rule and field_of else folds
            standing.due |= record.goals(range(min(due, folds)), count)
            standing.ahead |= record.goals(range(folds), count)
    return standing


def _judge_point(record: Record, position: int, terms: Terms, field_of: FieldOf) -> Outcome:
    known, values = record.known[:, position], record.values[:, position]
    folds, done = len(known), _leading(known & np.isfinite(values[:, 0]))
    steps = np.arange(1, folds + 1)

    def outcome_after(count: int, status: str, reason: str = "") -> Outcome:
        scores = values[:count].copy()
        return Outcome(status, count, reason, scores, Curve(steps[:count], scores))  # type: ignore[arg-type]

    if terms.rule and field_of and (judged := min(done, folds - 1)) >= terms.rule.first_step:
        stop = terms.rule.first_stop(Curve(steps[:judged], values[:judged]), folds, field_of(judged))
        if stop:
            return outcome_after(stop.position + 1, "stopped", f"after fold {stop.position + 1}: {stop.why}")
    if done == folds:
        return outcome_after(folds, "completed")
    error = _not_finite(terms, values[:, 0]) if known[done] else record.errors.get(done)
    if error and not (terms.every_fold and record.goals(range(folds), record.marks[position])):
        return Outcome("failed", done, error, values.copy())
    return outcome_after(done, "pending") if done else Outcome("pending")
