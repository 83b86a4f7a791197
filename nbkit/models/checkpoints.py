"""The last good state of a training run, in a folder named after everything that the run depends on."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xgboost

from nbkit.errors import FormatError, InputError, StorageError, warn
from nbkit.files import PathLike, check_format_version
from nbkit.fingerprints import Unfingerprintable, fingerprint
from nbkit.models.archives import read_archive, write_archive
from nbkit.models.monitoring import History

FORMAT = 1
_PREFIX = "nbkit-checkpoint-"
_OWN_FILE = re.compile(r"checkpoint\.zip|\.[0-9a-f]{16}\.partial")
_ROUNDS, _SECONDS = 10, 10.0
_WORK_PER_SAVE = 20


@dataclass
class Snapshot:
    """The booster and its curves; and its best round, where that cannot be cut from it later."""

    booster: bytes
    history: History
    best: bytes | None = None


class Checkpoint:
    """Where the run that `identity` describes keeps its snapshot, inside the user's `folder`."""

    def __init__(self, folder: PathLike, identity: Any) -> None:
        self._key = digest(identity)
        self._own = Path(folder).expanduser().absolute() / f"{_PREFIX}{self._key[:20]}"
        self._file = self._own / "checkpoint.zip"
        try:
            self._own.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(
                f"Cannot keep checkpoints in the folder {folder}: {error.strerror}."
            ) from error
        self._saved_at, self._cost = time.monotonic(), 0.0

    def read(self) -> Snapshot | None:
        """This run's last snapshot, if there is a whole one."""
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
            if state["key"] != self._key:
                raise FormatError("It belongs to another run.")
            # A newer XGBoost's booster may be misread without a word.
            if _release(state["xgboost"]) > _release(xgboost.__version__):
                raise FormatError(f"It needs XGBoost {state['xgboost']} or newer.")
            return Snapshot(members["booster.ubj"], History(**state["history"]), members.get("best.ubj"))
        except (KeyError, ValueError) as error:
            warn(f"The checkpoint cannot be used, so training starts from the first round. {error}")
            return None

    def is_due(self, rounds: int) -> bool:
        """Every tenth round, or ten seconds; but seldom enough that saving takes a twentieth of the time."""
        waited = time.monotonic() - self._saved_at
        return (rounds % _ROUNDS == 0 or waited > _SECONDS) and waited >= _WORK_PER_SAVE * self._cost

    def write(self, take: Callable[[], Snapshot]) -> None:
        """Replace the snapshot with the one that `take` returns, whole or not at all."""
        start, snapshot = time.monotonic(), take()
        state = {
            "format": FORMAT,
            "key": self._key,
            "xgboost": xgboost.__version__,
            "history": asdict(snapshot.history),
        }
        members = {"state.json": json.dumps(state).encode(), "booster.ubj": snapshot.booster}
        write_archive(
            self._file, members | ({"best.ubj": snapshot.best} if snapshot.best else {}), packed=False
        )
        self._saved_at = time.monotonic()
        self._cost = self._saved_at - start

    def remove(self) -> None:
        """Delete this run's own files, and their folder if nothing else is in it."""
        try:
            with suppress(FileNotFoundError):
                for file in list(self._own.iterdir()):
                    if _OWN_FILE.fullmatch(file.name):
                        file.unlink()
                if not any(self._own.iterdir()):
                    self._own.rmdir()
        except OSError as error:
            warn(
                f"Training finished, but its checkpoint in {self._own} could not be removed: {error.strerror}."
            )


def digest(value: Any) -> str:
    """A digest of plain data and arrays that is the same in every release, so that a run outlives an upgrade.

    Anything else, such as a user's function, counts by its fingerprint, which includes library versions.
    """
    try:
        return hashlib.sha256(json.dumps(_spelled(value)).encode()).hexdigest()
    except Unfingerprintable as error:
        raise InputError(
            f"A checkpoint must know when data or settings change, and here it cannot: {error}"
        ) from error


def _spelled(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [value.dtype.str, value.shape, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    if isinstance(value, Mapping | list | tuple):
        return [_spelled(each) for each in (value.items() if isinstance(value, Mapping) else value)]
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else fingerprint(value)


def _release(version: str) -> list[int]:
    return [int(number) for number in version.split(".")[:2]]
