"""Finds mpiexec, and prepares it for ranks on other hosts."""

import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

from nbkit.backends.launchers.addresses import is_this_host
from nbkit.errors import ClusterError, MissingPackageError


def mpi_command(command: list[str]) -> list[str]:
    """`command` with the full path of its program."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = shutil.which(command[0], path=path)
    if program is None:
        raise ClusterError(
            f"The MPI launcher needs {command[0]}, which is not on PATH. Install an MPI, such as Debian's "
            "openmpi-bin or conda-forge's mpich, or load your site's MPI module."
        )
    if find_spec("mpi4py") is None:
        raise MissingPackageError("The MPI launcher needs mpi4py: pip install mpi4py")
    return [program, *command[1:]]


def known_refusal(output: str, n: int) -> str | None:
    """The cause in a sentence, if mpiexec's `output` is one of its long refusals."""
    if "attempt to run as root" in output:
        return "Open MPI refuses to run as root. Use another user, or local engines."
    if "not enough slots" not in output:
        return None
    return (
        f"MPI has fewer cores than the {n} engines that were asked for: it counts physical cores, or the slots "
        "of its hosts. Ask for fewer engines, or pass mpi_args=['--oversubscribe']."
    )


def other_hosts(n: int, arguments: list[str]) -> list[str]:
    """The other hosts that `n` ranks would run on, going by mpiexec's arguments or by Slurm's allocation."""
    entries: list[str] = []
    for flag, value in pairwise(map(str, arguments)):
        if flag.lstrip("-") in ("H", "host", "hosts"):
            entries += value.split(",")
        elif flag.lstrip("-") in ("f", "hostfile", "machinefile"):
            with suppress(OSError):  # mpiexec says what is wrong with the file.
                entries += re.findall(r"^\s*([^#\s]+)", Path(value).read_text(errors="replace"), re.MULTILINE)
    if entries:
        hosts = dict.fromkeys(entry.rpartition("@")[2].partition(":")[0] for entry in entries)
        return [host for host in hosts if not is_this_host(host)]
    here = re.match(r"\d+", os.environ.get("SLURM_TASKS_PER_NODE", ""))
    if here and n > int(here[0]) and os.environ.get("SLURM_JOB_NUM_NODES", "1") != "1":
        return [os.environ.get("SLURM_JOB_NODELIST", "other nodes")]
    return []


def exporting_arguments(command: list[str], variables: Iterable[str]) -> list[str]:
    """The arguments that pass variables on to other hosts. Only Open MPI needs any, and they hold no values."""
    with suppress(OSError, subprocess.TimeoutExpired):
        version = subprocess.run([command[0], "--version"], capture_output=True, timeout=60).stdout
        if b"Open MPI" in version or b"OpenRTE" in version:
            return [word for name in variables for word in ("-x", name)]
    return []
