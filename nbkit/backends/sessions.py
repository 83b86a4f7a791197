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
from nbkit.backends.protocol import Engine, Event, Left, Services, Session, Underway
from nbkit.backends.threads import ThreadSession
from nbkit.errors import ClusterError, InputError, NbkitError
from nbkit.process.resources import usable_cores, workers_that_fit

# Work that takes one core less than this does not repay starting engines.
WORTH_STARTING_SECONDS = 8.0
_WORTH_SENDING_SECONDS = 1.0
IDLE_SECONDS = 600
# What an engine takes before it has any work.
_ENGINE_BYTES = 250 * 2**20


@dataclass(frozen=True)
class Needs:
    """What a job asks of the engines that nbkit chooses for it.

    Attributes
    ----------
    bytes_each
        The memory that its work takes on each engine.
    suits_threads
        Whether its services can answer on several threads at once, and free the GIL meanwhile.
    must_end
        Whether it may `abandon` requests, which only a process is sure to obey.
    """

    bytes_each: int = 0
    suits_threads: bool = False
    must_end: bool = False


@dataclass(frozen=True)
class SharedEngines:
    """As ``cluster=``: `n` local engines that stay up for later calls, until idle for ten minutes.

    Work that suits threads gets `n` of those.
    """

    n: int


class _Pool(Cluster):
    """A cluster that its last borrower leaves running for a while."""

    _timer: threading.Timer | None = None

    def stop_if_unused(self) -> None:
        with self._lock:
            self._cancel_timer()
            if not self._borrowers:
                self.stop()

    def _ends_with_borrower(self) -> bool:
        return False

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


def open_session(
    cluster: Any, services: Services, seconds: float = float("inf"), needs: Needs | None = None
) -> Session:
    """Open a session on `cluster`. `seconds` is a first guess at the work on one core, for ``None``."""
    check_cluster(cluster)
    needs = needs or Needs()
    if cluster is None and needs.must_end and not is_serving():
        return AutomaticSession(services, float("inf"), needs)
    if runs_here(cluster):
        return ThreadSession(services)
    if needs.suits_threads and not needs.must_end:
        if cluster is None:
            return ThreadSession(services, max(workers_that_fit(needs.bytes_each), 1))
        if isinstance(cluster, SharedEngines):
            return ThreadSession(services, cluster.n)
    if cluster is None:
        return AutomaticSession(services, seconds, needs)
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
            _pools.setdefault(cluster.n, _Pool(cluster.n))
        return _pools[cluster.n].borrow()
    if isinstance(cluster, Integral):
        cluster = Cluster(int(cluster))
    if isinstance(cluster, Cluster):
        return cluster.borrow()
    connection = Connection(client=cluster, owns_client=False)
    return Lease(connection, 0, connection.close)


class AutomaticSession:
    """Works in this process, and hands over to the shared local engines if the work proves large.

    If those fail, it works here again. Work of endless `seconds` waits for them; any other begins at once.
    """

    def __init__(self, services: Services, seconds: float, needs: Needs) -> None:
        self._services, self._needs = dict(services), needs
        self._notes: list[list[str]] = [[]]  # Its own, and those of each session that it has had.
        self.waiting: str | None = None
        self._may_move = True
        self._here: ThreadSession | None = None
        self._parallel: ParallelSession | None = None
        self._is_busy: dict[Engine, bool] = {}
        is_warm = _running_pool() is not None
        self.expect(seconds)
        if not (self._parallel and (is_warm or seconds == float("inf"))):
            self._work_here()

    @property
    def notes(self) -> list[str]:
        return [note for notes in self._notes for note in notes]

    def expect(self, seconds: float) -> None:
        pool = _running_pool()
        if not self._may_move or seconds <= (_WORTH_SENDING_SECONDS if pool else WORTH_STARTING_SECONDS):
            return
        self._may_move = False
        if pool and workers_that_fit(self._needs.bytes_each) == pool.n:
            count = pool.n
        else:
            count = workers_that_fit(self._needs.bytes_each + _ENGINE_BYTES)
        if count < (1 if self._needs.must_end else 2):
            self._note_staying("The free memory holds too few of them.")
            return
        try:
            self._parallel = ParallelSession(self._services, lambda: _connect(SharedEngines(count)))
            self._notes.append(self._parallel.notes)
        except (NbkitError, OSError) as error:
            self._note_staying(str(error))

    def submit(self, engine: Engine, service: Hashable, request: Any, label: str = "") -> None:
        self._is_busy[engine] = True
        self._session_of(engine).submit(engine, service, request, label)

    def poll(self, timeout: float) -> list[Event]:
        events = self._here.poll(min(timeout, 0.005) if self._parallel else timeout) if self._here else []
        try:
            events += self._parallel.poll(0 if self._here else timeout) if self._parallel else []
        except ClusterError as error:
            events += self._do_without_engines(error)
        for event in events:
            if isinstance(event, Left):
                del self._is_busy[event.engine]
            else:
                self._is_busy[event.engine] = False
        own = [engine for engine in self._is_busy if engine.is_thread]
        if self._here and own and len(self._is_busy) > 1 and not self._is_busy[own[0]]:
            del self._is_busy[own[0]]
            events.append(Left(own[0], died=False))
            self._here.close()
            self._here = None
        return events

    def underway(self, engine: Engine) -> Underway | None:
        return self._session_of(engine).underway(engine)

    def abandon(self, engine: Engine) -> None:
        del self._is_busy[engine]
        self._session_of(engine).abandon(engine)

    def retire(self, service: Hashable) -> None:
        del self._services[service]
        for session in self._sessions():
            session.retire(service)

    def close(self) -> None:
        for session in self._sessions():
            session.close()

    def _work_here(self) -> None:
        self._here = ThreadSession(dict(self._services))
        self._notes.append(self._here.notes)

    def _do_without_engines(self, error: ClusterError) -> list[Event]:
        failed, self._parallel = self._parallel, None
        assert failed
        failed.close()
        stop_shared_engines()
        self._note_staying(str(error))
        if not self._here:
            self._work_here()
        return [Left(engine, died=False) for engine in self._is_busy if not engine.is_thread]

    def _note_staying(self, why: str) -> None:
        self._notes[0].append(f"The work went on in this process alone, without engines. {why}")

    def _session_of(self, engine: Engine) -> Session:
        session = self._here if engine.is_thread else self._parallel
        assert session
        return session

    def _sessions(self) -> list[Session]:
        sessions: list[Session | None] = [self._here, self._parallel]
        return [session for session in sessions if session]


def _running_pool() -> _Pool | None:
    return next((pool for pool in list(_pools.values()) if pool.is_running), None)
