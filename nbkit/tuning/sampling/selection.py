"""Turns the arguments ``grid=`` and ``learner=`` into a sampler."""

import copy
from collections.abc import Mapping
from typing import Any

from nbkit.errors import InputError, unknown
from nbkit.models.training.recipe import Recipe
from nbkit.tuning.recipes import Recipes
from nbkit.tuning.sampling.grid import (
    GridSampler,
    Line,
    check_size,
    entry_lines,
    grid_entries,
    grid_lines,
    grid_points,
    has_distributions,
)
from nbkit.tuning.sampling.sampler import Sampler
from nbkit.tuning.sampling.space import SpaceSampler
from nbkit.tuning.trial import LEARNER


def grid_sampler(grid: Any, recipes: Recipes, method: str | None, seed: int) -> Sampler:
    """Points are drawn from a grid that has distributions, or by a `method` that was asked for."""
    if isinstance(grid, Sampler):
        return copy.deepcopy(grid)
    by_learner = bool(recipes.learners)
    lines = _lines_by_learner(grid, recipes) if by_learner else grid_lines(grid)
    if has_distributions(lines) or method:
        return SpaceSampler(lines, method or "tpe", seed, by_learner)
    check_size(len(points := grid_points(lines)))
    return GridSampler(points, by_learner)


def _lines_by_learner(grid: Any, recipes: Recipes) -> list[Line]:
    """Each learner gets its own entry of the grid, or else those of the shared parameters that it has."""
    entries, lines = grid_entries(grid, recipes.learners), []
    bases = dict(zip(recipes.learners, recipes.bases, strict=True))
    for name in set(entries) - {"all", *bases}:
        raise unknown("learner in the grid", name, bases)
    for name, base in bases.items():
        own: list[Line] = []
        for line in entry_lines(entries, name) if {name, "all"} & set(entries) else [{}]:
            if name in line.get(LEARNER, [name]):
                line = line if name in entries else _known_part(line, base, bases)
                line = {LEARNER: [name]} | {key: values for key, values in line.items() if key != LEARNER}
                own += [] if any(_is_same(line, other) for other in own) else [line]
        lines += own
    return lines


def _known_part(line: Line, base: Recipe, bases: Mapping[str, Recipe]) -> Line:
    """A parameter that no learner has stays, to be refused with a hint."""
    return {
        key: values
        for key, values in line.items()
        if _takes(base, key) or not any(_takes(other, key) for other in bases.values())
    }


def _takes(recipe: Recipe, name: str) -> bool:
    try:
        recipe.check_names([name])
    except InputError:
        return False
    return True


def _is_same(line: Line, other: Line) -> bool:
    return repr(line) == repr(other)
