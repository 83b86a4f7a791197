"""Refuses at once a load that cannot fit in memory."""

from contextlib import suppress
from pathlib import Path

from nbkit.errors import InputError

_SURELY_FITS = 1 << 20
_LEAST_COPIES = 2  # A load holds at least the stored bytes and the cells made from them.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_room(stored: int, what: str, fix: str = "Pass lazy=True to work on it in parts.") -> None:
    """Raise an error if files of `stored` bytes clearly cannot be loaded."""
    if stored > _SURELY_FITS and _LEAST_COPIES * stored > (free := free_bytes()):
        raise InputError(
            f"{what} will not fit in memory: loading {stored / 1e9:,.1f} GB takes at least twice that, "
            f"and {free / 1e9:,.1f} GB is free. {fix}"
        )


def free_bytes() -> int:
    """The memory that is available, or a container's limit if that is lower."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return int(min(limits))
