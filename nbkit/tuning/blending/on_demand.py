"""A finished search's blend and out-of-fold predictions. Whatever they lack is fitted when they are asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from nbkit.data.splitting.holdout import settle_holdout
from nbkit.errors import SearchError, warn
from nbkit.fingerprints import library_versions
from nbkit.learners.predictions import Predictions, Rows, prepared_quietly
from nbkit.metrics.recorded import FittedRecord
from nbkit.metrics.registry import is_registered
from nbkit.metrics.thresholds import TunedMetric
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.ensemble import BLEND, Blend, Member
from nbkit.models.evaluation.dependence import Dependence
from nbkit.models.evaluation.scoring import Scored
from nbkit.models.history import History
from nbkit.models.model import Model
from nbkit.models.training.assembly import assembled
from nbkit.models.training_span import TrainingSpan
from nbkit.plain import plain_setting
from nbkit.process.waiting import result_of
from nbkit.redaction import redacted
from nbkit.tuning.blending.blender import Blender, Goal
from nbkit.tuning.blending.choice import Choice
from nbkit.tuning.curves import Outcome
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.execution.journal import ScoreLog
from nbkit.tuning.execution.runner import Runner
from nbkit.tuning.execution.state import SearchState
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.refit import Refit
from nbkit.tuning.sampling.members import MOST_MEMBERS
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.trial import Trial


class Blends:
    """What can be made of a search's `trials`, as they stood with these `outcomes`."""

    def __init__(
        self, search: SearchState, refit: Refit, trials: Sequence[Trial], outcomes: Mapping[int, Outcome]
    ) -> None:
        self._plan, self._refit = replace(search.plan, proposals=Proposals()), refit
        self._standing = trials, outcomes
        own = search.follow_up if search.is_over else None
        self._blender = own if isinstance(own, Blender) else None
        # Whether the search has itself chosen between a blend and a point.
        self.is_chosen = bool(self._blender and self._blender.has_finalists)

    def choice(self, goal: Goal) -> Choice:
        """Fit whatever the goal lacks, and return what was chosen."""
        blender = self._blender = self._blender or self._new_blender()
        if goal == "best" and self.is_chosen:  # A live view asks for this from another thread.
            return blender.choice(goal)
        blender.goal, blender.log = goal, ScoreLog()
        if blender.work():
            self._refit.check_code()
            blender.table = replace(
                blender.table, recipes=self._refit.recipes, keeps_outputs=True, deadline=np.inf
            )
            plan = replace(self._plan, worker=Worker(blender.table))
            runner = Runner([SearchState(plan, ScoreLog(), follow_up=blender)], self._refit.cluster)
            try:
                result_of(runner.finished)
            finally:
                runner.stop()
                self._refit.note_code()
        return blender.choice(goal)

    def model(self, goal: Goal) -> Model:
        """The chosen members, fitted on all the rows. One alone is a model of its own kind."""
        choice = self.choice(goal)
        assert self._blender is not None
        table, members = self._blender.table, self._members(self._blender, choice)
        first, is_blend = members[0], len(members) > 1
        if notes := first.preparer and first.preparer.notes_:
            warn(" ".join(notes))
        preparer, metric = None if is_blend else first.preparer, table.metrics[0]
        # The prepared rows stayed on the engines. Only their columns are needed here.
        training = Rows(
            prepared_quietly(preparer, table.X.iloc[:1]), table.y, table.X, preparer, table.weights
        )
        fitted = Blend.of(members, list(table.X)) if is_blend else first.fitted
        if isinstance(fitted, Blend):
            training = replace(training, prepared=training.prepared[fitted.features])
        libraries = [name for each in table.recipes.bases for name in each.adapter.libraries()]
        model = assembled(
            fitted,
            training,
            learner=BLEND if is_blend else first.learner,
            params={} if is_blend else first.params,
            seed=0,
            rows={"train": len(table.y)},
            metrics=[metric.name] * is_registered(metric),
            scores={f"cv-{metric.name}": float(choice.scores.mean())},
            history=History(),
            span=TrainingSpan.of(self._refit.structure, self._refit.data, self._plan.folds.line),
            versions=library_versions() | library_versions(libraries),
        )
        return self.completed(model, goal)

    def completed(self, model: Model, goal: Goal) -> Model:
        """Let the goal's model reach its out-of-fold rows, and give it a threshold if the scores had one."""
        model.out_of_fold = partial(self._out_of_fold, goal, model.fitted.has_probabilities)
        if isinstance(self._table.metrics[0], TunedMetric):
            model = model.with_threshold(metric=self._refit.metric)
            model.fitted = replace(Adjusted.of(model.fitted), is_scored=goal != "single")
        return model

    def _out_of_fold(self, goal: Goal, has_probabilities: bool) -> Scored:
        table, problem = self._table, self._refit.recipes.base.problem
        outputs = self.predictions(goal).to_numpy()[self._refit.kept]
        known = np.flatnonzero(~np.isnan(outputs.reshape(len(outputs), -1)[:, 0]))
        raw, truth, weights = table.rows(known)
        said = FittedRecord(problem, {"outputs": outputs[known]}, has_probabilities)
        holdout = settle_holdout(self._refit.data, problem.target, None, None, kinds=()).take(known)
        return Scored(
            Predictions(said, Rows(raw, truth, raw, None, weights)), Dependence.of(holdout, {}), None, []
        )

    @property
    def _table(self) -> TableFitter:
        table = self._plan.worker.fitter
        assert isinstance(table, TableFitter)
        return table

    def predictions(self, goal: Goal) -> pd.DataFrame | pd.Series:
        """The choice's outputs for each row, averaged over the folds that held it out; NaN if none did."""
        choice, problem = self.choice(goal), self._refit.recipes.base.problem
        rows = np.flatnonzero(self._refit.kept)
        sums, counts = (
            np.zeros((len(self._refit.index), len(problem.labels) or 1)),
            np.zeros(len(self._refit.index)),
        )
        for fold, outputs in zip(self._plan.folds.final, choice.outputs, strict=True):
            held_out = rows[self._plan.folds.splits[fold][1]]
            np.add.at(sums, held_out, outputs.reshape(len(held_out), -1))
            np.add.at(counts, held_out, 1)
        means = sums / np.where(counts, counts, np.nan)[:, None]
        if problem.task == "regression":
            return pd.Series(means[:, 0], self._refit.index, name=problem.target)
        return pd.DataFrame(means, self._refit.index, pd.Index(problem.labels, tupleize_cols=False))

    def _new_blender(self) -> Blender:
        table = self._table
        if table.recipes.base.problem.task == "clustering":
            raise SearchError(
                "Each fold numbers its clusters in its own way, so they cannot be put together."
            )
        blender = Blender(table, self._plan.folds.final, self._plan.criteria, MOST_MEMBERS, ScoreLog())
        trials, outcomes = self._standing
        blender.enter([replace(each, params=self._refit.copied(each.params)) for each in trials], outcomes)
        return blender

    @staticmethod
    def _members(blender: Blender, choice: Choice) -> list[Member]:
        fits = {each: blender.fits[each.position] for each in choice.weights}
        # A booster that the deadline cut to under half of its rounds has less to say.
        weights = {each: weight * min(2 * fits[each].share, 1) for each, weight in choice.weights.items()}
        members = []
        for each, fit in fits.items():
            recipe = blender.table.recipes.of(blender.final_point(each))
            params = plain_setting(dict(sorted({**recipe.booster_params, **(recipe.params or {})}.items())))
            share = weights[each] / sum(weights.values())
            members.append(Member(recipe.name, redacted(params), share, fit.fitted, fit.preparer))
        return members

    @property
    def failures(self) -> list[str]:
        """Why points that had completed could not be fitted again."""
        return list(self._blender.failures.values()) if self._blender else []

    @property
    def was_cut(self) -> bool:
        """Whether the deadline cut a final fit short."""
        return bool(self._blender and any(fit.share < 1 for fit in self._blender.fits.values()))
