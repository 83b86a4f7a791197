"""Ends the work of a thread, which gets no signals."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_STEP_SECONDS, _MOST_SECONDS = 0.001, 1.0
# In Python 3.11 a new thread has its parent's id until it runs. It would take the interrupt and die, and the
# parent would wait for it for ever, holding the lock that all of the process's thread pools share.
_shielded = {threading.Thread.start.__code__}


def shielded(function: Function) -> Function:
    """Have `interrupt` wait while a thread is in this function, which must not be left half done."""
    _shielded.add(function.__code__)
    return function


def interrupt(thread_id: int | None) -> None:
    """Raise KeyboardInterrupt in a thread when it next runs Python code, unless it has ended or stays shielded."""
    deadline = time.monotonic() + _MOST_SECONDS
    while thread_id and time.monotonic() < deadline:
        time.sleep(0)  # A fresh turn at the GIL, so that the thread stays where it is seen.
        if (top := sys._current_frames().get(thread_id)) is None:
            return
        codes = (frame.f_code for frame, _ in traceback.walk_stack(top))
        # A finalizer would print the interrupt and swallow it.
        if not any(code in _shielded or code.co_name == "__del__" for code in codes):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread_id), ctypes.py_object(KeyboardInterrupt)
            )
            return
        time.sleep(_STEP_SECONDS)
