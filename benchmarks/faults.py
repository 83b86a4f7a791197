"""How long it takes to get control back, on two local engines.

Stop is timed from the call until both engines are idle or gone: during XGBoost rounds, during a fit in
Python, and during a fit in compiled code, which ignores interrupts. A controller is killed under its owner and
under a guest. A kernel is killed, and the clock runs until the last of its cluster's processes is gone.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

import nbkit as nk
from nbkit.errors import ClusterError
from tests.support import alive, controller_of, descendants, wait_until
from tests.tuning.support import classes

LONG_SEARCHES = {
    "XGBoost": ("xgboost", {"n_estimators": [50_000]}),
    "a fit in Python": (MLPClassifier(max_iter=10**6, n_iter_no_change=10**6), {"alpha": [0.1]}),
    "a fit in compiled code": (SVC(), {"C": [1e6]}),
}


def busy(cluster: nk.Cluster, name: str) -> nk.SearchRun:
    learner, grid = LONG_SEARCHES[name]
    run = nk.start_search(classes(20_000), "y", grid, learner=learner, cluster=cluster, resume=False)
    time.sleep(3)
    return run


def is_idle(engine: psutil.Process) -> bool:
    try:
        return engine.cpu_percent(0.05) < 50
    except psutil.NoSuchProcess:
        return True


def stopping(cluster: nk.Cluster) -> None:
    for name in LONG_SEARCHES:
        run, engines = busy(cluster, name), [psutil.Process(pid) for pid in cluster.engines()["pid"]]
        started = time.perf_counter()
        run.stop()
        wait_until(lambda engines=engines: all(map(is_idle, engines)))
        idle = time.perf_counter() - started
        time.sleep(0.3)  # For the roster to learn of any deaths.
        wait_until(lambda: len(cluster.engines()) == 2)
        print(f"Stop during {name}: idle in {idle:.1f} s, both up in {time.perf_counter() - started:.1f} s")


def dead_controller(cluster: nk.Cluster) -> None:
    with nk.Cluster.connect(cluster.connection().launch.connection) as guest:
        runs = {"its owner": busy(cluster, "XGBoost"), "a guest": busy(guest, "XGBoost")}
        controller_of(cluster).kill()
        started = time.perf_counter()
        for name, run in runs.items():
            with suppress(ClusterError):
                run.result()
            print(f"A dead controller is an error for {name} after {time.perf_counter() - started:.1f} s")


def killed_kernel(launcher: str) -> None:
    code = f"import nbkit as nk; c = nk.Cluster(2, launcher={launcher!r}).start(); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as kernel:
        kernel.stdout.readline()
        processes, started = descendants(kernel.pid), time.perf_counter()
        kernel.kill()
    wait_until(lambda: not alive(processes))
    print(
        f"Killed kernel: {len(processes)} {launcher} processes gone in {time.perf_counter() - started:.1f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["NBKIT_HOME"], nk.Cluster(2) as shared:
        stopping(shared)
        dead_controller(shared)
    for kind in ("local", "mpi"):
        killed_kernel(kind)
