"""Writers that are killed, run out of room, or race. They are forked from here, after all imports.

Each prints a line of JSON for every version that the workspace reported as saved.
"""

import json
import os
import random
import resource
import signal
import sys
import time
import traceback
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa

import nbkit as nk
from nbkit.errors import StorageError


def table(seed):
    rows = 1 + seed % 7 * 3000
    return pd.DataFrame({"x": np.random.default_rng(seed).normal(size=rows), "seed": seed})


@nk.step(cache=True)
def make(seed):
    nk.log(head=table(seed).head())
    return table(seed), nk.Workspace().datasets.add("shared", table(seed), tags="newest")


def report(**facts):
    os.write(1, f"{json.dumps(facts)}\n".encode())


def write(seed):
    version = nk.Workspace().datasets.add("shared", table(seed)) if seed % 2 else make(seed)[1]
    report(seed=seed, number=version.number)


def forked(work, *arguments):
    if child := os.fork():
        return child
    try:
        work(*arguments)
    except BaseException:
        report(crash=traceback.format_exc())
    os._exit(0)


def write_many(first, count, clean_every):
    for seed in range(first, first + count):
        write(seed)
        if seed % clean_every == 0:
            nk.Workspace().clean()


def kill():
    moments = random.Random(0)
    for round in range(50):
        ready, announce = os.pipe()

        def work(round=round, announce=announce):
            if round:  # The first one is killed around the making of the workspace.
                write(round * 1000 + 1 + round % 2)
            os.write(announce, b"!")
            write_many(round * 1000 + 3 + round % 2, 900, 5)

        child = forked(work)
        os.close(announce)
        os.read(ready, 1)
        os.close(ready)
        time.sleep(moments.uniform(0, 0.05 if round else 0.003))
        os.kill(child, signal.SIGKILL)
        report(signal=os.WTERMSIG(os.waitpid(child, 0)[1]))
        nk.Workspace().datasets.list()


def fill():
    def work(limit, first):
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        warnings.simplefilter("ignore", nk.NbkitWarning)
        for seed in range(first, first + 7):
            try:
                write(seed)
            except StorageError as error:
                report(refused=str(error))

    write(1)
    size = (nk.Workspace().path / "workspace.sqlite").stat().st_size
    for number, limit in enumerate([0, 5000, 30_000, size - 8192, size, size + 4096, size + 30_000], 1):
        os.waitpid(forked(work, limit, number * 100), 0)


def race():
    for child in [forked(write_many, first, 12, 3) for first in (0, 6, 100, 200)]:
        os.waitpid(child, 0)


if __name__ == "__main__":
    pa.set_cpu_count(1)
    os.environ["NBKIT_HOME"] = "warm-up"
    make(0)
    del os.environ["NBKIT_HOME"]
    {"kill": kill, "fill": fill, "race": race}[sys.argv[1]]()
