"""Tells code that uses the date or the time from code that only logs it, or measures how long something takes."""

import functools
import itertools
import re
import time
from types import BuiltinMethodType, CodeType, FunctionType, MethodType

from nbkit.fingerprints.bytecode import Operation, operations_of, read_code

_OF_TIME = ("time", "time_ns", "localtime", "gmtime", "strftime", "ctime", "asctime")
_OF_DATES = ("now", "today", "utcnow")
_CLOCKS = {id(time), *(id(getattr(time, name)) for name in _OF_TIME)}
_LOGGERS = {"print", "display", "getLogger", "log", "debug", "info", "warn", "warning", "error", "exception"}
PARSERS = ("Timestamp", "Period", "to_datetime", "datetime64", "date_range", "period_range", "between")
_IN_SQL = r"[(,]\s*'now'|\bcurrent_(date|time|timestamp)\b|\s(date(time)?|unixepoch)\(\)"
_IN_QUERY = re.compile(rf"""(?i){_IN_SQL}|[<>]=?\s*['"](now|today)['"]""")
_ENDS_STATEMENT = ("STORE_", "POP_TOP", "RETURN_", "YIELD_", "RAISE_")
_OPERATORS = {"CALL": ")", ("BINARY_OP", 10): "-"}


def uses_the_clock(function: FunctionType) -> bool:
    """Say whether the result of `function` may depend on when it is called."""
    names = (name for name in read_code(function.__code__).names if is_clock(function.__globals__.get(name)))
    return _reaches_result(function.__code__, frozenset(names))


def means_now(text: str, is_parsed: bool) -> bool:
    """Say whether `text` asks for the time: in a query, or in code that parses dates."""
    return (is_parsed and text in ("now", "today")) or bool(" " in text and _IN_QUERY.search(text))


def is_clock(value: object) -> bool:
    is_method = isinstance(value, BuiltinMethodType | MethodType)
    return id(value) in _CLOCKS or (is_method and getattr(value, "__name__", "") in _OF_DATES)


@functools.lru_cache(maxsize=1024)
def _reaches_result(code: CodeType, clocks: frozenset[str]) -> bool:
    """Follow the clock through local variables. It counts once it reaches anything but a log or a duration.

    Each statement is spelt with N for a function that tells the time, T for a reading of it, D for what is derived
    from one, and x for any other value. So ``time.time() - start`` is ``xN)T-``.
    """
    variables: dict[str, str] = {}
    statement: list[Operation] = []
    marks = ""
    for end in operations_of(code):
        if isinstance(end.argument, CodeType) and _reaches_result(end.argument, clocks):
            return True
        if not (end.jumps or end.name.startswith(_ENDS_STATEMENT)):
            statement.append(end)
            continue
        if statement:  # Else it stores another part of the same value, as in ``a, b = …``.
            marks = "".join(_mark(statement, at, clocks, variables) for at in range(len(statement)))
            marks = "T" if re.fullmatch(r"x*Nx*\)", marks) else re.sub(r"(Nx*\)|T)T-", "x", marks)
        if re.search("[NTD]", marks):
            if end.name == "STORE_FAST":
                variables[end.argument] = "T" if marks == "T" else "D"
            elif end.name != "POP_TOP" or not _is_log(statement):
                return True
        statement, marks = [], marks if end.name == "STORE_FAST" else ""
    return False


def _mark(statement: list[Operation], at: int, clocks: frozenset[str], variables: dict[str, str]) -> str:
    (name, value), following = statement[at][:2], "".join(each.name for each in statement[at + 1 : at + 2])
    if name.startswith("LOAD_FAST"):
        return variables.get(value, "x")
    if name == "LOAD_ATTR":
        is_of_time = value in _OF_TIME and statement[at - 1].argument in {"time", *clocks}
        return "N" * (is_of_time or value in _OF_DATES)
    if name == "LOAD_CONST" and isinstance(value, str):
        is_parsed = following == "COMPARE_OP" or any(each.argument in PARSERS for each in statement)
        return "N" if means_now(value, is_parsed) else "x"
    if (name == "LOAD_GLOBAL" and value in clocks) or (name == "IMPORT_FROM" and value in _OF_TIME):
        return "x" if following == "LOAD_ATTR" else "N"
    return _OPERATORS.get(name) or _OPERATORS.get((name, value)) or "x" * name.startswith("LOAD_")


def _is_log(statement: list[Operation]) -> bool:
    """Whether the ``a.b.c`` with which a statement begins is a logger, or a `print` to no file of its own."""
    pairs, given = itertools.pairwise(statement), [each.argument for each in statement]
    callee = next((each.argument for each, following in pairs if following.name != "LOAD_ATTR"), None)
    has_file = any(type(each) is tuple and "file" in each for each in given)
    return callee in _LOGGERS and (not has_file or "stderr" in given or "stdout" in given)
