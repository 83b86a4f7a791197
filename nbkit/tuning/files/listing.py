"""Lists each search in the workspace: what it was run on, and its result without the model."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.data.splitting.structure import PartRecord
from nbkit.errors import StorageError, in_words
from nbkit.fingerprints import Unfingerprintable
from nbkit.fingerprints.hasher import Hasher
from nbkit.home import SEARCH_RESULTS, workspace_folder
from nbkit.models.files.archives import write_archive
from nbkit.plain import plain_setting
from nbkit.reads import ORIGIN
from nbkit.redaction import redacted
from nbkit.tuning.files.archive import result_members
from nbkit.tuning.options import SearchOptions

_LONGEST_SETTING = 200
_PER_ROW = ("groups", "sample_weight", "cv", "nested")


def about_search(data: pd.DataFrame, target: Hashable, options: SearchOptions) -> dict[str, Any]:
    """The data's name and fingerprint, and the settings that differ from the defaults. No row is among them."""
    name, record = data.attrs.get(ORIGIN), PartRecord.of(data)
    fingerprint = None
    with suppress(Unfingerprintable):
        fingerprint = Hasher().fingerprint(data)
    settings = {each.name: _setting(each.name, getattr(options, each.name)) for each in fields(options)}
    usual = {each.name: plain_setting(each.default) for each in fields(options)}
    return {
        "started": time.time(),
        "data": f"{name} ({record.part})" if name and record else name and str(name),
        "fingerprint": fingerprint,
        "rows": len(data),
        "columns": data.shape[1],
        "target": plain_setting(target),
        "settings": {name: value for name, value in settings.items() if value != usual[name]},
    }


def _setting(name: str, value: Any) -> Any:
    if name in _PER_ROW and (pd.api.types.is_list_like(value) or hasattr(value, "test_fold")):
        return f"<{type(value).__name__}>"
    plain = redacted(plain_setting(value))
    return plain if len(str(plain)) <= _LONGEST_SETTING else f"{str(plain)[: _LONGEST_SETTING - 1]}…"


class Entry:
    """A search's place in the list of the workspace that is the default one now. Any thread may `write` it."""

    def __init__(self) -> None:
        self._lock, self._is_written, self._problem = threading.Lock(), False, ""
        self._folder: Path | None = None
        with suppress(StorageError):  # The journal has said so.
            self._folder = workspace_folder() / SEARCH_RESULTS

    def write(self, snapshot: Callable[[], Any]) -> str:
        """Store the result once, if it has a winner. A failure raises nothing, and is returned as a note."""
        with self._lock:
            if self._folder and not self._is_written:
                self._is_written = True
                try:
                    if (result := snapshot()).ranking:
                        _add(self._folder, result_members(result, whole=False))
                except Exception as error:  # A parameter's repr is the user's code, and may fail in any way.
                    self._problem = f"This search is not listed in the workspace. {in_words(error)}"
            return self._problem


def _add(folder: Path, members: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    taken = (int(path.stem) for path in folder.glob("*.zip") if path.stem.isdecimal())
    for number in itertools.count(max(taken, default=0) + 1):
        with suppress(FileExistsError):
            # An empty file claims the number against other processes. The list skips it.
            os.close(os.open(path := folder / f"{number}.zip", os.O_CREAT | os.O_EXCL, 0o666))
            return write_archive(path, members)
