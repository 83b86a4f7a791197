"""Checks the points of a search before they are fitted, and gathers what the plan must know of them."""

from collections.abc import Mapping
from typing import Any

from nbkit.errors import InputError, listing
from nbkit.learners.base import Learner, TreeCount
from nbkit.metrics.registry import resolve_metric
from nbkit.models.training.recipe import PREPARE, Recipe
from nbkit.tuning.recipes import Recipes
from nbkit.tuning.trial import LEARNER, Point


class PointChecker:
    """Without `shares_trees`, each point is a fit of its own.

    Attributes
    ----------
    least_able
        A recipe that lacks probabilities if any point does.
    preparing
        A recipe for each way of preparing the rows.
    by_rounds, picks_rounds
        Whether every point so far has a number of boosting rounds, and whether any leaves it to held-out rows.
    """

    def __init__(self, recipes: Recipes, metric: Any, rows: int, weighted: bool, shares_trees: bool) -> None:
        self._recipes, self._rows, self._weighted, self._shares_trees = recipes, rows, weighted, shares_trees
        self.least_able = recipes.base
        self._usual = resolve_metric(None, recipes.base.problem).name
        self._asked = metric and resolve_metric(metric, recipes.base.problem).name
        self.frees_gil, self.by_rounds, self.picks_rounds = True, True, False
        self.preparing: dict[str, Recipe] = {}
        self._metric_names: set[str] = set()
        self._checked_names: set[Any] = set()

    def __call__(self, point: Point) -> tuple[Learner, TreeCount | None]:
        """Check a point. Return its learner, and its tree count if longer fits hold it."""
        recipe = self._recipes.of(point)
        self._check(recipe, point)
        settings = [pair for pair in point.items() if pair[0].startswith(PREPARE)]
        if settings:
            _ = recipe.preparer
        self.preparing.setdefault(repr((settings, recipe.adapter.preparation(recipe.estimator))), recipe)
        has_imputer = any(hasattr(each, "fit") for each in (self._own_imputer(), *point.values()))
        self.frees_gil &= recipe.adapter.frees_gil(recipe.estimator) and not has_imputer
        if self.least_able is self._recipes.base or not recipe.has_probabilities:
            self.least_able = recipe
        is_shared = self._shares_trees and not recipe.auto_parameter
        count = recipe.adapter.shared_count(recipe.estimator, self._rows) if is_shared else None
        self.by_rounds &= bool(count and recipe.rounds)
        self.picks_rounds |= bool(recipe.auto_parameter)
        return recipe.adapter, count

    def _own_imputer(self) -> Any:
        prepare = self._recipes.base.prepare
        return prepare.get("impute") if isinstance(prepare, Mapping) else getattr(prepare, "impute", None)

    def _check(self, recipe: Recipe, point: Point) -> None:
        swapped = tuple(id(value) for value in point.values() if hasattr(value, "get_params"))
        learner = point.get(LEARNER) if self._recipes.learners else None
        if (names := (learner, tuple(point), swapped)) not in self._checked_names:
            self._checked_names.add(names)
            recipe.check()
            if self._weighted:
                recipe.adapter.check_weights(recipe.estimator)
        if recipe.rounds and recipe.adapter.own_monitoring(recipe.estimator)[1]:
            raise InputError(
                "early_stopping_rounds would choose the tree count on the rows that also score it. Leave it "
                "out, and pass n_estimators='auto', or list several n_estimators: they cost one fit."
            )
        # A learner's parameters can choose the metric, or a setting of it.
        name = self._asked or recipe.adapter.default_metric(recipe.estimator) or self._usual
        self._metric_names.add(recipe.adapter.metric_name(name, recipe.estimator))
        if len(self._metric_names) > 1:
            raise InputError(
                f"The grid's points would be scored by different metrics, {listing(sorted(self._metric_names))}, "
                "so they cannot be ranked. Pass one of them as metric=."
            )
