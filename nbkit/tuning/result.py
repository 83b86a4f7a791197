"""What a search found."""

import json
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from nbkit.display import Plottable
from nbkit.errors import SearchError, counted
from nbkit.files import PathLike
from nbkit.models.ensemble import shares_in_words
from nbkit.models.files.archives import write_archive
from nbkit.models.model import Model
from nbkit.redaction import redacted
from nbkit.tuning.blending.on_demand import Blends
from nbkit.tuning.curves import Outcome, ranked, score_text, shown, standard_error
from nbkit.tuning.execution.state import SearchState
from nbkit.tuning.execution.studies.sequential import SequentialStudy
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.files.archive import content_of, described, result_members
from nbkit.tuning.refit import Refit
from nbkit.tuning.trial import LEARNER, Point

_COLUMNS = {name: name for name in ("score", "std", "folds", "status", "steps", "reason")} | {
    "folds": "fold_count"
}


class _OuterRow(NamedTuple):
    seed: int
    fold: int
    choice: Point
    inner_score: float = np.nan
    score: float = np.nan


class SearchResult(Plottable):
    """The outcome of each grid point, and the winner among those that completed.

    ``plot()`` draws the learning curves; ``plot(x=name)`` one parameter's effect; ``plot(x=name, y=other)`` a
    heat map.

    Attributes
    ----------
    metric : str
    maximize : bool
    parameters : list of str
        The names in the grid.
    trials : int
        How many trials the search had. Points that differ only in their number of trees are one.
    seconds : float
    about : dict
        The data's name, size and fingerprint, the target, the settings, and when it started.
    holdout : str
        How the folds were held out.
    notes : list of str
        Warnings from engines, and anything else that the search worked around.

    Examples
    --------
    >>> import nbkit as nk
    >>> result = nk.search(nk.example("iris"), "target", {"C": [0.01, 100]}, learner="linear")
    >>> result.best_params
    {'C': 100}
    """

    _view = "tuning.search_result"
    about: Mapping[str, Any] = {}

    def __init__(self, search: SearchState, refit: Refit) -> None:
        final = search.final
        recorded = dict(final.outcomes)  # The search may still be running, and adding points.
        proposed = list(final.points)
        self.criteria, self.fold_count = final.criteria, len(final.folds)
        self.outcomes: list[Outcome] = [recorded.get(at, Outcome("pending")) for at in range(len(proposed))]
        self.points = [
            refit.recipes.with_rounds(point, self.criteria.rounds_of(outcome))
            for point, outcome in zip(proposed, self.outcomes, strict=True)
        ]
        self.metric, self.maximize = self.criteria.measures[0].name, self.criteria.measures[0].maximize
        self.parameters = list(dict.fromkeys(name for point in self.points for name in point))
        self.seconds, self.notes = search.ended - search.started, list(search.notes)
        self.holdout = search.plan.folds.line
        self.is_complete, self.is_drawn = search.is_over, final.is_drawn
        # The rule's median at each step, as a loss, if it is one of the objective.
        peers = final.completed if isinstance(final, SequentialStudy) else None
        has_medians = peers and peers.rule.measure.column == 0 and np.isfinite(peers.medians).any()
        self.medians = (peers.steps, peers.medians) if peers and has_medians else None
        self.planned = [
            trial for trial in list(final.trials) if trial.points[max(trial.points)][0] in recorded
        ]
        self.trials, self._budget = len(self.planned), search.budget and search.budget.seconds
        self._blends = Blends(search, refit, self.planned, recorded)
        self._refit = refit
        self.notes += [
            f"A point is left out of the model, as it failed when fitted again: {why}"
            for why in self._blends.failures[:1]
        ]
        self._outer = [_outer_row(search, inner) for inner in search.inner]

    @cached_property
    def ranking(self) -> list[int]:
        """The positions of the completed points, best first; ties go to the earliest."""
        return ranked(dict(enumerate(self.outcomes)), self.criteria.measures[0])

    @property
    def best_index(self) -> int:
        """The winner's row in `to_frame`."""
        if not self.ranking:
            raise SearchError(
                "No grid point has completed, so there is no winner. Run the search again to go on."
            )
        return self.ranking[0]

    @property
    def best_params(self) -> Point:
        """The winner's parameters."""
        return dict(self.points[self.best_index])

    @property
    def best_score(self) -> float:
        """The winner's mean over the folds. Having been chosen flatters it; see `nested_score`.

        With no grid it is that of `best_model`, and no fold had a say in the choice that it scored.
        """
        if self._blends.is_chosen:
            return float(self._blends.choice("best").scores.mean())
        return self.outcomes[self.best_index].score

    @cached_property
    def best_model(self) -> Model:
        """The winner, trained on all the rows. With no grid it is the `ensemble`, wherever that scores better."""
        if self._blends.is_chosen:
            return self._blends.model("best")
        return self._blends.completed(self._refit(self.best_params), "single")

    @property
    def is_blended(self) -> bool:
        """Whether `best_model` is a blend."""
        return self._blends.is_chosen and len(self._blends.choice("best").weights) > 1

    def ensemble(self) -> Model:
        """Blend the best points of each learner, with weights from their out-of-fold predictions.

        Whatever the search has not kept is fitted now. If one point gets all the weight, the model is just that.

        Examples
        --------
        >>> import nbkit as nk
        >>> result = nk.search(nk.example("diabetes"), "target", {"alpha": [1, 30]}, learner=["linear", "splines"])
        >>> result.ensemble().learner
        'blend'
        """
        _ = self.best_index
        return self._blends.model("blend")

    def oof_predictions(self) -> pd.DataFrame | pd.Series:
        """What the winner said of each row while it was held out, under the data's index.

        For classes it is a probability for each label, as from ``predict_proba``. A row that no fold held out
        has gaps, and one that several did has their mean.

        Examples
        --------
        >>> import nbkit as nk
        >>> nk.search(nk.example("iris"), "target", {"C": [1, 10]}, learner="linear").oof_predictions().shape
        (150, 3)
        """
        _ = self.best_index
        return self._blends.predictions("best" if self._blends.is_chosen else "single")

    @property
    def standard_error(self) -> float:
        """The fold noise in the best point's score."""
        folds = self.outcomes[self.best_index].folds
        return 0.0 if folds is None else standard_error(folds[:, 0])

    @cached_property
    def tied(self) -> list[int]:
        """The rows of the other completed points that are within one standard error of the winner."""
        best, noise = (
            (self.outcomes[self.best_index].score, self.standard_error) if self.ranking else (0.0, 0.0)
        )
        return [at for at in self.ranking[1:] if abs(self.outcomes[at].score - best) <= noise]

    @property
    def ties(self) -> pd.DataFrame:
        """The points that tie with the winner within fold noise, best first."""
        return self.rows(self.tied)

    @property
    def statuses(self) -> Counter[str]:
        """How many points have each status."""
        return Counter(outcome.status for outcome in self.outcomes)

    @property
    def work_saved(self) -> float:
        """The share of trees, or of fits, that sharing and stopping saved on fitting each point in full."""
        alone = self.fold_count * sum(
            count * len(at) for trial in self.planned for count, at in trial.points.items()
        )
        needed = sum(sum(each.trees_needed(self.outcomes, self.criteria.by_rounds)) for each in self.planned)
        return 1 - needed / alone

    @property
    def outer_folds(self) -> pd.DataFrame:
        """For a nested search, a row per outer fold: its choice of parameters, `inner_score` and `score`."""
        if not self._outer:
            raise SearchError("This search was not nested. Pass nested=, the number of inner folds.")
        frame = pd.DataFrame(self._outer).drop(columns="choice")
        choices = self._parameter_frame([row.choice for row in self._outer], frame.columns)
        return pd.concat([frame.iloc[:, :2], choices, frame.iloc[:, 2:]], axis=1)

    @property
    def is_nested(self) -> bool:
        """Whether there are `outer_folds`."""
        return bool(self._outer)

    @property
    def nested_score(self) -> float:
        """The mean over the outer folds: an honest estimate of the whole search. NaN until all are scored."""
        return float(np.mean(self.outer_folds["score"].to_numpy()))

    @property
    def nested_std(self) -> float:
        """The standard deviation over the outer folds."""
        return float(np.std(self.outer_folds["score"].to_numpy()))

    def to_frame(self) -> pd.DataFrame:
        """A row per grid point: its parameters, ``score, std, folds, status, steps, reason``, and other metrics.

        A stopped point's score is where it stood at `steps`, on the first so many `folds`. Compare it only with
        scores on as many folds.
        """
        return self.rows(list(range(len(self.points))))

    def rows(self, positions: list[int]) -> pd.DataFrame:
        """Some rows of `to_frame`."""
        outcomes = [self.outcomes[at] for at in positions]
        columns = {name: [getattr(each, field) for each in outcomes] for name, field in _COLUMNS.items()}
        for measure in self.criteria.metrics[1:]:
            columns[measure.name] = [each.mean(measure.column) for each in outcomes]
        parameters = self._parameter_frame([self.points[at] for at in positions], columns)
        return pd.concat([parameters, pd.DataFrame(columns)], axis=1).set_axis(pd.Index(positions, dtype=int))

    def summary(self) -> list[str]:
        """The result in a few sentences."""
        statuses = ", ".join(f"{count:,} {status}" for status, count in sorted(self.statuses.items()))
        lines = [f"{counted(len(self.points), 'point')} on {counted(self.fold_count, 'fold')}: {statuses}."]
        if self._blends.is_chosen:
            lines += self._choice_lines()
        elif self.ranking:
            label = "Best" if self.is_complete else "Best so far"
            score = score_text(self.best_score)
            lines.append(f"{label}: {self.metric} {score} with {spelled(self.best_params)}.")
        if self.tied and not self._blends.is_chosen:
            ties = f"{counted(len(self.tied), 'other point')} {'ties' if len(self.tied) == 1 else 'tie'}"
            lines.append(f"{ties} with it within fold noise (±{shown(self.standard_error, 2)}).")
        if self.is_nested and self.is_complete:
            spread = f"{score_text(self.nested_score)} ± {shown(self.nested_std, 2)}"
            lines.append(f"Nested estimate: {self.metric} {spread} over {len(self._outer)} outer folds.")
        if self._budget and self.is_complete:
            how = "up to its last fits, which ran out of time" if self._blends.was_cut else "exactly"
            lines.append(
                f"In place of budget={self._budget:g}, trials={self.trials} repeats this search {how}. "
                "A larger budget goes on from here."
            )
        elif (
            self.is_complete
            and not self.statuses["failed"]
            and self.work_saved > 0
            and not self._blends.is_chosen
        ):
            shares = any(len(trial.points) > 1 for trial in self.planned)
            means = " and ".join(["sharing trees"] * shares + ["stopping"] * bool(self.statuses["stopped"]))
            lines.append(
                f"{means.capitalize() or 'Merging equal points'} saved {self.work_saved:.0%} of the work."
            )
        return lines

    def _choice_lines(self) -> list[str]:
        what = (
            self._winner()
            if self.is_blended
            else f"{self.points[self._chosen_positions()[0]][LEARNER]} alone"
        )
        top, own = self.outcomes[self.best_index].score, score_text(self.best_score)
        lines = [f"Best: {self.metric} {own} with {what}, scored on folds that had no say in it."]
        if score_text(top) != own and (top > self.best_score) == self.maximize:
            lines.append(
                f"The top point's {score_text(top)} looks better only because it was picked on the folds "
                "that scored it."
            )
        return lines

    def _winner(self) -> str:
        if not self.is_blended:
            [position] = self._chosen_positions()
            return spelled(self.points[position])
        weights = self._blends.choice("best").weights
        return "a blend of " + shares_in_words(
            (self.points[each.position][LEARNER], weights[each]) for each in weights
        )

    def _chosen_positions(self) -> list[int]:
        if not self._blends.is_chosen:
            return [self.best_index]
        return [each.position for each in self._blends.choice("best").weights]

    def save(self, path: PathLike, *, model: bool = True, include_rows: bool = False) -> Path:
        """Write the result as one file for `load_search`, whole or not at all, and return its path.

        Parameters
        ----------
        path : path
            The file to write or replace.
        model : bool, default True
            Also store `best_model`, which is trained now if it has not been. With ``False``, objects among the
            parameters are stored only by their names.
        include_rows : bool, default False
            Allow a model that keeps training rows, such as an SVM. Otherwise it is refused.
        """
        write_archive(path, result_members(self, whole=model, include_rows=include_rows))
        return Path(path).expanduser()

    @classmethod
    def _restored(cls, attributes: dict[str, Any]) -> Self:
        result = cls.__new__(cls)
        vars(result).update(attributes, _outer=[_OuterRow(*row) for row in attributes["_outer"]])
        return result

    def _fingerprint_content_(self) -> Any:
        """The same before saving and after loading, so that a step which takes it stays cached."""
        content, arrays = content_of(self, described)
        return json.dumps(content), arrays, self.best_model if self.ranking else None

    def warnings(self) -> list[str]:
        """What the user must hear of even without looking at the result."""
        failed = [at for at, outcome in enumerate(self.outcomes) if outcome.status == "failed"]
        share = f"{len(failed):,} of {counted(len(self.points), 'grid point')} failed"
        first = [f"{share}. With {spelled(self.points[at])}: {self.outcomes[at].reason}" for at in failed[:1]]
        return [*first, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(
            ["SearchResult", *(f"  {line}" for line in [*self.summary(), self.holdout, *self.notes])]
        )

    def _parameter_frame(self, points: list[Point], taken: Any) -> pd.DataFrame:
        columns = {}
        for name in self.parameters:
            values = [redacted(point[name], name) if name in point else np.nan for point in points]
            # A mix such as [3, None] must not turn into [3.0, NaN].
            dtype = None if len({type(value) for value in values}) == 1 else object
            columns[f"param_{name}" if name in taken else name] = pd.Series(values, dtype=dtype)
        return pd.DataFrame(columns, index=range(len(points)))


def spelled(point: Point) -> str:
    """A point as keyword arguments."""
    pairs = (f"{name}={redacted(repr(value))}" for name, value in redacted(dict(point)).items())
    return ", ".join(pairs) or "the defaults"


def _outer_row(search: SearchState, inner: Study) -> _OuterRow:
    fold, outer = search.inner[inner], search.outer.get(inner)
    if outer is None or not outer.is_over:
        return _OuterRow(fold.seed, fold.number + 1, {})
    [(chosen, outcome)] = outer.outcomes.items()
    return _OuterRow(
        fold.seed, fold.number + 1, inner.points[chosen], inner.outcomes[chosen].score, outcome.score
    )
