"""Gives the errors of learners and metrics a lead that says what was going on."""

from collections.abc import Iterator
from contextlib import contextmanager

from nbkit.errors import InputError, NbkitError


@contextmanager
def as_input_error(lead: str) -> Iterator[None]:
    """Turn a ValueError or TypeError, scikit-learn's words for bad input, into an `InputError`."""
    try:
        yield
    except NbkitError:
        raise
    except (ValueError, TypeError) as error:
        raise InputError(f"{lead}: {error}") from error
