"""A search's result as the members of a ZIP archive. docs/formats.md has the format."""

import io
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from nbkit.errors import SearchError
from nbkit.fingerprints import library_versions
from nbkit.models.files.members import Members, members_of
from nbkit.models.loading import estimator_from
from nbkit.models.model import Model
from nbkit.plain import plain_setting
from nbkit.redaction import redacted
from nbkit.tuning.curves import Curve, Measure, Outcome
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import Trial
from nbkit.typed_json import from_json, refuse, to_json

FORMAT = 1
MODEL_FOLDER = "model/"
_PLAIN = ("fold_count", "metric", "maximize", "parameters", "holdout", "is_complete", "is_drawn", "trials")
_OF_ONE_RUN = ("seconds", "notes", "about")


class _Position(NamedTuple):
    position: int


@dataclass
class StoredBlends:
    """Stands in for a search's `Blends`: it knows what was chosen, but has no rows with which to fit."""

    chosen: dict[str, Any] | None
    was_cut: bool
    open_model: Callable[[], Model] | None

    @property
    def is_chosen(self) -> bool:
        return self.chosen is not None

    def choice(self, goal: str) -> SimpleNamespace:
        assert self.chosen is not None
        weights = {_Position(position): weight for position, weight in self.chosen["weights"]}
        return SimpleNamespace(weights=weights, scores=np.array(self.chosen["scores"]))

    def __call__(self, point: Any) -> Model:
        """It also stands in for the search's `Refit`."""
        return self.best_model

    def completed(self, model: Model, goal: str) -> Model:
        return model

    @cached_property
    def best_model(self) -> Model:
        if self.open_model is None:
            raise SearchError(
                "This search was stored without its model, and without the rows to train one. Run the same search "
                "again, which reuses its journal, and keep the model with result.save(path)."
            )
        return self.open_model()

    def model(self, goal: str) -> Model:
        if goal == "best" or (self.chosen and len(self.chosen["weights"]) > 1):
            return self.best_model
        raise _without_rows("ensemble")

    def predictions(self, goal: str) -> Any:
        raise _without_rows("oof_predictions")


def _without_rows(call: str) -> SearchError:
    return SearchError(
        f"A stored search has no rows, which {call}() needs. Call it on the result of the search itself, "
        "or run the same search again, which reuses its journal."
    )


def content_of(result: Any, other: Callable[[Any], Any]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """All that a result found, as JSON data and arrays. `other` stores a parameter that is no plain value."""

    def stored(value: Any) -> Any:
        return to_json(value) if isinstance(value, np.ndarray) else other(value)

    blends, criteria, outcomes = result._blends, result.criteria, result.outcomes
    # Parameters that are only described, as in the workspace's list, need not keep their secrets.
    plain = [list(result.points), [list(row) for row in result._outer]]
    points, outer = redacted(plain) if other is described else plain
    choice = blends.choice("best") if blends.is_chosen else None
    width, curves = len(criteria.measures), [each.curve for each in outcomes if each.curve]
    arrays = {
        "folds": np.concatenate([np.zeros((0, width)), *(o.folds[:, :width] for o in outcomes if _folds(o))]),
        "steps": np.concatenate([np.zeros(0, int), *(each.steps for each in curves)]),
        "curves": np.concatenate([np.zeros((0, width)), *(each.values[:, :width] for each in curves)]),
    }
    content = {name: getattr(result, name) for name in _PLAIN} | {
        "measures": [asdict(each) | {"first_block": None} for each in criteria.measures],
        "by_rounds": criteria.by_rounds,
        "picks_rounds": criteria.picks_rounds,
        "points": [{name: to_json(value, stored) for name, value in each.items()} for each in points],
        "outcomes": [
            [
                each.status,
                int(each.steps),
                each.reason,
                _folds(each),
                len(each.curve.steps) if each.curve else 0,
            ]
            for each in outcomes
        ],
        "planned": [[[int(count), at] for count, at in each.points.items()] for each in result.planned],
        "medians": to_json(result.medians),
        "outer": to_json(outer, stored),
        "budget": result._budget,
        "was_cut": blends.was_cut,
        "chosen": choice
        and {
            "weights": [[each.position, float(weight)] for each, weight in choice.weights.items()],
            "scores": choice.scores.tolist(),
        },
    }
    return content, arrays


def _folds(outcome: Outcome) -> int:
    return 0 if outcome.folds is None else len(outcome.folds)


def described(value: Any) -> str:
    """An object among the parameters, for the record only."""
    return str(redacted(plain_setting(value)))


def result_members(result: Any, *, whole: bool, include_rows: bool = False) -> Members:
    """A `whole` result also has its best model, and the objects among its parameters and not just their names."""
    objects: dict[str, Any] = {}
    stems: dict[int, str] = {}

    def kept(value: Any) -> dict[str, str]:
        stem = stems.setdefault(id(value), f"objects/{len(stems)}")
        objects[stem] = value
        return {"type": "object", "member": stem}

    content, arrays = content_of(result, kept if whole else described)
    own = {name: getattr(result, name) for name in _OF_ONE_RUN}
    manifest = {"format": FORMAT, "versions": library_versions(), **own, **content}
    members = {"search.json": json.dumps(manifest).encode(), "summary.json": _summary(result)}
    for name, array in arrays.items():
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{name}.npy"] = buffer.getvalue()
    if whole and result.ranking:
        model = result.best_model
        members |= {MODEL_FOLDER + name: part for name, part in model._file_members_(include_rows).items()}
        return members | members_of(objects, model.rows["train"], include_rows)[0]
    return members | members_of(objects, -1, include_rows)[0]


def _summary(result: Any) -> bytes:
    """The search's row in the workspace's list, which can be read without the rest."""
    summary = {"format": FORMAT, **result.about, "seconds": result.seconds, "metric": result.metric}
    summary |= {"status": "finished" if result.is_complete else "stopped", "points": len(result.points)}
    if result.ranking:
        summary |= {"score": result.best_score, "winner": result._winner()}
    return json.dumps(summary).encode()


def attributes_of(
    manifest: dict[str, Any], members: Members, trusted: bool, open_model: Callable[[], Model] | None
) -> dict[str, Any]:
    """Undo `result_members`."""
    objects: dict[str, Any] = {}

    def opened(tree: dict[str, Any]) -> Any:
        if tree["type"] != "object":
            refuse(tree)
        if (stem := tree["member"]) not in objects:
            objects[stem] = estimator_from(members, stem, trusted)
        return objects[stem]

    def cut(name: str, column: int) -> list[np.ndarray]:
        ends = np.cumsum([row[column] for row in manifest["outcomes"]], dtype=int)
        return np.split(np.load(io.BytesIO(members[f"{name}.npy"]), allow_pickle=False), ends)[:-1]

    parts = zip(manifest["outcomes"], cut("folds", 3), cut("steps", 4), cut("curves", 4), strict=True)
    measures = tuple(Measure(**each) for each in manifest["measures"])
    blends = StoredBlends(manifest["chosen"], manifest["was_cut"], open_model)
    return {name: manifest[name] for name in (*_PLAIN, *_OF_ONE_RUN)} | {
        "criteria": Criteria(
            measures, by_rounds=manifest["by_rounds"], picks_rounds=manifest["picks_rounds"]
        ),
        "points": [{name: from_json(v, opened) for name, v in each.items()} for each in manifest["points"]],
        "outcomes": [
            Outcome(
                status,
                step,
                reason,
                folds if len(folds) else None,
                Curve(steps, values) if len(steps) else None,
            )
            for (status, step, reason, *_), folds, steps, values in parts
        ],
        "planned": [Trial({}, None, dict(points)) for points in manifest["planned"]],
        "medians": from_json(manifest["medians"]),
        "_outer": from_json(manifest["outer"], opened),
        "_budget": manifest["budget"],
        "_blends": blends,
        "_refit": blends,
    }
