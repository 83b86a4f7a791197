"""The settings of searches that panels began and did not finish, kept in the workspace for a later kernel."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from nbkit.errors import StorageError
from nbkit.files import write_text
from nbkit.fingerprints import Unfingerprintable, fingerprint
from nbkit.home import workspace_folder

FORMAT = 1


@dataclass(frozen=True)
class Unfinished:
    """A search that can be taken up again. Its fits are in the journal, and this has the rest.

    Attributes
    ----------
    rows, table
        The `key_of` the searched rows with their target, and in a workbench that of the table as it was loaded.
    settings
        For each panel, what its controls showed.
    source
        What the controls that loaded the table showed; empty if it was passed in, or needs a secret.
    """

    rows: str
    target: str
    started: float
    settings: dict[str, dict[str, Any]]
    table: str = ""
    title: str = ""
    source: dict[str, Any] | None = None

    def keep(self) -> None:
        """Write it down. A workspace that cannot be written has no journal either, which the search says."""
        with suppress(StorageError):
            if self.rows:
                write_text(self._path(), json.dumps({"format": FORMAT, **asdict(self)}))

    def forget(self) -> None:
        with suppress(OSError):
            self._path().unlink()

    def _path(self) -> Path:
        return _folder() / f"{self.rows}.json"


def key_of(*values: object) -> str:
    """What tells a table again in another kernel; empty if nothing can."""
    try:
        return fingerprint(values)[:32]
    except Unfingerprintable:
        return ""


def unfinished_searches() -> list[Unfinished]:
    """Those of the default workspace, the latest first. Files that are damaged, or newer, are passed over."""
    found = []
    with suppress(OSError):
        for path in _folder().glob("*.json"):
            with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
                stored = json.loads(path.read_text("utf-8"))
                if stored.pop("format") == FORMAT and stored["rows"] == path.stem:
                    found.append(Unfinished(**stored))
    return sorted(found, key=lambda each: -each.started)


def _folder() -> Path:
    return workspace_folder() / "searches" / "unfinished"
