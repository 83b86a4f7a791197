"""A step on an engine. What it needs of the workspace is sent along, and what it does there goes back."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbkit.backends.shipping import sendable_error
from nbkit.errors import InputError, NbkitError
from nbkit.files import PathLike
from nbkit.fingerprints import Unfingerprintable
from nbkit.pipelines.calls import Call, Definition, Event
from nbkit.pipelines.keys import Key, transform_output
from nbkit.pipelines.scopes import CallResult, Scope
from nbkit.store.access import Access
from nbkit.store.catalog import LATEST, VersionRecord
from nbkit.store.database import Content, Database, Files
from nbkit.store.lineage import Node

Question = tuple[Any, ...]  # The name of a method of Access, the workspace's folder, and what is asked for.
Answers = dict[Question, Any]


def answer(question: Question, answers: Answers) -> None:
    """In the caller: look up a version, and add all that an engine needs to load it to `answers`."""
    access, (method, folder, *arguments) = Access(), question

    def keep(question: Question, ask: Callable[[], Any]) -> Any:
        try:
            answers[question] = ask()
        except NbkitError as error:
            answers[question] = error
        return answers[question]

    record = keep(question, lambda: getattr(access, method)(access.open(folder), *arguments))
    if isinstance(record, dict):
        answers["find_by_id", folder, record["id"]] = record
        if ("read", folder, record["id"]) not in answers:
            keep(("read", folder, record["id"]), lambda: access.read(folder, record))


class _Unanswered(BaseException):
    """Aborts a step that asks for a version which was not sent along. The caller sends it and retries.

    It is a BaseException so that the step's own ``except Exception`` cannot catch it.
    """


class _EngineAccess(Access):
    """The workspace on an engine, which cannot reach it: the caller's lookups, and the step's additions."""

    def __init__(self, home: Path, working_folder: Path, answers: Answers) -> None:
        self._home, self._working_folder, self._answers = home, working_folder, answers
        self.unanswered: Question | None = None

    def open(self, path: PathLike | None) -> Path:
        return self._working_folder / Path(path).expanduser() if path else self._home

    def database(self, folder: Path) -> Database:
        raise InputError(
            "A step on an engine can add, get and tag versions, but it cannot list or change the rest of the "
            'workspace. Do that in the pipeline and pass the result, or use cluster="serial".'
        )

    def find(self, folder: Path, kind: str, name: str, which: int | str) -> VersionRecord:
        return self._ask("find", folder, kind, name, which)

    def find_by_id(self, folder: Path, id: str) -> VersionRecord:
        return self._ask("find_by_id", folder, id)

    def read(self, folder: Path, record: VersionRecord) -> Content:
        return self._ask("read", folder, record["id"])

    def add(self, folder: Path, record: VersionRecord, files: Files, sources: list[Node]) -> VersionRecord:
        self._answers["find_by_id", folder, record["id"]] = record
        self.tag(folder, record, LATEST)
        return record

    def tag(self, folder: Path, record: VersionRecord, label: str) -> None:
        self._answers["find", folder, record["kind"], record["name"], label] = record

    def _ask(self, *question: Any) -> Any:
        if question not in self._answers:
            self.unanswered = question
            raise _Unanswered
        if isinstance(reply := self._answers[question], Exception):
            raise reply
        return reply


@dataclass
class Task:
    """One item of a map, with what only it needs."""

    item: Any
    header: Event
    answers: Answers


@dataclass
class Reply:
    """The outcome of a task with the files that it made, or the question that stopped it."""

    outcome: CallResult | None = None
    files: Files = field(default_factory=dict)
    question: Question | None = None


@dataclass
class MapService:
    """What all the items of a map share. It goes to each engine once."""

    definition: Definition
    parameter: str | None  # The name under which an item is passed, or None for the first position.
    shared: dict[str, Any]
    home: Path
    working_folder: Path
    cacheable: bool
    answers: Answers = field(default_factory=dict)
    output: str | None = field(default_factory=transform_output)

    def call_for(self, item: Any) -> Call:
        """The call of the step with `item`."""
        if self.parameter is None:
            return Call(self.definition, (item,), self.shared)
        return Call(self.definition, (), {self.parameter: item, **self.shared})

    def __call__(self, task: Task) -> Reply:
        access = _EngineAccess(self.home, self.working_folder, {**self.answers, **task.answers})
        call, key = self.call_for(task.item), None
        with suppress(Unfingerprintable):
            key = Key(call) if self.definition.cache else None
        scope = Scope(self.home, access, None, self.cacheable or self.definition.cache)
        with ExitStack() as settings:
            if self.output:
                from sklearn import config_context

                settings.enter_context(config_context(transform_output=self.output))
            outcome = scope.run(call, task.header, key, copy_frames=True)
        if access.unanswered:
            return Reply(question=access.unanswered)
        if isinstance(outcome.error, KeyboardInterrupt):
            raise outcome.error
        outcome.error = outcome.error and sendable_error(outcome.error, "In the step, on an engine")
        return Reply(outcome, scope.files)
