"""A step on an engine. It asks the caller for the versions that it needs, and what it does there goes back."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbkit.backends.shipping import sendable_error
from nbkit.errors import InputError
from nbkit.files import PathLike
from nbkit.fingerprints import Unfingerprintable
from nbkit.pipelines.calls import Call, Definition, Event, leaves
from nbkit.pipelines.keys import Key, transform_output
from nbkit.pipelines.scopes import CallResult, Scope
from nbkit.store.access import Access
from nbkit.store.catalog import LATEST, VersionRecord
from nbkit.store.database import Content, Database, Files
from nbkit.store.lineage import Node
from nbkit.store.versions import Version

Question = tuple[Any, ...]  # The name of a method of Access, the workspace's folder, and what is asked for.


def answer(question: Question) -> Any:
    """In the caller: look something up for an engine."""
    access, (method, folder, *arguments) = Access(), question
    return getattr(access, method)(access.open(folder), *arguments)


class _EngineAccess(Access):
    """The workspace on an engine, which cannot reach it: the caller's answers, and the step's additions."""

    def __init__(self, service: "MapService", ask: Callable[[Question], Any]) -> None:
        self._service, self._ask = service, ask
        self._own: dict[Question, VersionRecord] = {}

    def open(self, path: PathLike | None) -> Path:
        return self._service.working_folder / Path(path).expanduser() if path else self._service.home

    def database(self, folder: Path) -> Database:
        raise InputError(
            "A step on an engine can add, get and tag versions, but it cannot list or change the rest of the "
            'workspace. Do that in the pipeline and pass the result, or use cluster="serial".'
        )

    def find(self, folder: Path, kind: str, name: str, which: int | str) -> VersionRecord:
        return self._own.get((folder, kind, name, which)) or self._ask(("find", folder, kind, name, which))

    def find_by_id(self, folder: Path, id: str) -> VersionRecord:
        return self._own.get((folder, id)) or self._ask(("find_by_id", folder, id))

    def read(self, folder: Path, record: VersionRecord) -> Content:
        content = self._service.contents.get(record["id"]) or self._ask(("read", folder, record))
        if Version(folder, record) in [x for x in leaves(self._service.shared) if isinstance(x, Version)]:
            self._service.contents[record["id"]] = content  # The next item will want it too.
        return content

    def add(self, folder: Path, record: VersionRecord, files: Files, sources: list[Node]) -> VersionRecord:
        self._own[folder, record["id"]] = record
        self.tag(folder, record, LATEST)
        return record

    def tag(self, folder: Path, record: VersionRecord, label: str) -> None:
        self._own[folder, record["kind"], record["name"], label] = record


@dataclass
class MapService:
    """What all the items of a map share. It goes to each engine once."""

    definition: Definition
    parameter: str | None  # The name under which an item is passed, or None for the first position.
    shared: dict[str, Any]
    home: Path
    cacheable: bool
    working_folder: Path = field(default_factory=Path.cwd)
    contents: dict[str, Content] = field(default_factory=dict)
    output: str | None = field(default_factory=transform_output)

    def call_for(self, item: Any) -> Call:
        """The call of the step with `item`."""
        if self.parameter is None:
            return Call(self.definition, (item,), self.shared)
        return Call(self.definition, (), {self.parameter: item, **self.shared})

    def __call__(self, task: tuple[Any, Event], ask: Callable[[Question], Any]) -> CallResult:
        call, header, key = self.call_for(task[0]), task[1], None
        with suppress(Unfingerprintable):
            key = Key(call) if self.definition.cache else None
        scope = Scope(self.home, _EngineAccess(self, ask), None, self.cacheable or self.definition.cache)
        with ExitStack() as settings:
            if self.output:
                from sklearn import config_context

                settings.enter_context(config_context(transform_output=self.output))
            outcome = scope.run(call, header, key, copy_frames=True)
        if isinstance(outcome.error, KeyboardInterrupt):
            raise outcome.error
        outcome.error = outcome.error and sendable_error(outcome.error, "In the step, on an engine")
        outcome.files = scope.files
        return outcome
