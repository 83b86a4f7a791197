"""The period and the groups that a model was trained on, as far as they can be known without keeping rows."""

import base64
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from nbkit.data.columns.values import as_labels
from nbkit.data.lazy.hashing import text_hashes
from nbkit.data.splitting.detection import time_values
from nbkit.data.splitting.holdout import with_index_columns
from nbkit.data.splitting.structure import Structure
from nbkit.errors import counted, listing
from nbkit.plain import name_from_json, name_to_json

_BITS_PER_GROUP, _MOST_GROUPS = 16, 2048
_SURPRISE = 0.002


@dataclass(frozen=True)
class TrainingSpan:
    """Lets `Model.evaluate` see that its rows are not as new as future ones will be.

    Attributes
    ----------
    validation
        How the validation rows were held out, in a line.
    time, latest
        The time column, and its last value in training.
    groups, bits, share
        The groups' column, and a Bloom filter of the `share` of its values whose hashes are smallest. One
        bit in sixteen is set by chance, so the filter shows that many groups were seen, but not which.
    """

    validation: str = ""
    time: Hashable = None
    latest: float | None = None
    groups: Hashable = None
    bits: str = ""
    share: float = 1.0

    @classmethod
    def of(cls, structure: Structure, rows: pd.DataFrame, validation: str) -> Self:
        span = cls(validation, structure.time, None, structure.groups)
        seen = span.keys_of(rows)
        if "time" in seen and not np.isnan(seen["time"]).all():
            span = replace(span, latest=float(np.nanmax(seen["time"])))
        if "groups" in seen:
            share = min(_MOST_GROUPS / len(hashes := np.unique(seen["groups"])), 1.0)
            bits = np.zeros(_BITS_PER_GROUP * min(len(hashes), _MOST_GROUPS), bool)
            bits[hashes[hashes <= share * 2.0**64] % np.uint64(len(bits))] = True
            span = replace(span, bits=base64.b64encode(np.packbits(bits).tobytes()).decode(), share=share)
        return span

    def keys_of(self, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        """Each row's time and the hash of its group, where `rows` has those columns."""
        if self.time is None and self.groups is None:
            return {}
        rows, keys = with_index_columns(rows), {}
        if self.time in rows.columns and (times := time_values(rows[self.time])) is not None:
            keys["time"] = times
        if self.groups in rows.columns:
            # By their text, since the same ids may be numbers in one file and labels in another.
            codes, labels = as_labels(rows[self.groups])
            keys["groups"] = text_hashes([*labels, ""])[codes]
        return keys

    def notes(self, keys: Mapping[str, np.ndarray]) -> list[str]:
        """What to say of rows that have these `keys_of`."""
        notes = []
        if self.latest is not None and (
            inside := np.count_nonzero(keys.get("time", np.zeros(0)) <= self.latest)
        ):
            notes.append(
                f"{inside:,} of these {counted(len(keys['time']), 'row')} lie inside the training period of "
                f"{listing([self.time])}, so later rows may well score worse."
            )
        if self.bits and (share := self._seen_share(np.unique(keys.get("groups", np.zeros(0, np.uint64))))):
            notes.append(
                f"About {share:.0%} of the groups of {listing([self.groups])} in these rows were in training "
                "too, so new groups may well score worse."
            )
        return notes

    def _seen_share(self, hashes: np.ndarray) -> float:
        bits = np.unpackbits(np.frombuffer(base64.b64decode(self.bits), np.uint8))
        hits = bits[hashes[hashes <= self.share * 2.0**64] % np.uint64(len(bits))]
        if not hits.any() or bdtrc(int(hits.sum()) - 1, len(hits), bits.mean()) > _SURPRISE:
            return 0.0
        return float((hits.mean() - bits.mean()) / (1 - bits.mean()))

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"time": name_to_json(self.time), "groups": name_to_json(self.groups)}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        names: Any = {name: name_from_json(state.get(name)) for name in ("time", "groups")}
        return cls(**state | names)
