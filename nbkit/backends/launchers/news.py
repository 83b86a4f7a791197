"""What is known of engines on other hosts: the latest news of their launcher, and their logs."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from nbkit.home import workspace_folder

# What a job's script, or the program on an SSH host, writes to the log. A number follows.
EXITED = "nbkit: exit status"
_FOLDER = "cluster-logs"
_TAIL_BYTES, _TAIL_LINES = 4000, 15
_UNREACHED = "Engines could not reach the controller. Set controller_ip= to an address that they can reach."


class News(NamedTuple):
    """How a launcher's engines are doing.

    Attributes
    ----------
    waiting
        Why engines have yet to start, such as "Slurm job 7 is queued (Priority)".
    faults
        What has gone wrong so far without ending all engines. The first line of each stands alone.
    lost_hosts
        The SSH hosts whose engines are gone, though the controller may still list them.
    logs
        The paths of the engines' logs.
    """

    waiting: str | None = None
    faults: Sequence[str] = ()
    lost_hosts: Sequence[str] = ()
    logs: Sequence[str] = ()

    def advice(self) -> str:
        """What to tell someone who has waited for engines in vain, if there is anything."""
        if self.waiting:
            return f"{self.waiting}. Raise timeout= to wait longer."
        tail = next(filter(None, (Log(path).tail() for path in self.logs)), "")
        return tail and f"Raise timeout= if they are slow to start. Their last output was:\n{tail}"


def summary_of(faults: Sequence[str]) -> str:
    """Several faults as one message: the first lines of the first few, and the last in full."""
    return "\n".join([*(fault.partition("\n")[0] for fault in faults[:-1][:5]), faults[-1]])


def log_path(name: str) -> str:
    """Where the log of this name belongs. Other hosts write to it, so it is in the workspace."""
    return str(workspace_folder() / _FOLDER / f"{name}.log")


class Log:
    """A file with the output of engines, which outlasts them only if it explains a fault."""

    def __init__(self, path: str, is_kept: bool = False) -> None:
        self.path, self._is_kept = Path(path), is_kept
        self._read_bytes = 0

    def create(self) -> None:
        """Make the file, so that no other cluster removes its folder, and skip what it holds already."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self._read_bytes = self.path.stat().st_size

    def new_lines(self) -> list[str]:
        """The whole lines that have been added since the last call."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._read_bytes)
                text, end, _ = file.read().rpartition(b"\n")
        except OSError:
            return []
        self._read_bytes += len(text + end)
        return text.decode(errors="replace").splitlines()

    def tail(self) -> str:
        """The last lines, or nothing if there is no such file."""
        try:
            with self.path.open("rb") as file:
                file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
                lines = file.read().decode(errors="replace").splitlines()
        except OSError:
            return ""
        return "\n".join([line for line in lines if line.strip()][-_TAIL_LINES:])

    def explain(self, fault: str) -> str:
        """Keep the log, and add its path and its last lines to a sentence about a fault."""
        self._is_kept = True
        if not (tail := self.tail()):
            return fault
        advice = f" {_UNREACHED}" * ("Registration timed out" in tail or "tunnel connections" in tail)
        return f"{fault}{advice} The log is kept in {self.path}.\nIts last lines are:\n{tail}"

    def discard(self) -> None:
        """Delete the log, unless it is to be kept."""
        with suppress(OSError):
            if not (self._is_kept and self.tail()):
                self.path.unlink()
                if self.path.parent.name == _FOLDER:
                    self.path.parent.rmdir()
