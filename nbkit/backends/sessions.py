"""Turns the ``cluster=`` argument into a session."""

import sys
import threading
from collections.abc import Hashable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from nbkit.backends.cluster import Cluster
from nbkit.backends.connection import Connection, Lease
from nbkit.backends.engine import is_serving
from nbkit.backends.parallel import ParallelSession
from nbkit.backends.protocol import Answered, Engine, Event, Left, Services, Session
from nbkit.backends.serial import SerialSession, usable_cores
from nbkit.errors import InputError, NbkitError

# Work that takes one core less than this does not repay starting engines.
WORTH_STARTING_SECONDS = 8.0
_WORTH_SENDING_SECONDS = 1.0
IDLE_SECONDS = 600


@dataclass(frozen=True)
class SharedEngines:
    """As ``cluster=``: `n` local engines that stay up for later calls, until idle for ten minutes."""

    n: int


class _Pool(Cluster):
    """A cluster that its last borrower leaves running for a while."""

    _timer: threading.Timer | None = None

    def stop_if_unused(self) -> None:
        with self._lock:
            self._cancel_timer()
            if not self._borrowers:
                self.stop()

    def _retire(self) -> None:
        self._cancel_timer()
        self._timer = threading.Timer(IDLE_SECONDS, self.stop_if_unused)
        self._timer.daemon = True
        self._timer.start()

    def _cancel_timer(self) -> None:
        if self._timer:
            self._timer.cancel()


_pools: dict[int, _Pool] = {}


def stop_shared_engines() -> None:
    """Stop the local engines that nbkit keeps for later calls, unless a call is using them.

    Examples
    --------
    >>> import nbkit as nk
    >>> nk.stop_shared_engines()
    """
    for pool in list(_pools.values()):
        pool.stop_if_unused()


def check_cluster(cluster: Any) -> None:
    """Refuse a ``cluster=`` argument that is none of the accepted kinds."""
    client_class = getattr(sys.modules.get("ipyparallel"), "Client", ())
    if isinstance(cluster, Integral):
        Cluster(cluster)  # type: ignore[arg-type]
    elif not (cluster in (None, "serial") or isinstance(cluster, (Cluster, SharedEngines, client_class))):
        raise InputError(
            'cluster must be None, "serial", a number of local engines, a Cluster or an ipyparallel.Client, '
            f"not {cluster!r}. For a launcher, pass Cluster(n, launcher=...)."
        )


def open_session(cluster: Any, services: Services, seconds: float = float("inf")) -> Session:
    """Open a session on `cluster`. `seconds` is a first guess at the work on one core, for ``None``."""
    check_cluster(cluster)
    if runs_here(cluster):
        return SerialSession(services)
    if cluster is None:
        return AutomaticSession(services, seconds)
    return ParallelSession(services, lambda: _connect(cluster))


def runs_here(cluster: Any) -> bool:
    """Whether work stays in this process: on request, or because it has only one core, as an engine does."""
    if cluster is None:
        return usable_cores() == 1 or is_serving()
    return bool(cluster == "serial")


def _connect(cluster: Any) -> Lease:
    if isinstance(cluster, SharedEngines):
        if cluster.n not in _pools:
            stop_shared_engines()
        return _pools.setdefault(cluster.n, _Pool(cluster.n)).borrow()
    if isinstance(cluster, Integral):
        cluster = Cluster(int(cluster))
    if isinstance(cluster, Cluster):
        return cluster.borrow()
    connection = Connection(client=cluster, owns_client=False)
    return Lease(connection, 0, connection.close)


class AutomaticSession:
    """Works in this process until the work proves large, then hands over to the shared local engines."""

    def __init__(self, services: Services, seconds: float) -> None:
        self.notes: list[str] = []
        self._services = dict(services)
        self._may_move = True
        self._parallel: ParallelSession | None = None
        self._here_is_busy = self._engines_are_up = False
        self.expect(seconds)
        self._here: SerialSession | None = None if self._parallel else SerialSession(services)

    def expect(self, seconds: float) -> None:
        if not self._may_move:
            return
        pool = _pools.get(usable_cores())
        threshold = _WORTH_SENDING_SECONDS if pool and pool.is_running else WORTH_STARTING_SECONDS
        if seconds > threshold:
            self._may_move = False
            try:
                engines = SharedEngines(usable_cores())
                self._parallel = ParallelSession(self._services, lambda: _connect(engines))
                self.notes = self._parallel.notes
            except NbkitError as error:
                self.notes.append(f"The work ran in this process alone. {error}")

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        if self._here and engine is self._here.engine:
            self._here_is_busy = True
            self._here.submit(engine, service, request)
        elif self._parallel:
            self._parallel.submit(engine, service, request, label)

    def poll(self, timeout: float) -> list[Event]:
        events = self._here.poll(min(timeout, 0.005) if self._parallel else timeout) if self._here else []
        if any(isinstance(event, Answered) for event in events):
            self._here_is_busy = False
        if self._parallel:
            news = self._parallel.poll(0 if self._here else timeout)
            self._engines_are_up |= bool(news)
            events += news
        if self._here and self._engines_are_up and not self._here_is_busy:
            events.append(Left(self._here.engine, died=False))
            self._here.close()
            self._here = None
        return events

    def retire(self, service: Hashable) -> None:
        del self._services[service]
        for session in self._sessions():
            session.retire(service)

    def close(self) -> None:
        for session in self._sessions():
            session.close()

    def _sessions(self) -> list[Session]:
        sessions: list[Session | None] = [self._here, self._parallel]
        return [session for session in sessions if session]
