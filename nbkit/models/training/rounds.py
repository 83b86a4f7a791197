"""Training round by round, with curves, log lines, early stopping and checkpoints."""

from typing import Any

from nbkit.errors import InputError
from nbkit.files import PathLike
from nbkit.learners.arrays import categories_of, feature_array
from nbkit.learners.base import FitData
from nbkit.learners.fitted import Fitted
from nbkit.metrics.registry import is_registered
from nbkit.models.history import History
from nbkit.models.training.checkpoints import Checkpoint, Snapshot
from nbkit.models.training.monitoring import log_line
from nbkit.models.training.options import TrainingSet
from nbkit.models.training.recipe import spare_codes
from nbkit.progress import progress_bar

# Scoring many training rows costs a fifth of a round, so a curve that decides nothing gets few points.
_ALWAYS_SCORED_ROWS = 10_000
_CURVE_POINTS = 10
_STEEP_ROUNDS = (3, 6)


class BoostingRun:
    """One call of `train` with a learner that has rounds. Checkpoints are kept in `folder`."""

    def __init__(self, job: TrainingSet, folder: PathLike | None) -> None:
        recipe, monitor, segments = job.recipe, job.monitor, job.segments
        recipe.adapter.check_device(recipe.estimator)
        self._monitor, self._total = monitor, recipe.rounds or 0
        self.checkpoint = None if folder is None else Checkpoint(folder, run_identity(job), recipe.adapter)
        has_spares = bool(spare_codes(segments["train"]))
        saved = self.checkpoint and self.checkpoint.read(has_spares)
        files, self.history, self._has_spares = saved or Snapshot({}, History(), has_spares)
        if has_spares and not self._has_spares:  # The saved trees know gaps only as missing values.
            job.drop_spares()
        data = FitData(
            segments["train"], segments, job.pages.files if job.pages else (), files, bool(monitor.patience)
        )
        self._fit = recipe.adapter.start(recipe.estimator, recipe.problem, data)
        self.resumed_at = self._fit.rounds
        self._deciding = f"{monitor.segment or list(segments)[-1]}-{monitor.metrics[-1].name}"
        is_large = len(data.training.truth) > _ALWAYS_SCORED_ROWS
        sparse = is_large and len(segments) == 1 and not monitor.patience
        self._score_every = (monitor.log_every or max(self._total // _CURVE_POINTS, 1)) if sparse else 1

    def finish(self) -> Fitted:
        """Run the remaining rounds. After early stopping, the result ends at the best one."""
        with progress_bar("Training", self._total, "round", initial=self._fit.rounds) as bar:
            while not self._is_over():
                self._fit.advance()
                self._after_round(bar)
                bar.update()
        if self._monitor.patience and self.history.best_round is None:
            raise InputError(
                f"{self._deciding} was never a number, so early stopping has no best round. "
                "Use more validation rows, with every class among them, or another metric."
            )
        return self._fit.freeze(self.history.best_round)

    def _is_over(self) -> bool:
        done, patience = self._fit.rounds, self._monitor.patience
        return done >= self._total or bool(patience and done - (self.history.best_round or 0) >= patience)

    def _after_round(self, bar: Any) -> None:
        done, monitor = self._fit.rounds, self._monitor
        if (done - 1) % self._score_every == 0 or done in (*_STEEP_ROUNDS, self._total):
            scores = monitor.scores({name: self._fit.predictions(name) for name in self._fit.data.scored})
            self.history.record(done, scores)
            if monitor.patience:
                self.history.note_best(self._deciding, monitor.metrics[-1].maximize)
                if self.history.best_round == done:
                    self._fit.keep()
            bar.set_postfix_str(f"{self._deciding} {scores[self._deciding]:.5g}", refresh=False)
            if monitor.log_every and ((done - 1) % monitor.log_every == 0 or self._is_over()):
                print(log_line(done, scores), flush=True)
        if self.checkpoint and self.checkpoint.is_due(done) and not self._is_over():
            self.checkpoint.write(lambda: Snapshot(self._fit.snapshot(), self.history, self._has_spares))


def run_identity(job: TrainingSet) -> list[Any]:
    """Everything that a run's result depends on. Spare categories count as gaps, as in format 1."""
    recipe, segments, monitor = job.recipe, job.segments, job.monitor
    problem, unset = recipe.problem, {"n_jobs": None, "verbosity": None}
    settings = [
        pair for pair in sorted((recipe.estimator.get_params() | unset).items()) if pair[1] is not None
    ]
    categories = categories_of(segments["train"].prepared)
    for position in spare_codes(segments["train"]):
        categories[position].pop()
    rows = [
        (list(each.prepared), feature_array(each.prepared, categories), each.truth, each.weights)
        for each in segments.values()
    ]
    metrics = [each.name if is_registered(each) else each for each in monitor.metrics]
    raw = [] if all(map(is_registered, monitor.metrics)) else [each.raw for each in segments.values()]
    asked = [problem.task, problem.target, problem.labels, problem.rest]
    if scale := recipe.adapter.target_scale(recipe.estimator, problem, segments["train"].truth):
        asked.append(list(scale))
    pages = job.pages.fingerprints if job.pages else []
    return [asked, settings, categories, rows, metrics, raw, monitor.segment, monitor.patience, *pages]
