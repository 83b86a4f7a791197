"""What a job may ask of a back end, and what it hears back."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol


class Service(Protocol):
    """An object that travels to an engine once and then answers requests there, one at a time."""

    def __call__(self, request: Any, /) -> Any: ...

    def close(self) -> None:
        """Free whatever the requests have built up."""


Services = Mapping[Hashable, Service]


@dataclass(frozen=True, eq=False)
class Engine:
    """One life of one process, which has `threads` cores to itself. After a restart it is another `Engine`."""

    id: int
    host: str
    pid: int
    threads: int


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


class Session(Protocol):
    """One job's use of a back end, from one thread. An engine has at most one request at a time."""

    notes: list[str]

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        """Have the named service answer `request` on `engine`. `label` says what the engine is doing."""

    def poll(self, timeout: float) -> list[Event]:
        """Wait up to `timeout` seconds for events. Raise `ClusterError` if none can ever come."""

    def expect(self, seconds: float) -> None:
        """Say how much work seems to be left, as seconds on one core."""

    def retire(self, service: Hashable) -> None:
        """Free a service that will get no more requests."""

    def close(self) -> None:
        """Interrupt what is still running, and free the engines."""
