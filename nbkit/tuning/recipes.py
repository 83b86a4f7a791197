"""The learners of a search, and the recipe that each point stands for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nbkit.errors import InputError
from nbkit.learners.registry import learner_for
from nbkit.models.training.recipe import Recipe
from nbkit.tuning.trial import LEARNER, Point


def listed_learners(learner: Any) -> dict[str, Any]:
    """The learners of a list by their names, with a number after a repeated one; none for a single learner."""
    if not isinstance(learner, list | tuple):
        return {}
    if not learner:
        raise InputError("learner is an empty list. Name at least one, or leave it out.")
    named, seen = {}, Counter[str]()
    for each in learner:
        seen[name := learner_for(each).name] += 1
        named[name + f" {seen[name]}" * (seen[name] > 1)] = each
    return named


@dataclass(frozen=True)
class Recipes:
    """`base` has no parameters. With several `learners`, a point names its own under ``"learner"``."""

    base: Recipe
    learners: Mapping[str, Any]

    @property
    def bases(self) -> Sequence[Recipe]:
        """A recipe without parameters for each learner."""
        return [self.of({LEARNER: name}) for name in self.learners] or [self.base]

    def of(self, point: Point, threads: int | None = None) -> Recipe:
        """A new recipe with the point's learner and parameters."""
        params = dict(point)
        learner = self.learners[params.pop(LEARNER)] if self.learners else self.base.learner
        return replace(self.base, learner=learner, params=params, threads=threads)

    def with_rounds(self, point: Point, rounds: int | None) -> Point:
        """The point with so many `rounds`, if any, in place of ``"auto"``."""
        name = self.of(point).auto_parameter if rounds else None
        return point | {name: rounds} if name else point

    def unused(self) -> "Recipes":
        """A copy without what its recipe has worked out and kept, to be sent elsewhere."""
        return replace(self, base=replace(self.base))
