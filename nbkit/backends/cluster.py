"""A cluster of ipyparallel engines that nbkit starts and stops, or joins."""

import atexit
import threading
import time
from typing import TYPE_CHECKING, Any, Self

from nbkit.backends.connection import Connection, Lease
from nbkit.backends.launchers.launch import Launch
from nbkit.backends.launchers.news import summary_of
from nbkit.backends.launchers.settings import launch_settings
from nbkit.display import Displayable
from nbkit.errors import ClusterError, InputError, counted, require_whole
from nbkit.files import PathLike, existing_file
from nbkit.process.resources import usable_cores
from nbkit.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd
    from ipyparallel import Client

MAX_LOCAL_ENGINES_PER_CORE = 8
_SLOW_START = (
    "Raise timeout= if they are busy. "
    "Engines on other hosts need controller_ip= set to an address that they can reach."
)


class Cluster(Displayable):
    """Engines for searches and pipeline steps, used as a context manager or through `start` and `stop`.

    The controller listens on loopback only, and all messages are encrypted. Local and MPI engines that die are
    replaced. If this process dies, the cluster ends by itself.

    Parameters
    ----------
    n : int, default None
        The number of engines. ``None`` starts one per core of this machine, or all that ``engines`` lists for SSH.
    launcher : str, default "local"
        ``"local"``, ``"mpi"``, ``"slurm"``, ``"pbs"``, ``"ssh"``, or any other of ipyparallel's.
    timeout : float, default None
        Seconds to wait for the engines. ``None`` means 120 for local and MPI engines, an hour for the others.
    **options : object
        ``controller_ip``, an address of this host, which engines on other hosts need. For Slurm and PBS:
        ``queue``, ``account``, ``timelimit``, ``memory`` for each engine, and further ``options`` as the
        scheduler writes them. For SSH: ``engines``, as ``{"host": 8}``. For MPI: ``mpi_args``. Also any other
        setting of that launcher or of ``ipyparallel.Cluster``.

    Examples
    --------
    >>> import nbkit as nk
    >>> with nk.Cluster(1) as cluster:
    ...     list(cluster.engines().columns)
    ['id', 'host', 'pid', 'activity']
    """

    _view = "cluster"

    def __init__(
        self,
        n: int | None = None,
        *,
        launcher: str = "local",
        timeout: float | None = None,
        **options: object,
    ) -> None:
        n = None if n is None else require_whole("The number of engines", n, 1)
        if launcher == "local" and n and n > (most := MAX_LOCAL_ENGINES_PER_CORE * usable_cores()):
            raise InputError(f"{n:,} local engines are too many: the limit on this machine is {most}.")
        self.launcher = launcher
        self._settings: dict[str, Any] | None = launch_settings(n, launcher, options)
        self.n: int = self._settings["n"]
        self.timeout = timeout or (120 if self._settings["is_local"] else 3600)
        self._connection: Connection | None = None
        self._lock = threading.RLock()
        self._borrowers = 0
        self._is_lent = False

    @classmethod
    def connect(
        cls,
        connection: "PathLike | dict[str, Any] | Client | None" = None,
        *,
        timeout: float = 60,
        **options: object,
    ) -> Self:
        """Join a running cluster. nbkit never stops it: `stop` only disconnects.

        Parameters
        ----------
        connection : path, dict or ipyparallel.Client, default None
            The controller's ``ipcontroller-client.json``, its content, or a connected client. With ``None``,
            ipyparallel looks for the file in its profile.
        timeout : float, default 60
            Seconds to wait for the first engine.
        **options : object
            Arguments of ``ipyparallel.Client``, such as ``profile``, ``cluster_id`` or ``sshserver``.

        Examples
        --------
        >>> import nbkit as nk
        >>> with nk.Cluster(1) as running, nk.Cluster.connect(running.client) as joined:
        ...     len(joined.engines())
        1
        """
        from ipyparallel import Client

        cluster = cls(1, timeout=timeout)
        cluster.launcher, cluster._settings = "connected", None
        is_client = isinstance(connection, Client)
        client: Client = connection if is_client else _new_client(connection, options)
        cluster.n = max(len(client.ids), 1)
        cluster._connection = Connection(client=client, owns_client=not is_client)
        return cluster.start()

    @property
    def is_running(self) -> bool:
        """Whether the cluster has been started or joined, and is still there."""
        return self._connection is not None and self._connection.error is None

    @property
    def status(self) -> str:
        """``"not running"``, ``"2 engines up"``, or what it waits for: ``"Slurm job 7 is queued (Priority)"``."""
        if (connection := self._connection) is None or connection.error:
            return "not running"
        return connection.waiting or f"{counted(len(connection.engines), 'engine')} up"

    @property
    def client(self) -> "Client":
        """The ``ipyparallel.Client``, for your own work on the engines."""
        if self._connection is None or self._connection.client is None:
            raise ClusterError("The cluster is not running. Call start(), or use it in a with block.")
        return self._connection.client

    def start(self) -> Self:
        """Start the cluster unless it is running, and return it once its engines are up."""
        was_up = self.is_running and bool(self._connection and self._connection.engines)
        connection, self._is_lent = self.connection(), False
        if was_up:
            return self
        try:
            self._wait_for_engines(connection)
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        """End the engines and the controller, or just disconnect from a cluster that was joined."""
        with self._lock:
            connection, self._connection = self._connection, None
        atexit.unregister(self.stop)
        if connection:
            connection.close()

    def connection(self) -> Connection:
        """Return the connection, launching the cluster first if need be, without waiting for engines."""
        with self._lock:
            if self._connection and (self._connection.error is None or self._settings is None):
                return self._connection
            if self._settings is None:
                raise ClusterError("This connection was closed. Call Cluster.connect again.")
            if self._connection:
                self._connection.close()
            self._connection = Connection(Launch(self._settings))
            atexit.register(self.stop)
            return self._connection

    def borrow(self) -> Lease:
        """Lend the cluster to a call. If it has to be started for that, the last borrower stops it."""
        with self._lock:
            self._is_lent |= not self.is_running
            connection = self.connection()
            self._borrowers += 1
        return Lease(connection, self.timeout, self._take_back, self._ends_with_borrower)

    def _ends_with_borrower(self) -> bool:
        return self._is_lent and self._borrowers == 1

    def _take_back(self) -> None:
        with self._lock:
            self._borrowers -= 1
            if self._is_lent and not self._borrowers:
                self._retire()

    def _retire(self) -> None:
        self.stop()

    def engines(self) -> "pd.DataFrame":
        """A row per engine that is up: its `id`, `host` and `pid`, and what nbkit has it doing."""
        import pandas as pd

        rows = []
        if connection := self._connection:
            for engine in connection.engines.values():
                rows.append((engine.id, engine.host, engine.pid, connection.activities.get(engine, "idle")))
        return pd.DataFrame(sorted(rows), columns=["id", "host", "pid", "activity"])

    to_frame = engines

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # scikit-learn's clone copies an estimator's arguments, and a copy must mean the same engines.
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Engines cannot be stored: an unpickled cluster has its settings, and is not running."""
        return {**vars(self), "_connection": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock(), _borrowers=0, _connection=None)

    def __repr__(self) -> str:
        return f"Cluster({self.launcher}, {self.status})"

    def _wait_for_engines(self, connection: Connection) -> None:
        deadline = time.monotonic() + self.timeout
        is_remote = connection.launch is not None and not connection.replaces_engines
        # Local engines are up within seconds. A job may wait for an hour, and should say so.
        with progress_bar("", None, bar_format="{desc} {elapsed}", miniters=0, disable=not is_remote) as bar:
            while (up := len(connection.engines)) < self.n:
                connection.check()
                if connection.rejections:
                    raise ClusterError(" ".join(connection.rejections.values()))
                if faults := connection.news.faults:
                    raise ClusterError(summary_of(faults))
                so_far = f"{up} of {counted(self.n, 'engine')}"
                if time.monotonic() > deadline:
                    advice = connection.news.advice() or _SLOW_START
                    raise ClusterError(f"Only {so_far} came up in {self.timeout:g} s. {advice}")
                bar.set_description_str(f"{connection.waiting or f'{so_far} up'}…", refresh=False)
                bar.update(0)
                time.sleep(0.02)


def _new_client(connection: PathLike | dict[str, Any] | None, options: dict[str, Any]) -> Any:
    from ipyparallel import Client

    if connection is not None and not isinstance(connection, dict):
        connection = str(existing_file(connection))
    try:
        return Client(connection, **options)
    except Exception as error:
        raise ClusterError(f"Could not connect to a running cluster: {error}") from error
