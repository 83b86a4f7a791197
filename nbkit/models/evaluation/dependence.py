"""Which scored rows share their luck, and so count as one when the noise in a score is measured."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.splitting.holdout import Holdout
from nbkit.errors import counted

# Few and long, so that errors which linger for a while mostly stay within one.
PERIODS = 8


@dataclass(frozen=True, eq=False)
class Dependence:
    """Each row's time, and a key that it shares with its group or its copies. With neither, rows are apart."""

    times: np.ndarray | None = None
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, holdout: Holdout, keys: Mapping[str, Any]) -> Self:
        """What the table says of itself, and else the `keys` of the model's own time and groups."""
        known = {kind: keys.get(kind) for kind in ("time", "groups") if kind not in holdout.structure.off}
        times = known.get("time") if holdout.times is None else holdout.times
        return cls(times, known.get("groups") if holdout.members is None else holdout.members)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(None if each is None else each[rows] for each in (self.times, self.groups)))

    def units(self, rows: int) -> list[np.ndarray]:
        """For each way in which the rows depend on each other, the number of each row's unit."""
        found = [] if self.groups is None else [pd.factorize(self.groups, sort=True)[0]]
        if self.times is not None:
            times = np.nan_to_num(self.times, nan=-np.inf)
            earlier = np.searchsorted(np.sort(times), times)
            found.append(pd.factorize(earlier * PERIODS // rows, sort=True)[0])
        return found or [np.arange(rows)]

    def in_words(self, rows: int) -> str:
        """What the intervals rest on."""
        nouns = ["group"] * (self.groups is not None) + ["period"] * (self.times is not None)
        pairs = zip(self.units(rows), nouns or ["independent row"], strict=True)
        return " and ".join(counted(int(units.max()) + 1, noun) for units, noun in pairs)


INDEPENDENT = Dependence()


def dealt(units: np.ndarray, most: int) -> np.ndarray:
    """Each row's block, when whole units are dealt at random into `most` blocks of about one size."""
    sizes = np.bincount(units)
    if len(sizes) <= most:
        return units
    order = np.random.default_rng(0).permutation(len(sizes))
    blocks = np.empty(len(sizes), np.intp)
    blocks[order[np.argsort(-sizes[order], kind="stable")]] = np.arange(len(sizes)) % most
    return blocks[units]
