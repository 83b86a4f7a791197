"""`Workspace.searches`: the searches that were run here."""

from __future__ import annotations

import builtins
import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd

import nbkit
from nbkit.display import Displayable
from nbkit.errors import InputError, counted, is_whole, warn
from nbkit.home import SEARCH_RESULTS
from nbkit.store.access import current_access
from nbkit.store.database import local_time

_COLUMNS = ["data", "rows", "columns", "target", "metric", "score", "winner", "points", "settings"]
_COLUMNS += ["status", "started", "seconds", "fingerprint"]


class Searches(Displayable):
    """Every search that has a winner, with its table and plots, but without its rows or its model.

    Examples
    --------
    >>> import nbkit as nk
    >>> _ = nk.search(nk.example("iris"), "target", {"C": [0.01, 100]}, learner="linear")
    >>> searches = nk.Workspace().searches
    >>> searches.list()[["data", "winner"]].values.tolist(), searches.get(1).best_params
    ([['iris', 'C=100']], {'C': 100})
    """

    _view = "store.searches"

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list(self) -> pd.DataFrame:
        """Return a row per search, by id: its ``data``, ``settings``, ``winner``, ``score``, times and more.

        ``data`` is the stored dataset that the table is, or else the file that it was loaded from.
        """
        versions = (
            current_access()
            .database(self._folder)
            .execute(
                "SELECT content, name || ' v' || number FROM versions WHERE kind = 'dataset' AND NOT removed"
            )
        )
        names, rows = dict(map(tuple, versions)), {}
        for id in self._ids():
            try:
                with ZipFile(self._path(id)) as archive:
                    row = json.loads(archive.read("summary.json"))
                name = names.get(row["fingerprint"], row["data"])
                rows[id] = row | {"data": name or "(unnamed)", "started": local_time(row["started"])}
            except (OSError, BadZipFile, zlib.error, KeyError, ValueError):
                warn(f"Left out search {id}, whose file {self._path(id)} is damaged.")
        return pd.DataFrame(builtins.list(rows.values()), pd.Index(rows, dtype="int64", name="id"), _COLUMNS)

    def get(self, id: int | None = None) -> Any:
        """Open a search as a `SearchResult`.

        Parameters
        ----------
        id : int, default None
            Its id in `list`. ``None`` gives the latest.
        """
        ids = self._ids()
        if (id is None and not ids) or (id is not None and not (is_whole(id) and id in ids)):
            wanted = "search" if id is None else f"search {id!r}"
            raise InputError(f"There is no {wanted} in {self._folder}. See searches.list().")
        return nbkit.load_search(self._path(ids[-1] if id is None else id))

    def to_frame(self) -> pd.DataFrame:
        """A row per search."""
        return self.list()

    def _path(self, id: int) -> Path:
        return self._folder / SEARCH_RESULTS / f"{id}.zip"

    def _ids(self) -> builtins.list[int]:
        """An empty file is a number that was claimed by a search which is not written yet."""
        files = (self._folder / SEARCH_RESULTS).glob("*.zip")
        return sorted(int(path.stem) for path in files if path.stem.isdecimal() and path.stat().st_size)

    def __len__(self) -> int:
        return len(self._ids())

    def _fingerprint_content_(self) -> Any:
        return str(self._folder), self._ids()

    def __repr__(self) -> str:
        frame = self.list().drop(columns=["columns", "fingerprint", "settings"])
        table = frame.tail(20).to_string(max_colwidth=40)
        return f"{counted(len(frame), 'search', 'searches')}\n{table}" if len(frame) else "No searches yet."
