"""The cores and the memory that this process may use."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# For each kind of cgroup: the files of its limits, of its use, and the parts of that which only cache files.
_MEMORY_FILES = {
    "cgroup2": (("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")),
    "cgroup": (
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def usable_cores() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    from joblib import cpu_count

    return int(cpu_count())


def free_memory(process: Path = Path("/proc/self")) -> int:
    """The bytes that can still be taken: of the machine, and under each cgroup that `process` is nested in."""
    rooms = [psutil.virtual_memory().available]
    for kind, folder in _cgroups(process):
        limits, used, reclaimable = _MEMORY_FILES[kind]
        for limit in limits:
            with suppress(OSError, ValueError):  # No limit is a missing file, or the word "max".
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                counts = dict(line.split() for line in _lines(folder / "memory.stat"))
                rooms.append(room + sum(int(counts.get(part, 0)) for part in reclaimable))
    return max(min(rooms), 0)


def workers_that_fit(bytes_each: int) -> int:
    """One for each core, or as many as the free memory holds, which may be none."""
    return min(usable_cores(), free_memory() // max(bytes_each, 1))


def _cgroups(process: Path) -> Iterator[tuple[str, Path]]:
    """The kind and folder of the process's cgroups, and of all their parents that it can see."""
    own = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines(process / "mountinfo"):
        mount, _, system = line.partition(" - ")
        (root, top), kind = mount.split()[3:5], system.split()[0]
        if kind in own and (kind == "cgroup2" or "memory" in system.split()[-1].split(",")):
            inner = own[kind].relative_to(root) if own[kind].is_relative_to(root) else Path()
            yield from ((kind, top / each) for each in (inner, *inner.parents))


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text().splitlines()
    except OSError:
        return []
