"""The workspace: versioned data and models, runs and lineage, in a local folder."""

from pathlib import Path

import pandas as pd

from nbkit.display import Displayable
from nbkit.errors import InputError, counted
from nbkit.files import PathLike
from nbkit.fingerprints.hasher import Hasher
from nbkit.store import catalog, upkeep
from nbkit.store.access import current_access
from nbkit.store.contents import is_model
from nbkit.store.database import Database
from nbkit.store.lineage import Lineage, ancestry, origin_of
from nbkit.store.registries import Datasets, Models
from nbkit.store.runs import Run, Runs
from nbkit.store.searches import Searches
from nbkit.store.summaries import summarize
from nbkit.store.versions import Version, loaded_models

_NOUNS = {"datasets": "data version", "models": "model version", "runs": "run", "cache": "cached result"}


class Workspace(Displayable):
    """Opens a workspace, and makes it if there is none. Several processes can use one at once.

    Parameters
    ----------
    path : str or path, default None
        The folder. ``None`` means ``NBKIT_HOME``, else ``.nbkit`` in the working folder. Pipelines keep their
        runs and their cache in the default workspace.

    Attributes
    ----------
    datasets, models : Datasets, Models
        Named, immutable versions: ``add``, ``get``, ``version``, ``tag``, ``list`` and ``remove``.
    runs : Runs
        What pipelines did: ``get``, ``list`` and ``compare``.
    searches : Searches
        The searches that were run here: ``list`` and ``get``.

    Examples
    --------
    >>> import nbkit as nk
    >>> workspace = nk.Workspace()
    >>> workspace.datasets.add("iris", nk.example("iris"))
    <dataset iris v1: 150 rows × 5 columns>
    >>> workspace.datasets.get("iris").equals(nk.example("iris"))
    True
    """

    _view = "store.workspace"

    def __init__(self, path: PathLike | None = None) -> None:
        self.path = current_access().open(path)
        self.datasets = Datasets(self.path)
        self.models = Models(self.path)
        self.runs = Runs(self.path)
        self.searches = Searches(self.path)

    def lineage(self, x: object) -> Lineage:
        """Trace `x` back to its source files.

        Parameters
        ----------
        x : Version, str, Run, Model, DataFrame or array
            What to trace. A name stands for the latest version of that model, or else of that dataset. A
            model, frame or array must be stored here or have been returned by a step.
        """
        if isinstance(x, Run):
            return x.graph()[0]
        database = self._database
        node = self._node_of(database, x)
        if not (nodes := ancestry(database, [node] if node else [])):
            raise InputError(
                f"The workspace does not know where this came from: {summarize(x)}. It knows the versions "
                "that it holds, and the frames, arrays and models that steps returned, if unchanged."
            )
        return Lineage(nodes)

    def size(self) -> int:
        """Return the bytes that the workspace takes on disk. `to_frame` gives them by part."""
        return int(upkeep.usage(self._database).sum())

    def clean(self, *, cache: bool = False, runs: bool = False, searches: bool = False) -> int:
        """Remove the files that nothing refers to, and return the bytes freed. It is safe while others write.

        It also brings the cache within its limit, and it works on a disk with no free byte.

        Parameters
        ----------
        cache : bool, default False
            Also drop the cached results of steps.
        runs : bool, default False
            Also drop the runs that have ended, with their logs. Lineage stays.
        searches : bool, default False
            Also drop the list of searches, and their journals, so that they start afresh. None should be running.
        """
        return upkeep.clean(self._database, cache, runs, searches)

    def to_frame(self) -> pd.DataFrame:
        """A row per part, with its ``count`` of versions, runs or cached results, and its ``bytes``."""
        database = self._database
        counts = database.execute(
            "SELECT kind || 's', count(*) FROM versions WHERE NOT removed GROUP BY kind "
            "UNION SELECT 'runs', count(*) FROM runs UNION SELECT 'cache', count(*) FROM cache"
        )
        frame = upkeep.usage(database).rename_axis("part").to_frame()
        count_by_part = {"datasets": 0, "models": 0, **dict(map(tuple, counts))}
        frame.insert(0, "count", pd.Series(count_by_part, dtype="Int64"))
        return frame

    @property
    def _database(self) -> Database:
        return current_access().database(self.path)

    def _node_of(self, database: Database, x: object) -> str | None:
        if isinstance(x, str):
            names_model = catalog.records(database, "model", x) or not catalog.records(database, "dataset")
            x = (self.models if names_model else self.datasets).version(x)
        if isinstance(x, Version):
            return x.id
        content = Hasher().fingerprint(x)
        stored = database.execute(
            "SELECT id FROM versions WHERE content = ? AND NOT removed ORDER BY created DESC", content
        )
        origin = origin_of(database, content) or (loaded_models.get(x) if is_model(x) else None)
        return origin if not stored or origin in [row["id"] for row in stored] else stored[0]["id"]

    def _fingerprint_content_(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        path = self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path
        count = self.to_frame()["count"]
        return f"Workspace {path}: {', '.join(counted(count[part], noun) for part, noun in _NOUNS.items())}"
