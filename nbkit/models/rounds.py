"""Training XGBoost round by round, with curves, log lines, early stopping and checkpoints."""

from dataclasses import replace
from typing import Any

from nbkit.errors import InputError
from nbkit.files import PathLike
from nbkit.models.assembly import assemble
from nbkit.models.boosting import (
    Boosting,
    FittedBooster,
    booster_from,
    categories_of,
    feature_array,
    rounds_are_final,
    scoring_matrix,
    training_matrix,
    warn_without_device,
)
from nbkit.models.checkpoints import Checkpoint, Snapshot
from nbkit.models.external_memory import Pages
from nbkit.models.metrics import is_registered
from nbkit.models.model import Model
from nbkit.models.monitoring import History, Monitor, log_line
from nbkit.models.predictions import Predictions, Rows
from nbkit.models.recipe import Recipe
from nbkit.progress import progress_bar

# Scoring many training rows costs a fifth of a round, so a curve that decides nothing gets few points.
_ALWAYS_SCORED_ROWS = 10_000
_CURVE_POINTS = 10
_STEEP_ROUNDS = (3, 6)


class BoostingRun:
    """One call of `train` with XGBoost. `segments` has the ``train`` rows and maybe the ``validation`` rows."""

    def __init__(
        self,
        recipe: Recipe,
        segments: dict[str, Rows],
        monitor: Monitor,
        checkpoint: Checkpoint | None,
        pages: Pages | None,
    ) -> None:
        estimator, training = recipe.estimator, segments["train"]
        self._segments, self._monitor, self._checkpoint = segments, monitor, checkpoint
        self._total, self._can_cut = recipe.rounds or 0, rounds_are_final(estimator)
        self._categories = categories_of(training.prepared) if training.preparer is None else None
        matrix = pages.matrix(estimator, training) if pages else training_matrix(estimator, training)
        self._matrices = {"train": scoring_matrix(estimator, training, self._categories) if pages else matrix}
        if "validation" in segments:
            self._matrices["validation"] = scoring_matrix(estimator, segments["validation"], self._categories)
        start = checkpoint.read() if checkpoint else None
        self.history, self._best = (start.history, start.best) if start else (History(), None)
        watched = [each for each in self._matrices.values() if each is not matrix]
        self._boosting = Boosting(
            estimator, recipe.problem, training, matrix, tuple(watched), start.booster if start else None
        )
        self._boosting.fitted.categories = self._categories
        self.resumed_at = self._boosting.rounds
        self._deciding = f"{monitor.segment or list(segments)[-1]}-{monitor.metrics[-1].name}"
        sparse = len(segments) == 1 and len(training.truth) > _ALWAYS_SCORED_ROWS and not monitor.patience
        self._score_every = (monitor.log_every or max(self._total // _CURVE_POINTS, 1)) if sparse else 1

    def finish(self) -> FittedBooster:
        """Run the remaining rounds. After early stopping, the result ends at the best one."""
        boosting = self._boosting
        with progress_bar("Training", self._total, "round", initial=boosting.rounds) as bar:
            while not self._is_over():
                boosting.step()
                self._after_round(bar)
                bar.update()
        if self._monitor.patience and self.history.best_round is None:
            raise InputError(
                f"{self._deciding} was never a number, so early stopping has no best round. "
                "Use more validation rows, with every class among them, or another metric."
            )
        # A booster rebuilt from its stored form predicts the same now as after saving and loading.
        raw = self._best or boosting.raw(self.history.best_round)
        return replace(boosting.fitted, booster=booster_from(raw))

    def _is_over(self) -> bool:
        done, patience = self._boosting.rounds, self._monitor.patience
        return done >= self._total or bool(patience and done - (self.history.best_round or 0) >= patience)

    def _after_round(self, bar: Any) -> None:
        done, monitor = self._boosting.rounds, self._monitor
        if (done - 1) % self._score_every == 0 or done in (*_STEEP_ROUNDS, self._total):
            self.history.record(done, scores := self._scores())
            if monitor.patience:
                self.history.judge(self._deciding, monitor.metrics[-1].maximize)
                if self.history.best_round == done and not self._can_cut:
                    self._best = self._boosting.raw()
            bar.set_postfix_str(f"{self._deciding} {scores[self._deciding]:.5g}", refresh=False)
            if monitor.log_every and ((done - 1) % monitor.log_every == 0 or self._is_over()):
                print(log_line(done, scores), flush=True)
        if self._checkpoint and self._checkpoint.is_due(done) and not self._is_over():
            self._checkpoint.write(lambda: Snapshot(self._boosting.raw(), self.history, self._best))

    def _scores(self) -> dict[str, float]:
        fitted = self._boosting.fitted
        outputs = {segment: fitted.outputs_of(matrix) for segment, matrix in self._matrices.items()}
        return self._monitor.scores(
            {name: Predictions(fitted, rows, outputs[name]) for name, rows in self._segments.items()}
        )


def fit_by_rounds(
    recipe: Recipe,
    segments: dict[str, Rows],
    monitor: Monitor,
    folder: PathLike | None,
    pages: Pages | None = None,
) -> Model:
    """Train on the ``train`` segment or, if that is only a sample of them, on the rows in `pages`."""
    warn_without_device(recipe.estimator)
    checkpoint = None
    if folder is not None:
        checkpoint = Checkpoint(
            folder, _identity(recipe, segments, monitor) + (pages.fingerprints if pages else [])
        )
    run = BoostingRun(recipe, segments, monitor, checkpoint, pages)
    fitted, history = run.finish(), run.history
    scores = history.scores_at(history.best_round or history.rounds[-1])
    model = assemble(recipe, fitted, segments, monitor.metrics, scores, history)
    model.resumed_at = run.resumed_at
    if checkpoint:
        checkpoint.remove()
    return model


def _identity(recipe: Recipe, segments: dict[str, Rows], monitor: Monitor) -> list[Any]:
    """Everything that a run's result depends on."""
    problem, unset = recipe.problem, {"n_jobs": None, "verbosity": None}
    settings = [
        pair for pair in sorted((recipe.estimator.get_params() | unset).items()) if pair[1] is not None
    ]
    categories = categories_of(segments["train"].prepared)
    rows = [
        (list(each.prepared), feature_array(each.prepared, categories), each.truth, each.weights)
        for each in segments.values()
    ]
    metrics = [each.name if is_registered(each) else each for each in monitor.metrics]
    raw = [] if all(map(is_registered, monitor.metrics)) else [each.raw for each in segments.values()]
    asked = [problem.task, problem.target, problem.labels, problem.rest]
    return [asked, settings, categories, rows, metrics, raw, monitor.segment, monitor.patience]
