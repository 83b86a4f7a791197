"""Refuses at once a load that cannot fit in memory."""

from nbkit.errors import InputError
from nbkit.process.resources import free_memory

_SURELY_FITS = 1 << 20
_LEAST_COPIES = 2  # A load holds at least the stored bytes and the cells made from them.


def require_room(stored: int, what: str, fix: str = "Pass lazy=True to work on it in parts.") -> None:
    """Raise an error if files of `stored` bytes clearly cannot be loaded."""
    if stored > _SURELY_FITS and _LEAST_COPIES * stored > (free := free_memory()):
        raise InputError(
            f"{what} will not fit in memory: loading {stored / 1e9:,.1f} GB takes at least twice that, "
            f"and {free / 1e9:,.1f} GB is free. {fix}"
        )
