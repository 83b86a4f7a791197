"""What a model holds, and what can be read off that."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from nbkit.data.columns.distributions import Distributions
from nbkit.errors import InputError, counted
from nbkit.learners.fitted import Fitted
from nbkit.learners.problem import Problem
from nbkit.models.clusters import Clusters
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.decisions.conformal import Widths
from nbkit.models.decisions.held_out import OutOfFold
from nbkit.models.drift import OutputSummary
from nbkit.models.ensemble import Blend
from nbkit.models.history import History
from nbkit.models.importance import Importance
from nbkit.models.training_span import TrainingSpan
from nbkit.preparation.preparer import Preparer


@dataclass(eq=False, repr=False, kw_only=True)
class ModelAttributes:
    """The fields and properties of `Model`, whose docstring describes them."""

    fitted: Fitted
    preparer: Preparer | None
    schema: dict[Any, str]
    learner: str
    params: dict[str, Any]
    seed: int
    rows: dict[str, int]
    distributions: Distributions
    baseline: Any
    metrics: list[str]
    scores: dict[str, float]
    history: History
    versions: dict[str, str]
    clusters: Clusters | None = None
    known_importance: Importance | None = None
    output_summary: OutputSummary | None = None
    estimator_params: dict[str, Any] = field(default_factory=dict)  # Of a booster's estimator as the learner.
    sampled: dict[str, int] = field(default_factory=dict)  # Of a lazy table: the rows that were scored.
    span: TrainingSpan = field(default_factory=TrainingSpan)
    resumed_at: int = 0  # Not saved, since a resumed run gives the same file as an unbroken one.
    widths: Widths | None = None
    out_of_fold: OutOfFold | None = None  # From a search. It reaches the rows, so no file or pickle has it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"out_of_fold": None}

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dataclass_fields__:
            reason = (
                "is read-only" if hasattr(type(self), name) else "does not exist, so it would have no effect"
            )
            raise UnknownAttributeError(f"Model.{name} {reason}. To change a model, train it again.")
        super().__setattr__(name, value)

    @property
    def problem(self) -> Problem:
        return self.fitted.problem

    @property
    def task(self) -> str:
        """``"classification"``, ``"regression"`` or ``"clustering"``."""
        return self.problem.task

    @property
    def target(self) -> Any:
        return self.problem.target

    @property
    def labels(self) -> list[Any]:
        """The classes or the cluster numbers, in the order of `predict_proba`'s columns."""
        return self.fitted.labels

    @property
    def features(self) -> list[Any]:
        """The raw columns that the model uses."""
        return list(self.schema)

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator or booster, which takes prepared rows; ``None`` for a blend."""
        return self.fitted.native

    @property
    def blend(self) -> Blend | None:
        """Its members and their weights, if it is a blend."""
        learned = Adjusted.of(self.fitted).learned
        return learned if isinstance(learned, Blend) else None

    @property
    def threshold(self) -> float | None:
        """The least probability at which it predicts the positive class; ``None`` without `with_threshold`."""
        return self.fitted.threshold

    @property
    def members(self) -> pd.DataFrame:
        """For a blend, a row per member: ``learner, weight, ms per 1,000 rows, params``. It is timed now."""
        if not self.blend:
            raise NotThisKindError(f"Only a blend has members; this is one {self.learner} model.")
        return self.blend.to_frame(self.distributions.made_up_rows())

    @property
    def best_round(self) -> int | None:
        """With early stopping, how many rounds the model kept."""
        return self.history.best_round

    @property
    def curves(self) -> pd.DataFrame:
        """The learning curves: a column for each score, indexed by the number of rounds."""
        return pd.DataFrame(self.history.curves, index=pd.Index(self.history.rounds, name="round", dtype=int))

    @property
    def sizes(self) -> pd.Series:
        """How many training rows each cluster has."""
        return pd.Series(self._clusters().sizes, name="rows").rename_axis("cluster")

    @property
    def centres(self) -> pd.DataFrame:
        """Each cluster's mean, or commonest category, for every column in its own units."""
        return self._clusters().to_frame(self.features)

    def _clusters(self) -> Clusters:
        if self.clusters is None:
            raise NotThisKindError(
                f"Only a clustering has sizes and centres; this is {self.problem.description}."
            )
        return self.clusters

    def to_frame(self) -> pd.DataFrame:
        """The final scores: a row for each metric, and a column for each segment."""
        table: dict[str, dict[str, float]] = {}
        for name, score in self.scores.items():
            segment, _, metric = name.partition("-")
            table.setdefault(segment, {})[metric] = score
        return pd.DataFrame(table).rename_axis("metric")

    @property
    def summary(self) -> str:
        """How much the model was trained on, in a line."""
        parts = [f"{counted(self.rows['train'], 'row')} × {counted(len(self.features), 'feature')}"]
        if "validation" in self.rows:
            parts.append(f"{self.rows['validation']:,} held out")
        if self.best_round:
            parts.append(f"best round {self.best_round:,} of {self.history.rounds[-1]:,}")
        if self.clusters:
            parts.append(counted(len(self.clusters.sizes), "cluster"))
        return ", ".join(parts)

    @property
    def holdout(self) -> str:
        """How the rows behind its scores were held out, in a line."""
        return self.span.validation or "No rows were held out: these scores are of the training rows."

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores should know."""
        resumed = [f"Resumed from a checkpoint after {counted(self.resumed_at, 'round')}."]
        adjusted = self.widths.lines if self.widths else Adjusted.of(self.fitted).lines
        return (
            (resumed if self.resumed_at else [])
            + adjusted
            + [
                f"The {segment} scores are those of a sample of {counted(rows, 'row')}."
                for segment, rows in self.sampled.items()
            ]
        )

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {score:.5g}" for name, score in self.scores.items())
        title = f"Model: {self.learner}, {self.problem.description}"
        lines = [title, self.summary, *self._member_lines(), scores, self.holdout, *self.notes]
        return "\n".join(filter(None, lines))

    def _member_lines(self) -> list[str]:
        if not self.blend:
            return []
        members = self.members
        shares = ", ".join(f"{each.learner} {each.weight:.0%}" for each in self.blend.members)
        return [
            f"Members: {shares}",
            f"Predicting 1,000 rows takes about {members.iloc[:, 2].sum():,.0f} ms.",
        ]


class UnknownAttributeError(InputError, AttributeError):
    """Assigning to something that is no field of a model."""


class NotThisKindError(InputError, AttributeError):
    """Asking a model for what only another kind has, such as clusters or members."""
