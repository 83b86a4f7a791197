"""Scores that are never fitted twice: an append-only journal in the workspace.

Each run appends to a file of its own, so kernels that share a workspace need no lock. A line is one JSON
object, and a line that a crash tore is ignored. docs/formats.md has the format.
"""

import json
import secrets
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile

import numpy as np

from nbkit.files import check_format_version
from nbkit.fingerprints import fingerprint, library_versions
from nbkit.home import workspace_folder
from nbkit.tuning.execution.messages import FoldOutputs
from nbkit.tuning.folds import Split
from nbkit.tuning.trial import FoldScores, Point, Scores, Trial

FORMAT = 1


class Journal:
    """The scores in `folder`, by the fingerprints of a trial and of a fold. Nothing is written until `add`."""

    def __init__(self, folder: Path, read: bool = True) -> None:
        self._folder = folder
        self._file: BinaryIO | None = None
        self._scores: defaultdict[tuple[str, str], dict[int, list[float]]] = defaultdict(dict)
        # Names start with the time, so a later run's scores replace an earlier one's.
        for path in sorted(folder.glob("*.jsonl")) if read else ():
            self._read(path)

    def scores(self, trial: str, fold: str) -> Scores:
        """What earlier runs recorded for this trial on this fold."""
        return self._scores.get((trial, fold), {})

    def add(self, entries: list[dict[str, Any]]) -> None:
        """Append entries with a ``trial``, a ``fold`` and ``scores``. They survive a kill right after."""
        lines = list(map(json.dumps, entries))
        if self._file is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file = (self._folder / f"{time.time_ns():020}-{secrets.token_hex(4)}.jsonl").open("xb")
            lines.insert(0, json.dumps({"format": FORMAT}))
        self._file.write("".join(f"{line}\n" for line in lines).encode())
        self._file.flush()

    def close(self) -> None:
        """Close this run's file, and free what was read."""
        self._scores.clear()
        file, self._file = self._file, None
        if file:
            file.close()

    def _read(self, path: Path) -> None:
        with path.open("rb") as lines:
            for line in lines:
                try:
                    entry = json.loads(line)
                    version = entry.get("format")
                    if version is None:
                        blocks, rows = entry.get("blocks", {}), entry["scores"].items()
                        scores = {
                            int(mark): list(map(float, row + blocks.get(mark, []))) for mark, row in rows
                        }
                        self._scores[entry["trial"], entry["fold"]].update(scores)
                except (ValueError, KeyError, TypeError, AttributeError):
                    continue
                if version is not None:
                    check_format_version(version, FORMAT, f"The search journal {path}")


class ScoreLog:
    """Where a search keeps its scores, and finds those of earlier runs. This one keeps nothing."""

    def recall(self, trial: Trial, fold: int) -> Scores:
        """What earlier runs recorded for a trial on a numbered split."""
        return {}

    def keep(self, entries: Sequence[FoldScores]) -> None:
        """Record new scores."""

    def recall_outputs(self, trial: Trial, fold: int) -> FoldOutputs | None:
        """What `keep_outputs` was given in an earlier run, if it is still there."""
        return None

    def keep_outputs(self, trial: Trial, fold: int, outputs: FoldOutputs) -> None:
        """Record what a fit said of its held-out rows. They can be fitted again, so a failure is no error."""

    def drop_outputs(self, trial: Trial, fold: int) -> None:
        """Undo `keep_outputs`."""

    def close(self) -> None:
        """Free what it holds."""


class JournalLog(ScoreLog):
    """A journal in the workspace. `identity` must cover all that scores depend on but a trial and a fold."""

    def __init__(
        self, identity: object, trials: Sequence[Trial], splits: Sequence[Split], measures: int, read: bool
    ) -> None:
        self._measures, self._reads = measures, read
        key = fingerprint((identity, library_versions()))
        self._trial_keys: dict[int, tuple[str, Point]] = {}  # Holding the parameters keeps their id theirs.
        self._fold_keys = [fingerprint(split)[:24] for split in splits]
        for trial in trials:  # Now, before the user can change an object among the parameters.
            self._key(trial)
        self._folder = workspace_folder() / "searches" / key[:32]
        self._journal = Journal(self._folder, read)

    def recall(self, trial: Trial, fold: int) -> Scores:
        return self._journal.scores(self._key(trial), self._fold_keys[fold])

    def keep(self, entries: Sequence[FoldScores]) -> None:
        self._journal.add([self._entry(*each) for each in entries])

    def recall_outputs(self, trial: Trial, fold: int) -> FoldOutputs | None:
        with (
            suppress(OSError, ValueError, KeyError, EOFError, BadZipFile),
            np.load(self._outputs_file(trial, fold)) as arrays,
        ):
            return FoldOutputs(arrays["outputs"], float(arrays["seconds"])) if self._reads else None
        return None

    def keep_outputs(self, trial: Trial, fold: int, outputs: FoldOutputs) -> None:
        # An archive that a crash has torn fails its checksum, so it need not be written aside.
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            np.savez(self._outputs_file(trial, fold), outputs=outputs.outputs, seconds=outputs.seconds)

    def drop_outputs(self, trial: Trial, fold: int) -> None:
        with suppress(OSError):
            self._outputs_file(trial, fold).unlink()

    def _outputs_file(self, trial: Trial, fold: int) -> Path:
        return self._folder / f"{self._key(trial)}-{self._fold_keys[fold]}.npz"

    def _entry(self, trial: Trial, fold: int, rows: Scores) -> dict[str, Any]:
        scores = {mark: row[: self._measures] for mark, row in rows.items()}
        blocks = {mark: row[self._measures :] for mark, row in rows.items()}
        return {"trial": self._key(trial), "fold": self._fold_keys[fold], "scores": scores, "blocks": blocks}

    def close(self) -> None:
        with suppress(OSError):
            self._journal.close()

    def _key(self, trial: Trial) -> str:
        if id(trial.params) not in self._trial_keys:
            # A mark counts trees or stands for a whole fit, so the count's name is part of the key.
            digest = fingerprint(sorted(trial.params.items()))[:24]
            self._trial_keys[id(trial.params)] = digest + (trial.count_name or ""), trial.params
        return self._trial_keys[id(trial.params)][0]
