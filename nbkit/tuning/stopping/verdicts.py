"""Applies a rule to a trial's recorded scores. Timing plays no part in a verdict."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nbkit.tuning.curves import STRIDE, Curve, Outcome
from nbkit.tuning.stopping.completed import CompletedPoints
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import Trial, TrialScores


@dataclass
class TrialState:
    """An outcome for each tree count, and for those still pending, how far to fit which folds.

    `due` is the work that the next verdict waits for; `ahead` is all that the trial could still need.
    """

    outcomes: dict[int, Outcome]
    due: dict[int, int] = field(default_factory=dict)
    ahead: dict[int, int] = field(default_factory=dict)


def assess(
    trial: Trial, recorded: TrialScores, criteria: Criteria, others: CompletedPoints | None
) -> TrialState:
    """Say where a trial stands. Without `others` to compare it with, it runs to its end."""
    if criteria.by_rounds:
        return _assess_rounds(trial, recorded, criteria, others)
    return _assess_folds(trial, recorded, criteria, others)


def leading(known: Any) -> int:
    """How many of the first entries are true."""
    return len(known) if known.all() else int(known.argmin())


def not_finite(criteria: Criteria, scores: np.ndarray) -> str:
    """Why a point with these folds' `scores` has failed."""
    fold = leading(np.isfinite(scores))
    return f"{criteria.measures[0].name} is {scores[fold]} on fold {fold + 1}".replace(" nan ", " NaN ")


def _assess_rounds(
    trial: Trial, recorded: TrialScores, criteria: Criteria, others: CompletedPoints | None
) -> TrialState:
    marks, folds = recorded.marks, range(len(recorded.known))
    scored = int(min(map(leading, recorded.known)))
    values = recorded.values[..., : len(criteria.measures)]
    means = values[:, :scored].mean(axis=0)
    strides = np.flatnonzero((marks[:scored] % STRIDE == 0) & (marks[:scored] < marks[-1]))

    def outcome_at(position: int, status: str, reason: str = "") -> Outcome:
        rows = np.append(strides[strides < position], position)
        curve, scores = Curve(marks[rows], means[rows]), values[:, position].copy()
        if status == "completed" and not np.isfinite(scores[:, 0]).all():
            status, reason = "failed", not_finite(criteria, scores[:, 0])
        return Outcome(status, int(marks[position]), reason, scores, curve)  # type: ignore[arg-type]

    stop = None
    if others and len(strides):
        stop = others.first_stop(Curve(marks[strides], means[strides]))
    front = int(marks[scored - 1]) if scored else 0
    # Only the first fold that lacks the next mark may fail the trial: a later one might just be quicker.
    error = recorded.errors.get(leading(recorded.known[:, scored])) if scored < len(marks) else None
    if stop:
        front = int(marks[strides[stop.position]])
        rest = outcome_at(strides[stop.position], "stopped", f"at round {front:,}: {stop.why}")
    elif error:
        rest = Outcome("failed", front, error)
    else:
        rest = outcome_at(scored - 1, "pending") if scored else Outcome("pending")
    outcomes = {
        n: outcome_at(recorded.position(n), "completed") if n <= front else rest for n in trial.points
    }
    if rest.status != "pending" or scored == len(marks):
        return TrialState(outcomes)
    ahead = recorded.goals(folds, marks[-1])
    if not others:
        return TrialState(outcomes, ahead, ahead)
    next_verdict = max(others.rule.first_step + STRIDE - 1, marks[scored])
    return TrialState(outcomes, recorded.goals(folds, next_verdict), ahead)


def _assess_folds(
    trial: Trial, recorded: TrialScores, criteria: Criteria, others: CompletedPoints | None
) -> TrialState:
    state, folds = TrialState({}), len(recorded.known)
    for count in sorted(trial.points):
        outcome = state.outcomes[count] = _assess_point(recorded, recorded.position(count), criteria, others)
        if outcome.status == "pending":
            due = max(outcome.steps + 1, others.rule.first_step) if others else folds
            state.due |= recorded.goals(range(min(due, folds)), count)
            state.ahead |= recorded.goals(range(folds), count)
    return state


def _assess_point(
    recorded: TrialScores, position: int, criteria: Criteria, others: CompletedPoints | None
) -> Outcome:
    known, values = recorded.known[:, position], recorded.values[:, position, : len(criteria.measures)]
    folds, done = len(known), leading(known & np.isfinite(values[:, 0]))
    steps = np.arange(1, folds + 1)

    def outcome_after(count: int, status: str, reason: str = "") -> Outcome:
        scores = values[:count].copy()
        return Outcome(status, count, reason, scores, Curve(steps[:count], scores))  # type: ignore[arg-type]

    if others and (judged := min(done, folds - 1)) >= others.rule.first_step:
        stop = others.first_stop(Curve(steps[:judged], values[:judged]))
        if stop:
            return outcome_after(stop.position + 1, "stopped", f"after fold {stop.position + 1}: {stop.why}")
    if done == folds:
        return outcome_after(folds, "completed")
    error = not_finite(criteria, values[:, 0]) if known[done] else recorded.errors.get(done)
    if error and not (criteria.every_fold and recorded.goals(range(folds), recorded.marks[position])):
        return Outcome("failed", done, error, values.copy())
    return outcome_after(done, "pending") if done else Outcome("pending")
