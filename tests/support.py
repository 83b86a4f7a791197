"""Helpers for tests that run real processes."""

import shutil
import sysconfig
import time

import psutil
import pytest


def wait_until(condition, seconds=60):
    """Return the condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value


def alive(processes):
    """Those of `processes` that still run."""

    def runs(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if runs(process)]


def descendants(pid=None):
    return set(alive(psutil.Process(pid).children(recursive=True)))


def controller_of(cluster):
    """The hub process of a cluster that a test started."""
    watchdog = next(
        p for p in psutil.Process(int(cluster.engines().pid[0])).parents() if _runs(p, "watchdog")
    )
    return next(process for process in watchdog.children() if _runs(process, "ipyparallel.controller"))


def _runs(process, module):
    return any(word.endswith(module) for word in process.cmdline())


def require_mpi():
    if not (shutil.which("mpiexec") or shutil.which("mpiexec", path=sysconfig.get_path("scripts"))):
        pytest.skip("needs mpiexec, such as Debian's openmpi-bin")
