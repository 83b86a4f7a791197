"""Ends the work of a thread, which gets no signals."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_STEP_SECONDS, _MOST_STEPS = 0.001, 2000
# In Python 3.11 a new thread has its parent's id until it runs. It would take the interrupt and die, and the
# parent would wait for it for ever, holding the lock that all of the process's thread pools share.
_shielded = {threading.Thread.start.__code__}


def shielded(function: Function) -> Function:
    """Have `interrupt` wait while a thread is in this short function, which changes what the process shares."""
    _shielded.add(function.__code__)
    return function


def interrupt(thread_id: int | None) -> None:
    """Raise KeyboardInterrupt in a thread, if it is alive, when it next runs Python code."""
    for _ in range(_MOST_STEPS):
        time.sleep(0)  # A fresh turn at the GIL, so that the thread stays where it is seen.
        if (top := sys._current_frames().get(thread_id or 0)) is None:
            return
        if not any(frame.f_code in _shielded for frame, _ in traceback.walk_stack(top)):
            break
        time.sleep(_STEP_SECONDS)
    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread_id or 0), ctypes.py_object(KeyboardInterrupt)
    )
