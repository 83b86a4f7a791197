"""The fixed members of the portfolio, sized to a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.learners.problem import Problem
from nbkit.learners.registry import learner_for
from nbkit.models.training.auto_rounds import AUTO
from nbkit.tuning.trial import LEARNER, Point

PORTFOLIO_BOOSTERS = ("lightgbm", "xgboost")
PORTFOLIO_LEARNERS = (*PORTFOLIO_BOOSTERS, "splines", "extra_trees")
MOST_MEMBERS = 6
_FIRST_RATE = 0.1
# Below this much rate × rounds, a table is mostly noise or simple effects, which small trees suit.
_SIMPLE_PROGRESS = 15
# In `TableSize.work`.
_TINY, _SMALL, _LARGE, _HUGE = 3000, 8000, 50_000, 250_000
_FEW_CATEGORIES, _COLUMNS_PER_TEXT = 100, 20
# With more columns, a tree loses little by seeing fewer of them, in coarser bins.
_MANY_COLUMNS = 40
_MOST_FOLD_ROWS, _LEAST_FOLD_ROWS, _LEAST_RARE_ROWS = 100_000, 20_000, 2000


@dataclass(frozen=True)
class TableSize:
    """What the portfolio is sized by. A booster grows a tree for each of `outputs` in every round."""

    rows: int
    columns: int
    outputs: int
    common_share: float = 0.0

    @classmethod
    def of(cls, problem: Problem, X: pd.DataFrame, y: np.ndarray) -> Self:
        words = X.iloc[:: len(X) // 5000 + 1].select_dtypes(["object", "string", "category"])
        columns = X.shape[1] + _COLUMNS_PER_TEXT * int((words.astype(TEXT).nunique() > _FEW_CATEGORIES).sum())
        if problem.task != "classification":
            return cls(len(y), columns, 1)
        outputs = len(problem.labels) if problem.kind == "multiclass" else 1
        return cls(len(y), columns, outputs, float(np.bincount(y).max() / len(y)))

    @property
    def work(self) -> float:
        """The cost of a boosting round, counted in rows of a narrow table with one output."""
        return self.rows * self.outputs * max(self.columns / 20, 1)

    @property
    def folds(self) -> int:
        return 5 if self.work <= _TINY else 3

    @property
    def fold_rows(self) -> int:
        """How many of the rows the folds need to tell members apart."""
        enough = max(_MOST_FOLD_ROWS * self.rows / self.work, _LEAST_FOLD_ROWS)
        return int(min(max(enough, _LEAST_RARE_ROWS / (1 - self.common_share)), self.rows))

    @property
    def rounds(self) -> int:
        """How many rounds a member should take."""
        return int(np.interp(math.log10(self.work), [3.5, 4.5, 5.5], [350, 250, 120]))

    @property
    def most_members(self) -> int:
        """Each member of a blend is fitted once more, on all the rows."""
        return 2 if self.work > _HUGE else 4 if self.work > _SMALL else MOST_MEMBERS


@dataclass(frozen=True)
class PortfolioMembers:
    """`learners` are the user's own choice, by name. Without any, it has those that suit the size.

    If the metric rewards a `quantile` of the target, the LightGBM members aim at that.
    """

    size: TableSize
    task: str
    learners: Mapping[str, Any]
    quantile: float | None = None

    @property
    def has_pilot(self) -> bool:
        """Whether the first member is the booster whose rounds set the `later` ones' learning rates."""
        return bool(self._allowed([{LEARNER: "lightgbm"}]))

    def _allowed(self, members: list[Point]) -> list[Point]:
        """Those of the learners asked for by name."""
        named = [name for name, each in self.learners.items() if isinstance(each, str)]
        return [each for each in members if not self.learners or each[LEARNER] in named]

    def _others(self) -> list[Point]:
        """Any other learner, and any estimator, begins with its own settings."""
        members = []
        for name, learner in self.learners.items():
            if not isinstance(learner, str) or name not in PORTFOLIO_LEARNERS:
                adapter, point = learner_for(learner), dict[str, Any]({LEARNER: name})
                if isinstance(learner, str) and adapter.round_parameter and adapter.rate_parameter:
                    point |= {adapter.rate_parameter: _FIRST_RATE, adapter.round_parameter: AUTO}
                members.append(point)
        return members

    def first(self) -> list[Point]:
        """Those that need not wait for the first one's rounds."""
        size, asked = self.size, self.learners
        members = [self._lightgbm(_FIRST_RATE, size.rounds, num_leaves=31)]
        if size.work <= _LARGE or "splines" in asked:
            members += [
                {LEARNER: "splines", "alpha": alpha} for alpha in (2, 20)[: 1 + (size.work <= _SMALL)]
            ]
        if size.work <= _SMALL or "extra_trees" in asked:
            # A leaf of one row would hold that row's target.
            leaf, share = max(size.rows // 2000, 2), 0.7 if self.task == "regression" else 0.4
            settings = {"n_estimators": 60, "min_samples_leaf": leaf, "max_features": share}
            # Codes are several times as quick as one-hot columns. Who names the learner gets it as usual.
            members.append(
                {LEARNER: "extra_trees", **settings} | ({} if asked else {"prepare__encode": "ordinal"})
            )
        return [*self._allowed(members), *self._others()]

    def later(self, first_rounds: int | None) -> list[Point]:
        """The other boosters, given the rounds that the first member took."""
        progress: float = _SIMPLE_PROGRESS
        if first_rounds:  # At its limit, it would have gone on.
            progress = first_rounds * _FIRST_RATE * (2 if first_rounds >= self.size.rounds else 1)
        size, rounds, most = self.size, self.size.rounds, self.size.rounds * 3 // 2

        def rate(slowness: float) -> float:
            """The rate at which a member that needs so many times the first one's progress takes `rounds`."""
            return float(f"{np.clip(slowness * progress / rounds, 0.03, 0.2):.2g}")

        random = self._lightgbm(rate(2), most, num_leaves=31, extra_trees=True, subsample=1.0)
        random["min_child_samples"] = max(random["min_child_samples"] // 2, 2)
        if progress < _SIMPLE_PROGRESS:
            other = self._lightgbm(rate(4), most, num_leaves=5, subsample=1.0)
            other["colsample_bytree"] = round(0.6 * other["colsample_bytree"], 2)
        else:
            other = self._lightgbm(rate(0.6), most, num_leaves=90)
        xgboost = {LEARNER: "xgboost", "learning_rate": rate(1.5), "n_estimators": f"{AUTO}:{most}"}
        xgboost |= {
            "max_depth": 5,
            "subsample": 0.7,
            "colsample_bynode": 0.35 if progress < _SIMPLE_PROGRESS else 0.5,
            "min_child_weight": 0.5,
        }
        xgboost |= {"reg_lambda": 2, "max_cat_to_onehot": 64} | (
            {"max_bin": 64} if size.columns > _MANY_COLUMNS else {}
        )
        # Random splits smooth what few rows, or few to a class, leave rough. Otherwise they are only slow.
        has_random = size.work <= (_LARGE if size.outputs > 1 else _SMALL)
        has_xgboost = size.work <= _LARGE or size.outputs == 1 or "xgboost" in self.learners
        has_other = size.work <= _HUGE or size.outputs == 1
        return self._allowed([random] * has_random + [other] * has_other + [xgboost] * has_xgboost)

    def _lightgbm(self, rate: float, most: int, **settings: Any) -> Point:
        point = {LEARNER: "lightgbm", "learning_rate": rate, "n_estimators": f"{AUTO}:{most}"}
        point["min_child_samples"] = int(np.clip(self.size.rows**0.5 / 4, 2, 20))
        point |= {"colsample_bytree": 0.6, "subsample": 0.8, "subsample_freq": 1, "reg_lambda": 1}
        if self.size.columns > _MANY_COLUMNS:
            point |= {
                "colsample_bytree": round(0.5 * (_MANY_COLUMNS / self.size.columns) ** 0.5, 2),
                "max_bin": 63,
            }
        if self.quantile:
            point |= learner_for("lightgbm").for_quantile(self.quantile)
        return point | {"cat_smooth": 20, "min_data_per_group": 10} | settings
