"""`Workspace.datasets` and `Workspace.models`: named, numbered, immutable versions."""

from __future__ import annotations

import builtins
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from nbkit.data.frames import as_pandas
from nbkit.data.reading.sources.locations import Source, resolve_sources
from nbkit.display import Displayable
from nbkit.errors import InputError, is_whole
from nbkit.files import PathLike
from nbkit.fingerprints.hasher import Hasher
from nbkit.redaction import redacted
from nbkit.store import catalog
from nbkit.store.access import current_access
from nbkit.store.catalog import LATEST, VersionRecord
from nbkit.store.contents import is_model, to_file
from nbkit.store.database import Files, local_time
from nbkit.store.lineage import Node
from nbkit.store.summaries import summarize
from nbkit.store.versions import Version
from nbkit.typed_json import Unstorable

if TYPE_CHECKING:
    from nbkit.models.evaluation.evaluation import Evaluation
    from nbkit.models.model import Model

_LONGEST_NAME = 200
Which = int | str | None


def check_name(name: object, what: str) -> str:
    """Return `name` if it is printable text. It never becomes part of a path or a query."""
    if not isinstance(name, str):
        raise InputError(f"The name of a {what} must be text, not a value of type {type(name).__name__}.")
    if not name.strip() or not name.isprintable() or len(name) > _LONGEST_NAME:
        rule = f"1 to {_LONGEST_NAME} printable characters"
        raise InputError(f"The name of a {what} must be {rule}: {name[:50]!r}.")
    return name


def source_digest(source: Source) -> str:
    """The SHA-256 of a file or URL."""
    digest = hashlib.sha256()
    with source.open() as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def source_node(name: str, digest: str | None) -> Node:
    """A file or URL as a node of lineage."""
    detail = f"sha256 {digest[:12]}" if digest else ""
    return Node.of("source", name.encode(errors="replace").decode(), detail)


class Registry(Displayable):
    """What datasets and models share."""

    _view = "store.registry"
    kind: ClassVar[str]

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def version(self, name: str, version: Which = None) -> Version:
        """Return a handle on one version, without reading its content.

        Parameters
        ----------
        name : str
            The name that it was added under.
        version : int or str, default None
            Its number or one of its tags. ``None`` gives the one added last.
        """
        if not (is_whole(version) or isinstance(version, str | None)):
            raise InputError(f"A version is a number or a tag, not {version!r}.")
        which = LATEST if version is None else version if isinstance(version, str) else int(version)
        record = current_access().find(self._folder, self.kind, check_name(name, self.kind), which)
        return Version(self._folder, record)

    def get(self, name: str, version: Which = None, *, tag: str | None = None, trusted: bool = False) -> Any:
        """Read a stored frame or model.

        Parameters
        ----------
        name : str
            The name that it was added under.
        version : int or str, default None
            Its number or one of its tags. ``None`` reads the one added last.
        tag : str, default None
            Read the version with this tag, in place of `version`.
        trusted : bool, default False
            Allows a model that holds your own classes. Opening it runs code from the workspace.
        """
        if version is not None and tag is not None:
            raise InputError("Give a version or a tag, not both.")
        return self.version(name, version if tag is None else tag).load(trusted=trusted)

    def tag(self, version: Version | str, tag: str) -> None:
        """Move a tag to `version` from any other version of its name.

        Parameters
        ----------
        version : Version or str
            The version to tag. A name stands for its latest version.
        tag : str
            The tag, such as ``"best"``.
        """
        current_access().tag(self._folder, self._resolved(version, self.kind).record, check_name(tag, "tag"))

    def remove(self, name: str, version: int | str) -> None:
        """Forget one version. `Workspace.clean` then frees its file, unless something else uses that.

        Parameters
        ----------
        name : str
            The name that it was added under.
        version : int or str
            Its number or one of its tags. The number is never given to other content.
        """
        database, record = current_access().database(self._folder), self.version(name, version).record
        database.freeing(lambda each: catalog.remove(each, record))

    def list(self, name: str | None = None) -> pd.DataFrame:
        """Return a row per version.

        Parameters
        ----------
        name : str, default None
            List only the versions of this name.
        """
        database = current_access().database(self._folder)
        if name is not None:
            self.version(name)
        labels = {r["id"]: f"{r['name']} v{r['number']}" for r in catalog.records(database, "dataset")}
        rows = [
            {
                "name": record["name"],
                "version": record["number"],
                "tags": record["tags"],
                **self._columns(record["details"], [labels[id] for id in record["parents"] if id in labels]),
                "created": local_time(record["created"]),
            }
            for record in catalog.records(database, self.kind, name)
        ]
        frame = pd.DataFrame(rows or None, columns=None if rows else ["name", "version", "tags", "created"])
        return frame[[*frame.columns.drop("created"), "created"]]

    def to_frame(self) -> pd.DataFrame:
        """A row per version."""
        return self.list()

    def _columns(self, details: dict[str, Any], parents: builtins.list[str]) -> dict[str, Any]:
        raise NotImplementedError

    def _resolved(self, version: object, kind: str) -> Version:
        if isinstance(version, str):
            return Version(self._folder, current_access().find(self._folder, kind, version, LATEST))
        if not isinstance(version, Version) or version.kind != kind:
            raise InputError(
                f"Expected a {kind}'s name, or its version as {kind}s.add and {kind}s.version return it, "
                f"not {summarize(version)}."
            )
        return version

    def _add(
        self, name: str, value: Any, details: VersionRecord, parents: Any, tags: Any, **options: Any
    ) -> Version:
        labels = [check_name(tag, "tag") for tag in _one_or_many(tags)]
        parent_ids = [self._resolved(parent, "dataset").id for parent in _one_or_many(parents)]
        sources = options.pop("sources", [])
        files: Files = {}
        try:
            description = to_file(value, files, **options)
        except Unstorable as error:
            raise Unstorable(f"Cannot add {name!r}: {error}. Convert it to text or numbers.") from error
        content = Hasher().fingerprint(value)
        id = Hasher().fingerprint([self.kind, name, content, details.get("scores"), parent_ids])[:24]
        record = {"id": id, "kind": self.kind, "name": name, "content": content, "value": description}
        record |= {"details": details, "parents": parent_ids}
        access = current_access()
        stored = access.add(self._folder, record, files, sources)
        for label in labels:
            access.tag(self._folder, stored, label)
        return Version(self._folder, stored)

    def _fingerprint_content_(self) -> str:
        return str(self._folder)

    def __repr__(self) -> str:
        frame = self.list()
        return frame.to_string(index=False, max_rows=40) if len(frame) else f"No {self.kind}s yet."


class Datasets(Registry):
    """Versions of tables, each stored once per content, with its types and index."""

    kind = "dataset"

    def add(
        self,
        name: str,
        data: pd.DataFrame,
        *,
        parents: Version | str | Iterable[Version | str] | None = None,
        source: PathLike | Sequence[PathLike] | None = None,
        tags: str | Iterable[str] = (),
    ) -> Version:
        """Store `data` as the next version of `name`. The same data and parents again give the same version.

        Parameters
        ----------
        name : str
            The name that the versions of this table share.
        data : DataFrame
            The table to store, with its dtypes and index.
        parents : Version, str, or list of those, default None
            The version, or list of versions, that `data` came from. A name stands for its latest version.
            Inside a step, the default is the data versions that the step was given or read.
        source : path, URL, or list of those, default None
            The file or URL that `data` was read from, for its lineage. A step notices that by itself.
        tags : str or list of str, default ()
            A tag, or a list of tags, to move to this version.

        Examples
        --------
        >>> import nbkit as nk
        >>> datasets = nk.Workspace().datasets
        >>> raw = datasets.add("iris", nk.example("iris"))
        >>> datasets.add("iris", raw.load().head(100), parents=raw)
        <dataset iris v2: 100 rows × 5 columns>
        """
        check_name(name, self.kind)
        if not isinstance(data := as_pandas(data), pd.DataFrame):
            given = summarize(data)
            raise InputError(f"A dataset is a pandas DataFrame, not {given}. Read a file with nk.load.")
        sources = [] if source is None else resolve_sources(source, remote_folders=False)
        nodes = [
            source_node(item.name, source_digest(item) if isinstance(item.location, Path) else None)
            for item in sources
        ]
        details = {"rows": len(data), "columns": data.shape[1]}
        return self._add(name, data, details, parents, tags, sources=nodes)

    def _columns(self, details: dict[str, Any], parents: list[str]) -> dict[str, Any]:
        return {**details, "parents": parents}


class Models(Registry):
    """Versions of models, with their parameters, scores, data version and tags."""

    kind = "model"

    def add(
        self,
        name: str,
        model: Model,
        *,
        data: Version | str | None = None,
        scores: Mapping[str, float] | Evaluation | None = None,
        tags: str | Iterable[str] = (),
        include_rows: bool = False,
    ) -> Version:
        """Store `model` as the next version of `name`. The same model, scores and data give the same version.

        Parameters
        ----------
        name : str
            The name that the versions of this model share.
        model : Model
            The model to store, from `train` or `search`.
        data : Version or str, default None
            The data version that it was trained on, or that version's name. For a model that a step made, the
            default is the data version behind that step.
        scores : dict or Evaluation, default None
            The scores to list with this version. ``None`` takes the model's own.
        tags : str or list of str, default ()
            A tag such as ``"best"``, or a list of tags, to move to this version.
        include_rows : bool, default False
            Allows a model that holds training rows, as in `Model.save`.

        Examples
        --------
        >>> import nbkit as nk
        >>> workspace = nk.Workspace()
        >>> iris = workspace.datasets.add("iris", nk.example("iris"))
        >>> workspace.models.add("species", nk.train(iris.load(), "target"), data=iris, tags="best")
        <model species v1: classification>
        >>> workspace.models.version("species", "best").data
        <dataset iris v1: 150 rows × 5 columns>
        """
        check_name(name, self.kind)
        if not is_model(model):
            raise InputError(
                f"Expected a model from nk.train or nk.search, not {summarize(model)}. "
                "For a scikit-learn estimator, use nk.train(data, target, learner=estimator)."
            )
        params = {str(key): summarize(redacted(value, key)) for key, value in model.params.items()}
        scores = _scores(model if scores is None else scores)
        details = {"task": model.task, "params": params, "scores": scores}
        return self._add(name, model, details, data, tags, include_rows=include_rows)

    def _columns(self, details: dict[str, Any], parents: list[str]) -> dict[str, Any]:
        fixed = {"task": details["task"], "data": ", ".join(parents), "params": details["params"]}
        taken = {"name", "version", "tags", "created", *fixed}
        return {**fixed, **{f"score.{k}" if k in taken else k: v for k, v in details["scores"].items()}}


def _one_or_many(value: Any) -> list[Any]:
    many = isinstance(value, Iterable) and not isinstance(value, str | pd.DataFrame)
    return [] if value is None else list(value) if many else [value]


def _scores(scores: Any) -> dict[str, float]:
    mapping = getattr(scores, "scores", scores) or {}
    if not isinstance(mapping, Mapping) or not all(isinstance(value, Real) for value in mapping.values()):
        raise InputError("scores must be a dict of numbers, such as {'rmse': 9.7}, or an Evaluation.")
    return {str(name): float(value) for name, value in mapping.items()}
