"""Scores that are never fitted twice: an append-only journal in the workspace.

Each run appends to a file of its own, so kernels that share a workspace need no lock. A line is one JSON
object, and a line that a crash tore is ignored. docs/search.md has the format.
"""

import json
import secrets
import time
from collections import defaultdict
from pathlib import Path
from typing import BinaryIO

from nbkit.files import check_format_version
from nbkit.tuning.trial import Scores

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

    def add(self, entries: list[tuple[str, str, Scores]]) -> None:
        """Append ``(trial, fold, scores)`` entries. They survive this process being killed right after."""
        lines = [
            json.dumps({"trial": trial, "fold": fold, "scores": scores}) for trial, fold, scores in entries
        ]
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
                        scores = {int(mark): list(map(float, row)) for mark, row in entry["scores"].items()}
                        self._scores[entry["trial"], entry["fold"]].update(scores)
                except (ValueError, KeyError, TypeError, AttributeError):
                    continue
                if version is not None:
                    check_format_version(version, FORMAT, f"The search journal {path}")
