"""How much memory is free."""

import psutil
import pytest

from nbkit.process.resources import free_memory

LAYOUTS = {
    "v2": ("0::/job/step/task", "cgroup2 cgroup2 rw", "memory.max", "memory.current", "", "max"),
    "v1": (
        "5:cpu:/elsewhere\n4:memory:/job/step/task",
        "cgroup cgroup rw,memory",
        *("memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63),
    ),
}


@pytest.mark.parametrize("root", ["/", "/job"])
@pytest.mark.parametrize("version", LAYOUTS)
def test_free_memory_is_that_of_the_tightest_enclosing_cgroup(version, root, tmp_path):
    own, system, limit, used, prefix, unlimited = LAYOUTS[version]
    job = tmp_path / "mount" / ("job" if root == "/" else "")
    (job / "step/task").mkdir(parents=True)
    for folder, most, use in (("", 9000, 5000), ("step", 4000, 3000), ("step/task", unlimited, 10)):
        (job / folder / limit).write_text(f"{most}\n")
        (job / folder / used).write_text(f"{use}\n")
        (job / folder / "memory.stat").write_text(
            f"anon 7\n{prefix}active_file 50\n{prefix}inactive_file 150\n"
        )
    (tmp_path / "cgroup").write_text(own)
    (tmp_path / "mountinfo").write_text(f"30 25 0:26 {root} {tmp_path / 'mount'} rw shared:4 - {system}\n")
    assert free_memory(tmp_path) == 1200


def test_without_cgroups_free_memory_is_the_machines(tmp_path):
    assert 0 < free_memory(tmp_path) < psutil.virtual_memory().total
