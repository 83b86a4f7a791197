"""What a job may ask of a back end, and what it hears back."""

from collections.abc import Hashable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol


class Service(Protocol):
    """An object that travels to an engine once and then answers requests there, one at a time.

    Engines that are threads share one object: each calls it, and each closes it.
    """

    def __call__(self, request: Any, /) -> Any: ...

    def close(self) -> None:
        """Free whatever the requests have built up."""


Services = Mapping[Hashable, Service]


@dataclass(frozen=True, eq=False)
class Engine:
    """One life of a process or thread, with `threads` cores to itself. After a restart it is another `Engine`."""

    id: int
    host: str
    pid: int
    threads: int
    is_thread: bool = False


@dataclass(frozen=True)
class Joined:
    """The engine is ready for its first request."""

    engine: Engine


@dataclass(frozen=True)
class Answered:
    """The engine's request returned `value`, or raised `error`."""

    engine: Engine
    value: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class Left:
    """The engine is gone with all that it held. `died` says that it crashed while running a request."""

    engine: Engine
    died: bool = True


Event = Joined | Answered | Left


class Underway(NamedTuple):
    """A request that has run for `seconds`, uploads and queues aside, and what its service last announced."""

    seconds: float
    status: Any = None


class Board:
    """Where a service says what it is at, in case its request takes long."""

    status: Any = None

    @classmethod
    def put_up(cls) -> "Board":
        """A new board, for the request that this thread is about to answer."""
        _board.set(board := cls())
        return board


_board: ContextVar[Board] = ContextVar("board")


def announce(status: Any) -> None:
    """From a service: say which part of its request it has come to."""
    _board.get(Board()).status = status


class Session(Protocol):
    """One job's use of a back end, from one thread. An engine has at most one request at a time."""

    @property
    def notes(self) -> list[str]:
        """What has happened to its engines so far that the user should know."""

    @property
    def waiting(self) -> str | None:
        """Why it has no engine yet, if that is known, such as a job that is queued."""

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        """Have the named service answer `request` on `engine`. `label` says what the engine is doing."""

    def poll(self, timeout: float) -> list[Event]:
        """Wait up to `timeout` seconds for events. Raise `ClusterError` if none can ever come."""

    def underway(self, engine: Engine) -> Underway | None:
        """How the engine's request is doing; ``None`` if it has yet to start, or has ended."""

    def abandon(self, engine: Engine) -> None:
        """Give up an engine and its request. It, or one in its place, joins anew once the request has ended."""

    def expect(self, seconds: float) -> None:
        """Say how much work seems to be left, as seconds on one core."""

    def retire(self, service: Hashable) -> None:
        """Free a service that will get no more requests."""

    def close(self) -> None:
        """Interrupt what is still running, and free the engines."""
