"""The one copy of a table that engines share."""

import os
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nbkit.backends.mapping import map_items
from nbkit.backends.sharing import SharedArrays


def look_at(array):
    """A function that gives the array's sum on an engine, and the file that holds it there."""

    def look(_):
        address = array.__array_interface__["data"][0]
        for line in Path("/proc/self/maps").read_text().splitlines():
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            if start <= address < end:
                return array.sum(), line.split()[4], line.endswith("(deleted)")

    return look


@pytest.mark.parametrize("columns", [slice(None), slice(1, None)])
def test_local_engines_map_one_private_nameless_file(local_cluster, columns):
    array, modes = np.arange(100_000.0).reshape(-1, 10)[:, columns], {}

    def note_files(*_):
        for descriptor in Path("/proc/self/fd").iterdir():
            if descriptor.exists():
                modes[str(descriptor.stat().st_ino)] = descriptor.stat().st_mode & 0o777

    [(total, file, is_nameless)] = set(map_items(look_at(array), range(4), local_cluster, note_files))
    assert (total, is_nameless, modes.pop(file)) == (array.sum(), True, 0o600)
    note_files()
    assert file not in modes


def test_an_engines_changes_stay_its_own(local_cluster):
    array = np.zeros(100_000)
    seen = map_items(lambda _: (os.getpid(), np.add(array, 1, out=array)[0]), range(6), local_cluster)
    counts = Counter(pid for pid, _ in seen)
    assert len(counts) == 2
    assert set(seen) == {(pid, n + 1) for pid, count in counts.items() for n in range(count)}


@pytest.mark.parametrize("obstacle", ["no such file", "another file", "no room"])
def test_arrays_are_sent_where_the_file_cannot_serve(local_cluster, obstacle, monkeypatch):
    if obstacle == "no room":
        monkeypatch.setattr(tempfile, "tempdir", "/no/such/folder")
    else:
        path, pack = __file__ if obstacle == "another file" else "/no/such/file", SharedArrays.pack
        monkeypatch.setattr(SharedArrays, "pack", lambda *arguments: replace(pack(*arguments), path=path))
    array = np.arange(100_000.0)
    assert set(map_items(look_at(array), range(4), local_cluster)) == {(array.sum(), "0", False)}
