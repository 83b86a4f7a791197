"""What Windows has in place of signals, sessions and ``/proc``. On other systems these calls do nothing."""

import ctypes
import functools
import os
import signal
import sys
import threading
from ctypes import wintypes
from typing import Any

IS_WINDOWS = sys.platform == "win32"
# As `creationflags`: a hidden console of the child's own, which neither Ctrl-C nor closing a window reaches.
OWN_CONSOLE = 0x08000000 if IS_WINDOWS else 0
# A virtual environment's python.exe only runs the real one, as its child.
PYTHON_IS_REDIRECTED = IS_WINDOWS and sys.prefix != sys.base_prefix

_KILL_ON_JOB_CLOSE, _EXTENDED_LIMITS = 0x2000, 9
_EVENT_MODIFY_STATE, _FOREVER = 0x2, 0xFFFFFFFF
_GENERIC_READ, _SHARE_ALL, _OPEN_EXISTING = 0x80000000, 0x7, 3


class _JobLimits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION of a 64-bit process, of which only the flags are set."""

    _fields_ = (("times", ctypes.c_int64 * 2), ("flags", ctypes.c_uint32), ("rest", ctypes.c_int64 * 15))


def end_children_with_this_process() -> None:
    """Have the system kill this process's descendants when it ends. A kill there runs no handler of ours."""
    if IS_WINDOWS:
        job, limits = _handle("CreateJobObjectW", None, None), _JobLimits(flags=_KILL_ON_JOB_CLOSE)
        _call("SetInformationJobObject", job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        _call("AssignProcessToJobObject", job, _handle("GetCurrentProcess"))


@functools.cache
def accept_interrupts() -> None:
    """Let `interrupt` raise SIGINT in this process, which no other process can send it."""

    def relay(event: wintypes.HANDLE) -> None:
        while _call("WaitForSingleObject", event, wintypes.DWORD(_FOREVER)) == 0:
            signal.raise_signal(signal.SIGINT)

    if IS_WINDOWS:
        event = _handle("CreateEventW", None, False, False, _event_name(os.getpid()))
        threading.Thread(target=relay, args=(event,), name="nbkit-interrupts", daemon=True).start()


def interrupt(pid: int) -> bool:
    """Interrupt a process on this host that has called `accept_interrupts`, and say whether there was one."""
    if not (IS_WINDOWS and (event := _handle("OpenEventW", _EVENT_MODIFY_STATE, False, _event_name(pid)))):
        return False
    _call("SetEvent", event)
    _call("CloseHandle", event)
    return True


def open_shared(path: str, flags: int) -> int:
    """An `opener` for reading another process's temporary file, which a plain ``open`` is refused."""
    if sys.platform != "win32":
        return os.open(path, flags)
    import msvcrt

    file = _handle(
        "CreateFileW", path, wintypes.DWORD(_GENERIC_READ), _SHARE_ALL, None, _OPEN_EXISTING, 0, None
    )
    if file.value == wintypes.HANDLE(-1).value:
        raise ctypes.WinError()
    return msvcrt.open_osfhandle(file.value, flags)


def _event_name(pid: int) -> str:
    return f"Local\\nbkit-interrupt-{pid}"


def _handle(name: str, *arguments: Any) -> wintypes.HANDLE:
    return wintypes.HANDLE(_call(name, *arguments, returns=wintypes.HANDLE))


def _call(name: str, *arguments: Any, returns: Any = ctypes.c_int) -> Any:
    # Indexing makes a new function object, so other users of kernel32 keep their own return types.
    function = ctypes.windll.kernel32[name]  # type: ignore[attr-defined]
    function.restype = returns
    return function(*arguments)
