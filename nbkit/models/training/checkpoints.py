"""The last good state of a training run, in a folder named after everything that the run depends on."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from nbkit.errors import FormatError, InputError, StorageError, warn
from nbkit.files import PathLike, check_format_version, is_full_or_read_only, once_free
from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.plain_data import plain_digest
from nbkit.learners.base import Learner
from nbkit.models.files.archives import read_archive, write_archive
from nbkit.models.history import History

FORMAT = 2
_DEFAULTS = 2  # Which release's defaults a run has. The first release did not say.
_PREFIX = "nbkit-checkpoint-"
_OWN_FILE = re.compile(r"checkpoint\.zip|\.[0-9a-f]{16}\.partial")
_ROUNDS, _SECONDS = 10, 10.0
_WORK_PER_SAVE = 20


class Snapshot(NamedTuple):
    """The files of `StagedFit.snapshot`, the curves up to then, and whether the rows had spare categories."""

    files: dict[str, bytes]
    history: History
    has_spares: bool


def key_of(identity: Any) -> str:
    """The digest of everything that a run depends on."""
    try:
        return plain_digest(identity)
    except Unfingerprintable as error:
        raise InputError(
            f"A checkpoint must know when data or settings change, and here it cannot: {error}"
        ) from error


def keys_with_earlier_defaults(folder: PathLike) -> set[str]:
    """The keys of the runs in `folder` that the first release began."""
    keys = set()
    for file in Path(folder).expanduser().glob(f"{_PREFIX}*/checkpoint.zip"):
        with suppress(KeyError, ValueError):  # The run that it belongs to will report it.
            state = json.loads(read_archive(file, "checkpoint")["state.json"])
            if state.get("defaults", 1) < _DEFAULTS:
                keys.add(state["key"])
    return keys


class Checkpoint:
    """Where the run that `identity` describes keeps its snapshot, inside the user's `folder`."""

    def __init__(self, folder: PathLike, identity: Any, learner: Learner) -> None:
        self._learner, self._learner_state = learner, learner.checkpoint_state()
        self._key = key_of(identity)
        self._own = Path(folder).expanduser().absolute() / f"{_PREFIX}{self._key[:20]}"
        self._file = self._own / "checkpoint.zip"
        try:
            self._own.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            if not is_full_or_read_only(error):  # For those, the first write will warn.
                raise StorageError(
                    f"Cannot keep checkpoints in the folder {folder}: {error.strerror}."
                ) from error
        self._has_warned = False
        self._saved_at, self._cost, self._defaults = time.monotonic(), 0.0, _DEFAULTS

    def read(self, has_spares: bool) -> Snapshot | None:
        """This run's last snapshot, if there is a whole one. A run that `has_spares` can also do without them."""
        if not self._file.exists():
            if any(self._own.parent.glob(f"{_PREFIX}*/checkpoint.zip")):
                warn(
                    f"The checkpoints in {self._own.parent} are of other data or settings. "
                    "They stay as they are, and training starts from the first round."
                )
            return None
        try:
            members = read_archive(self._file, "checkpoint")
            state = json.loads(members["state.json"])
            check_format_version(state["format"], FORMAT, "It")
            if state["key"] != self._key or (state["format"] > 1 and not has_spares):
                raise FormatError("It belongs to another run.")
            self._learner.check_checkpoint(state, members)
            history, self._defaults = History(**state["history"]), state.get("defaults", 1)
            return Snapshot(members, history, state["format"] > 1)
        except (KeyError, ValueError) as error:
            warn(f"The checkpoint cannot be used, so training starts from the first round. {error}")
            return None

    def is_due(self, rounds: int) -> bool:
        """Every tenth round, or ten seconds; but seldom enough that saving takes a twentieth of the time."""
        waited = time.monotonic() - self._saved_at
        return (rounds % _ROUNDS == 0 or waited > _SECONDS) and waited >= _WORK_PER_SAVE * self._cost

    def write(self, take: Callable[[], Snapshot]) -> None:
        """Replace the snapshot with the one that `take` returns, whole or not at all. A failure only warns."""
        start, snapshot = time.monotonic(), take()
        state = {"format": 2 if snapshot.has_spares else 1, "key": self._key, **self._learner_state}
        state |= {"defaults": self._defaults, "history": asdict(snapshot.history)}
        try:
            write_archive(
                self._file, {"state.json": json.dumps(state).encode(), **snapshot.files}, packed=False
            )
        except StorageError as error:
            if not self._has_warned:
                warn(f"Training goes on, but its checkpoint is not up to date. {error}")
            self._has_warned = True
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start

    def remove(self) -> None:
        """Delete this run's own files, and their folder if nothing else is in it."""
        try:
            with suppress(FileNotFoundError):
                for file in list(self._own.iterdir()):
                    if _OWN_FILE.fullmatch(file.name):
                        once_free(file.unlink)
                if not any(self._own.iterdir()):
                    once_free(self._own.rmdir)
        except OSError as error:
            warn(
                f"Training finished, but its checkpoint in {self._own} could not be removed: {error.strerror}."
            )
