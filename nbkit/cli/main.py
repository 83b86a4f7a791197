"""Reads the command line, and turns errors, warnings and signals into messages and exit codes."""

import argparse
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import nbkit
from nbkit.cli import demo, grid, predict, search
from nbkit.errors import FormatError, InputError, MissingFileError, NbkitError

_BAD_INPUT = (InputError, MissingFileError, FormatError)
_WORK_IS_KEPT = "Finished work is kept: run the same command to go on."


class Terminated(BaseException):
    """SIGTERM arrived, as it does at a batch system's time limit."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The exit code is 0, 1 for a failure, 2 for bad usage, or 128 plus a signal's number.

    ``predict`` and ``search`` also give 2 for bad input, which running them again will not cure.
    """
    _allow_any_text()
    summary = "From a raw table to a tuned, explained model."
    parser = argparse.ArgumentParser(prog="nbkit", description=summary)
    parser.add_argument("--version", action="version", version=f"nbkit {nbkit.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (demo, search, predict, grid):
        command.add_command(commands)
    options = parser.parse_args(arguments)
    earlier_handler = signal.signal(signal.SIGTERM, _terminate)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return int(options.run(options))
    except NbkitError as error:
        print(f"nbkit: error: {error}", file=sys.stderr)
        return getattr(options, "bad_input", 1) if isinstance(error, _BAD_INPUT) else 1
    except (KeyboardInterrupt, Terminated) as interrupt:
        print(f"nbkit: stopped. {getattr(options, 'when_stopped', _WORK_IS_KEPT)}", file=sys.stderr)
        return 128 + (signal.SIGTERM if isinstance(interrupt, Terminated) else signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _allow_any_text() -> None:
    """Write UTF-8 to a file or a pipe, to which Windows gives a code page that lacks most signs and scripts."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            is_chosen = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=stream.encoding if is_chosen else "utf-8", errors="backslashreplace")


def _terminate(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # A second one must not cut the clean-up short.
    raise Terminated


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"nbkit: warning: {message}", file=sys.stderr)
