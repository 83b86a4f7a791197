"""One stored, immutable version of a dataset or a model."""

import datetime
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from nbkit.display import Displayable
from nbkit.errors import FormatError, InputError, counted
from nbkit.store import catalog
from nbkit.store.access import current_access
from nbkit.store.catalog import VersionRecord
from nbkit.store.contents import from_file
from nbkit.store.database import local_time

# The id that each loaded model came from. Its fingerprint differs once its library has been upgraded.
loaded_models: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class Version(Displayable):
    """A handle on stored content. It is small, and steps can take and return it.

    Attributes
    ----------
    kind : str
        ``"dataset"`` or ``"model"``.
    name : str
        The name that it shares with its other versions.
    id : str
        Follows from the kind, the name, the content, the scores and the stated parents.
    """

    _view = "store.version"

    def __init__(self, folder: Path, record: VersionRecord) -> None:
        self.folder = folder
        self.record = record
        self.kind: str = record["kind"]
        self.name: str = record["name"]
        self.id: str = record["id"]

    def load(self, *, trusted: bool = False) -> Any:
        """Read the frame or the model.

        Parameters
        ----------
        trusted : bool, default False
            Allows a model that holds your own classes. Opening it runs code from the workspace.
        """
        access = current_access()
        try:
            content = access.read(self.folder, access.find_by_id(self.folder, self.id))
        except FormatError as error:
            raise FormatError(
                f"The {self.kind} {self.label!r} is damaged: {str(error).rstrip('.')}. "
                "Restore the file from a backup, or add the same content again."
            ) from error
        value = from_file(self.record["value"], content, trusted)
        if self.kind == "model":
            loaded_models[value] = self.id
        return value

    @property
    def number(self) -> int:
        """Counts the versions of this name, from 1."""
        return int(self._stored()["number"])

    @property
    def label(self) -> str:
        """The name and the number, such as ``"adult v2"``."""
        try:
            return f"{self.name} v{self.number}"
        except InputError:
            return f"{self.name} (not stored yet)"

    @property
    def created(self) -> datetime.datetime:
        """When it was first added, in local time."""
        return local_time(self._stored()["created"])

    @property
    def parents(self) -> list["Version"]:
        """The data versions that it came from."""
        access = current_access()
        return [Version(self.folder, access.find_by_id(self.folder, id)) for id in self._stored()["parents"]]

    @property
    def data(self) -> "Version | None":
        """The data version that a model came from: the first of its parents."""
        return next(iter(self.parents), None)

    @property
    def tags(self) -> list[str]:
        """The tags that it has now."""
        stored = catalog.records(current_access().database(self.folder), self.kind, self.name)
        return [tag for record in stored if record["id"] == self.id for tag in record["tags"]]

    @property
    def params(self) -> dict[str, Any]:
        """A model's parameters."""
        return dict(self.record["details"].get("params", {}))

    @property
    def scores(self) -> dict[str, float]:
        """A model's scores."""
        return dict(self.record["details"].get("scores", {}))

    @property
    def summary(self) -> str:
        """The size of a dataset, or the task of a model."""
        details = self.record["details"]
        if self.kind == "model":
            return str(details["task"])
        return f"{counted(details['rows'], 'row')} × {counted(details['columns'], 'column')}"

    def to_frame(self) -> pd.DataFrame:
        """A dataset's frame, or a model's parameters and scores in one row."""
        if self.kind == "dataset":
            return self.load()
        return pd.DataFrame([{**self.params, **self.scores}], index=[self.label])

    def _stored(self) -> VersionRecord:
        """A version that is added on an engine gets its number when the step's result is back."""
        if "number" not in self.record:
            self.record = current_access().find_by_id(self.folder, self.id)
        if "number" not in self.record:
            reason = f"{self.name!r} gets its number when the step is back from its engine."
            raise InputError(f"{reason} Return it.")
        return self.record

    def _fingerprint_content_(self) -> str:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Version) and other.id == self.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.label}: {self.summary}>"
