"""The Cluster panel: start or join engines, watch them, and stop them."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as w

from nbkit.backends.cluster import Cluster
from nbkit.errors import InputError, counted
from nbkit.process.resources import usable_cores
from nbkit.ui.html import card, frame_table, notes
from nbkit.ui.widgets.frontend import parts
from nbkit.ui.widgets.panels.panel import OPEN_PANELS, Panel
from nbkit.ui.widgets.state.jobs import STATE, Job
from nbkit.ui.widgets.state.traces import NK, Traced, given, value_of
from nbkit.ui.widgets.state.typed import read_number

_TICK_SECONDS = 0.5
_KINDS = [("local engines", "local"), ("MPI engines", "mpi"), ("a running cluster", "connect")]
_NO_ENGINES = (
    "You can skip this: a search uses all of this machine's cores by itself. "
    "Start engines to use MPI, or to keep a crash away from your kernel."
)


class ClusterPanel(Panel):
    """Start local or MPI engines, or connect to a cluster; see each engine's host and work; stop.

    Parameters
    ----------
    cluster : Cluster, default None
        A running cluster to watch. Closing the panel stops only the engines that it started itself.

    Examples
    --------
    >>> import nbkit as nk
    >>> panel = nk.ClusterPanel()
    >>> panel.cluster is None
    True
    """

    def __init__(self, cluster: Cluster | None = None) -> None:
        if not isinstance(cluster, Cluster | None):
            raise InputError(f"Expected a nk.Cluster, but got {type(cluster).__name__}.")
        self.kind = w.Dropdown(options=_KINDS).add_class("nk-kind")
        self.count = parts.NumberBox(usable_cores()).add_class("nk-count")
        self.file = w.Text(placeholder="ipcontroller-client.json; empty for the default profile")
        self.start_button = parts.button("Start", "play", primary=True).add_class("nk-start")
        self.stop_button = parts.button("Stop", "stop").add_class("nk-stop")
        self.table = parts.text().add_class("nk-engines")
        self._count = parts.field("Engines", self.count, 90)
        self._file = parts.field("Connection file", self.file, 180, grow=True)
        controls = [parts.field("Use", self.kind, 170), self._count, self._file]
        super().__init__("cluster", [parts.row(*controls, self.start_button, self.stop_button)], [self.table])
        self.engines: Traced | None = None
        self._is_own = False
        self._watcher: threading.Thread | None = None
        self._unwatched = threading.Event()
        self._on(self._start, self.start_button)
        self._on(self._stop, self.stop_button)
        self._on_enter(self._start, self.file)
        self._on(lambda: None, self.kind, self.count, self.file)
        if cluster:
            self._watch(given(cluster, "cluster"), is_own=False)
        self._refresh()

    @property
    def cluster(self) -> Cluster | None:
        """The `Cluster`, for the ``cluster=`` of other calls."""
        return value_of(self.engines)

    def traces(self) -> list[Traced | None]:
        return [self.engines]

    def _update(self) -> None:
        joins, is_taken = self.kind.value == "connect", bool(self.engines) or self._jobs.is_pending("engines")
        parts.reveal(self._count, not joins)
        parts.reveal(self._file, joins)
        self.start_button.description = "Connect" if joins else "Start"
        self.stop_button.description = "Disconnect" if joins else "Stop"
        for control in (self.kind, self.count, self.file, self.start_button):
            control.disabled = is_taken
        self.stop_button.disabled = not is_taken
        if not self.engines:
            self.table.value = "" if is_taken else parts.invitation(_NO_ENGINES)

    def _start(self) -> None:
        if self.engines or self._jobs.is_pending("engines"):
            return
        kind, file = self.kind.value, self.file.value.strip().strip("\"'")
        count = 0 if kind == "connect" else read_number(self.count.value, "Engines", 1, whole=True)

        def work() -> Traced:
            if kind == "connect":
                return NK.attribute("Cluster").call("connect", *([file] if file else [])).named("cluster")
            launcher = {} if kind == "local" else {"launcher": kind}
            return NK.call("Cluster", count, **launcher).call("start").named("cluster")

        label = "Connecting" if kind == "connect" else f"Starting {counted(count, 'engine')}"
        self._do(
            "engines", Job(label, work, self._watch, lambda cluster: cluster.value.stop(), is_command=True)
        )

    def _stop(self) -> None:
        self._jobs.drop()
        if self.engines:
            # A search that is stopped first keeps its results, and can be resumed.
            for panel in OPEN_PANELS:
                self._jobs.add_cleanup(panel._leave(self.engines.value))
            self._jobs.add_cleanup(self._detach(stop=True))
            self.engines = None

    def _release(self) -> None:
        if self.engines:
            self._detach(stop=self._is_own)()

    def _detach(self, stop: bool) -> Callable[[], None]:
        """Tell the watcher thread to end. Return the slow part: joining it and, with `stop`, stopping engines."""
        cluster, watcher = self.cluster, self._watcher
        self._unwatched.set()

        def finish() -> None:
            assert cluster and watcher
            watcher.join()
            if stop:
                cluster.stop()

        return finish

    def _watch(self, engines: Traced, is_own: bool = True) -> None:
        self.engines, self._is_own, self._unwatched = engines, is_own, threading.Event()
        self.table.value = _engine_table(engines.value)
        follow = partial(self._follow, engines.value, self._unwatched)
        self._watcher = threading.Thread(target=follow, name="nbkit-engines", daemon=True)
        self._watcher.start()

    def _follow(self, cluster: Cluster, unwatched: threading.Event) -> None:
        while not unwatched.wait(_TICK_SECONDS):
            html = _engine_table(cluster)
            with STATE:
                if not unwatched.is_set():
                    self.table.value = html


def _engine_table(cluster: Cluster) -> Any:
    if not cluster.is_running:
        return card(None, notes(["The cluster is not running. Press Stop to let go of it, then start anew."]))
    engines = cluster.engines().astype({"pid": str})
    title = f"{cluster.status} ({cluster.launcher})"
    return card(title, frame_table(engines, limit=64))
