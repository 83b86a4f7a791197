"""A blend: the weighted mean of several fitted learners, each with its own preparation."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.learners.base import PartReader
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import prepared_quietly
from nbkit.learners.problem import Problem
from nbkit.learners.registry import open_fitted
from nbkit.learners.sklearn.private import without_indexes
from nbkit.preparation.preparer import Preparer

BLEND = "blend"
_TIMED_ROWS = 1000


@dataclass(frozen=True)
class Member:
    """One learner of a blend. `params` are plain data."""

    learner: str
    params: dict[str, Any]
    weight: float
    fitted: Fitted
    preparer: Preparer | None


def shares_in_words(weights: Iterable[tuple[str, float]]) -> str:
    """Each learner's whole share of a blend, the largest first.

    >>> shares_in_words([("splines", 0.4), ("lightgbm", 0.35), ("lightgbm", 0.25)])
    'lightgbm 60%, splines 40%'
    >>> shares_in_words([("lightgbm", 0.7), ("lightgbm", 0.3)])
    'lightgbm models'
    """
    shares: dict[str, float] = {}
    for learner, weight in weights:
        shares[learner] = shares.get(learner, 0) + weight
    if len(shares) == 1:
        return f"{learner} models"
    return ", ".join(f"{name} {shares[name]:.0%}" for name in sorted(shares, key=lambda name: -shares[name]))


@dataclass(eq=False)
class Blend(Fitted):
    """It takes raw rows with the columns `features`. Members that were prepared alike share one preparer."""

    members: list[Member]
    features: list[Any]

    @classmethod
    def of(cls, members: Sequence[Member], columns: Sequence[Any]) -> Self:
        """Blend members that were trained on the same raw `columns`."""
        kept: list[tuple[Any, Preparer]] = []

        def shared(preparer: Preparer | None) -> Preparer | None:
            if preparer is None or preparer.imputer_ is not None:
                return preparer
            kept.append((state := preparer.to_state(), preparer))
            return next(each for other, each in kept if other == state)

        members = [replace(each, preparer=shared(each.preparer)) for each in members]
        used = {
            name for each in members for name in (each.preparer.columns_used_ if each.preparer else columns)
        }
        return cls(members[0].fitted.problem, members, [name for name in columns if name in used])

    @cached_property
    def preparers(self) -> list[Preparer | None]:
        """The members' distinct preparers."""
        return list({id(each.preparer): each.preparer for each in self.members}.values())

    @property
    def format(self) -> int:
        return 2

    @property
    def revision(self) -> object:
        return [(each.weight, each.fitted.revision) for each in self.members]

    @property
    def has_probabilities(self) -> bool:
        return any(each.fitted.has_probabilities for each in self.members)

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        total: Any = 0.0
        for preparer in self.preparers:
            rows = prepared_quietly(preparer, prepared)
            for each in (each for each in self.members if each.preparer is preparer):
                total = total + each.weight * each.fitted.outputs(rows).astype(float)
        return np.asarray(total)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        total, position = np.zeros(columns), {name: at for at, name in enumerate(self.features)}
        for each in self.members:
            sources = list(each.preparer.source_columns_.values() if each.preparer else self.features)
            if (own := each.fitted.importances(len(sources))) is None:
                return None
            total += each.weight * np.bincount(
                [position[n] for n in sources], own[1] / (own[1].sum() or 1), columns
            )
        return "its members' own measures", total

    def to_frame(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A row per member, with the time that it takes, preparation included, on copies of these raw `rows`."""
        rows = rows.iloc[np.arange(_TIMED_ROWS) % len(rows)]
        table = [
            (each.learner, each.weight, 1000 * _seconds(each, rows), each.params) for each in self.members
        ]
        return pd.DataFrame(table, columns=["learner", "weight", "ms per 1,000 rows", "params"])

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        members = []
        for number, each in enumerate(self.members):
            own: dict[str, Any] = {}
            state = {"name": each.learner, "params": each.params, "weight": each.weight}
            state["preparation"] = next(at for at, one in enumerate(self.preparers) if one is each.preparer)
            members.append(state | {"learner": each.fitted.to_state(own)})
            parts |= {f"members/{number}/{name}": part for name, part in own.items()}
        for number, preparer in enumerate(self.preparers):
            if preparer and preparer.imputer_ is not None:
                parts[f"preparations/{number}/imputer"] = without_indexes(preparer.imputer_)
        preparations = [preparer and preparer.to_state() for preparer in self.preparers]
        return {"kind": BLEND, "members": members, "preparations": preparations}

    @classmethod
    def from_state(
        cls, state: dict[str, Any], problem: Problem, part: PartReader, features: list[Any]
    ) -> Self:
        """Undo `to_state`."""

        def under(folder: str) -> Callable[[str], Any]:
            return lambda name: part(f"{folder}/{name}")

        preparers = [
            each
            and Preparer.from_state(each, part(f"preparations/{at}/imputer") if each["own_imputer"] else None)
            for at, each in enumerate(state["preparations"])
        ]
        members = [
            Member(
                each["name"],
                each["params"],
                float(each["weight"]),
                open_fitted(each["learner"], problem, under(f"members/{number}")),
                preparers[each["preparation"]],
            )
            for number, each in enumerate(state["members"])
        ]
        return cls(problem, members, features)


def _seconds(member: Member, rows: pd.DataFrame) -> float:
    member.fitted.outputs(prepared_quietly(member.preparer, rows.iloc[:1]))  # It may have to parse its trees.
    start = time.perf_counter()
    member.fitted.outputs(prepared_quietly(member.preparer, rows))
    return time.perf_counter() - start
