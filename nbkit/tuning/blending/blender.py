"""Gathers what a blend needs: its candidates' out-of-fold outputs, and then its members' fits on all the rows."""

import heapq
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

import numpy as np

from nbkit.errors import SearchError
from nbkit.tuning.blending.choice import Choice, Chooser, Finalist, all_candidates, candidates, finalist_of
from nbkit.tuning.curves import Outcome
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.execution.journal import ScoreLog
from nbkit.tuning.execution.messages import FinalFit, FoldOutputs, ScoresWith
from nbkit.tuning.execution.state import Capacity, Work
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import FoldScores, Point, Trial

# One of a `Chooser`'s choices. For the single point only its outputs are wanted, and no model.
Goal = Literal["best", "blend", "single"]
# A later search with a small budget may get no further than the first trials.
_ALWAYS_KEPT = 8
_ASSEMBLY_SECONDS_PER_CELL = 5e-8
_THREAD_SCALING = 0.7


class Blender:
    """Follows up a search's final study with the fits that its `goal` lacks. `log` keeps outputs for later runs.

    Attributes
    ----------
    fits
        The fits on all the rows, by their point's position.
    """

    def __init__(
        self, table: TableFitter, folds: Sequence[int], criteria: Criteria, most_members: int, log: ScoreLog
    ) -> None:
        self.table, self.folds, self._criteria, self._most_members = table, folds, criteria, most_members
        self.log = log
        self.goal: Goal = "best"
        self.fits: dict[int, FinalFit] = {}
        self.failures: dict[int, str] = {}
        self._outputs: dict[tuple[int, int], FoldOutputs] = {}
        self._finalists: list[Finalist | None] = []
        self._kept: dict[int, Trial] = {}
        self._weighed: tuple[list[Finalist], dict[Finalist, float]] = [], {}
        self._chooser: Chooser | None = None

    @property
    def has_finalists(self) -> bool:
        return bool(self._usable())

    @property
    def size(self) -> float:
        return self._most_members * len(self.table.y) / len(self.table.splits[self.folds[0]][0])

    def enter(self, trials: Sequence[Trial], outcomes: Mapping[int, Outcome]) -> None:
        """Take in the settled `trials`, which are those taken in before and maybe more."""
        for trial in trials[len(self._finalists) :]:
            self._finalists.append(finalist_of(trial, outcomes, self._criteria))
            self._kept[_position(trial)] = trial

    def receive(self, entries: Sequence[FoldScores]) -> None:
        for trial, fold, scores in entries:
            for count, row in scores.items():
                if isinstance(row, ScoresWith) and isinstance(row.extra, FinalFit):
                    self.fits[trial.points[count][0]] = row.extra
                elif isinstance(row, ScoresWith) and fold in self.folds:
                    self._outputs[trial.points[count][0], fold] = row.extra
                    self.log.keep_outputs(trial, fold, row.extra)

    def seconds_after(self, study: Study, count: int, capacity: Capacity) -> float:
        self.enter(study.trials[: study.settled], study.outcomes)
        finalists = self._usable(count)
        if lacking := self._lacking(all_candidates(finalists)):
            longest = max((each.seconds for each in self._outputs.values()), default=0.0)
            seconds = [longest] * (len(lacking) * len(self.folds) + self._most_members)
        else:
            if self._weighed[0] != (listed := candidates(finalists)):
                self._weighed = listed, self._chooser_of(finalists).weights()
            seconds = [self._seconds(each) for each in self._weighed[1]]
        seconds = seconds if seconds[1:] else [seconds[0] / capacity.threads**_THREAD_SCALING]
        ends = [0.0] * capacity.engines
        for each in sorted(seconds, reverse=True):
            heapq.heapreplace(ends, ends[0] + each)
        return max(ends) + _ASSEMBLY_SECONDS_PER_CELL * self.table.X.size

    def tidy(self, study: Study, count: int) -> None:
        self.enter(study.trials[: study.settled], study.outcomes)
        wanted = [*all_candidates(self._usable(count)), *all_candidates(self._usable())]
        spared = {each.position for each in wanted} | set(map(_position, study.trials[:_ALWAYS_KEPT]))
        for position in set(self._kept) - spared:
            trial = self._kept.pop(position)
            for fold in self.folds:
                self._outputs.pop((position, fold), None)
                self.log.drop_outputs(trial, fold)

    def work_after(self, study: Study, is_final: bool) -> Work | None:
        if is_final and study.trials:
            del self._finalists[len(study.trials) :]
            self.enter(study.trials, study.outcomes)
        elif failed := {at: each.reason for at, each in study.outcomes.items() if each.status != "completed"}:
            self.failures, self._chooser = self.failures | failed, None
        return self.work()

    def work(self) -> Work | None:
        """The next fits towards the `goal`; ``None`` once it is reached, or cannot be."""
        if not (finalists := self._usable()):
            return None
        needed = candidates(finalists)[:1] if self.goal == "single" else all_candidates(finalists)
        if lacking := self._lacking(needed):
            return Work([each.trial for each in lacking], self.folds)
        members = [] if self.goal == "single" else self.choice(self.goal).weights
        unfitted = sorted((each for each in members if each.position not in self.fits), key=self._seconds)
        trials = [Trial(self.final_point(each), None, {1: [each.position]}) for each in reversed(unfitted)]
        return Work(trials, [len(self.table.splits)]) if trials else None

    def choice(self, goal: Goal) -> Choice:
        """What to build for a goal. The outputs that it needs must be there."""
        if not (finalists := self._usable()):
            why = (
                f"It could not be fitted again: {next(iter(self.failures.values()))}" if self.failures else ""
            )
            raise SearchError(f"No point of the search is left to make a model of. {why}".strip())
        self._chooser = self._chooser or self._chooser_of(finalists)
        choice: Choice = getattr(self._chooser, goal)
        return choice

    def final_point(self, finalist: Finalist) -> Point:
        """A finalist's parameters, with its number of trees."""
        trial = finalist.trial
        point = trial.params | ({trial.count_name: max(trial.points)} if trial.count_name else {})
        return self.table.recipes.with_rounds(point, finalist.rounds)

    def _usable(self, count: int | None = None) -> list[Finalist]:
        return [each for each in self._finalists[:count] if each and each.position not in self.failures]

    def _chooser_of(self, finalists: list[Finalist]) -> Chooser:
        return Chooser(self.table, self.folds, finalists, self._outputs_of, self._most_members)

    def _outputs_of(self, finalist: Finalist, fold: int) -> np.ndarray:
        return self._outputs[finalist.position, fold].outputs

    def _seconds(self, finalist: Finalist) -> float:
        return float(np.median([self._outputs[finalist.position, fold].seconds for fold in self.folds]))

    def _lacking(self, finalists: Iterable[Finalist]) -> list[Finalist]:
        """Those whose outputs are neither here nor in the log."""
        lacking: dict[Finalist, None] = {}
        for each, fold in itertools.product(finalists, self.folds):
            if found := self._outputs.get((each.position, fold)) or self.log.recall_outputs(each.trial, fold):
                self._outputs[each.position, fold] = found
            else:
                lacking[each] = None
        return list(lacking)


def _position(trial: Trial) -> int:
    return trial.points[max(trial.points)][0]
