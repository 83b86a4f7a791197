"""The errors and warnings that nbkit raises, and the phrases that they share."""

import difflib
import importlib
import math
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from types import FrameType, ModuleType
from typing import Any

from nbkit.redaction import redacted

MAX_SEED = 2**32 - 1
# Wrappers of nbkit's methods and properties put a frame of their own between nbkit and the user.
_OWN_FRAMES = ("nbkit.", "sklearn.utils.", "functools.", "contextlib.")


class NbkitError(Exception):
    """Base of every error that nbkit raises on purpose. The message names the cause and the fix."""


class InputError(NbkitError, ValueError):
    """An argument or a table that nbkit cannot use."""


class MissingFileError(NbkitError, FileNotFoundError):
    """A file, folder or URL that is not there."""


class MissingPackageError(NbkitError, ImportError):
    """An optional package that is not installed."""


class FormatError(NbkitError, ValueError):
    """A stored file that is damaged, of another kind, or from a newer nbkit."""


class StorageError(NbkitError, OSError):
    """A file that could not be read or written."""


class ClusterError(NbkitError, RuntimeError):
    """Engines that do not start, cannot run nbkit, or are lost."""


class SearchError(NbkitError, RuntimeError):
    """A search that has no completed grid point."""


class NbkitWarning(UserWarning):
    """Something that nbkit left out, guessed or worked around."""


def warn(message: str) -> None:
    """Issue an `NbkitWarning` that points at the first caller outside nbkit."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and f"{frame.f_globals.get('__name__')}.".startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, NbkitWarning, stacklevel=level)


def in_words(error: BaseException) -> str:
    """nbkit's own messages stand alone; any other error needs its kind, and may quote a secret."""
    return str(error) if isinstance(error, NbkitError) else redacted(f"{type(error).__name__}: {error}")


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first `limit` values and count the rest.

    >>> listing("abcd", limit=2)
    "'a', 'b' and 2 more"
    """
    quoted = [repr(str(value)) if isinstance(value, str) else str(value) for value in values]
    rest = len(quoted) - limit
    return ", ".join(quoted[:limit]) + (f" and {rest:,} more" if rest > 0 else "")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """Put a number before its noun.

    >>> counted(1, "row"), counted(1200, "class", "classes")
    ('1 row', '1,200 classes')
    """
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(name: object, valid: Iterable[object]) -> str:
    """Name the valid choice nearest to `name`, or list the choices when none is near.

    >>> suggestion("max_dept", ["max_depth", "gamma"])
    "Did you mean 'max_depth'?"
    """
    choices = list(valid)
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(name).casefold(), by_spelling, n=1)
    if nearest:
        return f"Did you mean {listing([by_spelling[nearest[0]]])}?"
    return f"Choose from {listing(choices, limit=20)}." if choices else "There are none to choose from."


def unknown(what: str, name: object, valid: Iterable[object]) -> InputError:
    """Build the error for a name that is not among the `valid` ones."""
    return InputError(f"Unknown {what} {listing([name])}. {suggestion(name, valid)}")


def is_whole(value: object, least: float = -math.inf, most: float = math.inf) -> bool:
    """Say whether `value` is an integer within the limits. ``True`` and ``False`` are not."""
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


def require_whole(name: str, value: Any, least: int, most: float = math.inf, expected: str = "") -> int:
    """Return the argument `name` as an int within the limits, or raise an error that says what is `expected`."""
    if not is_whole(value, least, most):
        limits = f", {least} or more" if most == math.inf else f" from {least} to {most:,}"
        raise InputError(f"{name} must be {expected or 'a whole number' + limits}, not {value!r}.")
    return int(value)


@contextmanager
def as_input_error(lead: str) -> Iterator[None]:
    """Turn a ValueError or TypeError, scikit-learn's words for bad input, into an `InputError`."""
    try:
        yield
    except NbkitError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{lead}: {error}") from error


def require_package(module: str, purpose: str, install: str | None = None) -> ModuleType:
    """Import an optional package, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingPackageError(f"{purpose} needs {module}: pip install {install or module}") from error
