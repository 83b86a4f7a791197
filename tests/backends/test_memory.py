"""How much memory is free, and the one copy of a table that engines share."""

import os
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from nbkit.backends.mapping import map_items
from nbkit.backends.resources import free_memory
from nbkit.backends.sharing import SharedArrays

LAYOUTS = {
    "v2": ("0::/job/step/task", "cgroup2 cgroup2 rw", "memory.max", "memory.current", "inactive_file", "max"),
    "v1": (
        "5:cpu:/elsewhere\n4:memory:/job/step/task",
        "cgroup cgroup rw,memory",
        *("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", 2**63),
    ),
}


@pytest.mark.parametrize("root", ["/", "/job"])
@pytest.mark.parametrize("version", LAYOUTS)
def test_free_memory_is_that_of_the_tightest_enclosing_cgroup(version, root, tmp_path):
    own, system, limit, used, reclaimable, unlimited = LAYOUTS[version]
    job = tmp_path / "mount" / ("job" if root == "/" else "")
    (job / "step/task").mkdir(parents=True)
    for folder, most, use in (("", 9000, 5000), ("step", 4000, 3000), ("step/task", unlimited, 10)):
        (job / folder / limit).write_text(f"{most}\n")
        (job / folder / used).write_text(f"{use}\n")
        (job / folder / "memory.stat").write_text(f"anon 7\n{reclaimable} 200\n")
    (tmp_path / "cgroup").write_text(own)
    (tmp_path / "mountinfo").write_text(f"30 25 0:26 {root} {tmp_path / 'mount'} rw shared:4 - {system}\n")
    assert free_memory(tmp_path) == 1200


def test_without_cgroups_free_memory_is_the_machines(tmp_path):
    assert 0 < free_memory(tmp_path) < psutil.virtual_memory().total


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
