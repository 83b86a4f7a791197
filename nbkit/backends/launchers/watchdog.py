"""The process that owns a cluster on a kernel's behalf, so that the cluster cannot outlive the kernel.

It runs in a process session of its own. It reads its settings from standard input, starts the controller and
the engines, replaces engines that die, and ends them all when its input closes or its parent is gone. Each
further byte of input means that an engine has come up. It reports on standard output, one JSON object a line.
"""

import asyncio
import json
import logging
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ipyparallel
import psutil
from traitlets.config import Config

from nbkit.backends import windows
from nbkit.backends.launchers.mpi import known_refusal

_TICK_SECONDS = 0.1
_RESTARTS_PER_ENGINE = 3


class Watchdog:
    def __init__(self, settings: dict[str, Any], orders: int) -> None:
        self.settings, self.orders = settings, orders
        self.owner = psutil.Process(settings["owner"])
        self.descendants: set[psutil.Process] = set()
        self.console = set(psutil.Process().children())  # On Windows, its host is a child.
        self.ending = threading.Event()
        # Engines that die before any has come up would only die again.
        self.restarts_left = 0
        self.news = None
        self.cluster = ipyparallel.Cluster(
            config=Config(settings["config"]),
            log=logging.getLogger("nbkit.watchdog"),
            shutdown_atexit=False,
            **settings["cluster"],
        )

    def listen(self) -> None:
        while os.read(self.orders, 1):
            self.restarts_left = _RESTARTS_PER_ENGINE * self.settings["n"]
        self.ending.set()

    async def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self.ending.set())
        threading.Thread(target=self.listen, daemon=True).start()
        serving = asyncio.ensure_future(self.serve())
        ticks = 0
        while not (serving.done() or self.ending.is_set()) and _is_alive(self.owner):
            await asyncio.sleep(_TICK_SECONDS)
            if (ticks := ticks + 1) % 10 == 0:
                self.track_descendants()
        if serving.done():
            _report(error=str(serving.exception()))
        serving.cancel()
        await self.end()

    async def serve(self) -> None:
        await self.cluster.start_controller()
        for size in self.settings["engine_sets"]:
            await self.cluster.start_engines(size)
        controller = self.cluster.controller
        try:
            _report(connection=(await controller.get_connection_info())["client"])
        except Exception as error:
            raise RuntimeError(f"The controller did not start: {error}{_last_output(controller)}") from error
        await asyncio.sleep(1)
        parts = _controller_parts(controller.process) if hasattr(controller, "process") else []
        self.descendants.update(parts)
        while all(map(_is_alive, parts)):
            if self.settings["is_local"]:
                await self.replace_dead_engines()
            else:
                self.follow_remote_engines()
            await asyncio.sleep(3 * _TICK_SECONDS)
        raise RuntimeError(f"The cluster's controller died.{_last_output(controller)}")

    async def replace_dead_engines(self) -> None:
        for name, engines in list(self.cluster.engines.items()):
            if engines.state == "after":
                if not self.restarts_left:
                    cause = known_refusal(engines.get_output(), engines.n)
                    raise RuntimeError(cause or f"Engines exited as they started.{_last_output(engines)}")
                self.restarts_left -= 1
                del self.cluster.engines[name]
                await self.cluster.start_engines(engines.n)

    def follow_remote_engines(self) -> None:
        engines = self.cluster.engine_set
        if hasattr(engines, "news"):
            if (news := engines.news()) != self.news:
                self.news = news
                _report(news=news)
        elif engines.state == "after":
            raise RuntimeError(f"The engines have exited.{_last_output(engines)}")

    def track_descendants(self) -> None:
        """Remember descendants now: once a parent dies, its children can no longer be found."""
        found = set(psutil.Process().children(recursive=True)) - self.console
        self.descendants = set(filter(_is_alive, self.descendants)) | found

    async def end(self) -> None:
        self.track_descendants()
        if not self.settings["is_local"]:
            # Only their launchers can reach batch jobs and other hosts.
            for stop in (self.cluster.stop_engines, self.cluster.stop_controller):
                with suppress(Exception):
                    await asyncio.wait_for(stop(), 8)
        # mpiexec needs a moment to end its ranks on other hosts and to remove its files.
        mpi = [engines.process for engines in self.cluster.engines.values() if hasattr(engines, "mpi_cmd")]
        _end_and_wait(mpi, psutil.Process.terminate, 3)
        for _ in range(2):
            self.track_descendants()
            _end_and_wait(list(self.descendants), psutil.Process.kill, 3)
        if scratch := self.settings["scratch"]:
            shutil.rmtree(scratch, ignore_errors=True)


def _controller_parts(process: psutil.Process) -> list[psutil.Process]:
    """The hub and its schedulers, none of which the cluster can do without."""
    hubs = process.children() if windows.PYTHON_IS_REDIRECTED else [process]
    return [process, *hubs, *(scheduler for hub in hubs for scheduler in hub.children())]


def _is_alive(process: psutil.Process) -> bool:
    try:
        # Windows has no zombies, and lists all the system's threads to give one status.
        return process.is_running() and (windows.IS_WINDOWS or process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _end_and_wait(
    processes: list[psutil.Process], end: Callable[[psutil.Process], None], seconds: float
) -> None:
    for process in processes:
        with suppress(psutil.Error):
            end(process)
    for _ in range(int(seconds * 100)):
        if not any(map(_is_alive, processes)):
            return
        time.sleep(0.01)


def _last_output(launcher: Any) -> str:
    lines = launcher.get_output().strip().splitlines()[-15:]
    return " The last output was:\n" + "\n".join(lines) if lines else ""


def _report(**message: Any) -> None:
    with suppress(OSError):
        print(json.dumps(message), file=sys.__stdout__, flush=True)


def _take_input() -> int:
    """Move standard input out of the way. On Windows, loading a library can hang while a thread waits on it."""
    private, empty = os.dup(0), os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return private


if __name__ == "__main__":
    windows.end_children_with_this_process()
    sys.stdout = sys.stderr  # Launchers may print.
    _loop = asyncio.new_event_loop()
    asyncio.set_event_loop(_loop)
    _loop.run_until_complete(Watchdog(pickle.load(sys.stdin.buffer), _take_input()).run())
    os._exit(0)  # The launchers' threads and finalizers have nothing left to do.
